//! Calls of functions, CAST and intervals among them.

use connector_sdk::arrow::datatypes::{DataType, TimeUnit};
use connector_sdk::eval::{self, Builtin, Takes};
use connector_sdk::expr::{Expr, Unbound, call, col, lit};
use connector_sdk::{Error, Result};

use super::{Parser, Tokens, Volatile};
use crate::error::FromFormat;

impl Parser<'_> {
    /// A call, after its opening parenthesis.
    pub(super) fn function(&mut self, name: &str) -> Result<Unbound> {
        match name {
            "cast" => return self.cast(),
            // This is how a TIMESTAMP with a fraction is partitioned.
            "floor" if self.tokens.eat("unix_timestamp (") => {
                let instant = self.arguments()?;
                return self.expect(")").and_then(|()| call(eval::EPOCH_SECONDS, instant));
            }
            "date_add" | "date_sub" => return self.shifted(name == "date_sub"),
            "extract" => {
                let part = self.tokens.name().sdk()?.to_lowercase();
                self.expect("FROM")?;
                let size = self.function(&part)?;
                return match &size {
                    Expr::Call(_, times)
                        if let [time] = &times[..]
                            && matches!(self.type_of(time)?, DataType::Duration(_)) =>
                    {
                        call(eval::SIGNED_AS, [size.clone(), time.clone()])
                    }
                    _ => Ok(size),
                };
            }
            _ => {}
        }
        let arguments = if self.tokens.eat(")") { Vec::new() } else { self.arguments()? };
        match (name, &arguments[..]) {
            ("uuid_to_bin", [Expr::Column(source), ..]) if source == Volatile::Uuid.name() => {
                Ok(col(Volatile::UuidBytes.name()))
            }
            ("if", [when, then, otherwise]) => {
                self.choice(vec![(when.clone(), then.clone())], otherwise.clone())
            }
            ("nullif", [value, other]) => {
                let null = self.word("null")?;
                self.choice(vec![(value.clone().eq(other.clone()), null)], value.clone())
            }
            ("isnull", [value]) => Ok(value.clone().is_null()),
            ("mod", [left, right]) => Ok(left.clone() % right.clone()),
            ("trim", [text]) => call(
                "rtrim",
                [call("ltrim", [self.converted(text.clone(), &DataType::Utf8View)?])?],
            ),
            ("unix_timestamp", [instant]) if !self.has_fraction(instant)? => {
                call(eval::EPOCH_SECONDS, arguments)
            }
            ("instr" | "locate", _) if self.is_weighted(&arguments)? => {
                Err(Error::unsupported(format!("{name} under that collation is not supported")))
            }
            ("lower" | "lcase" | "upper" | "ucase", [text]) if self.is_gbk(text)? => {
                Err(Error::unsupported(format!("{name} of GBK text is not supported")))
            }
            ("greatest" | "least", [first, ..]) if self.type_of(first)?.is_string() => {
                Err(Error::unsupported(format!("{name} of text is not supported")))
            }
            ("date_format", [_, Expr::Literal(format)])
                if eval::WEEK_SPECIFIERS.iter().any(|week| format.to_string().contains(week)) =>
            {
                Err(Error::unsupported("date_format with weeks is not supported"))
            }
            _ => {
                let function = Builtin::named(name)?;
                let given = |(position, argument)| match function.takes(position) {
                    Takes::Text | Takes::Bytes if !self.type_of(&argument)?.is_binary() => {
                        self.converted(argument, &DataType::Utf8View)
                    }
                    _ => Ok(argument),
                };
                Ok(Expr::Call(
                    function,
                    arguments.into_iter().enumerate().map(given).collect::<Result<_>>()?,
                ))
            }
        }
    }

    pub(super) fn arguments(&mut self) -> Result<Vec<Unbound>> {
        let mut arguments = vec![self.expression()?];
        while self.tokens.eat(",") {
            arguments.push(self.expression()?);
        }
        self.expect(")").map(|()| arguments)
    }

    pub(super) fn cast(&mut self) -> Result<Unbound> {
        let value = self.expression()?;
        self.expect("AS")?;
        let name = self.tokens.name().sdk()?.to_lowercase();
        let sizes: Vec<u32> =
            if self.tokens.at("(") { self.tokens.list(Tokens::integer).sdk()? } else { Vec::new() };
        self.expect(")")?;
        let time = DataType::Timestamp(TimeUnit::Microsecond, None);
        match (name.as_str(), &sizes[..]) {
            ("signed", []) => self.converted(value, &DataType::Int64),
            ("unsigned", []) => self.converted(value, &DataType::UInt64),
            ("double", []) => self.converted(value, &DataType::Float64),
            ("decimal", &[digits @ 1..=65, scale]) if scale <= digits => {
                self.converted(value, &eval::decimal_type((digits - scale) as u8, scale as u8))
            }
            ("char", []) => call("concat", [self.converted(value, &DataType::Utf8View)?]),
            ("char", &[length]) => {
                call("left", [self.converted(value, &DataType::Utf8View)?, lit(i64::from(length))])
            }
            ("date", []) => call("date", [self.converted(value, &time)?]),
            ("datetime", []) => call(eval::ROUNDED, [self.converted(value, &time)?, lit(0_i64)]),
            _ => Err(Error::unsupported(format!("this cast to {name} is not supported"))),
        }
    }

    /// DATE_ADD or DATE_SUB.
    pub(super) fn shifted(&mut self, is_back: bool) -> Result<Unbound> {
        let time = self.expression()?;
        self.expect(", INTERVAL")?;
        let amount = self.expression()?;
        let unit = self.tokens.name().sdk()?.to_lowercase();
        self.expect(")")?;
        let (months, seconds) = match unit.as_str() {
            _ if !self.type_of(&amount)?.is_signed_integer()
                || self.type_of(&time)?.is_string() =>
            {
                None
            }
            "year" => Some((12, 0)),
            "quarter" => Some((3, 0)),
            "month" => Some((1, 0)),
            "week" => Some((0, 7 * 86_400)),
            "day" => Some((0, 86_400)),
            "hour" => Some((0, 3600)),
            "minute" => Some((0, 60)),
            "second" => Some((0, 1)),
            _ => None,
        }
        .ok_or_else(|| Error::unsupported(format!("this interval of {unit} is not supported")))?;
        let stays_a_date = self.type_of(&time)? == DataType::Date32 && seconds % 86_400 == 0;
        let times = |size: i64| amount.clone() * lit(if is_back { -size } else { size });
        let shifted = call(eval::SHIFTED, [time, times(months), times(seconds)])?;
        if stays_a_date { call("date", [shifted]) } else { Ok(shifted) }
    }

    /// The text of a JSON array or object, which is parsed as it is stored.
    pub(super) fn json(&mut self, is_object: bool) -> Result<Unbound> {
        self.expect("(")?;
        let mut parts = vec![lit(if is_object { "{" } else { "[" })];
        while !self.tokens.eat(")") {
            if parts.len() > 1 {
                self.expect(",")?;
                parts.push(lit(if is_object && parts.len() % 4 == 2 { ":" } else { "," }));
            }
            let is_nested = self.tokens.at("json_array") || self.tokens.at("json_object");
            let value = self.expression()?;
            parts.push(match self.type_of(&value)? {
                _ if is_nested => value,
                DataType::Null => lit("null"),
                DataType::Boolean => self.choice(vec![(value, lit("true"))], lit("false"))?,
                number if number.is_numeric() => self.converted(value, &DataType::Utf8View)?,
                _ => call("json_quote", [self.converted(value, &DataType::Utf8View)?])?,
            });
        }
        parts.push(lit(if is_object { "}" } else { "]" }));
        call("concat", parts)
    }
}
