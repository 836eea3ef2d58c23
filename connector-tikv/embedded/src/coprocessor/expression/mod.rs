//! Expressions, checked and ready to evaluate.
//!
//! Every argument is evaluated, needed or not, as TiKV does: an overflow in the branch that a CASE
//! does not take is still an error.

mod arithmetic;
mod compile;
mod functions;
mod signature;
mod strings;

use std::cell::Cell;
use std::cmp::Ordering;
use std::rc::Rc;

use bumpalo::Bump;
use connector_tikv_format::schema::SortKey;

pub use arithmetic::Operator;
pub use compile::Scope;

use super::halt::{Eval, Halt};
use super::value::{Slot, Type, Value};

/// Counts divisions by zero, which are warnings.
pub type Warnings = Rc<Cell<usize>>;

/// Whether a comparison holds when its left side is less, equal and greater.
#[derive(Clone, Copy)]
pub struct Comparison([bool; 3]);

pub enum Expression {
    Column(usize),
    Constant(Slot),
    /// The same 64 bits, under the sign of another type.
    Reinterpret(Box<Self>, Type),
    EnumName(Box<Self>, Type),
    Compare(Box<[Self; 2]>, Comparison, SortKey),
    NullEqual(Box<[Self; 2]>, SortKey),
    /// The constants are sorted, and kept apart from the other candidates.
    In {
        needle: Box<Self>,
        constants: Vec<Slot>,
        others: Vec<Self>,
        strings: SortKey,
    },
    IsNull(Box<Self>),
    /// AND, which false decides, or OR, which true decides.
    Logic {
        sides: Box<[Self; 2]>,
        decided_by: bool,
    },
    Not(Box<Self>),
    Arithmetic {
        sides: Box<[Self; 2]>,
        operator: Operator,
        unsigned: bool,
    },
    Divide {
        sides: Box<[Self; 2]>,
        extra_digits: u8,
        warnings: Warnings,
    },
    Negate(Box<Self>),
    ToReal(Box<Self>),
    IntToDecimal(Box<Self>, Type),
    /// Pairs of a condition and a result, and perhaps an ELSE.
    Case(Vec<Self>),
    Coalesce(Vec<Self>),
    Like {
        arguments: Box<[Self; 3]>,
        utf8: bool,
        strings: SortKey,
    },
    Plain(&'static functions::Plain, Vec<Self>, Bump),
    /// A string that is about to be weighed under a collation.
    Weighed(Box<Self>, SortKey),
}

impl Expression {
    /// Leaves, which are most of a plan, are read without a call.
    #[inline]
    pub fn evaluate<'a>(&'a self, row: &'a [Slot]) -> Eval<Value<'a>> {
        match self {
            Self::Column(offset) => Ok(row[*offset].get()),
            Self::Constant(slot) => Ok(slot.get()),
            _ => self.call(row),
        }
    }

