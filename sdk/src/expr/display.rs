//! Expressions as text, for plans and errors. It reads like SQL, but is not meant to be run.

use std::fmt::{self, Display, Formatter};

use super::{Aggregation, Arithmetic, Comparison, Expr, Function, Measure, SortKey};
use crate::eval::NUMBER_OF;

/// An operand, in parentheses where it could be misread.
struct Nested<'a>(&'a Expr);

impl Display for Nested<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Expr::Column(_)
            | Expr::Literal(_)
            | Expr::Cast(..)
            | Expr::Case(..)
            | Expr::Call(..) => write!(f, "{}", self.0),
            compound => write!(f, "({compound})"),
        }
    }
}

impl Display for Expr {
    #[recursive::recursive]
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Column(field) => f.write_str(field.name()),
            Self::Literal(value) => write!(f, "{value}"),
            Self::Cast(value, to) => write!(f, "CAST({value} AS {to})"),
            Self::Arithmetic(op, left, right) => {
                write!(f, "{} {op} {}", Nested(left), Nested(right))
            }
            Self::Compare(op, left, right) => write!(f, "{} {op} {}", Nested(left), Nested(right)),
            Self::In(value, list) => write!(f, "{} IN ({})", Nested(value), joined(list)),
            Self::Like(value, pattern) => {
                write!(f, "{} LIKE '{}'", Nested(value), pattern.replace('\'', "''"))
            }
            Self::Case(branches, otherwise) => {
                f.write_str("CASE")?;
                branches
                    .iter()
                    .try_for_each(|(when, then)| write!(f, " WHEN {when} THEN {then}"))?;
                write!(f, " ELSE {otherwise} END")
            }
            Self::Call(function, arguments) if function.name() == NUMBER_OF => {
                write!(f, "{NUMBER_OF} {}", joined(arguments.first()))
            }
            Self::Call(function, arguments) => {
                write!(f, "{}({})", function.name(), joined(arguments))
            }
            Self::IsNull(value) => write!(f, "{} IS NULL", Nested(value)),
            Self::Not(value) => write!(f, "NOT {}", Nested(value)),
            Self::And(left, right) => write!(f, "{} AND {}", Nested(left), Nested(right)),
            Self::Or(left, right) => write!(f, "{} OR {}", Nested(left), Nested(right)),
        }
    }
}

impl Display for Arithmetic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::IntegerDivide => "DIV",
            Self::Remainder => "%",
        })
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::NullSafeEq => "<=>",
        })
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let order = match (self.descending, self.nulls_first) {
            (false, true) => "",
            (false, false) => " NULLS LAST",
            (true, false) => " DESC",
            (true, true) => " DESC NULLS FIRST",
        };
        write!(f, "{}{order}", self.expr)
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = match self.function {
            Function::Count => "count",
            Function::Sum => "sum",
            Function::Average => "avg",
            Function::Min => "min",
            Function::Max => "max",
        };
        write!(f, "{name}({}{})", if self.distinct { "DISTINCT " } else { "" }, self.argument)
    }
}

impl Display for Aggregation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.measures.is_empty(), self.groups.is_empty()) {
            (_, true) => f.write_str(&joined(&self.measures)),
            (true, false) => write!(f, "by {}", joined(&self.groups)),
            (false, false) => write!(f, "{} by {}", joined(&self.measures), joined(&self.groups)),
        }
    }
}

pub(crate) fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
