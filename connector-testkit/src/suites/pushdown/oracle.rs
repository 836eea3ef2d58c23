//! Judges what a scan returns by its verdicts alone. The host's remaining work never runs, so it
//! cannot cover for a broken promise.

use std::collections::HashMap;

use connector_sdk::arrow::array::{AsArray, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Float64Type};
use connector_sdk::eval::{self, Aggregator, RowKeys};
use connector_sdk::expr::{Aggregation, Expr, Function, SortKey};
use connector_sdk::scan::{Pushdown, ScanRequest, Verdict, negotiate};
use connector_sdk::{Result, find_column};

use super::listed;
use super::sample::Sample;
use crate::data::Lines;
use crate::lab::Reading;
use crate::outcome::{Checked, During, broke, equal};
use crate::suites::reports::in_order;

/// A sum of floats may be off by this much of the sum of their sizes.
const FLOAT_TOLERANCE: f64 = 1e-9;

/// Whether the request has an answer. It has none if it overflows on any row, since pushdown may
/// decide whether that row is evaluated.
pub(super) fn has_answer(sample: &Sample, request: &ScanRequest) -> bool {
    let evaluate = || -> Result<()> {
        let mut rows = sample.rows.clone();
        request.filters.iter().try_for_each(|filter| eval::evaluate(filter, &rows).map(drop))?;
        if let Some(aggregation) = &request.aggregation {
            aggregation.inputs().try_for_each(|input| eval::evaluate(input, &rows).map(drop))?;
            rows = RecordBatch::new_empty(aggregation.schema()?);
        }
        request.order.iter().try_for_each(|key| eval::evaluate(&key.expr, &rows).map(drop))?;
        request
            .columns
            .iter()
            .flatten()
            .try_for_each(|name| find_column(rows.schema_ref(), name).map(drop))
    };
    evaluate().is_ok()
}

pub(super) async fn judge(sample: &Sample, request: &ScanRequest) -> Checked {
    let reading = Reading::of(&sample.table, request).await?;
    let again = negotiate(sample.table.as_ref(), request, Pushdown::On)?.decisions;
    equal("the verdicts of a second builder", &reading.decisions, &again)?;
    let partitions = reading.partitions().await?;
    let batches = partitions.concat();
    let got = reading.joined(&batches)?;
    only_wanted_columns(&reading, &batches)?;
    in_order(&reading.scan.ordering(), &partitions)?;

    let passing = |is_counted: fn(&Verdict) -> bool| {
        let offers = request.filters.iter().zip(reading.verdicts("filter"));
        let filters =
            offers.filter(|(_, verdict)| is_counted(verdict)).map(|(filter, _)| filter.clone());
        eval::filter(&filters.collect::<Vec<_>>(), &sample.rows)
    };
    let most = passing(|verdict| *verdict == Verdict::Complete)?;
    let answer = match reading.remaining.aggregate.as_ref().filter(|work| work.is_pushed()) {
        Some(work) => Answer::of_groups(&work.aggregation, &work.verdict, &most, got)?,
        None => {
            let (least, input) = (passing(is_taken)?, &reading.remaining.input);
            let lines =
                |rows| Ok::<_, connector_sdk::Error>(Lines::of(&eval::select(input, rows)?));
            let shown =
                input.fields().iter().map(|field| sample.rows.schema_ref().index_of(field.name()));
            let shown = shown.collect::<Result<_, _>>()?;
            Answer {
                least: lines(&least)?,
                got_lines: Lines::of(&got),
                most,
                got,
                shown,
                is_grouped: false,
            }
        }
    };
    let first_rows =
        reading.verdicts("top-n").chain(reading.verdicts("limit")).find(|it| is_taken(it));
    match (first_rows, request.limit) {
        (Some(verdict), Some(limit)) => answer.has_first_rows(verdict, &request.order, limit),
        _ => {
            answer.got_lines.between(answer.subject(), &answer.least, &answer.lines(&answer.most)?)
        }
    }
}

pub(super) fn is_taken(verdict: &Verdict) -> bool {
    !matches!(verdict, Verdict::Declined(_))
}

fn only_wanted_columns(reading: &Reading, batches: &[RecordBatch]) -> Checked {
    let wanted = reading.remaining.input.fields();
    let wider = batches.iter().find(|batch| batch.num_columns() != wanted.len());
    match wider.filter(|_| reading.verdicts("columns").eq([&Verdict::Complete])) {
        Some(batch) => {
            let [wanted, got] = [wanted, batch.schema_ref().fields()]
                .map(|all| listed(all.iter().map(|f| f.name())));
            Err(broke("the columns of a batch", format!("just ({wanted})"), format!("({got})")))
        }
        None => Ok(()),
    }
}

pub(super) fn is_float_sum(aggregation: &Aggregation, column: usize) -> bool {
    let measure =
        column.checked_sub(aggregation.groups.len()).and_then(|at| aggregation.measures.get(at));
    measure.is_some_and(|measure| {
        matches!(measure.function, Function::Sum | Function::Average)
            && measure.field().is_ok_and(|field| field.data_type().is_floating())
    })
}

/// What came, beside what may come before any limit.
struct Answer {
    /// The rows or groups that may come, with all their columns.
    most: RecordBatch,
    /// Those that must.
    least: Lines,
    got: RecordBatch,
    got_lines: Lines,
    /// The columns of `most` that are compared.
    shown: Vec<usize>,
    is_grouped: bool,
}

