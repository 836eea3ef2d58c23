//! Tables of other shapes than TPC-H's, and statements of one row.

use super::{Workload, order_key, query};
use crate::protocol::Contender::*;
use crate::protocol::Job;

const STATEMENTS: i64 = 200;
const REGIONS: f64 = 10_000.0;

/// A table `t (id, v, …)`, whose rows are made from those of `orders`.
struct Shape {
    name: &'static str,
    /// At scale 1.
    rows: f64,
    /// The other columns, each with its value.
    columns: Vec<(String, String)>,
    keys: String,
    options: &'static str,
    summary: &'static str,
}

fn shapes() -> Vec<Shape> {
    let shape = |name, rows, columns: &[(&str, &str)], summary| Shape {
        name,
        rows,
        columns: columns
            .iter()
            .map(|(column, value)| (column.to_string(), value.to_string()))
            .collect(),
        keys: String::new(),
        options: "",
        summary,
    };
    let numbers = |count| {
        (0..count).map(|n| (format!("c{n} BIGINT"), format!("o_custkey * {} % 9973", n + 2)))
    };
    let note = [("note VARCHAR(80)", "o_comment")];
    let plain = "SELECT v % 7, COUNT(*), MAX(LENGTH(note)) FROM t GROUP BY 1";
    vec![
        Shape {
            columns: numbers(200).collect(),
            ..shape("wide", 20e3, &[], "SELECT SUM(c7), MAX(c199) FROM t")
        },
        shape(
            "strings",
            10e3,
            &[("body MEDIUMTEXT", "REPEAT(o_comment, 200)")],
            "SELECT COUNT(*), SUM(LENGTH(body)) FROM t WHERE body LIKE '%furious%'",
        ),
        shape(
            "decimals",
            100e3,
            &[
                ("a DECIMAL(65,30)", "o_totalprice * 1.23456789"),
                ("b DECIMAL(30,10)", "o_totalprice"),
            ],
            "SELECT SUM(a), AVG(b), MAX(a) FROM t",
        ),
        shape(
            "json",
            100e3,
            &[(
                "j JSON",
                r#"CONCAT('{"n": ', o_custkey, ', "tags": ["', o_clerk, '"], "note": "', o_comment, '"}')"#,
            )],
            "SELECT j->>'$.tags[0]', COUNT(*) FROM t GROUP BY 1",
        ),
        Shape {
            keys: ", KEY (a), KEY (b)".into(),
            ..shape(
                "collations",
                100e3,
                &[
                    ("a VARCHAR(80) COLLATE utf8mb4_general_ci", "CONCAT('É', o_comment)"),
                    ("b VARCHAR(80) COLLATE utf8mb4_0900_ai_ci", "CONCAT(o_clerk, 'ß')"),
                ],
                "SELECT COUNT(DISTINCT a), COUNT(DISTINCT b) FROM t WHERE a LIKE '%THE%'",
            )
        },
        Shape {
            columns: numbers(12).collect(),
            keys: (0..12).map(|n| format!(", KEY (c{n}, v)")).collect(),
            ..shape("indexes", 20e3, &[], "SELECT SUM(c1) FROM t WHERE c5 < 100")
        },
        Shape {
            options: "PARTITION BY HASH (id) PARTITIONS 1000",
            ..shape("partitions", 100e3, &note, plain)
        },
        shape("regions", 100e3, &note, plain),
    ]
}

pub fn all(scale: f64) -> Vec<Workload> {
    let shapes = shapes().into_iter().flat_map(|shape| shape.workloads(scale));
    single_rows().into_iter().chain(statements(scale)).chain(shapes).collect()
}

fn over_t(name: String, jobs: Vec<Job>, before: String) -> Workload {
    Workload {
        tables: vec!["orders"],
        before,
        after: "DROP TABLE t".into(),
        ..Workload::new(name, &[Sql, Shell, Tidb], jobs)
    }
}

fn writing(before_each: &str, summary: &str, workload: Workload) -> Workload {
    let written = Some(vec!["SELECT COUNT(*), SUM(id), SUM(v) FROM t".into(), summary.into()]);
    Workload { before_each: before_each.into(), written, ..workload }
}

