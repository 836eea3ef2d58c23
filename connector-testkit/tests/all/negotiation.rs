//! The scan driver: what it offers, and that no mix of verdicts changes an answer.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::expr::{Expr, Function, Measure, SortKey, col, lit};
use connector_sdk::scan::*;
use connector_sdk::{Result, Table, TableExt, async_trait};

use crate::support::{Fixture, rows, text};

/// A table that passes on only some of the five pushdowns, and may call its filters inexact.
#[derive(Clone)]
struct Choosy {
    inner: Arc<dyn Table>,
    /// One bit for each pushdown, in the order that they are offered, and one for inexact filters.
    takes: u8,
}

struct ChoosyBuilder(Box<dyn ScanBuilder>, u8);

impl Table for Choosy {
    fn schema(&self) -> SchemaRef {
        self.inner.schema()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }
}

impl Reads for Choosy {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(ChoosyBuilder(self.inner.reads().unwrap().scan_builder(), self.takes))
    }
}

impl PushFilters for ChoosyBuilder {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        if self.1 & 32 == 0 {
            self.0.filters().unwrap().push_filter(filter)
        } else {
            FilterVerdict::Inexact
        }
    }
}

#[async_trait]
impl ScanBuilder for ChoosyBuilder {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        (self.1 & 1 != 0).then_some(self)
    }

    fn aggregate(&mut self) -> Option<&mut dyn PushAggregate> {
        self.0.aggregate().filter(|_| self.1 & 2 != 0)
    }

    fn top_n(&mut self) -> Option<&mut dyn PushTopN> {
        self.0.top_n().filter(|_| self.1 & 4 != 0)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        self.0.limit().filter(|_| self.1 & 8 != 0)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        self.0.columns().filter(|_| self.1 & 16 != 0)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        self.0.build().await
    }
}

async fn table(partitions: usize, takes: u8) -> Arc<dyn Table> {
    let fixture = Fixture::new(partitions).await;
    let input = [
        (1, Some("b"), Some(5)),
        (2, Some("A"), None),
        (3, None, Some(5)),
        (4, Some("a"), Some(1)),
        (5, Some("B"), Some(2)),
        (6, Some("b"), Some(5)),
    ];
    fixture.table().await.write().append([rows(&input)]).await.unwrap();
    Arc::new(Choosy { inner: fixture.table().await, takes })
}

fn distinct() -> Measure<String> {
    Measure { distinct: true, ..Measure::new(Function::Count, col("n")) }
}

#[tokio::test]
async fn every_mix_of_pushdowns_gives_the_same_answers() {
    for (partitions, takes) in
        [1, 4].into_iter().flat_map(|partitions| (0..64).map(move |takes| (partitions, takes)))
    {
        let table = table(partitions, takes).await;
        let some = || table.scan().filter(col("id").gt(lit(1)));
        let totals = || {
            [
                Measure::count_rows(),
                Measure::new(Function::Average, col("n")),
                Measure::new(Function::Max, col("id")),
            ]
        };
        let nulls_last = SortKey { nulls_first: false, ..col("n").asc() };
        let cases = [
            (
                some()
                    .filter(col("name").eq(lit("B")))
                    .select(["N", "id"])
                    .order_by([col("id").desc()]),
                "5 6; 2 5",
            ),
            (some().order_by([nulls_last, col("id").desc()]).limit(3).select(["id"]), "4; 5; 6"),
            (some().aggregate([], totals()), "5 3.2500 6"),
            (some().filter(col("id").gt(lit(9))).aggregate([], totals()), "0 NULL NULL"),
            (table.scan().aggregate([], [distinct()]), "3"),
            (
                some()
                    .aggregate([col("name")], totals())
                    .order_by([col("avg(n)").desc()])
                    .limit(2)
                    .select(["avg(n)", "max(id)"]),
                "5.0000 3; 3.5000 6",
            ),
            (
                some()
                    .aggregate([col("n")], [Measure::count_rows()])
                    .order_by([col("count(1)").desc()])
                    .limit(1),
                "5 2",
            ),
            (some().limit(4).select([""; 0]), "; ; ; "),
        ];
        for (query, expected) in cases {
            let plan = query.explain().unwrap();
            assert_eq!(text(&query.collect().await.unwrap()), expected, "{plan:#?}");
        }
    }
}

#[tokio::test]
async fn what_remains_blocks_what_would_follow_it() {
    let explain =
        |query: Query| query.explain().unwrap().iter().map(ToString::to_string).collect::<Vec<_>>();
    let top = |table: &Arc<dyn Table>| {
        table
            .scan()
            .filter(col("n").gt(lit(1)))
            .order_by([col("id").asc()])
            .limit(2)
            .select(["name"])
    };
    assert_eq!(
        explain(top(&table(1, 63).await)),
        [
            "pushed filter (inexact): n > 1",
            "declined top-n: 2 by id (a filter remains)",
            "pushed columns (complete): id, name, n"
        ]
    );
    assert_eq!(
        explain(top(&table(1, 31 - 4).await)),
        [
            "pushed filter (exact): n > 1",
            "declined top-n: 2 by id (the table does not offer it)",
            "pushed columns (complete): id, name"
        ]
    );
    let divided = table(4, 31).await;
    assert_eq!(
        explain(
            divided
                .scan()
                .aggregate([col("name")], [Measure::new(Function::Average, col("n"))])
                .limit(1)
        ),
        [
            "pushed aggregate (partial): sum(n), count(n) by name",
            "declined limit: 1 (the aggregate is not complete)"
        ]
    );
    assert_eq!(
        explain(divided.scan().aggregate([], [distinct()])),
        [
            "declined aggregate: count(DISTINCT n) (DISTINCT cannot be merged from parts)",
            "pushed columns (complete): n"
        ]
    );
}
