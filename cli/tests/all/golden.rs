//! Runs the scripts in `tests/scripts`. Lines that start with `>` are what the statement above them
//! gives. Each query also runs with pushdown off. `UPDATE_GOLDEN=1` rewrites the scripts.

use std::fmt::Write;
use std::path::Path;

use connector_engine::{Output, Session, Splitter};
use connector_sdk::Result;
use connector_sdk::write::Counts;
use mysql_async::prelude::Queryable;

use crate::support::{Fixture, rows, rows_unpushed, tidb};

#[tokio::test]
async fn scripts_for_any_connector() {
    run_folder("any", async || Fixture::memory(1)).await;
    run_folder("any", async || Fixture::memory(3)).await;
    run_folder("any", Fixture::tikv).await;
}

#[tokio::test]
async fn scripts_that_write_any_connector() {
    run_folder("writes", async || Fixture::memory(1)).await;
    run_folder("writes", Fixture::tikv).await;
}

#[tokio::test]
async fn scripts_that_write_tikv() {
    run_folder("tikv_writes", Fixture::tikv).await;
}

/// A bare cluster's DDL has words and limits of its own.
#[tokio::test]
async fn scripts_on_a_bare_cluster() {
    run_folder("bare", Fixture::embedded).await;
}

#[tokio::test]
async fn scripts_for_tikv() {
    run_folder("tikv", Fixture::tikv).await;
}

#[tokio::test]
async fn scripts_for_memory() {
    run_folder("memory", async || Fixture::memory(1)).await;
}

#[tokio::test]
async fn scripts_on_the_recorded_snapshot() {
    run_folder("recorded", Fixture::recorded).await;
}

/// In these, TiDB runs the statements that define and write.
#[tokio::test]
async fn scripts_beside_tidb() {
    if tidb().await.is_none() {
        return eprintln!("skipped: TIDB_URL is not set");
    }
    run_folder("tidb", Fixture::tikv).await;
}

async fn run_folder(folder: &str, fixture: impl AsyncFn() -> Fixture) {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts").join(folder);
    let paths: Vec<_> = scripts.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let expected = std::fs::read_to_string(&path).unwrap();
        let mut fixture = fixture().await;
        let mut writer = if folder == "tidb" { tidb().await } else { None };
        if let Some(tidb) = &mut writer {
            tidb.query_drop(format!("USE {}", fixture.database)).await.unwrap();
        }
        let actual = run(&mut fixture.session, writer, &expected)
            .await
            .replace(&format!("{}.", fixture.database), "test.");
        let actual = actual.replace(&format!("_in_{}", fixture.database), "_in_test");
        if folder.ends_with("writes") && fixture.database != "test" {
            fixture.check_tables().await;
        }
        fixture.close().await;
        if std::env::var("UPDATE_GOLDEN").is_ok() {
            std::fs::write(&path, &actual).unwrap();
        } else if let Some((line, (expected, actual))) =
            (1..).zip(lines(&expected).zip(lines(&actual))).find(|(_, (a, b))| a != b)
        {
            panic!("{}:{line}\nexpected: {expected}\n  actual: {actual}", path.display());
        }
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().chain(["(the end)"])
}

async fn run(session: &mut Session, mut writer: Option<mysql_async::Conn>, script: &str) -> String {
    let (mut splitter, mut out) = (Splitter::default(), String::new());
    for line in script.lines().filter(|line| !line.starts_with('>')) {
        writeln!(out, "{line}").unwrap();
        for statement in splitter.push(&format!("{line}\n")) {
            if let (Some(tidb), "CREATE" | "INSERT" | "ALTER") = (&mut writer, verb(&statement)) {
                tidb.query_drop(&statement).await.unwrap();
                continue;
            }
            let given = outcome(session, &statement)
                .await
                .unwrap_or_else(|error| vec![format!("{:?}: {error}", error.kind())]);
            given
                .iter()
                .flat_map(|text| text.lines())
                .for_each(|line| writeln!(out, "> {line}").unwrap());
        }
    }
    out
}

fn verb(statement: &str) -> &str {
    let code = statement.lines().find(|line| !line.starts_with("--") && !line.is_empty());
    code.unwrap_or_default().split(' ').next().unwrap_or_default()
}

async fn outcome(session: &mut Session, statement: &str) -> Result<Vec<String>> {
    let verb = verb(statement);
    if !["SELECT", "WITH", "SHOW", "DESCRIBE", "EXPLAIN", "CHECK"].contains(&verb) {
        return Ok(match session.execute(statement).await? {
            Output::Count(rows) => {
                let only_inserted = Counts { inserted: rows, ..Counts::default() };
                let counts = session.written().and_then(|written| written.counts);
                let counts = counts.filter(|it| *it != only_inserted).map(|it| format!(": {it}"));
                vec![format!("{rows} rows{}", counts.unwrap_or_default())]
            }
            _ => Vec::new(),
        });
    }
    let answer = rows(session, statement).await;
    if verb == "EXPLAIN" {
        // The operators above a scan are DataFusion's, and the regions the cluster's. Only whether
        // it sorts is kept.
        let plan = answer?.1.into_iter().flatten().flatten();
        let ours = plan.filter(|line| {
            ["SortExec", "ScanExec", "pushed", "declined", "narrowed"]
                .iter()
                .any(|word| line.trim().starts_with(word))
        });
        return Ok(ours
            .map(|line| {
                if line.contains("SortExec") {
                    "SortExec"
                } else {
                    line.trim().split(", regions").next().unwrap()
                }
                .into()
            })
            .collect());
    }
    let unpushed = rows_unpushed(session, statement).await;
    let (headings, cells) = answer?;
    assert_eq!(cells, unpushed.unwrap().1, "pushdown changed the answer to {statement}");
    let shown = |cell: Option<String>| {
        cell.map_or("NULL".into(), |text| {
            if text.is_empty() || text.ends_with(' ') { format!("'{text}'") } else { text }
        })
    };
    let lines =
        cells.into_iter().map(|row| row.into_iter().map(shown).collect::<Vec<_>>().join(" | "));
    Ok([headings.join(" | ")].into_iter().chain(lines).collect())
}
