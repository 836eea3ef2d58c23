//! Each verdict is held to its promise, with no engine in between.
//!
//! `listed` and `random` make requests, `oracle` judges what the scan returns against the SDK's
//! evaluator, and `shrink` makes a failure small.

mod listed;
mod oracle;
mod random;
mod sample;
mod shrink;

use std::fmt::Display;

use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::expr::{Expr, col, lit};
use connector_sdk::scan::{Pushdown, ScanRequest, Verdict, negotiate};
use connector_sdk::{TableDefinition, eval};
use fastrand::Rng;

use sample::Sample;

use super::MANY_ROWS;
use crate::data::{same_rows, values};
use crate::lab::{Lab, Reading};
use crate::outcome::{Checked, broke, skip};

suite! { "pushdown":
    filters [Read, Filters] "An Exact filter returns just the rows for which it is true. An Inexact one returns at least those",
    key_filters [Read, PrimaryKeys, Filters] "A filter on a primary key of any type loses no row and adds none",
    overflow [Read, Filters] "Pushed arithmetic that overflows is an error, and never wraps",
    columns [Read, Columns] "A scan returns the columns asked for, and keeps its row count if there are none",
    limit [Read, Limit] "A Complete limit returns exactly that many rows, and a Partial one at least that many",
    aggregate [Read, Aggregate] "A Complete aggregate returns each group once, and a Partial one merges to the same answer",
    top_n [Read, TopN] "A Complete top-N returns just the first rows, in order, and a Partial one has them among its rows",
    combinations [Read] "Pushdowns keep their promises together, and one that is declined changes nothing",
    many_rows [Read] "Pushdowns keep their promises across batches and pages",
}

/// Requests that are declined say little, so only one in this many is run.
const DECLINED_RUN: usize = 5;
const QUERIES_A_TABLE: usize = 40;

