//! Functions of dates and text. All are ones that TiDB itself has TiKV run.
//!
//! UPPER and LOWER are not among them, since TiKV changes one character into several; nor
//! DAYOFWEEK, which crashes it on a day such as February 30.

use connector_sdk::arrow::datatypes::{DataType, TimeUnit};
use connector_sdk::expr::Expr;
use connector_sdk::{Value, eval};
use connector_tikv_wire::dag::{self, ScalarFuncSig as Sig};

use super::node::*;
use super::{Pushed, Translator};

const DATETIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

impl Translator<'_> {
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: &[Expr],
        to: &DataType,
    ) -> Pushed<(Sig, Vec<dag::Expr>)> {
        use Sig::*;
        Ok(match (name, arguments) {
            ("year", [time]) => (Year, vec![self.time(time)?]),
            ("month", [time]) => (Month, vec![self.time(time)?]),
            ("day", [time]) => (DayOfMonth, vec![self.time(time)?]),
            ("date", [time]) => (Date, vec![self.time(time)?]),
            ("datediff", [later, earlier]) => {
                (DateDiff, vec![self.time(later)?, self.time(earlier)?])
            }
            ("hour", [time]) => (Hour, vec![self.clock(time)?]),
            ("minute", [time]) => (Minute, vec![self.clock(time)?]),
            ("second", [time]) => (Second, vec![self.clock(time)?]),
            ("microsecond", [time]) => (MicroSecond, vec![self.clock(time)?]),
            ("length", [bytes]) if type_of(bytes)?.is_binary() => (Length, vec![self.node(bytes)?]),
            ("char_length", [text]) => (CharLengthUTF8, vec![self.text(text)?]),
            ("ltrim", [text]) => (LTrim, vec![self.text(text)?]),
            ("rtrim", [text]) => (RTrim, vec![self.text(text)?]),
            ("concat", _) => {
                (Concat, arguments.iter().map(|part| self.text(part)).collect::<Pushed<_>>()?)
            }
            ("left", [text, length]) => (
                Substring3ArgsUTF8,
                vec![self.text(text)?, literal(&1_i64.into())?, count(length)?],
            ),
            ("substring", [text, from]) => {
                (Substring2ArgsUTF8, vec![self.text(text)?, count(from)?])
            }
            ("substring", [text, from, length]) => {
                (Substring3ArgsUTF8, vec![self.text(text)?, count(from)?, count(length)?])
            }
            ("coalesce", _) => {
                let sigs = [
                    CoalesceInt,
                    CoalesceReal,
                    CoalesceDecimal,
                    CoalesceString,
                    CoalesceTime,
                    CoalesceDuration,
                ];
                let choices = arguments
                    .iter()
                    .map(|choice| self.node(&Expr::Cast(choice.clone().into(), to.clone())));
                (Class::of(to)?.pick(sigs), choices.collect::<Pushed<_>>()?)
            }
            (eval::QUOTIENT, _) => return Err("TiKV divides decimals to other digits".into()),
            _ => return Err(format!("function {name} is not pushed")),
        })
    }

    fn time(&mut self, time: &Expr) -> Pushed {
        match time {
            Expr::Literal(constant) => {
                literal(&constant.cast(&DATETIME).map_err(|error| error.to_string())?)
            }
            _ => self.node(&Expr::Cast(time.clone().into(), DATETIME)),
        }
    }

    fn clock(&mut self, time: &Expr) -> Pushed {
        let duration = DataType::Duration(TimeUnit::Microsecond);
        if type_of(time)? == duration {
            return self.node(time);
        }
        Ok(function(Sig::CastTimeAsDuration, vec![self.time(time)?], plain_type(&duration)?))
    }

    fn text(&mut self, text: &Expr) -> Pushed {
        self.check_text(text, &["utf8mb4", "utf8", "ascii"])?;
        self.node(&Expr::Cast(text.clone().into(), DataType::Utf8View))
    }
}

/// A position or a length. TiKV's arithmetic on them is unchecked, so they must be small.
fn count(argument: &Expr) -> Pushed {
    match argument {
        Expr::Literal(constant)
            if let Value::Integer(n) = constant.value()
                && let Ok(small) = i32::try_from(n) =>
        {
            literal(&small.into())
        }
        _ => Err(format!("{argument} is not a small constant")),
    }
}
