//! Giving a value the type that its place wants, or refusing where TiDB's result would differ.

use connector_sdk::arrow::datatypes::{DataType, FieldRef};
use connector_sdk::eval;
use connector_sdk::expr::{Expr, Unbound, call, lit};
use connector_sdk::{Error, FieldExt, Result};

use super::{Parser, is_json};

impl Parser<'_> {
    pub(super) fn converted(&self, value: Unbound, to: &DataType) -> Result<Unbound> {
        let (bound, is_text) = (value.bind(self.columns)?, to.is_string() || to.is_binary());
        let from = bound.data_type()?;
        // Each of these gives its value with digits of its own, and not those of its type.
        let has_own_digits = [eval::QUOTIENT, "coalesce(", "least(", "greatest("];
        if is_text
            && from.is_decimal()
            && has_own_digits.iter().any(|it| bound.to_string().contains(it))
        {
            return Err(Error::unsupported(
                "the text of a quotient, or of a choice among decimals, is not supported",
            ));
        }
        if is_text
            && matches!(&bound, Expr::Column(it) if it.native_type().is_some_and(|it| it.starts_with("year")))
        {
            let digits = Expr::Cast(value.into(), DataType::Utf8View);
            return Ok(Expr::Cast(
                call("lpad", [digits, lit(4_i64), lit("0")])?.into(),
                to.clone(),
            ));
        }
        if is_text && from.is_temporal() && self.has_fraction(&value)? {
            return Err(Error::unsupported("the text of a time with a fraction is not supported"));
        }
        let is_bit =
            |field: &&FieldRef| field.native_type().is_some_and(|it| it.starts_with("bit"));
        if is_text && from == DataType::UInt64 && bound.columns().iter().any(is_bit) {
            return Err(Error::unsupported("the text of a BIT is not supported"));
        }
        let value = match is_json(&bound) {
            true if to.is_integer() => call("json_unquote", [call(eval::JSON_ROUNDED, [value])?])?,
            true if !is_text => call("json_unquote", [value])?,
            _ => value,
        };
        Ok(Expr::Cast(value.into(), to.clone()))
    }

    /// A quotient as it is shown, which is also what a column of floats gets.
    pub(super) fn rounded(&self, value: Unbound) -> Result<Unbound> {
        let has_quotient = |part: &Unbound| {
            let part = part.bind(self.columns)?;
            Ok::<_, Error>(
                part.data_type()?.is_decimal() && part.to_string().contains(eval::QUOTIENT),
            )
        };
        match &value {
            _ if !has_quotient(&value)? => Ok(value),
            Expr::Call(function, sides)
                if function.name() == eval::QUOTIENT
                    && let [left, right] = &sides[..]
                    && !has_quotient(left)?
                    && !has_quotient(right)? =>
            {
                Ok(left.clone() / right.clone())
            }
            _ => Err(Error::unsupported(
                "a float made from arithmetic on a quotient is not supported",
            )),
        }
    }

    pub(super) fn is_gbk(&self, text: &Unbound) -> Result<bool> {
        let text = text.bind(self.columns)?;
        Ok(text
            .columns()
            .iter()
            .any(|it| it.collation().is_some_and(|name| name.starts_with("gb"))))
    }

    /// MySQL takes any number but zero for true.
    pub(super) fn truth(&self, value: Unbound) -> Result<Unbound> {
        Ok(if self.type_of(&value)? == DataType::Boolean {
            value
        } else {
            value.not_eq(lit(0_i64))
        })
    }

    pub(super) fn type_of(&self, value: &Unbound) -> Result<DataType> {
        value.bind(self.columns)?.data_type()
    }

    pub(super) fn has_fraction(&self, time: &Unbound) -> Result<bool> {
        let time = time.bind(self.columns)?;
        let has_digits =
            time.columns().iter().any(|column| column.fraction_digits().unwrap_or(0) > 0);
        Ok(has_digits && time.data_type()? != DataType::Date32)
    }

    pub(super) fn is_weighted(&self, texts: &[Unbound]) -> Result<bool> {
        let all = call("concat", texts)?.bind(self.columns)?;
        Ok(all.collation()?.is_some_and(|collation| !collation.is_binary()))
    }
}
