//! The stages that deal with each row as it comes.

use connector_tikv_wire::dag;

use super::{Flow, Pipeline, Stage};
use crate::coprocessor::expression::{Expression, Scope};
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::{Class, Slot};

pub struct Selection {
    conditions: Vec<Expression>,
}

impl Selection {
    pub fn new(selection: &dag::Selection, scope: &Scope) -> Eval<Self> {
        let conditions = selection.conditions.iter().map(|node| {
            let (condition, of_type) = scope.compile(node)?;
            match of_type.class {
                Class::Int | Class::Real | Class::Decimal => Ok(condition),
                class => Err(Halt::refused(format!("unsupported condition of type {class:?}"))),
            }
        });
        Ok(Self { conditions: conditions.collect::<Eval<_>>()? })
    }
}

impl Stage for Selection {
    fn push(&mut self, row: &[Slot], mut next: Pipeline<'_>) -> Eval<Flow> {
        for condition in &self.conditions {
            if condition.evaluate(row)?.truth() != Some(true) {
                return Ok(Flow::More);
            }
        }
        next.push(row)
    }
}

pub struct Projection {
    expressions: Vec<Expression>,
    row: Vec<Slot>,
}

impl Projection {
    /// Leaves the output's types in `scope`.
    pub fn new(projection: &dag::Projection, scope: &mut Scope) -> Eval<Self> {
        let compiled = projection.exprs.iter().map(|node| scope.compile(node));
        let (expressions, types) = compiled.collect::<Eval<_>>()?;
        scope.columns = types;
        Ok(Self { expressions, row: vec![Slot::default(); scope.columns.len()] })
    }
}

impl Stage for Projection {
    fn push(&mut self, row: &[Slot], mut next: Pipeline<'_>) -> Eval<Flow> {
        for (expression, slot) in self.expressions.iter().zip(&mut self.row) {
            slot.set(expression.evaluate(row)?);
        }
        next.push(&self.row)
    }
}

/// Counts within one request, so under paging it starts again on each page.
pub struct Limit {
    pub remaining: u64,
}

impl Stage for Limit {
    fn push(&mut self, row: &[Slot], mut next: Pipeline<'_>) -> Eval<Flow> {
        let Some(remaining) = self.remaining.checked_sub(1) else { return Ok(Flow::Done) };
        self.remaining = remaining;
        next.push(row).map(|flow| if remaining == 0 { Flow::Done } else { flow })
    }
}
