//! Work that is started twice takes effect once: a task, an epoch or a job.

use std::sync::Arc;

use connector_sdk::arrow::array::{Int32Array, RecordBatch, StringArray};
use connector_sdk::expr::SortKey;
use connector_sdk::write::{self, Exchange, Host, LocalHost, LocalRows, Mode, Report, Size, Work};
use connector_sdk::{ErrorKind, Jobs, Result, TableExt, async_trait};
use futures::{StreamExt, stream};

use crate::support::{Fixture, rows};

/// A host that may repeat tasks, and does repeat those of the stage of this name.
struct Repeating(LocalHost, &'static str);

#[async_trait]
impl Host for Repeating {
    type Rows = LocalRows;

    fn repeats_tasks(&self) -> bool {
        true
    }

    async fn materialize(&self, rows: LocalRows) -> Result<(LocalRows, Size)> {
        self.0.materialize(rows).await
    }

    async fn sample(&self, rows: &LocalRows, count: usize) -> Result<Vec<RecordBatch>> {
        self.0.sample(rows, count).await
    }

    async fn exchange(
        &self,
        rows: LocalRows,
        how: Exchange,
        order: Vec<SortKey>,
    ) -> Result<LocalRows> {
        self.0.exchange(rows, how, order).await
    }

    async fn run(
        &self,
        work: Work,
        rows: LocalRows,
        reports: &mut Vec<Report>,
    ) -> Result<LocalRows> {
        let (rows, _) = self.0.materialize(rows).await?;
        if work.name == self.1 {
            self.0.run(work.clone(), rows.clone(), &mut Vec::new()).await?;
        }
        self.0.run(work, rows, reports).await
    }
}

#[tokio::test]
async fn a_second_attempt_at_a_task_fails_the_write_and_no_claim_is_left() {
    let fixture = Fixture::embedded().await;
    for (repeated, expected) in [
        ("encode", Err(ErrorKind::Conflict)),
        ("prewrite", Err(ErrorKind::Conflict)),
        ("none", Ok(10)),
    ] {
        assert!(fixture.ids().await.is_empty());
        let (table, batch) = (fixture.table("t").await, rows(0..10));
        let (write, assigner) =
            write::plan(table.as_ref(), &batch.schema(), Mode::Append, false).await.unwrap();
        let input = LocalRows::new([assigner.apply(stream::iter([Ok(batch)]).boxed())]);
        let ended = write::run(&Repeating(LocalHost::default(), repeated), write, input).await;
        assert_eq!(ended.map(|it| it.rows).map_err(|it| it.kind()), expected, "{repeated}");
        let book = fixture.tikv.table("_connector", "bookkeeping").await.unwrap();
        assert_eq!(book.scan().collect().await.unwrap().num_rows(), 0);
    }
    assert_eq!(fixture.ids().await.len(), 10);
    fixture.close().await;
}

/// These rows are what users have stored. Every later release must read them.
#[tokio::test]
async fn bookkeeping_of_format_1_is_read_and_a_later_one_is_refused() {
    let fixture = Fixture::embedded().await;
    fixture.tikv.record("first").await.unwrap();
    let id = crate::support::definition(&fixture.other, &fixture.database, "t").await.1.id;
    let text = |texts: [&str; 3]| Arc::new(StringArray::from(texts.to_vec())) as _;
    let stored = RecordBatch::try_from_iter([
        ("kind", text(["job", "job", "stream"])),
        ("name", text(["load/1", "later/1", &format!("{id}/feed")])),
        ("format", Arc::new(Int32Array::from(vec![1, 2, 1])) as _),
        ("state", text(["", "", MARKER])),
        ("written", text(["2027-01-01"; 3])),
    ]);
    let book = fixture.tikv.table("_connector", "bookkeeping").await.unwrap();
    book.write().append([stored.unwrap()]).await.unwrap();
    assert!(fixture.tikv.is_committed("load/1").await.unwrap());
    assert!(!fixture.tikv.is_committed("load/2").await.unwrap());
    assert_eq!(
        fixture.tikv.is_committed("later/1").await.unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    let table = fixture.table("t").await;
    let marker = table.streaming_writes().unwrap().marker("feed").await.unwrap();
    assert_eq!(serde_json::to_string(&marker.unwrap()).unwrap(), MARKER);
    fixture.close().await;
}

const MARKER: &str = r#"{"epoch":7,"offset":{"kind":"line","version":1,"body":[42]}}"#;
