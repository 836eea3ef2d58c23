//! What is known of each column of a plan beyond its type. DataFusion drops field metadata at most
//! functions, so it is traced here from the tables up.

use connector_sdk::eval::{JSON_EXTRACT, ROUNDED, Takes};
use connector_sdk::{Collation, FieldExt};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use super::Kernel;
use crate::error::Convert;
use crate::functions::builtin_of;

/// The metadata key under which a file's column names itself.
pub(crate) const FILE_COLUMN: &str = "engine.file_column";

/// How the name begins of the text that stands for a group.
pub(super) const GROUP_TEXT: &str = "$text";

/// How text compares if it comes from no column.
pub(super) static OF_CONSTANTS: Collation = Collation::pad_space("utf8mb4_bin");

#[derive(Clone, Debug, Default)]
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
        Self {
            collations: field.collation().map(String::from).into_iter().collect(),
            text: field.data_type().is_string().then(|| field.collation().is_none()),
            trimmed: field.is_trimmed(),
            fraction_digits: field.fraction_digits(),
            members: field.members().map(|members| members.to_text()),
            is_year: is_year(field),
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
        self.fraction_digits = self.fraction_digits.max(other.fraction_digits);
        self
    }

    pub fn is_json(&self) -> bool {
        !self.collations.is_empty() && self.collations.iter().all(|name| name == Collation::JSON)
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
            Expr::AggregateFunction(call)
                if let ("min" | "max", [value]) = (call.func.name(), &call.params.args[..])
                    && value.get_type(&self.schema).is_ok_and(|it| it.is_integer()) =>
            {
                Lineage { is_year: self.lineage(value).is_year, ..Lineage::default() }
            }
            _ if builtin_of(expr).is_some_and(|(function, _)| function.name() == JSON_EXTRACT) => {
                Lineage {
                    text: Some(false),
                    collations: vec![Collation::JSON.into()],
                    ..Lineage::default()
                }
            }
            Expr::Column(column) => self.column(column).unwrap_or_default(),
            // A computed column of the outer query has lost its metadata.
            Expr::OuterReferenceColumn(field, _) if field.metadata().is_empty() => Lineage {
                text: field.data_type().is_string().then_some(false),
                ..Lineage::default()
            },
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
                    let _ = expr.apply_children(|child| {
                        result = std::mem::take(&mut result).or(self.lineage(child));
                        Ok(TreeNodeRecursion::Continue)
                    });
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
