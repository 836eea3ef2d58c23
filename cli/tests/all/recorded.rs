//! What a real TiDB stored and answered, against what we read, answer and store.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::{Cells, Fixture, loaded, recording, rows};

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

pub fn records<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let text = std::fs::read_to_string(recording(name)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// TiDB spells a large FLOAT with only six digits.
fn same_cell(ours: &Option<String>, theirs: &Option<String>) -> bool {
    let float = |text: &Option<String>| text.as_ref()?.parse::<f64>().ok();
    let is_rounded = theirs.as_ref().is_some_and(|text| text.contains('e') || text == "16777200");
    ours == theirs
        || (is_rounded
            && float(ours).zip(float(theirs)).is_some_and(|(a, b)| (a - b).abs() <= b.abs() * 1e-5))
}

pub fn same_rows(mut ours: Cells, mut theirs: Cells, is_ordered: bool) -> bool {
    if !is_ordered {
        ours.sort();
        theirs.sort();
    }
    ours.len() == theirs.len()
        && ours.iter().flatten().zip(theirs.iter().flatten()).all(|(a, b)| same_cell(a, b))
}

/// Settings under which every answer must be the same.
const WAYS: [&str; 4] = [
    "SET pushdown = on; SET access_path = 'cheapest'",
    "SET access_path = 'index'",
    "SET access_path = 'table'",
    "SET pushdown = off",
];

/// Whether the error is one of those that the docs list, and says why.
fn is_explained(sql: &str, error: &connector_sdk::Error) -> bool {
    let known = [
        ("zero_dates", "zero_dates = 'null'"),
        ("positive", "is a view"),
        ("counter", "is a sequence"),
    ];
    known.iter().any(|(table, reason)| sql.contains(table) && error.to_string().contains(reason))
}

#[tokio::test]
async fn every_table_lists_and_reads_as_tidb_printed_it() {
    for (folder, count) in [("", 94), ("old-collations/", 4)] {
        let (_cluster, mut session) = loaded(folder).await;
        let tables = records::<Table>(&format!("{folder}tables.jsonl"));
        assert!(tables.len() >= count);
        for table in tables {
            let listed =
                rows(&mut session, &format!("SHOW TABLES FROM `{}`", table.database)).await;
            assert!(
                listed.unwrap().1.contains(&vec![Some(table.table.clone())]),
                "{}",
                table.table
            );
            let all = format!("SELECT * FROM `{}`.`{}`", table.database, table.table);
            let mut queries = vec![all.clone()];
            // Column by column, a wide table is read through the coprocessor and its indexes too.
            let quoted =
                |column: &String| all.replace('*', &format!("`{}`", column.replace('`', "``")));
            queries.extend(table.columns.iter().map(quoted));
            for way in WAYS {
                session.query(way).await.unwrap();
                for (place, sql) in queries.iter().enumerate() {
                    let wanted = if place == 0 { 0..table.columns.len() } else { place - 1..place };
                    match rows(&mut session, sql).await {
                        Ok((headings, cells)) => {
                            let expected =
                                table.rows.iter().map(|row| row[wanted.clone()].to_vec());
                            assert!(
                                same_rows(cells.clone(), expected.collect(), false),
                                "{way}; {sql}: {cells:?}"
                            );
                            assert_eq!(headings, table.columns[wanted], "{sql}");
                        }
                        Err(error) => assert!(is_explained(sql, &error), "{way}; {sql}: {error}"),
                    }
                }
            }
        }
    }
}

#[tokio::test]
async fn every_query_gets_tidbs_answer() {
    let mut wrong = Vec::new();
    for (folder, count) in [("", 703), ("old-collations/", 100)] {
        let (_cluster, mut session) = loaded(folder).await;
        let queries = records::<Query>(&format!("{folder}queries.jsonl"));
        assert!(queries.len() >= count);
        for way in WAYS {
            session.query(way).await.unwrap();
            for Query { sql, time_zone, rows: expected } in &queries {
                let zone = time_zone.as_deref().unwrap_or("UTC");
                session.query(&format!("SET time_zone = '{zone}'")).await.unwrap();
                match rows(&mut session, sql).await {
                    Ok((_, cells))
                        if same_rows(cells.clone(), expected.clone(), sql.contains("ORDER BY")) => {
                    }
                    Ok((_, cells)) => {
                        wrong.push(format!("{way}; {sql}\n  ours: {cells:?}\n  TiDB: {expected:?}"))
                    }
                    // With pushdown off, a scan reads the columns that the query does not name too.
                    Err(error) if way.ends_with("off") && is_explained(sql, &error) => {}
                    Err(error) => wrong.push(format!("{way}; {sql}: {error}")),
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[tokio::test]
async fn values_are_stored_or_refused_as_strict_mode_does() {
    let mut fixture = Fixture::tikv().await;
    let session = &mut fixture.session;
    let casts = records::<Cast>("casts.jsonl");
    let (mut tables, mut wrong) = (Vec::new(), Vec::new());
    for (id, cast) in casts.iter().enumerate() {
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
    assert_eq!(tables.len(), 24);
    fixture.close().await;
}
