//! Orders and aggregates.

use connector_sdk::FieldExt;
use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::expr::{Aggregation, Expr, Function, Measure, SortKey};
use connector_tikv_format::Form;
use connector_tikv_format::schema::{self, Collation, Weights};
use connector_tikv_wire::dag::{self, ExprType};

use super::node::*;
use super::{Pushed, Translator};
use crate::scan::stored::{number, stored};

impl Translator<'_> {
    pub fn order(&mut self, keys: &[SortKey]) -> Pushed<Vec<dag::ByItem>> {
        let mut items = Vec::new();
        for SortKey { expr, descending, nulls_first } in keys {
            check_varies(expr)?;
            // For TiKV NULL is the least value. The other order takes a key of its own.
            if nulls_first == descending {
                let is_null = self.expr(&Expr::IsNull(expr.clone().into()))?;
                items.push(dag::ByItem { expr: Some(is_null), desc: *nulls_first });
            }
            self.expr(expr)?;
            items.push(dag::ByItem {
                expr: Some(self.compared(expr, collation_of(expr)?)?),
                desc: *descending,
            });
        }
        Ok(items)
    }

    /// The step, and the form of each group and then of each measure.
    pub fn aggregation(
        &mut self,
        aggregation: &Aggregation,
    ) -> Pushed<(dag::Aggregation, Vec<Form>)> {
        let (mut step, mut forms) = (dag::Aggregation::default(), Vec::new());
        for group in &aggregation.groups {
            // Two numbers may have one text. The host merges their groups.
            let (pushed, form) = match group {
                Expr::Column(field) if field.members().is_some() => {
                    (self.expr(&number(field))?, Form::of(&self.info(field.name())?.field_type))
                }
                _ => (self.returned(&stored(group))?, type_of(group)?.into()),
            };
            step.group_by.push(pushed);
            forms.push(form);
        }
        for measure in &aggregation.measures {
            let result = measure.field().map_err(|error| error.to_string())?.data_type().clone();
            step.agg_func.push(self.measure(measure, &result)?);
            forms.push(result.into());
        }
        if forms.is_empty() { Err("it computes nothing".into()) } else { Ok((step, forms)) }
    }

    /// A value that is compared and comes back.
    fn returned(&mut self, value: &Expr) -> Pushed {
        check_varies(value)?;
        let collation = collation_of(value)?;
        if type_of(value)? == DataType::Boolean {
            return Err("TiKV has no boolean type".into());
        } else if collation.sort_key == Some(schema::SortKey::Weighted(Weights::Unicode0900)) {
            return Err(format!("one character would crash TiKV under {}", collation.name));
        } else if matches!(value, Expr::Cast(..)) && Class::of(&type_of(value)?)? != Class::Int {
            return Err("TiKV would return it without its cast".into());
        }
        self.expr(value)?;
        self.compared(value, collation)
    }

    fn measure(&mut self, measure: &Measure, result: &DataType) -> Pushed {
        let argument = &stored(&measure.argument);
        let (kind, child) = match (measure.function, argument) {
            _ if measure.distinct => return Err("TiKV ignores DISTINCT".into()),
            (Function::Count, Expr::Column(field)) if field.members().is_some() => {
                (ExprType::Count, self.expr(&number(field))?)
            }
            (Function::Count, _) if let Some(document) = self.json(argument)? => {
                (ExprType::Count, document)
            }
            (Function::Count, _) => (ExprType::Count, self.expr(argument)?),
            (Function::Sum, _) if result.is_floating() => {
                return Err("a sum of floats depends on the order of its terms".into());
            }
            (Function::Sum, _) if words(result) > DECIMAL_WORDS => {
                return Err("the sum may have too many digits for TiKV".into());
            }
            (Function::Sum, _) => (ExprType::Sum, self.expr(argument)?),
            (Function::Min, _) => (ExprType::Min, self.returned(argument)?),
            (Function::Max, _) => (ExprType::Max, self.returned(argument)?),
            _ => return Err(format!("the connector does not know {measure}")),
        };
        let collation =
            if result.is_string() { collation_of(argument)? } else { Collation::BINARY };
        Ok(dag::Expr {
            children: vec![child],
            ..leaf(kind, Vec::new(), field_type(result, collation)?)
        })
    }
}

fn check_varies(key: &Expr) -> Pushed<()> {
    if key.columns().is_empty() { Err(format!("{key} is a constant")) } else { Ok(()) }
}
