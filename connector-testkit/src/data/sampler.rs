//! Rows for any table, made of its columns' edge values.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use connector_sdk::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use connector_sdk::arrow::compute::{concat, take};
use connector_sdk::arrow::datatypes::{Field, SchemaRef};
use connector_sdk::{Error, Result, eval};
use fastrand::Rng;

use super::{Lines, values};

/// One in this many values of a nullable column is NULL.
const NULL_EVERY: usize = 5;
const RUN: usize = 3;

/// Row `n` always has the same key, and no other row has it.
#[derive(Clone)]
pub(crate) struct Sampler {
    schema: SchemaRef,
    /// For each column, the values that it takes.
    pools: Vec<ArrayRef>,
    /// The last of them alone tells rows apart.
    key: Vec<usize>,
}

impl Sampler {
    /// `given` has the values of those columns that cannot hold their type's edges.
    pub fn new(
        schema: SchemaRef,
        key: Vec<usize>,
        given: &BTreeMap<String, ArrayRef>,
    ) -> Result<Self> {
        let pool = |(column, field): (usize, &Field)| {
            let pool = match given.get(field.name()) {
                Some(values) => eval::cast(values, field.data_type())?,
                None => values::edges(field)?,
            };
            if pool.is_empty() && !field.is_nullable() {
                let (name, data_type) = (field.name(), field.data_type());
                let advice = "give some with Claims::values";
                return Err(Error::invalid(format!(
                    "the kit has no {data_type} for {name}; {advice}"
                )));
            }
            if key.last() == Some(&column) { distinct(field, &pool) } else { Ok(pool) }
        };
        let pools = schema.fields().iter().map(AsRef::as_ref).enumerate().map(pool);
        Ok(Self { pools: pools.collect::<Result<_>>()?, schema, key })
    }

    /// Adds a value to those that a column takes.
    pub fn admit(&mut self, column: usize, value: &ArrayRef) -> Result<()> {
        self.pools[column] = concat(&[value, &self.pools[column]])?;
        Ok(())
    }

    pub fn is_key(&self, column: usize) -> bool {
        self.key.contains(&column)
    }

    /// Enough rows for each value to be there twice.
    pub fn enough(&self) -> usize {
        let longest = self.pools.iter().map(|pool| pool.len()).max().unwrap_or(0);
        2 * (longest + longest.div_ceil(NULL_EVERY - 1))
    }

    pub fn rows(&self, numbers: Range<usize>) -> Result<RecordBatch> {
        self.version(numbers, 0)
    }

    /// The same keys as [`Sampler::rows`], with other values for each `version`.
    pub fn version(&self, numbers: Range<usize>, version: usize) -> Result<RecordBatch> {
        self.batch(numbers, |column, row, choices, nullable| {
            let version = if self.is_key(column) { 0 } else { version };
            in_turn(row + 3 * column + version, choices, nullable)
        })
    }

    /// Each value in several rows on end, so that they meet in one partition.
    pub fn runs(&self) -> Result<RecordBatch> {
        self.batch(0..self.enough() / 2 * RUN, |column, row, choices, nullable| {
            in_turn(row / RUN + 3 * column, choices, nullable)
        })
    }

    /// Rows in which each column takes only a few of its values, so that groups and ties are common.
    pub fn random(&self, count: usize, rng: &mut Rng) -> Result<RecordBatch> {
        let few = |_| (0..rng.usize(2..8)).map(|_| rng.usize(..)).collect();
        let few: Vec<Vec<usize>> = self.pools.iter().map(few).collect();
        self.batch(0..count, |column, _, choices, nullable| {
            let is_null = nullable && rng.usize(..NULL_EVERY) == 0;
            rng.choice(&few[column]).filter(|_| !is_null).map(|pick| pick % choices)
        })
    }

    /// `pick` gets a column, a row, how many values there are, and whether it may answer NULL.
    fn batch(
        &self,
        numbers: Range<usize>,
        mut pick: impl FnMut(usize, usize, usize, bool) -> Option<usize>,
    ) -> Result<RecordBatch> {
        let columns = self.schema.fields().iter().zip(&self.pools).enumerate();
        let columns = columns.map(|(column, (field, pool))| {
            if self.key.last() == Some(&column) {
                let (start, end) = (numbers.start.min(pool.len()), numbers.end.min(pool.len()));
                let rest = numbers.start.max(pool.len())..numbers.end;
                let serials = values::serials(field.data_type(), rest)
                    .map_err(|error| error.context(format!("making keys for {}", field.name())))?;
                return Ok(concat(&[&pool.slice(start, end - start), &serials])?);
            }
            let nullable = field.is_nullable() && !self.is_key(column);
            let picks = numbers.clone().map(|row| match pool.len() {
                0 => None,
                choices => pick(column, row, choices, nullable).map(|pick| pick as u32),
            });
            Ok(take(pool, &picks.collect::<UInt32Array>(), None)?)
        });
        eval::batch_of(self.schema.clone(), columns.collect::<Result<_>>()?, numbers.len())
    }
}

fn in_turn(turn: usize, choices: usize, nullable: bool) -> Option<usize> {
    match nullable {
        true if turn % NULL_EVERY == NULL_EVERY - 1 => None,
        true => Some((turn - turn / NULL_EVERY) % choices),
        false => Some(turn % choices),
    }
}

/// The values of which no two are equal under the field's collation.
fn distinct(field: &Field, pool: &ArrayRef) -> Result<ArrayRef> {
    let schema = connector_sdk::arrow::datatypes::Schema::new(vec![field.clone()]);
    let lines = Lines::collated(&RecordBatch::try_new(schema.into(), vec![pool.clone()])?)?;
    let mut seen = HashSet::new();
    let firsts = (0..).zip(lines.iter()).filter(|(_, line)| seen.insert(*line)).map(|(row, _)| row);
    Ok(take(pool, &UInt32Array::from_iter_values(firsts), None)?)
}
