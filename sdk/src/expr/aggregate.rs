//! Groups and the measures taken over them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{Arithmetic, Expr};
use crate::{FieldExt, Result, eval};

/// What a measure computes. Each passes over NULLs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Function {
    /// How many values there are, as Int64. Zero if there are none.
    Count,
    /// Their total, as [`eval::sum_type`]. NULL if there are none, as for all below.
    Sum,
    /// Their mean, as [`eval::average_type`]. Connectors are offered a sum and a count instead.
    Average,
    /// The smallest.
    Min,
    /// The greatest.
    Max,
}

/// An aggregate function of one argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure<C = FieldRef> {
    /// What it computes.
    pub function: Function,
    /// What it reads. `COUNT(*)` counts the constant 1.
    pub argument: Expr<C>,
    /// Whether equal values count once.
    pub distinct: bool,
}

impl<C> Measure<C> {
    /// `function(argument)`
    pub fn new(function: Function, argument: Expr<C>) -> Self {
        Self { function, argument, distinct: false }
    }

    /// `COUNT(*)`
    pub fn count_rows() -> Self {
        Self::new(Function::Count, Expr::Literal(1_i64.into()))
    }
}

impl Measure {
    /// The field that holds its results, named by its text.
    pub fn field(&self) -> Result<Field> {
        let argument = self.argument.field()?;
        let field = |data_type| Field::new(self.to_string(), data_type, true);
        Ok(match self.function {
            Function::Count => field(DataType::Int64).with_nullable(false),
            Function::Sum => field(eval::sum_type(argument.data_type())?),
            Function::Average => field(eval::average_type(argument.data_type())?),
            Function::Min | Function::Max => match self.argument.collation()? {
                Some(collation) => argument.with_collation(collation.name()),
                None => argument,
            }
            .with_name(self.to_string())
            .with_nullable(true),
        })
    }
}

/// GROUP BY and its measures. NULLs form one group. With no groups, the answer is one row, even
/// for no input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aggregation {
    /// What rows are grouped by.
    pub groups: Vec<Expr>,
    /// What is computed for each group.
    pub measures: Vec<Measure>,
}

impl Aggregation {
    /// The answer's columns: the groups, then the measures.
    pub fn schema(&self) -> Result<SchemaRef> {
        let groups = self.groups.iter().map(Expr::field);
        let fields = groups.chain(self.measures.iter().map(Measure::field));
        Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
    }

    /// The expressions that it evaluates on each row.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.groups.iter().chain(self.measures.iter().map(|measure| &measure.argument))
    }

    /// The same work with each average as a sum and a count, and the expressions that turn its
    /// answer into this one's.
    pub(crate) fn without_averages(&self) -> Result<(Self, Vec<Expr>)> {
        let mut measures = Vec::new();
        let mut column = |measure: Measure| -> Result<Expr> {
            let field = measure.field()?;
            measures.push(measure);
            Ok(Expr::Column(field.into()))
        };
        let groups = self.groups.iter().map(|group| Ok(Expr::Column(group.field()?.into())));
        let mut outputs = groups.collect::<Result<Vec<_>>>()?;
        for measure in &self.measures {
            outputs.push(if measure.function == Function::Average {
                let sum = column(Measure { function: Function::Sum, ..measure.clone() })?;
                let count = column(Measure { function: Function::Count, ..measure.clone() })?;
                let mean = Expr::Arithmetic(Arithmetic::Divide, sum.into(), count.into());
                Expr::Cast(mean.into(), measure.field()?.data_type().clone())
            } else {
                column(measure.clone())?
            });
        }
        Ok((Self { groups: self.groups.clone(), measures }, outputs))
    }
}
