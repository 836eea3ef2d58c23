//! What is known of each column of a plan beyond its type. DataFusion drops field metadata at most
//! functions, so it is traced here from the tables up.

use connector_sdk::eval::{JSON_EXTRACT, ROUNDED, Takes};
use connector_sdk::{Collation, FieldExt};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use serde::{Deserialize, Serialize};

use super::Kernel;
use crate::error::Convert;
use crate::functions::builtin_of;

/// The metadata key under which a file's column names itself.
pub(crate) const FILE_COLUMN: &str = "engine.file_column";

/// The one under which a subquery has the lineage of a column of the query around it.
const OUTER: &str = "engine.lineage";

/// How the name begins of the text that stands for a group.
pub(super) const GROUP_TEXT: &str = "$text";

/// How text compares if it comes from no column.
pub(super) static OF_CONSTANTS: Collation = Collation::pad_space("utf8mb4_bin");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// Whether it is text, and if so whether a column with no collation went into it.
    text: Option<bool>,
    /// The collations of the text that went into it.
    collations: Vec<String>,
    /// Whether no value ends in a space.
    trimmed: bool,
    pub fraction_digits: Option<u8>,
    /// Those of an ENUM or a SET, as the SDK's function for its number takes them.
    pub members: Option<String>,
    pub is_year: bool,
    pub is_bit: bool,
    /// The columns of files whose values reach it unchanged.
    pub file_columns: Vec<String>,
}

impl Lineage {
    /// For each column of `plan`.
    pub fn of_plan(plan: &LogicalPlan) -> Vec<Self> {
        let inputs = || Inputs::of(plan);
        let columns = match plan {
            LogicalPlan::Projection(projection) => inputs().all(&projection.expr),
            LogicalPlan::Aggregate(aggregate) => {
                let inputs = inputs();
                let groups = datafusion::logical_expr::utils::grouping_set_to_exprlist(
                    &aggregate.group_expr,
                );
                let mut columns = inputs.all(groups.unwrap_or_default());
                columns.resize(
                    plan.schema().fields().len() - aggregate.aggr_expr.len(),
                    Self::default(),
                );
                [columns, inputs.all(&aggregate.aggr_expr)].concat()
            }
            LogicalPlan::Window(window) => {
                let inputs = inputs();
                [inputs.columns.clone(), inputs.all(&window.window_expr)].concat()
            }
            LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::RecursiveQuery(_) => {
                let either = |left: Vec<Self>, right| {
                    left.into_iter().zip(right).map(|(a, b)| a.or(b)).collect()
                };
                plan.inputs().into_iter().map(Self::of_plan).reduce(either).unwrap_or_default()
            }
            _ => {
                let inputs = inputs();
                let column = |(table, field): (_, &std::sync::Arc<Field>)| {
                    inputs
                        .column(&Column::from((table, field)))
                        .unwrap_or_else(|| Self::of_field(field))
                };
                plan.schema().iter().map(column).collect()
            }
        };
        debug_assert_eq!(columns.len(), plan.schema().fields().len());
        columns
    }

    fn of_field(field: &Field) -> Self {
        if let Some(Ok(known)) = field.metadata().get(OUTER).map(|it| serde_json::from_str(it)) {
            return known;
        }
        Self {
            collations: field.collation().map(String::from).into_iter().collect(),
            text: field.data_type().is_string().then(|| field.collation().is_none()),
            trimmed: field.is_trimmed(),
            fraction_digits: field.fraction_digits(),
            members: field.members().map(|members| members.to_text()),
            is_year: is_year(field),
            is_bit: field.native_type().is_some_and(|name| name.starts_with("bit")),
            file_columns: field.metadata().get(FILE_COLUMN).cloned().into_iter().collect(),
        }
    }

