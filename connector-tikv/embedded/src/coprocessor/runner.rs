//! Running a plan over a request's ranges, for one page.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use bytes::Bytes;
use connector_tikv_format::key::prefix_successor;
use connector_tikv_wire::coprocessor::{
    ChecksumResponse, KeyRange, REQUEST_TYPE_CHECKSUM, REQUEST_TYPE_DAG, Request, Response,
};
use connector_tikv_wire::dag::{self, DAGRequest, SelectResponse};
use connector_tikv_wire::region_error;
use prost::Message;

use super::halt::{Eval, Halt};
use super::plan::{Plan, Source};
use super::stages::{Flow, Pipeline};
use crate::state::table_prefix;
use crate::storage::{History, Span};
use crate::store::read::Reader;
use crate::store::{Answer, Failure, Shard};

/// TiKV's batches start small and double. A page can end only where a batch does.
const FIRST_BATCH: usize = 32;
const MAX_BATCH: usize = 1024;
const DEFAULT_DEADLINE: Duration = Duration::from_secs(60);
const MAX_WARNINGS: usize = 64;
const DIVISION_BY_ZERO: i32 = 1365;

pub fn handle(shard: &Shard<'_>, request: Request) -> Answer<Response> {
    let answered = match request.tp {
        REQUEST_TYPE_CHECKSUM => checksum(shard, &request).map(|sum| (sum.encode_to_vec(), None)),
        _ => run(shard, &request).map(|(page, range)| (page.encode_to_vec(), range)),
    };
    let (data, range) = match answered {
        Ok(outcome) => outcome,
        Err(Halt::Sql(error)) => {
            (SelectResponse { error: Some(*error), ..Default::default() }.encode_to_vec(), None)
        }
        Err(Halt::Store(failure)) => return Err(*failure),
    };
    Ok(Response { data: data.into(), range, ..Default::default() })
}

fn checksum(shard: &Shard<'_>, request: &Request) -> Eval<ChecksumResponse> {
    let (reader, mut sum) = (Reader::new(shard, request.start_ts)?, ChecksumResponse::default());
    for range in &request.ranges {
        check_range(shard, range)?;
        let span = Span { start: &range.start, end: &range.end };
        let stopped = shard.state.storage.visit(span, false, |history| {
            match reader.value(history) {
                Ok(Some(value)) => {
                    let mut digest = crc64fast::Digest::new();
                    digest.write(history.key());
                    digest.write(value);
                    sum.checksum ^= digest.sum64();
                    sum.total_kvs += 1;
                    sum.total_bytes += (history.key().len() + value.len()) as u64;
                }
                Ok(None) => {}
                Err(failure) => return ControlFlow::Break(failure),
            }
            ControlFlow::Continue(())
        });
        stopped.break_value().map_or(Ok(()), Err)?;
    }
    Ok(sum)
}

/// The page, and the range that it covers unless it is the last.
fn run(shard: &Shard<'_>, request: &Request) -> Eval<(SelectResponse, Option<KeyRange>)> {
    if request.tp != REQUEST_TYPE_DAG {
        return Err(Halt::refused(format!("unsupported request type {}", request.tp)));
    }
    request.ranges.iter().try_for_each(|range| check_range(shard, range))?;
    let dag = DAGRequest::decode(request.data.clone()).map_err(Halt::refused)?;
    let page_size = Some(request.paging_size).filter(|&size| size > 0);
    let Plan { source, mut stages, mut output, warnings } = Plan::new(&dag, page_size)?;

    let pipeline = Pipeline { stages: &mut stages, output: &mut output };
    let mut runner = Runner {
        reader: Reader::new(shard, request.start_ts)?,
        // A stage that holds rows back always asks for full batches.
        batch_size: if pipeline.held_rows().is_some() { MAX_BATCH } else { FIRST_BATCH },
        rows_in_batch: 0,
        rows_scanned: 0,
        page_size,
        started: Instant::now(),
        deadline: match shard.context.max_execution_duration_ms {
            0 => DEFAULT_DEADLINE,
            limit => Duration::from_millis(limit),
        },
        source,
        pipeline,
    };
    let stop = runner.scan(shard, &request.ranges)?;
    let range = match (stop, runner.pipeline.flush()?) {
        (Stop::PageFull { last_key }, Flow::More) => {
            scanned(&request.ranges, &last_key, runner.source.descending)
        }
        _ => None,
    };

    // Only the scan's is kept.
    let summary = dag::ExecutorExecutionSummary { num_produced_rows: runner.rows_scanned };
    let warning = dag::Error { code: DIVISION_BY_ZERO, msg: "Division by 0".into() };
    let page = SelectResponse {
        warnings: vec![warning; warnings.get().min(MAX_WARNINGS)],
        warning_count: warnings.get() as i64,
        execution_summaries: dag
            .collect_execution_summaries()
            .then_some(summary)
            .into_iter()
            .collect(),
        ..output.finish()
    };
    Ok((page, range))
}

