//! `connector-sql demo`: load TPC-H in one transaction, and query it with pushdown on and off.

use std::io::Write;
use std::time::Instant;

use connector_engine::{Output, Rows, Splitter};
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, Result, Value};
use indicatif::{HumanBytes, HumanCount};

use crate::shell::{Shell, interruptible};
use crate::tpch;

/// Below this, the generator repeats keys.
const SMALLEST_SCALE: f64 = 0.01;
const SUPPLIERS_A_UNIT: f64 = 10_000.0;
const SHOWN_QUERIES: [usize; 3] = [1, 3, 6];
const SHOWN_ROWS: usize = 10;
const EXTRAS: [(&str, &str); 2] = [
    (
        "Top-N",
        "SELECT o_orderkey, o_orderdate, o_totalprice FROM orders ORDER BY o_totalprice DESC, o_orderkey LIMIT 5",
    ),
    (
        "Key range",
        "SELECT l_orderkey, l_linenumber, l_shipmode FROM lineitem WHERE l_orderkey = 7 ORDER BY l_linenumber",
    ),
];

pub(crate) async fn run(shell: &mut Shell, scale: f64, all: bool, is_embedded: bool) -> Result<()> {
    if !(SMALLEST_SCALE..=100_000.0).contains(&scale) {
        return Err(Error::invalid(format!("--scale must be from {SMALLEST_SCALE} to 100000")));
    }
    if is_embedded {
        note!("This runs on the embedded cluster, so its times are not TiKV's.");
    }
    load(shell, scale).await?;
    let numbers = if all { (1..=22).collect() } else { SHOWN_QUERIES.to_vec() };
    for number in numbers {
        let answer =
            compare(shell, &format!("TPC-H query {number}"), &tpch::query(number)?).await?;
        if scale == 1.0 {
            tpch::check_published(number, &answer)?;
            say("This is the published answer.");
        }
    }
    for (title, sql) in EXTRAS.iter().filter(|_| !all) {
        compare(shell, &format!("{title}: {sql}"), sql).await?;
    }
    Ok(())
}

async fn load(shell: &mut Shell, scale: f64) -> Result<()> {
    for statement in Splitter::split(tpch::SCHEMA) {
        let _ = shell.execute(&statement).await?;
    }
    // The tables are loaded together, so one of them speaks for all.
    let suppliers = answer(shell, "SELECT COUNT(*) FROM supplier").await?.rows;
    match Value::at(suppliers.column(0), 0) {
        Value::Integer(0) => {}
        Value::Integer(found) if found == (scale * SUPPLIERS_A_UNIT) as i128 => {
            note!("Database tpch already holds this scale, so it is used as it is.");
            return Ok(());
        }
        _ => {
            return Err(Error::invalid(
                "database tpch holds another scale; drop it, or ask for that scale",
            ));
        }
    }

    note!("Loading TPC-H at scale {scale}, all eight tables in one transaction.");
    shell.session.register("generator", tpch::catalog(scale));
    let (started, mut total) = (Instant::now(), 0);
    let _ = shell.execute("BEGIN").await?;
    for table in tpch::TABLES {
        if let Output::Count(rows) = shell
            .execute(&format!("INSERT INTO {table} SELECT * FROM generator.tpch.{table}"))
            .await?
        {
            note!("  {table:<9} {:>11} rows", HumanCount(rows).to_string());
            total += rows;
        }
    }
    let locked = started.elapsed().as_secs_f64();
    let _ = shell.execute("COMMIT").await?;
    let seconds = started.elapsed().as_secs_f64();
    say(&format!(
        "Loaded {} rows in {seconds:.1} s, of which {locked:.1} s up to the commit.",
        HumanCount(total)
    ));
    Ok(())
}

struct Answer {
    rows: RecordBatch,
    seconds: f64,
    bytes: u64,
}

async fn answer(shell: &mut Shell, sql: &str) -> Result<Answer> {
    let started = Instant::now();
    let Output::Rows(rows) = shell.execute(sql).await? else {
        return Err(Error::internal("a query gave no rows"));
    };
    let metrics = rows.metrics.clone();
    let rows = interruptible(rows.collect()).await?;
    Ok(Answer {
        rows,
        seconds: started.elapsed().as_secs_f64(),
        bytes: metrics.get(Metrics::BYTES),
    })
}

/// Runs a query both ways, shows it, and gives the answer on which the two agree.
async fn compare(shell: &mut Shell, title: &str, sql: &str) -> Result<Vec<Vec<String>>> {
    say(&format!("\n{title}"));
    let on = answer(shell, sql).await?;
    shell.print(Rows::from(on.rows.slice(0, on.rows.num_rows().min(SHOWN_ROWS)))).await?;
    let _ = shell.execute("SET pushdown = off").await?;
    let off = answer(shell, sql).await?;
    let _ = shell.execute("SET pushdown = on").await?;

    // Rows that tie under ORDER BY may come in either order.
    let sorted = |answer: &Answer| {
        let mut cells = tpch::cells(&answer.rows);
        cells.sort();
        cells
    };
    if sorted(&on) != sorted(&off) {
        return Err(Error::internal(format!("{title} gave another answer with pushdown off")));
    }
    say(&format!(
        "{} rows in {:.2} s, reading {}. Pushdown saved {}: without it, {:.2} s and {}.",
        on.rows.num_rows(),
        on.seconds,
        HumanBytes(on.bytes),
        HumanBytes(off.bytes.saturating_sub(on.bytes)),
        off.seconds,
        HumanBytes(off.bytes),
    ));
    Ok(tpch::cells(&on.rows))
}

/// Unlike `println!`, it does not panic on a closed pipe.
fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
