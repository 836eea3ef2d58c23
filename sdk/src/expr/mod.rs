//! The expressions that can be pushed to a connector. [`eval`] gives their meaning.
//!
//! A user writes an [`Unbound`] expression with [`col`] and [`lit`]. Binding it to a schema gives
//! an [`Expr`] in which every column has its field and the two sides of every comparison have one
//! type, so a connector can decide by data type.

mod aggregate;
mod build;
mod display;

use arrow::datatypes::{DataType, Field, FieldRef};
use serde::{Deserialize, Serialize};

pub use aggregate::{Aggregation, Function, Measure};
pub use build::{Unbound, call, col, lit};
pub(crate) use display::joined;

use crate::eval::{self, Builtin};
use crate::{Collation, FieldExt, Result, Scalar, Value};

/// A value computed from a row. Any operand that is NULL gives NULL, unless a variant says
/// otherwise. A connector declines the variants that it does not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Expr<C = FieldRef> {
    /// A column of the table.
    Column(C),
    /// A constant.
    Literal(Scalar),
    /// A conversion, by [`eval::cast`]. Binding adds those that widen the side of a comparison.
    Cast(Box<Self>, DataType),
    /// Arithmetic on two numbers of any types, by [`eval::arithmetic`].
    Arithmetic(Arithmetic, Box<Self>, Box<Self>),
    /// A comparison of two values of one type. Text compares under [`Expr::collation`].
    Compare(Comparison, Box<Self>, Box<Self>),
    /// Whether the value equals one in the list. With no match and a NULL in the list, it is NULL.
    In(Box<Self>, Vec<Scalar>),
    /// Whether text matches a pattern: `%` is any characters, `_` is one, and `\` makes the next
    /// stand for itself. Trailing spaces always count.
    Like(Box<Self>, String),
    /// Whether the value is NULL. Never NULL itself.
    IsNull(Box<Self>),
    /// The opposite of a truth value.
    Not(Box<Self>),
    /// False if either side is false, even if the other is NULL.
    And(Box<Self>, Box<Self>),
    /// True if either side is true, even if the other is NULL.
    Or(Box<Self>, Box<Self>),
    /// The result beside the first condition that is true, or else the last operand. All results
    /// have one type, and only the one that is chosen can raise an error.
    Case(Vec<(Self, Self)>, Box<Self>),
    /// A call of one of the SDK's functions.
    Call(&'static Builtin, Vec<Self>),
}

/// An operator on numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`, which gives a fraction for integers too.
    Divide,
    /// `DIV`, which rounds towards zero.
    IntegerDivide,
    /// `%`, with the sign of the left side.
    Remainder,
}

/// An operator that compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
    /// `<=>`, under which NULL equals NULL. Never NULL itself.
    NullSafeEq,
}

impl Comparison {
    /// The operator that gives the same answer with the sides exchanged.
    #[must_use]
    pub fn flipped(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }
}

impl Expr {
    /// The type of its values.
    #[recursive::recursive]
    pub fn data_type(&self) -> Result<DataType> {
        Ok(match self {
            Self::Column(field) => field.data_type().clone(),
            Self::Literal(value) => value.data_type().clone(),
            Self::Cast(_, to) => to.clone(),
            Self::Arithmetic(op, left, right) => {
                eval::arithmetic_type(*op, &left.data_type()?, &right.data_type()?)?
            }
            Self::Case(_, otherwise) => otherwise.data_type()?,
            Self::Call(function, arguments) => {
                let types = arguments.iter().map(Self::data_type).collect::<Result<Vec<_>>>()?;
                let second = match arguments.get(1) {
                    Some(Self::Literal(constant)) if let Value::Integer(n) = constant.value() => {
                        n.try_into().ok()
                    }
                    _ => None,
                };
                function.result_type(&types, second)?
            }
            _ => DataType::Boolean,
        })
    }

    /// The field that holds its values: a column's own, or a nullable one named by its text.
    pub fn field(&self) -> Result<Field> {
        Ok(match self {
            Self::Column(field) => field.as_ref().clone(),
            _ => Field::new(self.to_string(), self.data_type()?, true),
        })
    }

