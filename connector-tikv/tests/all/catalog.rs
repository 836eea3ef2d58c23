//! The cache of definitions follows the schema version, at a cost that does not grow with the tables.

use connector_sdk::{Catalog, Context, Ddl, ErrorKind};
use connector_tikv_format::key::meta;
use connector_tikv_format::schema::{Name, TableInfo};

use crate::support::{Fixture, definition, pairs, put};

async fn names(fixture: &Fixture) -> Vec<String> {
    fixture.tikv.begin(&Context::default()).await.unwrap().tables(&fixture.database).await.unwrap()
}

/// Raises the schema version as TiDB does, before the change itself.
async fn next_version(fixture: &Fixture) -> i64 {
    let stored = pairs(&fixture.other, meta::schema_version()).await.remove(0).1;
    let version = String::from_utf8(stored).unwrap().parse::<i64>().unwrap() + 1;
    put(&fixture.other, meta::schema_version(), version.to_string().into()).await;
    version
}

async fn commit(fixture: &Fixture, pairs: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>) {
    let mut transaction = fixture.other.begin_optimistic().await.unwrap();
    for (key, value) in pairs {
        transaction.put(key, value).await.unwrap();
    }
    transaction.commit().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_tables_are_listed_once() {
    let fixture = Fixture::embedded().await;
    let (database, model) = definition(&fixture.other, &fixture.database, "t").await;
    let copy = |id: i64| {
        (
            meta::table(database, id),
            TableInfo { id, name: Name::new(format!("t{id}")), ..model.clone() }.to_json().unwrap(),
        )
    };
    for first in (1000..11_000).step_by(1000) {
        commit(&fixture, (first..first + 1000).map(copy)).await;
    }
    next_version(&fixture).await;
    fixture.create("first", "(n INT)").await;
    assert_eq!(names(&fixture).await.len(), 10_002);

    let calls =
        || ["KvScan", "KvGet", "KvBatchGet"].map(|name| fixture.cluster().counters().calls(name));
    let since = |before: [u64; 3]| {
        calls().iter().zip(before).map(|(now, before)| now - before).sum::<u64>()
    };
    fixture.table("T5000").await;
    let before = calls();
    fixture.table("t5000").await;
    // One asks for the version, and one whether TiDB has taken the cluster over.
    assert_eq!(since(before), 2);

    fixture.create("new", "(n INT)").await;
    fixture.tikv.drop_table(&fixture.name("t1000")).await.unwrap();
    let before = calls();
    fixture.table("new").await;
    assert_eq!(
        fixture.tikv.table(&fixture.database, "t1000").await.err().unwrap().kind(),
        ErrorKind::NotFound
    );
    assert!(since(before) < 12, "{}", since(before));
    assert_eq!(names(&fixture).await.len(), 10_002);
}

#[tokio::test]
async fn a_change_is_seen_that_commits_after_its_version_was_raised() {
    let fixture = Fixture::embedded().await;
    let (database, table) = definition(&fixture.other, &fixture.database, "t").await;
    let renamed = |name: &str| {
        (
            meta::table(database, table.id),
            TableInfo { name: Name::new(name), ..table.clone() }.to_json().unwrap(),
        )
    };
    let version = next_version(&fixture).await;
    assert_eq!(names(&fixture).await, ["t"]);
    let diff = format!(
        r#"{{"version":{version},"type":14,"schema_id":{database},"table_id":{},"affected_options":null}}"#,
        table.id
    );
    commit(&fixture, [renamed("u"), (meta::schema_diff(version), diff.into())]).await;
    assert_eq!(names(&fixture).await, ["u"]);

    // With no diff to go by, everything is listed again.
    commit(&fixture, [renamed("v"), (meta::schema_version(), (version + 1).to_string().into())])
        .await;
    assert_eq!(names(&fixture).await, ["v"]);
    fixture.close().await;
}

#[tokio::test]
async fn a_table_that_cannot_be_read_lists_and_says_why() {
    let fixture = Fixture::embedded().await;
    let (database, _) = definition(&fixture.other, &fixture.database, "t").await;
    let json = r#"{"id":900,"name":{"O":"Odd","L":"odd"},"state":5,"cols":"from a later TiDB"}"#;
    put(&fixture.other, meta::table(database, 900), json.into()).await;
    next_version(&fixture).await;
    assert_eq!(names(&fixture).await, ["Odd", "t"]);
    let error = fixture.tikv.table(&fixture.database, "odd").await.err().unwrap();
    assert!(error.to_string().contains(".odd: unreadable table definition"), "{error}");
    assert!(fixture.ids().await.is_empty());
    fixture.close().await;
}