/// A range that leaves its region is the caller's bug, so it gets no region error.
fn check_range(shard: &Shard<'_>, KeyRange { start, end }: &KeyRange) -> Eval<()> {
    let region = shard.region.span();
    let problem = if table_prefix(start).is_none() || table_prefix(end).is_none() {
        "does not have a table's key at both ends"
    } else if start >= end {
        "does not start below its end"
    } else if &start[..] < region.start || (!region.end.is_empty() && &end[..] > region.end) {
        "exceeds the bounds of its region"
    } else {
        return Ok(());
    };
    Err(Halt::refused(format!("range [{}, {}) {problem}", hex::encode(start), hex::encode(end))))
}

fn scanned(ranges: &[KeyRange], last_key: &[u8], descending: bool) -> Option<KeyRange> {
    Some(if descending {
        KeyRange { start: Bytes::copy_from_slice(last_key), end: ranges.last()?.end.clone() }
    } else {
        KeyRange { start: ranges.first()?.start.clone(), end: just_after(last_key) }
    })
}

fn just_after(key: &[u8]) -> Bytes {
    [key, &[0]].concat().into()
}

enum Stop {
    Finished,
    PageFull { last_key: Vec<u8> },
}

struct Runner<'a> {
    reader: Reader<'a>,
    source: Source,
    pipeline: Pipeline<'a>,
    batch_size: usize,
    rows_in_batch: usize,
    rows_scanned: u64,
    page_size: Option<u64>,
    started: Instant,
    deadline: Duration,
}

impl Runner<'_> {
    fn scan(&mut self, shard: &Shard<'_>, ranges: &[KeyRange]) -> Eval<Stop> {
        let descending = self.source.descending;
        let mut ranges: Vec<_> = ranges.iter().collect();
        if descending {
            ranges.reverse();
        }
        for KeyRange { start, end } in ranges {
            let is_point = self.source.reads_points && *end == prefix_successor(start);
            let end = if is_point { just_after(start) } else { end.clone() };
            let span = Span { start, end: &end };
            let visit = shard.state.storage.visit(span, descending, |history| {
                self.read(history).transpose().map_or(ControlFlow::Continue(()), ControlFlow::Break)
            });
            if let ControlFlow::Break(stop) = visit {
                return stop;
            }
        }
        Ok(Stop::Finished)
    }

    #[inline]
    fn read(&mut self, history: History<'_>) -> Eval<Option<Stop>> {
        let Some(value) = self.reader.value(history)? else { return Ok(None) };
        self.rows_scanned += 1;
        self.source.scan.decode(history.key(), value, &mut self.source.row)?;
        if self.pipeline.push(&self.source.row)? == Flow::Done {
            return Ok(Some(Stop::Finished));
        }
        self.rows_in_batch += 1;
        if self.rows_in_batch < self.batch_size {
            return Ok(None);
        }
        Ok(self.end_batch()?.then(|| Stop::PageFull { last_key: history.key().to_vec() }))
    }

    /// Returns whether the page is full. It is rows of output that fill it, not rows scanned.
    fn end_batch(&mut self) -> Eval<bool> {
        if self.started.elapsed() > self.deadline {
            return Err(deadline_missed().into());
        }
        self.rows_in_batch = 0;
        self.batch_size = MAX_BATCH.min(2 * self.batch_size);
        self.pipeline.output.end_chunk();
        let rows = self.pipeline.held_rows().unwrap_or(self.pipeline.output.rows());
        Ok(self.page_size.is_some_and(|page_size| rows as u64 >= page_size))
    }
}

/// TiKV reports a missed deadline as if it were overloaded.
fn deadline_missed() -> Failure {
    let reason = "deadline is exceeded".to_owned();
    Failure::Region(Box::new(region_error::Error {
        message: reason.clone(),
        server_is_busy: Some(region_error::ServerIsBusy { reason, ..Default::default() }),
        ..Default::default()
    }))
}