    /// The expressions directly below it.
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Column(_) | Self::Literal(_) => vec![],
            Self::Cast(value, _)
            | Self::In(value, _)
            | Self::Like(value, _)
            | Self::IsNull(value)
            | Self::Not(value) => vec![value],
            Self::Arithmetic(_, left, right)
            | Self::Compare(_, left, right)
            | Self::And(left, right)
            | Self::Or(left, right) => vec![left, right],
            Self::Case(branches, otherwise) => branches
                .iter()
                .flat_map(|(when, then)| [when, then])
                .chain([&**otherwise])
                .collect(),
            Self::Call(_, arguments) => arguments.iter().collect(),
        }
    }

    /// A copy in which each outermost part that `replacement` answers for is that answer.
    #[must_use]
    #[recursive::recursive]
    pub fn replacing(&self, replacement: &dyn Fn(&Self) -> Option<Self>) -> Self {
        if let Some(replaced) = replacement(self) {
            return replaced;
        }
        let part = |operand: &Self| operand.replacing(replacement);
        match self {
            Self::Column(_) | Self::Literal(_) => self.clone(),
            Self::Cast(value, to) => Self::Cast(part(value).into(), to.clone()),
            Self::Arithmetic(op, a, b) => Self::Arithmetic(*op, part(a).into(), part(b).into()),
            Self::Compare(op, a, b) => Self::Compare(*op, part(a).into(), part(b).into()),
            Self::In(value, list) => Self::In(part(value).into(), list.clone()),
            Self::Like(text, pattern) => Self::Like(part(text).into(), pattern.clone()),
            Self::IsNull(value) => Self::IsNull(part(value).into()),
            Self::Not(value) => Self::Not(part(value).into()),
            Self::And(a, b) => Self::And(part(a).into(), part(b).into()),
            Self::Or(a, b) => Self::Or(part(a).into(), part(b).into()),
            Self::Case(branches, otherwise) => Self::Case(
                branches.iter().map(|(when, then)| (part(when), part(then))).collect(),
                part(otherwise).into(),
            ),
            Self::Call(function, arguments) => {
                Self::Call(function, arguments.iter().map(part).collect())
            }
        }
    }

    /// The operands of a chain of ANDs, or of ORs, from left to right. Anything else is one term.
    pub fn terms(&self) -> Vec<&Self> {
        let (mut waiting, mut terms) = (vec![self], Vec::new());
        while let Some(next) = waiting.pop() {
            match (self, next) {
                (Self::And(..), Self::And(left, right)) | (Self::Or(..), Self::Or(left, right)) => {
                    waiting.extend([&**right, &**left]);
                }
                _ => terms.push(next),
            }
        }
        terms
    }

    /// The columns that it reads, with repeats.
    #[recursive::recursive]
    pub fn columns(&self) -> Vec<&FieldRef> {
        match self {
            Self::Column(field) => vec![field],
            _ => self.operands().into_iter().flat_map(Self::columns).collect(),
        }
    }

    /// The collation of a text value, or the one under which a comparison, IN or LIKE works.
    pub fn collation(&self) -> Result<Option<&'static Collation>> {
        let texts = match self {
            Self::Compare(..) | Self::In(..) | Self::Like(..) => self.operands(),
            _ => vec![self],
        };
        let names = texts.into_iter().flat_map(Self::collations);
        Collation::combine(
            names.filter(|name| *name != Collation::JSON || !matches!(self, Self::Like(..))),
        )
    }

    /// The collations of the text that goes into a text value.
    #[recursive::recursive]
    fn collations(&self) -> Vec<&str> {
        let of_operands = || self.operands().into_iter().flat_map(Self::collations);
        match self {
            _ if !self.data_type().is_ok_and(|data_type| data_type.is_string()) => Vec::new(),
            Self::Column(field) => field.collation().into_iter().collect(),
            Self::Call(function, _) if function.name() == eval::JSON_EXTRACT => {
                vec![Collation::JSON]
            }
            Self::Call(function, arguments) if function.takes(0) != eval::Takes::Any => {
                let lenders =
                    arguments.iter().enumerate().filter(|(at, _)| function.is_collated_by(*at));
                let names = lenders.flat_map(|(_, argument)| argument.collations());
                names.filter(|name| *name != Collation::JSON).collect()
            }
            _ => of_operands().collect(),
        }
    }

    /// The collation of a text value whose character set is not UTF-8.
    pub fn encoding(&self) -> Option<&'static Collation> {
        Collation::combine(self.collations()).ok()?.filter(|collation| collation.has_encoding())
    }

    /// What ORDER BY and arithmetic take for it: an ENUM's or a SET's number, or else itself.
    pub fn numbered(self) -> Result<Self> {
        Ok(match &self {
            Self::Column(field) if let Some(members) = field.members() => Self::Call(
                Builtin::named(eval::NUMBER_OF)?,
                vec![self, Self::Literal(members.to_text().into())],
            ),
            _ => self,
        })
    }

    /// The parts of it that must all be true: itself, split at each AND.
    #[recursive::recursive]
    pub fn into_conjuncts(self) -> Vec<Self> {
        match self {
            Self::And(left, right) => [*left, *right].map(Self::into_conjuncts).concat(),
            other => vec![other],
        }
    }
}

/// One key of an ordering.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SortKey<C = FieldRef> {
    /// What is compared.
    pub expr: Expr<C>,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether NULL comes before every value, whatever the direction.
    pub nulls_first: bool,
}

impl<C> Expr<C> {
    /// Smallest first, with NULL as the smallest.
    pub fn asc(self) -> SortKey<C> {
        SortKey { expr: self, descending: false, nulls_first: true }
    }

    /// Greatest first, with NULL as the smallest.
    pub fn desc(self) -> SortKey<C> {
        SortKey { expr: self, descending: true, nulls_first: false }
    }
}
