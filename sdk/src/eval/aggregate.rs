//! Grouping and aggregating, written to be plainly right.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::*;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Decimal256Type, Float64Type, SchemaRef, i256};
use arrow::row::{OwnedRow, Row};

use super::{RowKeys, batch_of, cast, evaluate, exact_digits};
use crate::expr::{Aggregation, Expr, Function, Measure};
use crate::{Error, Result};

/// Computes an [`Aggregation`] over batches, holding one entry for each group in memory.
pub struct Aggregator {
    schema: SchemaRef,
    groups: Vec<Expr>,
    group_keys: Option<RowKeys>,
    numbers: HashMap<OwnedRow, usize>,
    /// The group columns' values for each group, in pieces.
    firsts: Vec<Vec<ArrayRef>>,
    measures: Vec<Accumulator>,
}

impl Aggregator {
    /// Aggregates a table's rows. An average must be given as a sum and a count.
    pub fn new(aggregation: &Aggregation) -> Result<Self> {
        Self::with(aggregation.schema()?, aggregation.groups.clone(), aggregation.measures.clone())
    }

    /// Merges partial answers to `aggregation`, in which a group may appear many times.
    pub fn merging(aggregation: &Aggregation) -> Result<Self> {
        let schema = aggregation.schema()?;
        let mut columns = schema.fields().iter().cloned().map(Expr::Column);
        let groups = columns.by_ref().take(aggregation.groups.len()).collect();
        let measures = aggregation.measures.iter().zip(columns).map(|(measure, partial)| {
            let counts = measure.function == Function::Count;
            Measure::new(if counts { Function::Sum } else { measure.function }, partial)
        });
        Self::with(schema.clone(), groups, measures.collect())
    }

    fn with(schema: SchemaRef, groups: Vec<Expr>, measures: Vec<Measure>) -> Result<Self> {
        let keys: Vec<_> = groups.iter().cloned().map(Expr::asc).collect();
        Ok(Self {
            schema,
            group_keys: (!keys.is_empty()).then(|| RowKeys::new(keys)).transpose()?,
            numbers: HashMap::new(),
            firsts: vec![Vec::new(); groups.len()],
            groups,
            measures: measures.into_iter().map(Accumulator::new).collect::<Result<_>>()?,
        })
    }

    /// Takes in more rows.
    pub fn update(&mut self, batch: &RecordBatch) -> Result<()> {
        let numbers = self.number_groups(batch)?;
        let count = self.count();
        self.measures.iter_mut().try_for_each(|measure| measure.update(batch, &numbers, count))
    }

    /// The answer, with groups in the order that they were met.
    pub fn finish(self) -> Result<RecordBatch> {
        let count = self.count();
        let mut fields = self.schema.fields().iter();
        let mut columns = Vec::new();
        for (pieces, field) in self.firsts.iter().zip(fields.by_ref()) {
            columns.push(join(pieces, field.data_type())?);
        }
        for (measure, field) in self.measures.into_iter().zip(fields) {
            columns.push(measure.finish(count, field.data_type(), field.is_nullable())?);
        }
        batch_of(self.schema, columns, count)
    }

    fn count(&self) -> usize {
        if self.groups.is_empty() { 1 } else { self.numbers.len() }
    }

    fn number_groups(&mut self, batch: &RecordBatch) -> Result<Vec<usize>> {
        let Some(group_keys) = &self.group_keys else { return Ok(vec![0; batch.num_rows()]) };
        let mut new_rows = Vec::new();
        let keys = group_keys.of(batch)?;
        let numbers = keys.iter().zip(0_u32..).map(|(key, row)| {
            let next = self.numbers.len();
            *self.numbers.entry(key.owned()).or_insert_with(|| {
                new_rows.push(row);
                next
            })
        });
        let numbers = numbers.collect();
        if !new_rows.is_empty() {
            let new_rows = UInt32Array::from(new_rows);
            for (group, pieces) in self.groups.iter().zip(&mut self.firsts) {
                pieces.push(arrow::compute::take(&evaluate(group, batch)?, &new_rows, None)?);
            }
        }
        Ok(numbers)
    }
}

