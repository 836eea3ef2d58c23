//! The first rows of an order.

use std::cmp::Ordering;

use connector_tikv_format::schema::SortKey;
use connector_tikv_wire::dag;

use super::{Flow, Pipeline, Stage};
use crate::coprocessor::expression::{Expression, Scope};
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::Slot;

struct OrderKey {
    expression: Expression,
    strings: SortKey,
    descending: bool,
}

pub struct TopN {
    order: Vec<OrderKey>,
    limit: usize,
    /// Each is a row's keys followed by its columns. Once `limit` more have gathered, they are
    /// sorted and the rest become spares, so that a row seldom allocates.
    candidates: Vec<Vec<Slot>>,
    spares: Vec<Vec<Slot>>,
    /// Whether the candidate at `limit - 1` is one that a new row must beat.
    has_threshold: bool,
}

impl TopN {
    pub fn new(top_n: &dag::TopN, scope: &Scope) -> Eval<Self> {
        let order = top_n.order_by.iter().map(|item| {
            let node = item.expr.as_ref().ok_or_else(|| Halt::refused("an empty order key"))?;
            let (expression, of_type) = scope.compile(node)?;
            Ok(OrderKey { expression, strings: of_type.order()?, descending: item.desc })
        });
        Ok(Self {
            order: order.collect::<Eval<_>>()?,
            limit: top_n.limit.try_into().unwrap_or(usize::MAX),
            candidates: Vec::new(),
            spares: Vec::new(),
            has_threshold: false,
        })
    }

    fn keep_best(&mut self) {
        self.candidates.sort_by(|a, b| compare(&self.order, a, b));
        if self.candidates.len() >= self.limit {
            self.spares.extend(self.candidates.drain(self.limit..));
            self.has_threshold = true;
        }
    }
}

fn compare(order: &[OrderKey], a: &[Slot], b: &[Slot]) -> Ordering {
    let mut orderings = order.iter().zip(a.iter().zip(b)).map(|(key, (a, b))| {
        let ordering = a.get().compare(&b.get(), key.strings);
        if key.descending { ordering.reverse() } else { ordering }
    });
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

impl Stage for TopN {
    fn push(&mut self, row: &[Slot], _: Pipeline<'_>) -> Eval<Flow> {
        let Some(last) = self.limit.checked_sub(1) else { return Ok(Flow::Done) };
        let width = self.order.len() + row.len();
        let mut candidate = self.spares.pop().unwrap_or_else(|| vec![Slot::default(); width]);
        let (keys, columns) = candidate.split_at_mut(self.order.len());
        for (key, slot) in self.order.iter().zip(&mut *keys) {
            slot.set(key.expression.evaluate(row)?);
        }
        if self.has_threshold && compare(&self.order, keys, &self.candidates[last]).is_ge() {
            self.spares.push(candidate);
            return Ok(Flow::More);
        }
        columns.iter_mut().zip(row).for_each(|(slot, column)| slot.set(column.get()));
        self.candidates.push(candidate);
        if self.candidates.len() / 2 >= self.limit {
            self.keep_best();
        }
        Ok(Flow::More)
    }

    /// It reads all its input, however long, in one page.
    fn held_rows(&self) -> Option<usize> {
        Some(0)
    }

    fn flush(&mut self, mut next: Pipeline<'_>) -> Eval<Flow> {
        self.keep_best();
        for candidate in &self.candidates {
            if next.push(&candidate[self.order.len()..])? == Flow::Done {
                return Ok(Flow::Done);
            }
        }
        Ok(Flow::More)
    }
}
