//! The executors above a scan.

mod aggregation;
mod streaming;
mod top_n;

pub use aggregation::Aggregation;
pub use streaming::{Limit, Projection, Selection};
pub use top_n::TopN;

use super::halt::Eval;
use super::output::Output;
use super::value::Slot;

/// Whether more rows are wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    More,
    Done,
}

pub trait Stage {
    fn push(&mut self, row: &[Slot], next: Pipeline<'_>) -> Eval<Flow>;

    /// For a stage that holds rows back: how many of them count towards a full page.
    fn held_rows(&self) -> Option<usize> {
        None
    }

    /// Passes on the rows held back.
    fn flush(&mut self, _next: Pipeline<'_>) -> Eval<Flow> {
        Ok(Flow::More)
    }
}

/// The stages that a row has yet to pass, and where it then goes.
pub struct Pipeline<'a> {
    pub stages: &'a mut [Box<dyn Stage>],
    pub output: &'a mut Output,
}

impl Pipeline<'_> {
    #[inline]
    pub fn push(&mut self, row: &[Slot]) -> Eval<Flow> {
        match self.stages.split_first_mut() {
            Some((stage, stages)) => stage.push(row, Pipeline { stages, output: self.output }),
            None => self.output.push(row).map(|()| Flow::More),
        }
    }

    /// Flushes each stage into the next. A limit that this fills ends the whole request.
    pub fn flush(&mut self) -> Eval<Flow> {
        let Some((stage, stages)) = self.stages.split_first_mut() else { return Ok(Flow::More) };
        let flow = stage.flush(Pipeline { stages, output: self.output })?;
        let later = Pipeline { stages, output: self.output }.flush()?;
        Ok(if flow == Flow::Done { flow } else { later })
    }

    /// The most rows that any stage holds, or `None` if all of them stream.
    pub fn held_rows(&self) -> Option<usize> {
        self.stages.iter().filter_map(|stage| stage.held_rows()).max()
    }
}
