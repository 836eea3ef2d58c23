//! Expressions as SQL with parameters.

use arrow::datatypes::DataType;

use super::Syntax;
use crate::expr::{Comparison, Expr, Function, Measure};
use crate::{FieldExt, Scalar, eval};

/// Systems limit how deep an expression is, and a chain of conditions counts as depth.
const DEEPEST: usize = 200;

/// SQL, or the reason to decline.
pub(super) type Written<T> = Result<T, String>;

/// Must be called in the order that its results will have in the text.
pub(super) struct Writer<'a> {
    syntax: &'a dyn Syntax,
    pub parameters: Vec<Scalar>,
}

impl<'a> Writer<'a> {
    pub fn new(syntax: &'a dyn Syntax) -> Self {
        Self { syntax, parameters: Vec::new() }
    }

    pub fn conditions(&mut self, filters: &[Expr]) -> Written<Vec<String>> {
        filters.iter().map(|filter| self.expr(filter, filters.len())).collect()
    }

    /// A value that the system will compare with others.
    pub fn compared(&mut self, value: &Expr) -> Written<String> {
        self.operand(value, 0)
    }

    pub fn measure(&mut self, measure: &Measure) -> Written<String> {
        let Measure { function, argument, distinct } = measure;
        if *measure == Measure::count_rows() {
            return Ok("COUNT(*)".into());
        }
        let data_type = argument.data_type().map_err(|error| error.to_string())?;
        let name = match function {
            Function::Count => Some("COUNT"),
            Function::Min => Some("MIN"),
            Function::Max => Some("MAX"),
            Function::Sum => self.syntax.sum(&data_type),
            Function::Average => None,
        };
        let name = name.ok_or_else(|| format!("{measure} would not be exact"))?;
        let distinct = if *distinct { "DISTINCT " } else { "" };
        Ok(format!("{name}({distinct}{})", self.compared(argument)?))
    }

    fn operand(&mut self, value: &Expr, depth: usize) -> Written<String> {
        let data_type = value.data_type().map_err(|error| error.to_string())?;
        if data_type != DataType::Null && !self.syntax.compares(&data_type) {
            return Err(format!("{data_type} compares differently there"));
        }
        if let Some(collation) = value.columns().iter().find_map(|field| field.collation()) {
            return Err(format!("collation {collation} is not pushed"));
        }
        self.expr(value, depth)
    }

    #[recursive::recursive]
    fn expr(&mut self, expr: &Expr, depth: usize) -> Written<String> {
        if depth > DEEPEST {
            return Err(format!("conditions are more than {DEEPEST} deep"));
        }
        let depth = depth + 1;
        let refusal = || format!("{expr} may mean something else there");
        Ok(match expr {
            Expr::Column(field) => self.syntax.column(field),
            Expr::Literal(constant) => self.parameter(constant)?,
            Expr::Cast(value, to) if only_widens(value, to) => self.operand(value, depth)?,
            Expr::Cast(..) | Expr::Arithmetic(..) | Expr::Case(..) | Expr::Call(..) => {
                return Err(refusal());
            }
            Expr::Compare(op, left, right) => {
                let (left, right) = (self.operand(left, depth)?, self.operand(right, depth)?);
                match op {
                    Comparison::NullSafeEq => format!("({left} IS NOT DISTINCT FROM {right})"),
                    _ => format!("({left} {op} {right})"),
                }
            }
            // Where an empty list is allowed at all, it makes NULL false.
            Expr::In(_, list) if list.is_empty() => return Err(refusal()),
            Expr::In(value, list) => {
                let value = self.operand(value, depth)?;
                let list = list.iter().map(|item| self.parameter(item));
                format!("({value} IN ({}))", list.collect::<Written<Vec<_>>>()?.join(", "))
            }
            Expr::Like(text, pattern) => {
                let text = self.operand(text, depth)?;
                let pattern = self.parameter(&pattern.as_str().into())?;
                format!("({})", self.syntax.like(&text, &pattern).ok_or_else(refusal)?)
            }
            Expr::IsNull(value) => format!("({} IS NULL)", self.expr(value, depth)?),
            Expr::Not(value) => format!("(NOT {})", self.expr(value, depth)?),
            Expr::And(left, right) => {
                format!("({} AND {})", self.expr(left, depth)?, self.expr(right, depth)?)
            }
            Expr::Or(left, right) => {
                format!("({} OR {})", self.expr(left, depth)?, self.expr(right, depth)?)
            }
        })
    }

    fn parameter(&mut self, constant: &Scalar) -> Written<String> {
        let is_known = constant.value().is_null() || self.syntax.compares(constant.data_type());
        if !is_known || !self.syntax.binds(constant) {
            return Err(format!("{constant} cannot be sent"));
        }
        if self.parameters.len() >= self.syntax.most_parameters() {
            return Err(format!("it needs more than {} parameters", self.parameters.len()));
        }
        self.parameters.push(constant.clone());
        Ok(self.syntax.placeholder(self.parameters.len()))
    }
}

/// Whether the cast changes only how Arrow holds the value, so that SQL can leave it out.
fn only_widens(value: &Expr, to: &DataType) -> bool {
    let is_plain = to.is_integer() || to.is_string() || to.is_binary();
    is_plain && value.data_type().is_ok_and(|from| eval::is_lossless(&from, to))
}