impl Shape {
    fn workloads(self, scale: f64) -> Vec<Workload> {
        let Self { name, keys, options, .. } = &self;
        let (columns, values): (Vec<_>, Vec<_>) = self.columns.iter().cloned().unzip();
        let named = columns.iter().zip(values);
        let values: Vec<_> = named
            .map(|(column, value)| {
                format!("{value} AS {}", column.split(' ').next().unwrap_or_default())
            })
            .collect();
        let last = order_key((self.rows * scale) as i64);
        let definition =
            format!("(id BIGINT PRIMARY KEY, v BIGINT, {}{keys}) {options}", columns.join(", "));
        let rows = format!(
            "SELECT o_orderkey AS id, o_custkey AS v, {} FROM orders WHERE o_orderkey <= {last}",
            values.join(", ")
        );
        let empty = format!("DROP TABLE IF EXISTS t; CREATE TABLE t {definition}");
        let full = format!("DROP TABLE IF EXISTS t; BULK LOAD TABLE t {definition} AS {rows}");
        let scan = Job::Scan { table: "t".into(), key: "id".into() };
        let step = |step: &str, job, before: &str| {
            over_t(format!("{name}-{step}"), vec![job], before.into())
        };
        let update = query("UPDATE t SET v = v + 1 WHERE id % 2 = 0");
        let reads = [
            Workload { contenders: vec![Rust, Sql, Shell, Tidb], ..step("scan", scan, &full) },
            step("query", query(self.summary), &full),
        ];
        if *name == "regions" {
            // Thousands of regions are slow to make, so this table is made once.
            let count = (REGIONS * scale.min(1.0)) as i64;
            let splits = Some((1..count).map(|nth| nth * last / count).collect());
            let jobs = [&reads[0].jobs[..], &reads[1].jobs].concat();
            return vec![Workload { splits, ..over_t("regions-read".into(), jobs, full) }];
        }
        let insert = step("insert", query(format!("INSERT INTO t {rows}")), "");
        let writes = [
            writing(&empty, self.summary, insert),
            writing(&full, self.summary, step("update", update, "")),
        ];
        reads.into_iter().chain(writes).collect()
    }
}

/// The other ways to write.
fn statements(scale: f64) -> Vec<Workload> {
    let rows = |columns: &str, count: f64| {
        format!(
            "SELECT {columns} FROM orders WHERE o_orderkey <= {}",
            order_key((count * scale) as i64)
        )
    };
    let full = format!(
        "DROP TABLE IF EXISTS t; BULK LOAD TABLE t (id BIGINT PRIMARY KEY, v BIGINT, KEY (v)) AS {}",
        rows("o_orderkey AS id, o_custkey AS v", 50e3)
    );
    // Half of them are there already.
    let new = rows("o_orderkey AS k, o_custkey + 1 AS n", 100e3);
    let updating = format!("INSERT INTO t {new} ON DUPLICATE KEY UPDATE v = VALUES(v)");
    let merge = format!(
        "MERGE INTO t USING ({new}) s ON id = k WHEN MATCHED THEN UPDATE SET v = n \
         WHEN NOT MATCHED THEN INSERT VALUES (k, n)"
    );
    let all = [
        ("ignore", format!("INSERT IGNORE INTO t {new}"), &[Sql, Tidb][..]),
        ("on-duplicate", updating, &[Sql, Tidb]),
        ("merge", merge, &[Sql, Shell]),
        ("overwrite", format!("INSERT OVERWRITE t {new}"), &[Sql, Shell]),
        ("transaction", format!("BEGIN; REPLACE INTO t {new}; COMMIT"), &[Sql, Tidb]),
    ];
    let workloads = all.map(|(name, sql, contenders)| {
        let workload = over_t(format!("statement-{name}"), vec![query(sql)], String::new());
        writing(
            &full,
            "SELECT MAX(v) FROM t",
            Workload { contenders: contenders.into(), ..workload },
        )
    });
    workloads.into()
}

fn single_rows() -> Vec<Workload> {
    let full = "DROP TABLE IF EXISTS t; BULK LOAD TABLE t (id BIGINT PRIMARY KEY, v BIGINT, n BIGINT, KEY (n)) \
        AS SELECT o_orderkey AS id, o_custkey AS v, -o_orderkey AS n FROM orders WHERE o_orderkey < 10000";
    let each = |name: &str, statement: fn(i64) -> String| {
        let jobs = (1..=STATEMENTS).map(|nth| query(statement(order_key(nth * 7)))).collect();
        let workload = over_t(format!("one-{name}"), jobs, String::new());
        writing(full, "SELECT SUM(n) FROM t", Workload { contenders: vec![Sql, Tidb], ..workload })
    };
    vec![
        each("select", |id| format!("SELECT v FROM t WHERE id = {id}")),
        each("select-by-index", |id| format!("SELECT v FROM t WHERE n = -{id}")),
        each("insert", |id| format!("INSERT INTO t VALUES (-{id}, 1, {id})")),
        each("update", |id| format!("UPDATE t SET v = v + 1 WHERE id = {id}")),
        each("delete", |id| format!("DELETE FROM t WHERE id = {id}")),
    ]
}
