//! What the kit makes of a fixture that is at fault.

use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, Float64Array, RecordBatch};
use connector_sdk::{Error, Opened, Result, async_trait, table_from_fn};
use connector_testkit::{Claim, Claims, Fixture, Outcome, Subject, checks};

use crate::support::rows;

fn three_rows() -> RecordBatch {
    rows(&[(1, Some("a"), None), (2, None, Some(2)), (3, Some("c"), Some(3))])
}

#[derive(Clone)]
struct Listed {
    claims: Claims,
    stops: Result<()>,
}

#[async_trait]
impl Fixture for Listed {
    fn claims(&self) -> Claims {
        self.claims.clone()
    }

    async fn open(&self) -> Result<Opened> {
        Ok(Opened::Table(table_from_fn(three_rows().schema(), || [Ok(three_rows())])))
    }

    async fn stop(&self) -> Result<()> {
        self.stops.clone()
    }
}

fn outcome(claims: Claims, stops: Result<()>, name: &str) -> String {
    let fixture = Listed { claims, stops };
    let subject = Subject::new("listed", move || std::future::ready(Ok(fixture.clone())));
    match subject.check(&checks().into_iter().find(|check| check.name() == name).unwrap()) {
        Outcome::Failed(failure) => {
            format!("{} / {} / {}", failure.case, failure.expected, failure.got)
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn a_fixture_that_is_wrong_fails_and_says_how() {
    let known = |rows| Claims::known_rows(rows).with([Claim::Read]);
    let (right, scan) = (|| known(three_rows()), "partitions::complete_and_disjoint");
    for (claims, check, expected) in [
        (right(), scan, "Passed"),
        (right(), "pushdown::limit", "Skipped(\"Limit is not claimed\")"),
        (right(), "claims::append", "Passed"),
        (
            right().with([Claim::Append]),
            "claims::append",
            "Claim::Append / an offer, as claimed / none",
        ),
        (
            right().with([Claim::Limit]),
            "pushdown::limit",
            " / some limit to be taken / all declined",
        ),
        (
            Claims::known_rows(three_rows()),
            "claims::read",
            "Claim::Read / a refusal, as it is not claimed / an offer",
        ),
        (
            known(three_rows().slice(0, 0)),
            scan,
            "Claims::known_rows / some rows to check with / none",
        ),
        (
            Claims::one_table().with([Claim::Read]),
            scan,
            "filling the table / Claim::Append or Fixture::load / neither",
        ),
        (
            Claims::tables_of(|_| true).with([Claim::Read]),
            scan,
            "Claims::tables_of / Claim::Ddl or Fixture::create / neither",
        ),
    ] {
        assert_eq!(outcome(claims, Ok(()), check), expected);
    }
    let [wider, finer] = ["more", "n"].map(|name| {
        let mut rows = three_rows();
        if name == "n" {
            rows.remove_column(2);
        }
        let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str());
        let added = Arc::new(Float64Array::from(vec![None, Some(2.25), Some(3.0)])) as ArrayRef;
        RecordBatch::try_from_iter(names.zip(rows.columns().to_vec()).chain([(name, added)]))
            .unwrap()
    });
    assert!(outcome(known(wider), Ok(()), scan).contains("no column is named more"));
    assert!(outcome(known(finer), Ok(()), scan).starts_with("the known rows: column n as Int32 /"));
    let unhappy = Err(Error::internal("a lock is left"));
    assert_eq!(
        outcome(right(), unhappy, scan),
        "cleaning up / no error / Internal error: a lock is left"
    );
}

#[test]
fn every_check_has_a_name_of_its_own() {
    let names: std::collections::BTreeSet<_> = checks().iter().map(|check| check.name()).collect();
    assert_eq!(names.len(), checks().len());
}

#[test]
fn a_check_with_no_column_to_try_is_skipped_and_not_passed() {
    let (rows, mut claims) = (three_rows(), Claims::one_table().with([Claim::Read]));
    for (field, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        claims = claims.values(field.name(), values.clone());
    }
    assert!(outcome(claims, Ok(()), "types::own_columns").starts_with("Skipped"));
}
