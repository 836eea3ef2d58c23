//! Writing expressions by column name, and binding them to a schema.

use std::ops;

use arrow::datatypes::{DataType, Schema};

use super::{Arithmetic, Comparison, Expr, Function, Measure, SortKey};
use crate::eval::{self, Builtin, Operand, Takes};
use crate::{Error, FieldExt, Result, Scalar, find_column};

/// An expression whose columns are only names.
pub type Unbound = Expr<String>;

/// A column, by its name in any case.
pub fn col(name: impl Into<String>) -> Unbound {
    Expr::Column(name.into())
}

/// A constant. Text that is compared with a number or a date is read as one.
pub fn lit(value: impl Into<Scalar>) -> Unbound {
    Expr::Literal(value.into())
}

/// A call of one of the SDK's [functions](Builtin), such as `year` or `substring`.
pub fn call(function: &str, arguments: impl Into<Vec<Unbound>>) -> Result<Unbound> {
    Ok(Expr::Call(Builtin::named(&function.to_lowercase())?, arguments.into()))
}

macro_rules! comparisons {
    ($($method:ident $op:ident $symbol:literal),*) => {$(
        #[doc = concat!("`self ", $symbol, " other`")]
        #[must_use]
        pub fn $method(self, other: Self) -> Self {
            Self::Compare(Comparison::$op, self.into(), other.into())
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl ops::$name for Unbound {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self::Arithmetic(Arithmetic::$op, self.into(), other.into())
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

impl ops::Not for Unbound {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(self.into())
    }
}

impl Unbound {
    comparisons!(
        eq Eq "=", not_eq NotEq "<>", lt Lt "<", lt_eq LtEq "<=", gt Gt ">", gt_eq GtEq ">=",
        null_safe_eq NullSafeEq "<=>"
    );

    /// `self AND other`
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self::And(self.into(), other.into())
    }

    /// `self OR other`
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self::Or(self.into(), other.into())
    }

    /// `self IS NULL`
    #[must_use]
    pub fn is_null(self) -> Self {
        Self::IsNull(self.into())
    }

    /// `self IN (values)`
    #[must_use]
    pub fn is_in(self, values: impl IntoIterator<Item: Into<Scalar>>) -> Self {
        Self::In(self.into(), values.into_iter().map(Into::into).collect())
    }

    /// `self LIKE pattern`
    #[must_use]
    pub fn like(self, pattern: impl Into<String>) -> Self {
        Self::Like(self.into(), pattern.into())
    }

    /// Finds the columns in `schema`, checks the types, and widens the sides of comparisons.
    #[recursive::recursive]
    pub fn bind(&self, schema: &Schema) -> Result<Expr> {
        let truth = |operand: &Self| operand.bind_filter(schema).map(Box::new);
        let bound = match self {
            Self::Column(name) => Expr::Column(find_column(schema, name)?.1.clone()),
            Self::Literal(value) => Expr::Literal(value.clone()),
            Self::Cast(value, to) if to.is_numeric() => {
                value.bind(schema)?.numbered()?.cast_to(to)?
            }
            Self::Cast(value, to) => value.bind(schema)?.cast_to(to)?,
            Self::Case(branches, otherwise) => {
                let results = branches.iter().map(|(_, then)| then).chain([&**otherwise]);
                let mut results = Expr::of_one_type(results.map(|result| result.bind(schema)))?;
                let otherwise = results.remove(branches.len());
                let conditions = branches.iter().map(|(when, _)| when.bind_filter(schema));
                let conditions = conditions.collect::<Result<Vec<_>>>()?;
                Expr::Case(conditions.into_iter().zip(results).collect(), otherwise.into())
            }
            Self::Call(function, arguments) => {
                let bind = |(position, argument): (usize, &Self)| match function.takes(position) {
                    Takes::Bytes => argument.bind(schema)?.cast_to(&DataType::BinaryView),
                    Takes::Integer | Takes::Double => argument.bind(schema)?.numbered(),
                    _ => argument.bind(schema),
                };
                Expr::Call(function, arguments.iter().enumerate().map(bind).collect::<Result<_>>()?)
            }
            Self::Arithmetic(op, left, right) => {
                let (left, right) =
                    (left.bind(schema)?.into_number()?, right.bind(schema)?.into_number()?);
                let (left_type, right_type) =
                    eval::operand_types(&left.operand()?, &right.operand()?);
                Expr::Arithmetic(
                    *op,
                    left.cast_to(&left_type)?.into(),
                    right.cast_to(&right_type)?.into(),
                )
            }
            Self::Compare(op, left, right) => {
                let (left, right) = (left.bind(schema)?, right.bind(schema)?);
                let (left, right) =
                    (left.clone().beside(&right.data_type()?)?, right.beside(&left.data_type()?)?);
                let common = eval::comparison_type(&[left.operand()?, right.operand()?])?;
                Expr::Compare(*op, left.cast_to(&common)?.into(), right.cast_to(&common)?.into())
            }
            Self::In(value, list) => {
                let first = list.iter().find(|item| !item.value().is_null());
                let value =
                    value.bind(schema)?.beside(first.map_or(&DataType::Null, Scalar::data_type))?;
                let mut operands = vec![value.operand()?];
                operands.extend(list.iter().cloned().map(Operand::Constant));
                let common = eval::comparison_type(&operands)?;
                let list = list.iter().map(|item| item.cast(&common)).collect::<Result<_>>()?;
                Expr::In(value.cast_to(&common)?.into(), list)
            }
            Self::Like(value, pattern) => {
                let value = value.bind(schema)?;
                let is_text = value.data_type()?.is_string();
                let text = if is_text { value } else { value.cast_to(&DataType::Utf8View)? };
                Expr::Like(text.into(), pattern.clone())
            }
            Self::IsNull(value) => Expr::IsNull(value.bind(schema)?.into()),
            Self::Not(value) => Expr::Not(truth(value)?),
            Self::And(left, right) => Expr::And(truth(left)?, truth(right)?),
            Self::Or(left, right) => Expr::Or(truth(left)?, truth(right)?),
        };
        bound.data_type()?;
        Ok(bound)
    }

    /// Like [`Expr::bind`], for an expression that must be true or false.
    pub fn bind_filter(&self, schema: &Schema) -> Result<Expr> {
        let bound = self.bind(schema)?;
        match bound.data_type()? {
            DataType::Boolean | DataType::Null => bound.cast_to(&DataType::Boolean),
            other => Err(Error::invalid(format!("{bound} is {other}, not true or false"))),
        }
    }
}

impl Expr {
    fn operand(&self) -> Result<Operand> {
        Ok(match self {
            Self::Literal(value) => Operand::Constant(value.clone()),
            other => Operand::Varying(other.data_type()?),
        })
    }

    /// As arithmetic takes it. MySQL computes with an ENUM's or a SET's number as a double.
    fn into_number(self) -> Result<Self> {
        match &self {
            Self::Column(field) if field.members().is_some() => {
                self.numbered()?.cast_to(&DataType::Float64)
            }
            _ => Ok(self),
        }
    }

    /// As it is compared with a value of the `other` type.
    fn beside(self, other: &DataType) -> Result<Self> {
        if other.is_numeric() { self.numbered() } else { Ok(self) }
    }

    fn of_one_type(values: impl Iterator<Item = Result<Self>>) -> Result<Vec<Self>> {
        let values = values.collect::<Result<Vec<_>>>()?;
        let common =
            eval::common_type(&values.iter().map(Self::data_type).collect::<Result<Vec<_>>>()?)?;
        values.into_iter().map(|value| value.cast_to(&common)).collect()
    }

    fn cast_to(self, to: &DataType) -> Result<Self> {
        Ok(match self {
            Self::Literal(value) => Self::Literal(value.cast(to)?),
            same if same.data_type()? == *to => same,
            other => Self::Cast(other.into(), to.clone()),
        })
    }
}

impl SortKey<String> {
    /// Binds the key's expression.
    pub fn bind(&self, schema: &Schema) -> Result<SortKey> {
        let Self { descending, nulls_first, .. } = *self;
        Ok(SortKey { expr: self.expr.bind(schema)?.numbered()?, descending, nulls_first })
    }
}

impl Measure<String> {
    /// Binds the measure's argument.
    pub fn bind(&self, schema: &Schema) -> Result<Measure> {
        let mut argument = self.argument.bind(schema)?;
        if matches!(self.function, Function::Sum | Function::Average) {
            argument = argument.into_number()?;
        }
        Ok(Measure { function: self.function, argument, distinct: self.distinct })
    }
}
