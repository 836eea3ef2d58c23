//! The workloads that have peers to beat and limits to reach.

use std::path::Path;

use connector_sql::tpch;

use super::{Workload, order_key, query};
use crate::Result;
use crate::data::definition;
use crate::protocol::Contender::*;
use crate::protocol::Job;

const LOOKUPS: i64 = 5000;
const INDEXES: &str = "KEY (o_custkey), KEY (o_orderdate, o_totalprice)";
const SUMS: &str =
    "SELECT COUNT(*), SUM(o_orderkey), SUM(o_custkey), SUM(o_totalprice), MAX(o_comment) FROM t";
/// Dates are spread evenly over the keys.
const TENTH: &str = "o_orderdate < DATE '1992-08-29'";
const IN_MEMORY: &str = "SELECT l_linenumber, COUNT(*), MAX(l_partkey) FROM lineitem \
    WHERE l_suppkey > l_linenumber GROUP BY l_linenumber";

pub fn all(scale: f64, folder: &Path) -> Result<Vec<Workload>> {
    let orders = (1_500_000.0 * scale) as i64;
    let scan = Job::Scan { table: "lineitem".into(), key: "l_orderkey".into() };
    let queries = (1..=22).map(|number| Ok(query(tpch::query(number)?)));
    let keys = (1..=LOOKUPS).map(|nth| order_key(1 + nth * 7919 % orders)).collect();
    let reading = |tables: &[_], workload| Workload { tables: tables.into(), ..workload };
    let mut all = vec![
        reading(
            &["lineitem"],
            Workload::new("scan", &[Rust, Sql, Connectorx, Tispark, Limit], vec![scan]),
        ),
        reading(
            &tpch::TABLES,
            Workload::new("queries", &[Sql, Tidb, Tispark], queries.collect::<Result<_>>()?),
        ),
        reading(
            &["orders"],
            Workload::new("lookup", &[Rust, TikvClient, Tidb], vec![Job::Lookup { keys }]),
        ),
        Workload::new(
            "sdk",
            &[Sql, Datafusion],
            vec![Job::InMemory { sql: IN_MEMORY.into(), scale }; 20],
        ),
        Workload::new("start", &[Shell, Version], vec![Job::Start; 20]),
    ];
    all.extend(writes(&folder.join("rows.parquet").to_string_lossy()));
    Ok(all)
}

fn writes(parquet: &str) -> Vec<Workload> {
    let plain = definition("orders");
    let indexed = format!("{}, {INDEXES})", plain.strip_suffix(')').unwrap_or_default());
    let copy = |rows: &str| format!("COPY ({rows}) TO '{}';", parquet.replace('\'', "''"));
    let filled = |table: &str, definition: &str| {
        format!(
            "DROP TABLE IF EXISTS {table}; BULK LOAD TABLE {table} {definition} AS SELECT * FROM orders;"
        )
    };
    let writing = |workload| Workload {
        tables: vec!["orders"],
        written: Some(vec![SUMS.into()]),
        after: "DROP TABLE IF EXISTS t, twin".into(),
        ..workload
    };
    let write = |replace| vec![Job::Write { table: "t".into(), parquet: parquet.into(), replace }];
    let (mut loads, mut bulk_loads) = (Vec::new(), Vec::new());
    for (suffix, definition) in [("plain", &plain), ("indexed", &indexed)] {
        let into_empty = |workload| Workload {
            before: copy("SELECT * FROM orders ORDER BY o_orderkey") + &filled("twin", definition),
            before_each: format!("DROP TABLE IF EXISTS t; CREATE TABLE t {definition}"),
            ..writing(workload)
        };
        let bulk = Job::Bulk {
            table: "t".into(),
            definition: definition.clone(),
            parquet: parquet.into(),
        };
        loads.push(into_empty(Workload::new(
            format!("load-{suffix}"),
            &[Sql, Rust, Tidb, Tispark, Limit],
            write(false),
        )));
        bulk_loads.push(into_empty(Workload::new(
            format!("bulk-{suffix}"),
            &[Sql, Rust, Tidb, Limit],
            vec![bulk],
        )));
    }
    let changed = "o_orderkey, o_custkey + 1 AS o_custkey, o_orderstatus, o_totalprice, o_orderdate, \
        o_orderpriority, o_clerk, o_shippriority, 'replaced' AS o_comment";
    let into_full = |workload| Workload { before_each: filled("t", &indexed), ..writing(workload) };
    let changes = vec![
        Workload {
            before: copy(&format!(
                "SELECT {changed} FROM orders WHERE {TENTH} ORDER BY o_orderkey"
            )),
            ..into_full(Workload::new("replace", &[Sql, Tidb, Tispark], write(true)))
        },
        into_full(Workload::new(
            "delete",
            &[Sql, Tidb, Tispark],
            vec![query(format!("DELETE FROM t WHERE {TENTH}"))],
        )),
    ];
    [bulk_loads, changes, loads].into_iter().flatten().collect()
}
