//! `df.write_to(…)`.

use std::sync::Arc;

use connector_engine::datafusion::prelude::SessionContext;
use connector_sdk::ErrorKind;
use connector_sdk::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};

use crate::support::{Fixture, text};

#[tokio::test]
async fn a_frame_is_written_in_each_mode() {
    let mut fixture = Fixture::tikv().await;
    let (session, name) = (&mut fixture.session, format!("tikv.{}.t", fixture.database));
    let all = "SELECT id, a, b FROM t ORDER BY id";
    let batch = RecordBatch::try_from_iter([
        ("id", Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef),
        ("a", Arc::new(StringArray::from(vec!["x", "y"]))),
        ("b", Arc::new(Int32Array::from(vec![Some(10), None]))),
    ]);
    let df = SessionContext::new().read_batch(batch.unwrap()).unwrap();
    let created =
        session.frame(df.clone()).write_to(&name).create_with("(a VARCHAR(3), PRIMARY KEY (id))");
    assert_eq!(created.await.unwrap().rows, 2);
    let error = session.frame(df.clone()).write_to(&name).create().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::AlreadyExists);
    let error = session.frame(df.clone()).write_to(&name).append().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Duplicate);

    session.sql("SELECT 'z' AS a, 3 AS id").unwrap().write_to("t").append().await.unwrap();
    let upserted = session.sql("SELECT 1 AS id, 'u' AS a").unwrap().write_to("t").upsert().await;
    assert_eq!(upserted.unwrap().counts.unwrap().to_string(), "1 updated");
    assert_eq!(text(session, all).await, "1 u 10\n2 y NULL\n3 z NULL");

    let versions = session.sql("SELECT 1 AS id, 'r' AS a UNION ALL SELECT 1, 'q'").unwrap();
    versions.write_to("t").keep_greatest("a").replace().await.unwrap();
    assert_eq!(text(session, all).await, "1 r NULL\n2 y NULL\n3 z NULL");

    session.frame(df.clone()).write_to("t").overwrite_where("ID < 3").await.unwrap();
    assert_eq!(text(session, all).await, "1 x 10\n2 y NULL\n3 z NULL");
    session.frame(df).write_to("t").overwrite().await.unwrap();
    assert_eq!(text(session, all).await, "1 x 10\n2 y NULL");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn an_upsert_goes_by_a_key_that_it_was_given() {
    let mut fixture = Fixture::tikv().await;
    let session = &mut fixture.session;
    let script = "CREATE TABLE t (mail VARCHAR(9) DEFAULT '', code INT, v INT, UNIQUE ((LOWER(mail))), UNIQUE (code));
        INSERT INTO t VALUES ('', 1, 0), ('a', 2, 0)";
    session.query(script).await.unwrap();
    session.sql("SELECT 2 AS code, 5 AS v").unwrap().write_to("t").upsert().await.unwrap();
    session.sql("SELECT 'A' AS mail").unwrap().write_to("t").upsert().await.unwrap();
    assert_eq!(text(session, "SELECT * FROM t ORDER BY code").await, " 1 0\nA 2 5");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn a_create_that_is_dropped_leaves_no_table() {
    let mut fixture = Fixture::embedded().await;
    let (sender, mut encoding) = tokio::sync::mpsc::unbounded_channel();
    fixture.session.on_progress(move |_| _ = sender.send(()));
    tokio::select! {
        biased;
        _ = encoding.recv() => {}
        ended = fixture.session.sql("SELECT 1 AS n").unwrap().write_to("t").create() => panic!("{ended:?}"),
    }
    let gone = async { while !text(&mut fixture.session, "SHOW TABLES").await.is_empty() {} };
    tokio::time::timeout(std::time::Duration::from_secs(60), gone).await.unwrap();
}