impl Answer {
    fn of_groups(
        aggregation: &Aggregation,
        verdict: &Verdict,
        rows: &RecordBatch,
        mut got: RecordBatch,
    ) -> Checked<Self> {
        let run = |mut aggregator: Aggregator, rows| {
            aggregator.update(rows).and_then(|()| aggregator.finish())
        };
        let most = run(Aggregator::new(aggregation)?, rows)?;
        if *verdict == Verdict::Partial {
            got = run(Aggregator::merging(aggregation)?, &got.clone())
                .during("merging partial groups")?;
        }
        let (floats, shown): (Vec<_>, Vec<_>) =
            (0..most.num_columns()).partition(|at| is_float_sum(aggregation, *at));
        for column in floats {
            let argument = &aggregation.measures[column - aggregation.groups.len()].argument;
            nearly_equal(
                aggregation.groups.len(),
                column,
                tolerance(argument, rows)?,
                &most,
                &got,
            )?;
        }
        let lines = |rows: &RecordBatch| Lines::collated(&rows.project(&shown)?);
        Ok(Self {
            least: lines(&most)?,
            got_lines: lines(&got)?,
            most,
            got,
            shown,
            is_grouped: true,
        })
    }

    fn subject(&self) -> &'static str {
        if self.is_grouped { "the groups" } else { "the rows" }
    }

    fn lines(&self, rows: &RecordBatch) -> Result<Lines> {
        let rows = rows.project(&self.shown)?;
        if self.is_grouped { Lines::collated(&rows) } else { Ok(Lines::of(&rows)) }
    }

    fn has_first_rows(&self, verdict: &Verdict, order: &[SortKey], limit: usize) -> Checked {
        let (wanted, count) = (limit.min(self.most.num_rows()), self.got.num_rows());
        self.got_lines.between(self.subject(), &Lines::default(), &self.lines(&self.most)?)?;
        let is_complete = *verdict == Verdict::Complete;
        if count < wanted || (is_complete && count > wanted) {
            let expected = format!("{} {wanted}", if is_complete { "exactly" } else { "at least" });
            return Err(broke("the number of rows", expected, &self.got_lines));
        }
        if order.is_empty() {
            return Ok(());
        }
        // The host sorts a partial answer, and so it has the columns to sort by.
        let got = match is_complete {
            true => self.got_lines.clone(),
            false if self.is_grouped => self.lines(&eval::sort(order, Some(limit), &self.got)?)?,
            false => Lines::of(&eval::sort(order, Some(limit), &self.got)?),
        };
        let sorted = eval::sort(order, None, &self.most)?;
        let (keys, expected) = (RowKeys::new(order.to_vec())?.of(&sorted)?, self.lines(&sorted)?);
        let mut start = 0;
        while start < wanted {
            // Rows with equal keys may come in any order, and any of them may fill the last places.
            let end = (start..sorted.num_rows()).find(|row| keys.row(*row) != keys.row(start));
            let end = end.unwrap_or(sorted.num_rows());
            if !got.part(start, end).without(&expected.part(start, end)).is_empty() {
                let case = if start == 0 {
                    "the first rows".into()
                } else {
                    format!("the rows after the first {start}")
                };
                return Err(broke(case, expected.part(start, wanted), got.part(start, wanted)));
            }
            start = end;
        }
        Ok(())
    }
}

/// Infinite or NaN where the order of adding decides even whether the sum is finite.
fn tolerance(argument: &Expr, rows: &RecordBatch) -> Result<f64> {
    let values = eval::cast(&eval::evaluate(argument, rows)?, &DataType::Float64)?;
    let finite =
        values.as_primitive::<Float64Type>().iter().flatten().filter(|value| value.is_finite());
    Ok(finite.map(f64::abs).sum::<f64>() * FLOAT_TOLERANCE)
}

/// Compares one column of float sums, for each group that came.
fn nearly_equal(
    groups: usize,
    column: usize,
    tolerance: f64,
    expected: &RecordBatch,
    got: &RecordBatch,
) -> Checked {
    let sums = |rows: &RecordBatch| -> Result<Vec<(String, Option<f64>)>> {
        let keys = Lines::collated(&rows.project(&(0..groups).collect::<Vec<_>>())?)?;
        Ok(keys.iter().cloned().zip(rows.column(column).as_primitive::<Float64Type>()).collect())
    };
    let expected_sums: HashMap<_, _> = sums(expected)?.into_iter().collect();
    for (group, sum) in sums(got)? {
        let is_near = match (expected_sums.get(&group), sum) {
            (Some(Some(a)), Some(b)) => {
                tolerance.is_infinite()
                    || *a == b
                    || (a.is_nan() && b.is_nan())
                    || (a - b).abs() <= tolerance
            }
            (Some(wanted), sum) => wanted.is_none() && sum.is_none(),
            // A group that should not be there is reported with the others.
            (None, _) => true,
        };
        if !is_near {
            let case = format!("{} of group {group}", expected.schema_ref().field(column).name());
            return Err(broke(
                case,
                format!("about {:?}", expected_sums[&group]),
                format!("{sum:?}"),
            ));
        }
    }
    Ok(())
}