    /// For a value that is one or the other.
    pub fn or(mut self, other: Self) -> Self {
        self.collations.extend(other.collations);
        self.collations.dedup();
        self.file_columns.extend(other.file_columns);
        self.text = self.text.max(other.text);
        self.trimmed &= other.trimmed;
        self.members = None;
        self.is_year &= other.is_year;
        self.is_bit &= other.is_bit;
        self.fraction_digits = self.fraction_digits.max(other.fraction_digits);
        self
    }

    pub fn is_json(&self) -> bool {
        !self.collations.is_empty() && self.collations.iter().all(|name| name == Collation::JSON)
    }

    pub fn is_collated_unlike_constants(&self) -> bool {
        self.collations
            .iter()
            .any(|name| ![Collation::JSON, OF_CONSTANTS.name()].contains(&&**name))
    }

    /// For its text, which JSON has too.
    pub fn into_text(mut self) -> Self {
        self.collations.retain(|name| name != Collation::JSON);
        self
    }

    pub fn collation(&self) -> Result<Option<&'static Collation>> {
        let of_columns =
            Collation::combine(self.collations.iter().map(String::as_str)).convert()?;
        Ok(of_columns.or((self.text == Some(false)).then_some(&OF_CONSTANTS)))
    }

    /// The collation, unless the values order and group just as their keys do.
    pub fn key_collation(&self) -> Result<Option<&'static Collation>> {
        Ok(self.collation()?.filter(|collation| !(self.trimmed && collation.is_binary())))
    }
}

pub(crate) fn is_year(field: &Field) -> bool {
    field.native_type().is_some_and(|name| name.starts_with("year"))
}

/// The columns that a node's expressions can name.
pub(super) struct Inputs {
    pub schema: DFSchema,
    columns: Vec<Lineage>,
}

impl Inputs {
    pub fn of(plan: &LogicalPlan) -> Self {
        let mut inputs = Self { schema: DFSchema::empty(), columns: Vec::new() };
        for input in plan.inputs() {
            // A merge passes over names that it has, as both sides of an INTERSECT may.
            let known = inputs.schema.clone();
            let is_new = |column: &Column| !known.has_column(column);
            let columns = input.schema().columns().into_iter().zip(Lineage::of_plan(input));
            inputs
                .columns
                .extend(columns.filter(|(column, _)| is_new(column)).map(|(_, lineage)| lineage));
            inputs.schema.merge(input.schema());
        }
        inputs
    }

    /// The columns of `plan` itself.
    pub fn from_output(plan: &LogicalPlan) -> Self {
        Self { schema: plan.schema().as_ref().clone(), columns: Lineage::of_plan(plan) }
    }

    fn column(&self, column: &Column) -> Option<Lineage> {
        self.columns.get(self.schema.maybe_index_of_column(column)?).cloned()
    }

    /// Has each of these columns carry its lineage where `subquery` refers to it.
    pub fn lend_to(&self, subquery: LogicalPlan) -> Result<LogicalPlan> {
        let lend = |expr| {
            Ok(match expr {
                Expr::OuterReferenceColumn(field, column)
                    if let Some(lineage) = self.column(&column)
                        && lineage != Lineage::of_field(&field) =>
                {
                    let mut field = field.as_ref().clone();
                    let text = serde_json::json!(lineage).to_string();
                    field.metadata_mut().insert(OUTER.into(), text);
                    Transformed::yes(Expr::OuterReferenceColumn(field.into(), column))
                }
                other => Transformed::no(other),
            })
        };
        let lent = subquery.transform_down_with_subqueries(|node| {
            node.map_expressions(|expr| expr.transform(lend))
        });
        Ok(lent?.data)
    }

    fn all<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Lineage> {
        exprs.into_iter().map(|expr| self.lineage(expr)).collect()
    }

