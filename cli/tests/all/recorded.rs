//! What a real TiDB stored and answered, against what we read, answer and store.

use std::collections::BTreeSet;

use connector_engine::Session;
use connector_sdk::ErrorKind;
use connector_tikv::Options;
use connector_tikv_embedded::Cluster;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::{Cells, Fixture, recording, rows, rows_unpushed, session_on};

#[derive(Deserialize)]
struct Table {
    database: String,
    table: String,
    #[serde(default)]
    columns: Vec<String>,
    #[serde(default)]
    rows: Cells,
}

#[derive(Deserialize)]
struct Query {
    sql: String,
    time_zone: Option<String>,
    rows: Cells,
}

#[derive(Deserialize)]
struct Cast {
    column: String,
    value: String,
    stored: Option<String>,
}

fn records<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let text = std::fs::read_to_string(recording(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

async fn loaded(folder: &str) -> (Cluster, Session) {
    let cluster = Cluster::start().await.unwrap();
    cluster.load_snapshot(recording(&format!("{folder}snapshot.txt.gz"))).unwrap();
    let session = session_on(Options::new([cluster.pd_address()])).await;
    (cluster, session)
}

/// TiDB spells a large FLOAT with only six digits.
fn same_cell(ours: &Option<String>, theirs: &Option<String>) -> bool {
    let float = |text: &Option<String>| text.as_ref()?.parse::<f64>().ok();
    let is_rounded = theirs.as_ref().is_some_and(|text| text.contains('e') || text == "16777200");
    ours == theirs
        || (is_rounded
            && float(ours).zip(float(theirs)).is_some_and(|(a, b)| (a - b).abs() <= b.abs() * 1e-5))
}

fn same_rows(mut ours: Cells, mut theirs: Cells, is_ordered: bool) -> bool {
    if !is_ordered {
        ours.sort();
        theirs.sort();
    }
    ours.len() == theirs.len()
        && ours.iter().flatten().zip(theirs.iter().flatten()).all(|(a, b)| same_cell(a, b))
}

#[tokio::test]
async fn tables_read_as_tidb_printed_them_or_are_refused_by_name() {
    for (folder, at_least) in [("", 73), ("old-collations/", 4)] {
        let (_cluster, mut session) = loaded(folder).await;
        let mut read = BTreeSet::new();
        for table in records::<Table>(&format!("{folder}tables.jsonl")) {
            let name = format!("`{}`.`{}`", table.database, table.table);
            // With a limit, a wide table is read through the coprocessor too.
            let (all, limited) =
                (format!("SELECT * FROM {name}"), format!("SELECT * FROM {name} LIMIT 100000"));
            let answers = [
                rows(&mut session, &all).await,
                rows(&mut session, &limited).await,
                rows_unpushed(&mut session, &all).await,
            ];
            for answer in answers {
                match answer {
                    Ok((headings, cells)) => {
                        assert_eq!(headings, table.columns, "{name}");
                        assert!(
                            same_rows(cells.clone(), table.rows.clone(), false),
                            "{name}: {cells:?}"
                        );
                        read.insert(name.clone());
                    }
                    Err(error) => assert!(
                        error.kind() == ErrorKind::Unsupported && table.database != "basic",
                        "{name}: {error}"
                    ),
                }
            }
        }
        assert!(read.len() >= at_least, "only {read:?}");
    }
}

#[tokio::test]
async fn queries_get_tidbs_answer_or_an_error() {
    let (_cluster, mut session) = loaded("").await;
    let (mut answered, mut wrong) = (0, Vec::new());
    for query in
        records::<Query>("queries.jsonl").into_iter().filter(|query| query.time_zone.is_none())
    {
        let is_ordered = query.sql.contains("ORDER BY");
        for answer in
            [rows(&mut session, &query.sql).await, rows_unpushed(&mut session, &query.sql).await]
        {
            match answer {
                Ok((_, cells)) if same_rows(cells.clone(), query.rows.clone(), is_ordered) => {
                    answered += 1
                }
                Ok((_, cells)) => wrong
                    .push(format!("{}\n  ours: {cells:?}\n  TiDB: {:?}", query.sql, query.rows)),
                Err(error) => assert!(
                    !query.sql.contains("basic.") || query.sql.contains("_tidb_rowid"),
                    "{}: {error}",
                    query.sql
                ),
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(answered >= 893, "only {answered} answers");
}

#[tokio::test]
async fn values_are_stored_or_refused_as_strict_mode_does() {
    let mut fixture = Fixture::tikv().await;
    let session = &mut fixture.session;
    let lacking = ["BIT", "TIME", "YEAR", "ENUM", "SET", "JSON"];
    let casts = records::<Cast>("casts.jsonl");
    let casts = casts.iter().filter(|cast| {
        !lacking.iter().any(|name| cast.column.starts_with(name)) && !cast.column.contains("gbk")
    });
    let (mut tables, mut wrong) = (Vec::new(), Vec::new());
    for (id, cast) in casts.enumerate() {
        if tables.last() != Some(&&cast.column) {
            tables.push(&cast.column);
            session
                .query(&format!(
                    "CREATE TABLE t{} (id INT PRIMARY KEY, v {})",
                    tables.len(),
                    cast.column
                ))
                .await
                .unwrap();
        }
        let inserted = session
            .query(&format!("INSERT INTO t{} VALUES ({id}, {})", tables.len(), cast.value))
            .await;
        let stored = rows(session, &format!("SELECT v FROM t{} WHERE id = {id}", tables.len()))
            .await
            .unwrap()
            .1
            .concat()
            .pop()
            .flatten();
        if !same_cell(&stored, &cast.stored) || inserted.is_ok() != cast.stored.is_some() {
            wrong.push(format!(
                "{} into {}: {stored:?}, not {:?}",
                cast.value, cast.column, cast.stored
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(tables.len(), 16);
    fixture.close().await;
}