pub(super) fn listed(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The request, much as SQL would say it.
pub(super) fn described(request: &ScanRequest) -> String {
    let ScanRequest { filters, aggregation, order, limit, columns } = request;
    let filters: Vec<_> = filters.iter().map(|filter| format!("({filter})")).collect();
    let clauses = [
        ("WHERE", filters.join(" AND ")),
        ("AGGREGATE", listed(aggregation)),
        ("ORDER BY", listed(order)),
        ("LIMIT", listed(limit)),
    ];
    let clauses = clauses.into_iter().filter(|(_, text)| !text.is_empty());
    let columns = match columns {
        Some(none) if none.is_empty() => "no columns".into(),
        Some(columns) => listed(columns),
        None => "*".into(),
    };
    clauses.fold(format!("SELECT {columns}"), |all, (word, text)| format!("{all} {word} {text}"))
}

fn takes(sample: &Sample, kind: &str, request: &ScanRequest) -> Checked<bool> {
    let decisions = negotiate(sample.table.as_ref(), request, Pushdown::On)?.decisions;
    Ok(decisions.iter().any(|made| made.kind == kind && oracle::is_taken(&made.verdict)))
}

/// Runs the requests, and says how many of their offers of `kind` were taken.
async fn run(lab: &Lab, sample: &Sample, kind: &str, requests: Vec<ScanRequest>) -> Checked<usize> {
    let mut taken = 0;
    for (number, request) in requests.into_iter().enumerate() {
        let is_taken = takes(sample, kind, &request)?;
        if is_taken || number % DECLINED_RUN == 0 {
            taken += usize::from(shrink::verify(lab, sample, request).await? && is_taken);
        }
    }
    Ok(taken)
}

/// Runs what `requests` lists for each column, in a table of its own where the kit can make one.
async fn each_column(
    lab: &Lab,
    kind: &str,
    requests: fn(&Sample, usize) -> Vec<ScanRequest>,
) -> Checked {
    let columns =
        lab.columns().into_iter().filter(|field| values::is_comparable(field.data_type()));
    let definitions = match lab.defines_tables() {
        true => columns.map(|field| lab.define([field])).collect(),
        false => vec![lab.plain()],
    };
    let mut taken = 0;
    for (number, definition) in definitions.into_iter().enumerate() {
        let mut samples = vec![Sample::of_edges(lab, definition.clone()).await?];
        if number == 0 && lab.needs_rows().is_ok() {
            samples.push(Sample::of_first_rows(lab, definition, 0).await?);
        }
        for sample in samples {
            // The id is the same in each table that the kit defines.
            for column in sample.comparable().into_iter().skip(number.min(1)) {
                taken += run(lab, &sample, kind, requests(&sample, column)).await?;
            }
        }
    }
    some_taken(kind, taken)
}

fn some_taken(kind: &str, taken: usize) -> Checked {
    if taken > 0 {
        Ok(())
    } else {
        Err(broke("", format!("some {kind} to be taken"), "all declined"))
    }
}

async fn filters(lab: &Lab) -> Checked {
    each_column(lab, "filter", listed::filters).await
}

async fn columns(lab: &Lab) -> Checked {
    let sample = Sample::of_edges(lab, lab.define(lab.columns())).await?;
    some_taken("columns", run(lab, &sample, "columns", listed::columns(&sample)).await?)
}

async fn limit(lab: &Lab) -> Checked {
    let mut taken = 0;
    for count in [100, 2, 0] {
        let sample = Sample::of_first_rows(lab, lab.plain(), count).await?;
        taken += run(lab, &sample, "limit", listed::limits(&sample)).await?;
    }
    some_taken("limit", taken)
}

async fn aggregate(lab: &Lab) -> Checked {
    each_column(lab, "aggregate", listed::aggregates).await
}

async fn top_n(lab: &Lab) -> Checked {
    each_column(lab, "top-n", listed::top_n).await
}

async fn key_filters(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let mut taken = 0;
    for definition in lab.keyed().await? {
        let sample = Sample::of_edges(lab, definition).await?;
        let requests = [listed::filters(&sample, 1), listed::key_prefixes(&sample)].concat();
        taken += run(lab, &sample, "filter", requests).await?;
    }
    if taken == 0 {
        skip("it takes no key of another type than the id's, or no filter on one")
    } else {
        Ok(())
    }
}

async fn overflow(lab: &Lab) -> Checked {
    let is_widest = |field: &Field| matches!(field.data_type(), DataType::Int64 | DataType::UInt64);
    let sample =
        Sample::of_edges(lab, lab.define(lab.columns().into_iter().filter(is_widest))).await?;
    let (schema, mut taken) = (sample.rows.schema(), 0);
    for field in schema.fields().iter().filter(|field| is_widest(field)) {
        let exact = Expr::Cast(col(field.name()).into(), DataType::Decimal128(20, 0));
        let forms = |value: Expr<String>| {
            [value.clone() + lit(7), value.clone() - lit(7), value.clone() * value]
                .map(|result| result.lt(lit(1)))
        };
        for (filter, exact) in forms(col(field.name())).into_iter().zip(forms(exact)) {
            let request =
                ScanRequest { filters: vec![filter.bind(&schema)?], ..Default::default() };
            let reading = Reading::of(&sample.table, &request).await?;
            let overflows = eval::filter(&request.filters, &sample.rows).is_err();
            if overflows && reading.verdicts("filter").eq([&Verdict::Complete]) {
                taken += 1;
                // A system may also compute with more digits, and so get the true answer.
                if let Ok(read) = reading.partitions().await {
                    let truth = eval::filter(&[exact.bind(&schema)?], &sample.rows)?;
                    let case = format!("{}, which gave no error", described(&request));
                    same_rows(case, &truth, &reading.joined(&read.concat())?)?;
                }
            }
        }
    }
    if taken == 0 { skip("no arithmetic that overflows is taken") } else { Ok(()) }
}

async fn combinations(lab: &Lab) -> Checked {
    let (mut rng, keyed) = (Rng::with_seed(lab.settings.seed), lab.keyed().await?);
    let may_lack_key = lab.keyless().await?.is_some();
    let columns: Vec<_> =
        lab.columns().into_iter().filter(|f| values::is_comparable(f.data_type())).collect();
    let (mut made, mut judged) = (0, 0);
    while made < lab.settings.queries {
        let mut definition = match (rng.u8(..4), rng.choice(&keyed)) {
            (0, Some(keyed)) => keyed.clone(),
            (1, _) if may_lack_key => TableDefinition { primary_key: vec![], ..lab.define([]) },
            _ => lab.define([]),
        };
        let unused = columns
            .iter()
            .filter(|new| definition.columns.iter().all(|old| old.name() != new.name()));
        let added = rng.choose_multiple(unused.cloned(), 4);
        definition.columns.extend(added.into_iter().map(Into::into));
        let sample = Sample::at_random(lab, definition, &mut rng).await?;
        for _ in 0..QUERIES_A_TABLE.min(lab.settings.queries - made) {
            made += 1;
            judged += usize::from(
                shrink::verify(lab, &sample, random::request(&sample, &mut rng)).await?,
            );
        }
    }
    if judged == 0 { skip("no query was generated that has an answer") } else { Ok(()) }
}

async fn many_rows(lab: &Lab) -> Checked {
    lab.needs_rows()?;
    let sample = Sample::of_first_rows(lab, lab.plain(), MANY_ROWS).await?;
    let mut taken = 0;
    for (kind, request) in listed::large(&sample) {
        if takes(&sample, kind, &request)? {
            taken += run(lab, &sample, kind, vec![request]).await?;
        }
    }
    if taken == 0 { skip("none of these pushdowns is taken") } else { Ok(()) }
}