    pub fn lineage(&self, expr: &Expr) -> Lineage {
        match expr {
            Expr::Alias(alias)
                if let (true, Expr::AggregateFunction(least)) =
                    (alias.name.starts_with(GROUP_TEXT), &*alias.expr) =>
            {
                self.all(&least.params.args).pop().unwrap_or_default()
            }
            Expr::Alias(alias) => self.lineage(&alias.expr),
            _ if let Some(choices) = choices(expr)
                && expr.get_type(&self.schema).is_ok_and(|it| it.is_integer()) =>
            {
                let is_value =
                    |it: &&Expr| !matches!(it, Expr::Literal(value, _) if value.is_null());
                let any =
                    self.all(choices.into_iter().filter(is_value)).into_iter().reduce(Lineage::or);
                let Lineage { is_year, is_bit, .. } = any.unwrap_or_default();
                Lineage { is_year, is_bit, ..Lineage::default() }
            }
            _ if builtin_of(expr).is_some_and(|(function, _)| function.name() == JSON_EXTRACT) => {
                Lineage {
                    text: Some(false),
                    collations: vec![Collation::JSON.into()],
                    ..Lineage::default()
                }
            }
            Expr::Column(column) => self.column(column).unwrap_or_default(),
            Expr::OuterReferenceColumn(field, _) => Lineage::of_field(field),
            Expr::ScalarFunction(call)
                if let (ROUNDED, [_, Expr::Literal(ScalarValue::Int64(digits), _)]) =
                    (call.name(), &call.args[..]) =>
            {
                Lineage {
                    fraction_digits: digits.map(|digits| digits.clamp(0, 6) as u8),
                    ..Lineage::default()
                }
            }
            Expr::ScalarSubquery(subquery) => {
                Lineage::of_plan(&subquery.subquery).pop().unwrap_or_default()
            }
            _ if let Some((Kernel::Unpack(name), _)) = Kernel::of(expr) => {
                Lineage { collations: vec![name.to_string()], ..Lineage::default() }
            }
            // A function's text is collated as its arguments are, and its time as precise.
            _ => {
                let mut result = Lineage::default();
                let data_type = expr.get_type(&self.schema).unwrap_or(DataType::Null);
                if data_type.is_string()
                    || matches!(data_type, DataType::Timestamp(..) | DataType::Duration(_))
                {
                    result = self.all(sources(expr)).into_iter().fold(result, Lineage::or);
                }
                result.collations.retain(|_| data_type.is_string());
                if builtin_of(expr).is_some_and(|(function, _)| function.takes(0) != Takes::Any) {
                    result = result.into_text();
                }
                Lineage {
                    text: data_type.is_string().then_some(result.text == Some(true)),
                    fraction_digits: result.fraction_digits.filter(|_| !data_type.is_string()),
                    file_columns: Vec::new(),
                    ..result
                }
            }
        }
    }
}

/// The values of which `expr` gives one, if that is all it does.
fn choices(expr: &Expr) -> Option<Vec<&Expr>> {
    let (name, arguments) = match expr {
        Expr::Case(case) => {
            let thens = case.when_then_expr.iter().map(|(_, then)| then);
            return Some(thens.chain(&case.else_expr).map(Box::as_ref).collect());
        }
        Expr::ScalarFunction(call) => (call.name(), &call.args),
        Expr::AggregateFunction(call) => (call.func.name(), &call.params.args),
        Expr::WindowFunction(call) => (call.fun.name(), &call.params.args),
        _ => return None,
    };
    match name {
        "coalesce" | "min" | "max" => Some(arguments.iter().collect()),
        // The second argument counts rows.
        "lag" | "lead" | "first_value" | "last_value" | "nth_value" => {
            Some(arguments.iter().step_by(2).collect())
        }
        _ => None,
    }
}

/// The operands whose collation, or digits of a second, pass to the value of `expr`.
fn sources(expr: &Expr) -> Vec<&Expr> {
    if let Some(choices) = choices(expr) {
        return choices;
    }
    let mut operands = Vec::new();
    let _ = expr.apply_children(|child| {
        operands.push(child);
        Ok(TreeNodeRecursion::Continue)
    });
    let lends = |position| builtin_of(expr).is_none_or(|(it, _)| it.is_collated_by(position));
    operands.into_iter().enumerate().filter(|(at, _)| lends(*at)).map(|(_, it)| it).collect()
}
