//! Requests that mix the five pushdowns, from a seed.

use connector_sdk::expr::{Arithmetic, Expr, Measure, SortKey, Unbound, col, lit};
use connector_sdk::scan::ScanRequest;
use connector_sdk::{Result, Scalar};
use fastrand::Rng;

use super::listed::{COMPARISONS, aggregation, functions};
use super::oracle::is_float_sum;
use super::sample::Sample;
use crate::data::values::PATTERNS;

pub(super) fn request(sample: &Sample, rng: &mut Rng) -> ScanRequest {
    let mut maker = Maker { sample, rng, columns: sample.comparable() };
    // Types that do not go together are rare, and the next try is as good.
    let tries = if maker.columns.is_empty() { 0 } else { 20 };
    (0..tries).find_map(|_| maker.request().ok()).unwrap_or_default()
}

struct Maker<'a> {
    sample: &'a Sample,
    rng: &'a mut Rng,
    columns: Vec<usize>,
}

impl Maker<'_> {
    fn request(&mut self) -> Result<ScanRequest> {
        let (mut schema, mut request) = (self.sample.rows.schema(), ScanRequest::default());
        for filter in self.some(2, |maker| maker.condition(2)) {
            request.filters.extend(filter.bind_filter(&schema)?.into_conjuncts());
        }
        let keys = if self.one_in(3) {
            let mut groups = self.some(2, Self::key);
            groups.dedup();
            let mut measures = self.some(3, Self::measure);
            measures.extend((groups.is_empty() && measures.is_empty()).then(Measure::count_rows));
            let made = aggregation(&schema, &groups, &measures)?;
            schema = made.schema()?;
            // Which of two nearly equal sums comes first is anyone's choice.
            let exact = (0..schema.fields().len()).filter(|column| !is_float_sum(&made, *column));
            let exact: Vec<_> = exact.map(|column| col(schema.field(column).name())).collect();
            request.aggregation = Some(made);
            self.some(2, |maker| maker.rng.choice(&exact).cloned()).into_iter().flatten().collect()
        } else {
            self.some(2, Self::key)
        };
        for expr in keys {
            let key = SortKey { expr, descending: self.rng.bool(), nulls_first: self.rng.bool() };
            request.order.push(key.bind(&schema)?);
        }
        if !request.order.is_empty() || self.one_in(2) {
            request.limit = Some(self.pick(&[0, 1, 1, 2, 3, 5, 10, 100]));
        }
        if self.one_in(2) {
            let names = schema.fields().iter().map(|field| field.name().clone());
            request.columns = Some(names.filter(|_| self.rng.bool()).collect());
        }
        Ok(request)
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(..=most)).map(|_| make(self)).collect()
    }

    fn column(&mut self) -> usize {
        self.columns[self.rng.usize(..self.columns.len())]
    }

    /// Mostly one that the column holds.
    fn constant(&mut self, column: usize) -> Scalar {
        let stored = self.sample.stored(column);
        if stored.is_empty() || self.one_in(4) {
            self.pick(&self.sample.constants(column))
        } else {
            self.pick(&stored)
        }
    }

    /// The column, or now and then arithmetic on it.
    fn value(&mut self, column: usize) -> Unbound {
        use Arithmetic::*;
        let is_number = |column: usize| self.sample.rows.column(column).data_type().is_numeric();
        let (left, other) =
            (self.sample.column(column), self.columns[self.rng.usize(..self.columns.len())]);
        if !is_number(column) || self.rng.usize(..5) > 0 {
            return left;
        }
        let right = if is_number(other) {
            self.sample.column(other)
        } else {
            lit(self.pick(&[0, 1, -1, 3]))
        };
        let op = self.pick(&[Add, Add, Subtract, Multiply, Divide, IntegerDivide, Remainder]);
        Expr::Arithmetic(op, left.into(), right.into())
    }

    fn key(&mut self) -> Unbound {
        let column = self.column();
        if self.one_in(10) { self.condition(0) } else { self.value(column) }
    }

    fn measure(&mut self) -> Measure<String> {
        let column = self.column();
        let (function, argument) = (self.pick(functions(self.sample, column)), self.value(column));
        if self.one_in(5) {
            Measure::count_rows()
        } else {
            Measure { function, argument, distinct: self.one_in(6) }
        }
    }

    fn condition(&mut self, depth: usize) -> Unbound {
        let column = self.column();
        let data_type = self.sample.rows.column(column).data_type();
        let is_alike = |other: &&usize| {
            let other = self.sample.rows.column(**other).data_type();
            other == data_type || (other.is_numeric() && data_type.is_numeric())
        };
        let alike: Vec<_> = self.columns.iter().filter(is_alike).copied().collect();
        let (op, value) = (self.pick(&COMPARISONS), self.value(column));
        match self.rng.u8(..12) {
            0 if depth > 0 => self.condition(depth - 1).and(self.condition(depth - 1)),
            1 | 2 if depth > 0 => self.condition(depth - 1).or(self.condition(depth - 1)),
            3 | 4 if depth > 0 => !self.condition(depth - 1),
            5 => value.is_null(),
            6 => value.is_in(
                (0..self.rng.usize(1..5)).map(|_| self.constant(column)).collect::<Vec<_>>(),
            ),
            7 if data_type.is_string() => value.like(self.pick(PATTERNS)),
            8 => Expr::Compare(op, value.into(), self.sample.column(self.pick(&alike)).into()),
            9 => Expr::Compare(op, lit(self.constant(column)).into(), value.into()),
            _ => Expr::Compare(op, value.into(), lit(self.constant(column)).into()),
        }
    }
}
