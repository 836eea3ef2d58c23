//! Each kind of write, with no engine.

use connector_sdk::expr::{col, lit};
use connector_sdk::write::{Epoch, LocalHost, Mode};
use connector_sdk::{Envelope, Error, ErrorKind, Payload, TableExt};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::support::{Fixture, rows};

#[tokio::test]
async fn each_mode_treats_old_rows_in_its_own_way() {
    let fixture = Fixture::new(2).await;
    let capabilities = fixture.table().await.capabilities();
    assert!(
        capabilities.read
            && capabilities.batch_write
            && capabilities.streaming_write
            && capabilities.row_changes
    );
    let numbers = |input: &[_]| rows(input).project(&[2, 0]).unwrap();

    fixture
        .table()
        .await
        .write()
        .append([rows(&[(1, Some("a"), Some(1)), (2, Some("b"), Some(2))])])
        .await
        .unwrap();
    fixture
        .table()
        .await
        .write()
        .upsert([numbers(&[(1, None, Some(10)), (3, None, Some(30))])])
        .await
        .unwrap();
    fixture.table().await.write().replace([numbers(&[(2, None, Some(20))])]).await.unwrap();
    assert_eq!(fixture.contents().await, "1 a 10; 2 NULL 20; 3 NULL 30");

    let (stale, large) = (fixture.table().await, || Some(col("n").gt(lit(15))));
    fixture.table().await.write().overwrite(large(), [rows(&[(4, None, None)])]).await.unwrap();
    assert_eq!(stale.write().overwrite(large(), []).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(fixture.contents().await, "1 a 10; 4 NULL NULL");
}

#[tokio::test]
async fn a_write_that_fails_leaves_nothing() {
    let fixture = Fixture::new(2).await;
    let table = fixture.table().await;
    let many = rows(&(0..2000).map(|id| (id, Some("name"), None)).collect::<Vec<_>>());
    let broken = stream::iter([Ok(many.clone()), Err(Error::invalid("the source broke"))]).boxed();
    let failures = [
        (table.write().stream(Mode::Append, many.schema(), broken).await, ErrorKind::Invalid),
        (table.write().append([many.clone(), many.slice(7, 1)]).await, ErrorKind::Duplicate),
        (
            table.write().append([many.clone(), many.project(&[2, 1, 0]).unwrap()]).await,
            ErrorKind::Invalid,
        ),
        (
            table.write().host(LocalHost::new(10_000, None)).append([many.clone()]).await,
            ErrorKind::Limit,
        ),
    ];
    for (result, kind) in failures {
        assert_eq!(result.unwrap_err().kind(), kind);
    }
    assert_eq!((fixture.contents().await.as_str(), fixture.memory.staged_batches()), ("", 0));
}

#[derive(Serialize, Deserialize)]
struct Line(u64);

impl Payload for Line {
    const KIND: &'static str = "test.line";
}

#[tokio::test]
async fn an_epoch_takes_effect_once_and_only_in_its_turn() {
    let fixture = Fixture::new(1).await;
    let table = fixture.table().await;
    let after = |from, line| Epoch::after("feed", from, Envelope::seal(&Line(line)).unwrap());
    let write = async |epoch: &Epoch, id| {
        table.write().epoch(epoch.clone()).append([rows(&[(id, None, None)])]).await
    };

    let first = after(None, 10);
    let second = after(Some(first.to.clone()), 20);
    assert_eq!(write(&second, 2).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(!write(&first, 1).await.unwrap().already_committed);
    assert!(write(&first, 1).await.unwrap().already_committed);
    assert_eq!(write(&after(None, 15), 9).await.unwrap_err().kind(), ErrorKind::Conflict);
    write(&second, 2).await.unwrap();

    let marker = table.streaming_writes().unwrap().marker("feed").await.unwrap().unwrap();
    assert_eq!((marker.epoch, marker.offset.open::<Line>().unwrap().0), (2, 20));
    assert_eq!(
        marker.offset.open::<()>().unwrap_err().to_string(),
        "expected nothing version 1, but got test.line version 1"
    );
    assert_eq!(
        (fixture.contents().await.as_str(), fixture.memory.staged_batches()),
        ("1 NULL NULL; 2 NULL NULL", 0)
    );
}
