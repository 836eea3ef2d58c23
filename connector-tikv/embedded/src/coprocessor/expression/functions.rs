//! The functions that give NULL if any argument is NULL, and need nothing but their values.

use std::ops::RangeInclusive;

use bumpalo::Bump;
use connector_tikv_format::codec::DateTime;
use connector_tikv_wire::dag::ScalarFuncSig as Sig;

use super::strings;
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::Class::{self, Duration, Int, Real, Time};
use crate::coprocessor::value::Value;

const TEXT: Class = Class::String;
const NANOS_A_SECOND: i128 = 1_000_000_000;

/// New strings are put in the arena, which lasts as long as the request.
type Body = for<'a> fn(&Arguments<'a, '_>, &'a Bump) -> Eval<Value<'a>>;

pub struct Plain {
    /// The last stands for any that follow.
    pub takes: &'static [Class],
    pub arity: RangeInclusive<usize>,
    pub gives: Class,
    pub body: Body,
}

/// Values that are not NULL, of the classes that the function takes.
pub struct Arguments<'a, 'b>(pub &'b [Value<'a>]);

impl<'a> Arguments<'a, '_> {
    fn int(&self, at: usize) -> i128 {
        if let Some(Value::Int(number)) = self.0.get(at) { *number } else { 0 }
    }

    fn real(&self, at: usize) -> f64 {
        if let Some(Value::Real(number)) = self.0.get(at) { *number } else { 0.0 }
    }

    fn text(&self, at: usize) -> &'a [u8] {
        if let Some(Value::Bytes(text)) = self.0.get(at) { text } else { &[] }
    }

    fn time(&self, at: usize) -> DateTime {
        DateTime::from_packed(self.int(at) as u64)
    }
}

const fn plain(takes: &'static [Class], gives: Class, body: Body) -> Plain {
    Plain { takes, arity: takes.len()..=takes.len(), gives, body }
}

fn int(number: impl Into<i128>) -> Eval<Value<'static>> {
    Ok(Value::Int(number.into()))
}

static ALL: &[(Sig, Plain)] = &[
    (
        Sig::IntDivideInt,
        plain(&[Int, Int], Int, |a, _| match a.int(0).checked_div(a.int(1)) {
            Some(quotient) if a.int(0) < 0 && quotient > i64::MAX.into() => {
                Err(Halt::overflow("BIGINT", "DIV"))
            }
            quotient => Ok(quotient.map_or(Value::Null, Value::Int)),
        }),
    ),
    (
        Sig::ModInt,
        plain(&[Int, Int], Int, |a, _| match (a.int(0), a.int(1)) {
            (least, -1) if least == i64::MIN.into() => Err(Halt::crash("the least BIGINT % -1")),
            (dividend, divisor) => {
                Ok(dividend.checked_rem(divisor).map_or(Value::Null, Value::Int))
            }
        }),
    ),
    (
        Sig::DivideReal,
        plain(&[Real, Real], Real, |a, _| match a.real(0) / a.real(1) {
            _ if a.real(1) == 0.0 => Ok(Value::Null),
            quotient if quotient.is_finite() => Ok(Value::Real(quotient)),
            _ => Err(Halt::overflow("DOUBLE", "/")),
        }),
    ),
    (
        Sig::ModReal,
        plain(&[Real, Real], Real, |a, _| {
            Ok(if a.real(1) == 0.0 { Value::Null } else { Value::Real(a.real(0) % a.real(1)) })
        }),
    ),
    (Sig::Year, plain(&[Time], Int, |a, _| int(a.time(0).year))),
    (Sig::Month, plain(&[Time], Int, |a, _| int(a.time(0).month))),
    (Sig::DayOfMonth, plain(&[Time], Int, |a, _| int(a.time(0).day))),
    (
        Sig::Date,
        plain(&[Time], Time, |a, _| match a.time(0) {
            DateTime { month: 0, .. } | DateTime { day: 0, .. } => Ok(Value::Null),
            DateTime { year, month, day, .. } => {
                int(DateTime { year, month, day, ..DateTime::default() }.to_packed())
            }
        }),
    ),
    (
        Sig::DateDiff,
        plain(&[Time, Time], Int, |a, _| {
            Ok(a.time(0)
                .to_days()
                .zip(a.time(1).to_days())
                .map_or(Value::Null, |(later, earlier)| Value::Int((later - earlier).into())))
        }),
    ),
    (
        Sig::CastTimeAsDuration,
        plain(&[Time], Duration, |a, _| {
            int(DateTime { year: 1970, month: 1, day: 1, ..a.time(0) }.to_micros().unwrap_or(0)
                * 1000)
        }),
    ),
    (Sig::Hour, plain(&[Duration], Int, |a, _| int(a.int(0).abs() / NANOS_A_SECOND / 3600))),
    (Sig::Minute, plain(&[Duration], Int, |a, _| int(a.int(0).abs() / NANOS_A_SECOND / 60 % 60))),
    (Sig::Second, plain(&[Duration], Int, |a, _| int(a.int(0).abs() / NANOS_A_SECOND % 60))),
    (Sig::MicroSecond, plain(&[Duration], Int, |a, _| int(a.int(0).abs() % NANOS_A_SECOND / 1000))),
    (Sig::Length, plain(&[TEXT], Int, |a, _| int(a.text(0).len() as u64))),
    (Sig::CharLengthUTF8, plain(&[TEXT], Int, |a, _| int(strings::characters(a.text(0))))),
    (
        Sig::LTrim,
        plain(&[TEXT], TEXT, |a, _| Ok(Value::Bytes(&a.text(0)[spaces(a.text(0).iter())..]))),
    ),
    (
        Sig::RTrim,
        plain(&[TEXT], TEXT, |a, _| {
            Ok(Value::Bytes(&a.text(0)[..a.text(0).len() - spaces(a.text(0).iter().rev())]))
        }),
    ),
    (
        Sig::Substring2ArgsUTF8,
        plain(&[TEXT, Int], TEXT, |a, _| {
            Ok(Value::Bytes(strings::substring(a.text(0), a.int(1), i128::MAX)))
        }),
    ),
    (
        Sig::Substring3ArgsUTF8,
        plain(&[TEXT, Int, Int], TEXT, |a, _| {
            Ok(Value::Bytes(strings::substring(a.text(0), a.int(1), a.int(2))))
        }),
    ),
    (
        Sig::Concat,
        Plain {
            arity: 1..=usize::MAX,
            ..plain(&[TEXT], TEXT, |a, arena| {
                Ok(Value::Bytes(arena.alloc_slice_copy(
                    &(0..a.0.len()).map(|part| a.text(part)).collect::<Vec<_>>().concat(),
                )))
            })
        },
    ),
    (
        Sig::Replace,
        plain(&[TEXT, TEXT, TEXT], TEXT, |a, arena| {
            let [text, from, to] = [0, 1, 2].map(|part| String::from_utf8_lossy(a.text(part)));
            let is_changed = !from.is_empty() && text.contains(&*from);
            Ok(Value::Bytes(if is_changed {
                arena.alloc_slice_copy(text.replace(&*from, &to).as_bytes())
            } else {
                a.text(0)
            }))
        }),
    ),
];

pub fn look_up(signature: Sig) -> Option<&'static Plain> {
    ALL.iter().find(|(listed, _)| *listed == signature).map(|(_, plain)| plain)
}

fn spaces<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take_while(|byte| **byte == b' ').count()
}
