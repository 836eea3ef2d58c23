//! Rows for any table, made of its columns' edge values.

use std::collections::BTreeMap;
use std::ops::Range;

use connector_sdk::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use connector_sdk::arrow::compute::{concat, take};
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::{Result, eval, find_column};
use fastrand::Rng;

use super::keys::Keys;
use super::values;
use crate::outcome::{Checked, During, broke};

/// One in this many values of a nullable column is NULL.
const NULL_EVERY: usize = 5;
const RUN: usize = 3;

/// Row `n` always has the same key, and no other row has it.
#[derive(Clone)]
pub(crate) struct Sampler {
    schema: SchemaRef,
    /// For each column, the values that it takes.
    pools: Vec<ArrayRef>,
    /// The columns that can hold no other values.
    closed: Vec<usize>,
    keys: Keys,
}

impl Sampler {
    /// `given` has the values of those columns that cannot hold their type's edges.
    pub fn new(
        schema: SchemaRef,
        key: &[usize],
        given: &BTreeMap<String, ArrayRef>,
    ) -> Checked<Self> {
        let edges = schema.fields().iter().map(|field| values::edges(field));
        let (mut pools, mut closed) = (edges.collect::<Result<Vec<_>>>()?, Vec::new());
        for (name, values) in given {
            let (column, field) = find_column(&schema, name).during("the fixture's values")?;
            pools[column] = eval::cast(values, field.data_type())
                .during(format!("the fixture's values of {name}"))?;
            closed.push(column);
        }
        if let Some(column) = pools.iter().position(|pool| pool.is_empty()) {
            let case = format!("column {}", schema.field(column).name());
            let got = format!("none, and the kit has none of {}", pools[column].data_type());
            return Err(broke(case, "values from Claims::values", got));
        }
        let part =
            |&at: &usize| (at, schema.field(at).clone(), pools[at].clone(), closed.contains(&at));
        Ok(Self { keys: Keys::new(key.iter().map(part).collect())?, schema, pools, closed })
    }

    /// Adds a value to those that a column takes.
    pub fn admit(&mut self, column: usize, value: &ArrayRef) -> Result<()> {
        self.pools[column] = concat(&[value, &self.pools[column]])?;
        Ok(())
    }

    pub fn is_key(&self, column: usize) -> bool {
        self.keys.has(column)
    }

    /// Whether any value of the column's type may be tried in it.
    pub fn is_free(&self, column: usize) -> bool {
        !self.is_key(column) && !self.closed.contains(&column)
    }

    /// About `count`, but few enough that some keys are left.
    pub fn at_most(&self, count: usize) -> usize {
        count.min(self.keys.capacity() * 3 / 4)
    }

    /// Enough rows for each value to be there twice.
    pub fn enough(&self) -> usize {
        let longest = self.pools.iter().map(|pool| pool.len()).max().unwrap_or(0).min(40);
        self.at_most(2 * (longest + longest.div_ceil(NULL_EVERY - 1)))
    }

    pub fn rows(&self, numbers: Range<usize>) -> Checked<RecordBatch> {
        self.version(numbers, 0)
    }

    /// The same keys as [`Sampler::rows`], with other values for each `version`.
    pub fn version(&self, numbers: Range<usize>, version: usize) -> Checked<RecordBatch> {
        self.batch(numbers, |column, row, choices, nullable| {
            in_turn(row + 3 * column + version, choices, nullable)
        })
    }

    /// Each value in several rows on end, so that they meet in one partition.
    pub fn runs(&self) -> Checked<RecordBatch> {
        self.batch(0..self.at_most(self.enough() / 2 * RUN), |column, row, choices, nullable| {
            in_turn(row / RUN + 3 * column, choices, nullable)
        })
    }

    /// Rows in which each column takes only a few of its values, so that groups and ties are common.
    pub fn random(&self, count: usize, rng: &mut Rng) -> Checked<RecordBatch> {
        let few = |_| (0..rng.usize(2..8)).map(|_| rng.usize(..)).collect();
        let few: Vec<Vec<usize>> = self.pools.iter().map(few).collect();
        self.batch(0..self.at_most(count), |column, _, choices, nullable| {
            let is_null = nullable && rng.usize(..NULL_EVERY) == 0;
            rng.choice(&few[column]).filter(|_| !is_null).map(|pick| pick % choices)
        })
    }

    /// `pick` gets a column, a row, how many values there are, and whether it may answer NULL.
    fn batch(
        &self,
        numbers: Range<usize>,
        mut pick: impl FnMut(usize, usize, usize, bool) -> Option<usize>,
    ) -> Checked<RecordBatch> {
        let columns = self.schema.fields().iter().zip(&self.pools).enumerate();
        let columns = columns.map(|(column, (field, pool))| {
            if let Some(values) = self.keys.values(column, numbers.clone())? {
                return Ok(values);
            }
            let picks =
                numbers.clone().map(|row| pick(column, row, pool.len(), field.is_nullable()));
            Ok(take(pool, &picks.map(|pick| Some(pick? as u32)).collect::<UInt32Array>(), None)?)
        });
        Ok(eval::batch_of(self.schema.clone(), columns.collect::<Checked<_>>()?, numbers.len())?)
    }
}

fn in_turn(turn: usize, choices: usize, nullable: bool) -> Option<usize> {
    match nullable {
        true if turn % NULL_EVERY == NULL_EVERY - 1 => None,
        true => Some((turn - turn / NULL_EVERY) % choices),
        false => Some(turn % choices),
    }
}
