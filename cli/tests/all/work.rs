//! How much work a statement does, as EXPLAIN ANALYZE tells it, and that doing less changes no answer.

use connector_engine::Session;
use connector_tikv_embedded::Fault;

use crate::support::{Fixture, numbers, rows, rows_unpushed, text};

async fn analyzed(session: &mut Session, sql: &str) -> String {
    text(session, &format!("EXPLAIN ANALYZE {sql}")).await
}

/// The first figure that follows `name`.
fn figure(report: &str, name: &str) -> u64 {
    let after = report
        .split_once(&format!("{name}: "))
        .unwrap_or_else(|| panic!("no {name} in {report}"))
        .1;
    after.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn scans_and_writes_report_their_regions_requests_retries_rows_bytes_and_waiting() {
    let mut fixture = Fixture::embedded().await;
    let (cluster, session) = (fixture.embedded.as_ref().unwrap(), &mut fixture.session);
    session
        .query("CREATE TABLE t (id INT PRIMARY KEY, v INT) PARTITION BY HASH (id) PARTITIONS 2")
        .await
        .unwrap();
    cluster.once("KvPrewrite", Fault::server_is_busy());
    let report = analyzed(session, &format!("INSERT INTO t SELECT n, n FROM {}", numbers(2))).await;
    assert!(
        report.starts_with(&format!("Write: {}.t\n  rows: 100 (100 inserted)", fixture.database)),
        "{report}"
    );
    let figures = ["regions", "requests", "retries"].map(|name| figure(&report, name));
    assert!(
        figures[0] >= 1
            && figures[1..] == [4, 1]
            && figure(&report, "bytes") > 2000
            && report.contains("waiting: "),
        "{report}"
    );

    let report = analyzed(session, "DELETE FROM t WHERE v > 90").await;
    let scan = report.split_once("ScanExec").unwrap().1;
    assert_eq!(
        (figure(&report, "rows"), figure(scan, "rows read"), figure(scan, "retries")),
        (10, 100, 0),
        "{report}"
    );

    let report = analyzed(session, "BULK LOAD TABLE u AS SELECT * FROM t").await;
    assert_eq!((figure(&report, "rows"), figure(&report, "regions")), (90, 1), "{report}");
    assert_eq!(text(session, "SELECT COUNT(*) FROM u").await, "90");

    cluster.set_hook({
        let is_first = std::sync::atomic::AtomicBool::new(true);
        move |call| match call.request::<connector_tikv_wire::kv::GetRequest>() {
            Some(get)
                if get.key.starts_with(b"t")
                    && is_first.swap(false, std::sync::atomic::Ordering::Relaxed) =>
            {
                Fault::not_leader()
            }
            _ => Fault::Pass,
        }
    });
    let report = analyzed(session, "SELECT v FROM t WHERE id = 7").await;
    assert_eq!(
        ["requests", "retries", "rows read"].map(|name| figure(&report, name)),
        [2, 1, 1],
        "{report}"
    );
    fixture.close().await;
}

#[tokio::test]
async fn a_table_that_is_named_twice_is_read_once_where_the_first_scan_has_all_the_rows() {
    let mut fixture = Fixture::tikv().await;
    let session = &mut fixture.session;
    let fill = format!(
        "CREATE TABLE sales (PRIMARY KEY (id)) AS SELECT n AS id, n % 50 AS part, NULLIF(n % 7, 0) AS amount FROM {};
         CREATE TABLE parts (PRIMARY KEY (part)) AS SELECT n AS part, n % 10 AS brand FROM {} WHERE n < 50",
        numbers(3),
        numbers(2)
    );
    session.query(&fill).await.unwrap();
    let both = |first: &str, second: &str| {
        format!(
            "SELECT part, COUNT(*) + (SELECT {first}) FROM sales WHERE {second} GROUP BY part ORDER BY 1"
        )
    };
    let rows_where =
        |filter: &str| format!("COUNT(part * RAND() + amount) FROM sales WHERE {filter}");
    let cases = [
        (
            1,
            "WITH r AS (SELECT part, SUM(amount) AS total FROM sales WHERE id > 9 GROUP BY part)
             SELECT part FROM r WHERE total = (SELECT MAX(total) FROM r) ORDER BY 1"
                .into(),
        ),
        (1, both(&rows_where("amount > 2"), "amount > 2")),
        (1, both(&rows_where("amount > 2"), "amount > 2 AND part < 9")),
        (1, both(&rows_where("part IN (1, 2, 3, 4, 5)"), "part IN (2, 3, 4, 5)")),
        // The first scan lacks rows, a column, or is of other groups.
        (0, both(&rows_where("part IN (1, 2, 3, 4, 5)"), "part IN (2, 3, 4, 6)")),
        (0, both(&rows_where("amount > 2 AND part < 9"), "amount > 2")),
        (0, both(&rows_where("amount > 2"), "amount > 2 AND id < 500")),
        (0, both("COUNT(*) FROM sales WHERE amount > 2", "amount > 2")),
        (0, both("SUM(part + amount) * 0 FROM (SELECT * FROM sales LIMIT 5) few", "TRUE")),
    ];
    for (reused, sql) in cases {
        let report = analyzed(session, &sql).await;
        assert_eq!(report.matches("from an earlier scan").count(), reused, "{sql}\n{report}");
        assert_eq!(
            rows(session, &sql).await.unwrap(),
            rows_unpushed(session, &sql).await.unwrap(),
            "{sql}"
        );
    }
    let joined = "SELECT SUM(amount) FROM parts JOIN sales s USING (part)
        WHERE brand = 3 AND amount < (SELECT AVG(amount) FROM sales WHERE part = parts.part)";
    assert_eq!(rows(session, joined).await.unwrap(), rows_unpushed(session, joined).await.unwrap());
    fixture.close().await;
}

#[tokio::test]
async fn one_large_region_is_read_in_pieces_that_hold_each_row_once() {
    let mut fixture = Fixture::tikv_with_regions_of(1 << 30).await;
    let session = &mut fixture.session;
    for (table, key, value) in [
        ("signed", "k BIGINT", "(n - 5000) * 1000"),
        ("unsigned", "k BIGINT UNSIGNED", "n * 1000000000000000.0"),
        ("texts", "k VARCHAR(30)", "CONCAT(n, REPEAT('x', n % 20))"),
    ] {
        let rows = format!("SELECT {value} AS k, n, -n AS m FROM {}", numbers(4));
        session
            .query(&format!(
                "CREATE TABLE `{table}` ({key} PRIMARY KEY CLUSTERED, KEY (m)) AS {rows}"
            ))
            .await
            .unwrap();
        for sql in [
            format!("SELECT COUNT(*), SUM(n) FROM `{table}`"),
            format!("SELECT COUNT(*), -SUM(m) FROM `{table}`"),
        ] {
            assert_eq!(text(session, &sql).await, "10000 50005000", "{sql}");
            let report = analyzed(session, &sql).await;
            assert!(
                figure(&report, "rows returned") > 1 && figure(&report, "rows read") == 10_000,
                "{report}"
            );
        }
    }
    fixture.close().await;
}

#[tokio::test]
async fn the_cost_of_a_byte_decides_which_side_does_the_work() {
    let mut fixture = Fixture::tikv().await;
    let session = &mut fixture.session;
    let columns: Vec<_> =
        (0..8).map(|at| format!("CAST(n + {at} AS DECIMAL(9, 2)) AS c{at}")).collect();
    let fill = format!(
        "CREATE TABLE t AS SELECT n, {}, REPEAT('x', 99) AS note FROM {}",
        columns.join(", "),
        numbers(3)
    );
    session.query(&fill).await.unwrap();
    let heavy = "SELECT SUM(c0), SUM(c0 * (1 - c1)), SUM(c0 * (1 - c1) * (1 + c1)) FROM t";
    for (cost, sql, shown) in [
        (2, heavy, "declined aggregate"),
        (100, heavy, "pushed aggregate"),
        (2, "SELECT SUM(c0 * c1) FROM t", "pushed aggregate"),
        (0, "SELECT c0, c1, c2, c3 FROM t", "raw rows"),
        (100, "SELECT c0, c1, c2, c3 FROM t", "coprocessor"),
        (0, "SELECT * FROM t WHERE n <> 5", "raw rows"),
        (0, "SELECT * FROM t WHERE n = 5", "coprocessor"),
    ] {
        session.query(&format!("SET byte_cost = {cost}")).await.unwrap();
        let (report, sorted) =
            (analyzed(session, sql).await, format!("SELECT * FROM ({sql}) q ORDER BY 1"));
        assert!(report.contains(shown), "{cost}: {sql}\n{report}");
        assert_eq!(
            rows(session, &sorted).await.unwrap(),
            rows_unpushed(session, &sorted).await.unwrap()
        );
    }
    fixture.close().await;
}

#[tokio::test]
async fn a_filter_keeps_a_zero_date_from_failing_a_raw_scan() {
    let mut fixture = Fixture::recorded().await;
    let session = &mut fixture.session;
    let filter = "FROM types.zero_dates WHERE n <> 1 AND n <> 2";
    for (cost, method) in [(0, "raw rows"), (1_000_000, "coprocessor")] {
        session.query(&format!("SET byte_cost = {cost}")).await.unwrap();
        let report = analyzed(session, &format!("SELECT * {filter}")).await;
        assert!(report.contains(method), "{report}");
        let rows = text(session, &format!("SELECT * {filter}")).await;
        assert_eq!(rows, "3 2020-05-10 2020-05-10 01:00:00 2020-05-10 01:00:00 3");
    }
    fixture.close().await;
}