fn join(pieces: &[ArrayRef], data_type: &DataType) -> Result<ArrayRef> {
    if pieces.is_empty() {
        return Ok(new_empty_array(data_type));
    }
    Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

struct Accumulator {
    measure: Measure,
    keys: RowKeys,
    /// For DISTINCT, the values that each group has met.
    seen: HashSet<(usize, OwnedRow)>,
    states: Vec<State>,
}

#[derive(Clone, Default)]
struct State {
    count: i64,
    exact: i256,
    float: f64,
    best: Option<(OwnedRow, ArrayRef)>,
}

impl Accumulator {
    fn new(measure: Measure) -> Result<Self> {
        if measure.function == Function::Average {
            return Err(Error::internal("an average is computed as a sum and a count"));
        }
        // A plain COUNT compares nothing, so it must work under any collation.
        let compares =
            measure.distinct || matches!(measure.function, Function::Min | Function::Max);
        let key = if compares { measure.argument.clone() } else { Expr::Literal(true.into()) };
        let keys = RowKeys::new(vec![key.asc()])?;
        Ok(Self { measure, keys, seen: HashSet::new(), states: Vec::new() })
    }

    /// The type that sums are kept in.
    fn total_type(&self) -> Result<DataType> {
        let digits = exact_digits(&self.measure.argument.data_type()?);
        Ok(digits.map_or(DataType::Float64, |(_, scale)| DataType::Decimal256(76, scale as i8)))
    }

    fn update(&mut self, batch: &RecordBatch, groups: &[usize], count: usize) -> Result<()> {
        self.states.resize(count, State::default());
        let mut values = evaluate(&self.measure.argument, batch)?;
        if self.measure.function == Function::Sum {
            values = cast(&values, &self.total_type()?)?;
        }
        let (keys, nulls) = (self.keys.of(batch)?, values.logical_nulls());
        for (row, (key, &group)) in keys.iter().zip(groups).enumerate() {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
            if !is_null && (!self.measure.distinct || self.seen.insert((group, key.owned()))) {
                self.states[group].add(&self.measure, &values, row, key)?;
            }
        }
        Ok(())
    }

    fn finish(mut self, count: usize, to: &DataType, nullable: bool) -> Result<ArrayRef> {
        self.states.resize(count, State::default());
        let total_type = self.total_type()?;
        let states = self.states.iter();
        // A merged count is a sum that is zero, not NULL, when nothing came.
        let present = states.clone().map(|state| (state.count > 0 || !nullable).then_some(state));
        let results: ArrayRef = match self.measure.function {
            Function::Count => Arc::new(Int64Array::from_iter_values(states.map(|s| s.count))),
            Function::Min | Function::Max => {
                let best =
                    |s: &State| s.best.clone().map_or_else(|| new_null_array(to, 1), |b| b.1);
                join(&states.map(best).collect::<Vec<_>>(), to)?
            }
            _ if total_type.is_floating() => {
                Arc::new(present.map(|s| Some(s?.float)).collect::<Float64Array>())
            }
            _ => {
                let totals: Decimal256Array = present.map(|s| Some(s?.exact)).collect();
                Arc::new(totals.with_data_type(total_type))
            }
        };
        cast(&results, to)
    }
}

impl State {
    fn add(&mut self, measure: &Measure, values: &ArrayRef, row: usize, key: Row) -> Result<()> {
        self.count += 1;
        let beats =
            |best: Row| if measure.function == Function::Min { key < best } else { key > best };
        match measure.function {
            Function::Sum => match values.as_primitive_opt::<Decimal256Type>() {
                Some(exact) => {
                    let total = self.exact.checked_add(exact.value(row));
                    self.exact =
                        total.ok_or_else(|| Error::invalid(format!("{measure} overflows")))?;
                }
                None => self.float += values.as_primitive::<Float64Type>().value(row),
            },
            Function::Min | Function::Max
                if self.best.as_ref().is_none_or(|b| beats(b.0.row())) =>
            {
                let value =
                    arrow::compute::take(values, &UInt32Array::from(vec![row as u32]), None)?;
                self.best = Some((key.owned(), value));
            }
            _ => {}
        }
        Ok(())
    }
}