    fn call<'a>(&'a self, row: &'a [Slot]) -> Eval<Value<'a>> {
        Ok(match self {
            Self::Column(_) | Self::Constant(_) => self.evaluate(row)?,
            Self::Reinterpret(input, to) => {
                map_int(input.evaluate(row)?, |value| Ok(to.integer(value as u64)))?
            }
            Self::EnumName(input, of) => {
                map_int(input.evaluate(row)?, |index| of.enum_name(index).map(Value::Bytes))?
            }
            Self::Compare(sides, Comparison([less, equal, greater]), strings) => {
                let (a, b) = (sides[0].evaluate(row)?, sides[1].evaluate(row)?);
                let holds = || match a.compare(&b, *strings) {
                    Ordering::Less => *less,
                    Ordering::Equal => *equal,
                    Ordering::Greater => *greater,
                };
                (!a.is_null() && !b.is_null()).then(holds).into()
            }
            Self::NullEqual(sides, strings) => {
                let (a, b) = (sides[0].evaluate(row)?, sides[1].evaluate(row)?);
                Some(a.compare(&b, *strings).is_eq()).into()
            }
            Self::In { needle, constants, others, strings } => {
                let needle = needle.evaluate(row)?;
                let search = constants.binary_search_by(|c| c.get().compare(&needle, *strings));
                let mut found = search.is_ok();
                let mut met_null = constants.first().is_some_and(|first| first.get().is_null());
                for other in others {
                    let other = other.evaluate(row)?;
                    found |= other.compare(&needle, *strings).is_eq();
                    met_null |= other.is_null();
                }
                (!needle.is_null() && (found || !met_null)).then_some(found).into()
            }
            Self::IsNull(input) => Some(input.evaluate(row)?.is_null()).into(),
            Self::Logic { sides, decided_by } => {
                let truths = [sides[0].evaluate(row)?.truth(), sides[1].evaluate(row)?.truth()];
                let is_decided = truths.contains(&Some(*decided_by));
                if is_decided { Some(*decided_by) } else { truths[0].and(truths[1]) }.into()
            }
            Self::Not(input) => input.evaluate(row)?.truth().map(|truth| !truth).into(),
            Self::Arithmetic { sides, operator, unsigned } => {
                operator.apply(sides[0].evaluate(row)?, sides[1].evaluate(row)?, *unsigned)?
            }
            Self::Divide { sides, extra_digits, warnings } => {
                let (a, b) = (sides[0].evaluate(row)?, sides[1].evaluate(row)?);
                arithmetic::divide(a, b, *extra_digits, warnings)?
            }
            Self::Negate(input) => arithmetic::negate(input.evaluate(row)?)?,
            Self::ToReal(input) => match input.evaluate(row)? {
                Value::Int(value) => Value::Real(value as f64),
                Value::Decimal(value) => Value::Real(value.to_f64()),
                other => other,
            },
            Self::IntToDecimal(input, to) => {
                map_int(input.evaluate(row)?, |value| arithmetic::int_to_decimal(value, to))?
            }
            Self::Case(arguments) => {
                let mut chosen = None;
                for branch in arguments.chunks(2) {
                    let first = branch[0].evaluate(row)?;
                    chosen = chosen.or(match branch.get(1) {
                        Some(then) => (first.truth() == Some(true)).then_some(then.evaluate(row)?),
                        None => Some(first),
                    });
                }
                chosen.unwrap_or_default()
            }
            Self::Coalesce(arguments) => {
                arguments.iter().try_fold(Value::Null, |chosen, argument| {
                    argument.evaluate(row).map(|next| if chosen.is_null() { next } else { chosen })
                })?
            }
            Self::Like { arguments, utf8, strings: key } => match evaluate_three(arguments, row)? {
                [Value::Bytes(text), Value::Bytes(pattern), Value::Int(escape)] => {
                    Some(strings::like(text, pattern, escape as u8, *utf8, *key)).into()
                }
                _ => Value::Null,
            },
            Self::Plain(function, arguments, arena) => {
                let values =
                    arguments.iter().map(|it| it.evaluate(row)).collect::<Eval<Vec<_>>>()?;
                match values.iter().any(Value::is_null) {
                    true => Value::Null,
                    false => (function.body)(&functions::Arguments(&values), arena)?,
                }
            }
            Self::Weighed(input, key) => match input.evaluate(row)? {
                Value::Bytes(text) if key.is_fatal_for(text) => {
                    return Err(Halt::crash("U+2CEA1 under utf8mb4_0900_ai_ci"));
                }
                other => other,
            },
        })
    }
}

fn map_int<'a>(value: Value<'a>, map: impl FnOnce(i128) -> Eval<Value<'a>>) -> Eval<Value<'a>> {
    if let Value::Int(value) = value { map(value) } else { Ok(Value::Null) }
}

fn evaluate_three<'a>([a, b, c]: &'a [Expression; 3], row: &'a [Slot]) -> Eval<[Value<'a>; 3]> {
    Ok([a.evaluate(row)?, b.evaluate(row)?, c.evaluate(row)?])
}
