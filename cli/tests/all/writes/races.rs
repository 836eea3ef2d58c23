//! Writes that meet other writes, DDL, or a limit.

use std::time::Duration;

use connector_engine::Session;
use connector_sdk::{ErrorKind, Result};
use connector_tikv_embedded::Fault;
use futures::future::join_all;
use mysql_async::prelude::Queryable;

use crate::support::{Fixture, numbers, text, tidb_rows};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT, KEY (v))";

/// Runs `sql` on a snapshot from before `meanwhile`, which another connection commits.
async fn after_snapshot(fixture: &mut Fixture, meanwhile: &str, sql: &str) -> Result<()> {
    fixture.session.query("BEGIN; SELECT COUNT(*) FROM t").await.unwrap();
    match fixture.tidb().await.filter(|_| !meanwhile.contains("OVERWRITE")) {
        Some(mut tidb) => tidb.query_drop(meanwhile).await.unwrap(),
        None => drop(fixture.connect().await.query(meanwhile).await.unwrap()),
    }
    let ended = fixture.session.query(&format!("{sql}; COMMIT")).await;
    fixture.session.query("ROLLBACK").await.unwrap();
    ended.map(drop)
}

#[tokio::test]
async fn a_key_that_another_wrote_first_ends_the_job_with_nothing_visible() {
    let mut fixture = Fixture::tikv().await;
    fixture.session.query(TABLE).await.unwrap();
    let load = format!("INSERT INTO t SELECT n, n FROM {}", numbers(3));
    let error =
        after_snapshot(&mut fixture, "INSERT INTO t VALUES (900, 0)", &load).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
    assert_eq!(text(&mut fixture.session, "SELECT * FROM t").await, "900 0");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn no_statement_undoes_a_change_made_since_its_snapshot() {
    let mut fixture = Fixture::tikv().await;
    fixture.session.query(&format!("{TABLE}; INSERT INTO t VALUES (1, 0)")).await.unwrap();
    let statements = [
        "UPDATE t SET v = v + 100",
        "UPDATE t SET v = v",
        "DELETE FROM t",
        "REPLACE INTO t VALUES (1, 100)",
        "INSERT INTO t VALUES (1, 0) ON DUPLICATE KEY UPDATE v = v + 100",
        "INSERT OVERWRITE t VALUES (2, 100)",
        "MERGE INTO t USING (SELECT 1 AS id) s ON s.id = t.id WHEN MATCHED THEN UPDATE SET v = v + 100",
    ];
    for (done, sql) in (1..).zip(statements) {
        let error =
            after_snapshot(&mut fixture, "UPDATE t SET v = v + 1", sql).await.expect_err(sql);
        assert_eq!(error.kind(), ErrorKind::Conflict, "{sql}: {error}");
        assert_eq!(text(&mut fixture.session, "SELECT * FROM t").await, format!("1 {done}"));
    }
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn two_overwrites_never_leave_their_union() {
    let mut fixture = Fixture::tikv().await;
    fixture.session.query(TABLE).await.unwrap();
    let (first, second) = ("INSERT OVERWRITE t VALUES (1, 1)", "INSERT OVERWRITE t VALUES (2, 2)");
    assert_eq!(
        after_snapshot(&mut fixture, first, second).await.unwrap_err().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(text(&mut fixture.session, "SELECT * FROM t").await, "1 1");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn ddl_during_a_job_ends_it() {
    let mut fixture = Fixture::tikv().await;
    for ddl in
        ["ALTER TABLE t ADD INDEX (id, v)", "ALTER TABLE t ADD w INT", "TRUNCATE t", "DROP TABLE t"]
    {
        fixture.session.query(&format!("DROP TABLE IF EXISTS t; {TABLE}")).await.unwrap();
        let error =
            after_snapshot(&mut fixture, ddl, "INSERT INTO t VALUES (1, 1)").await.expect_err(ddl);
        assert_eq!(error.kind(), ErrorKind::Conflict, "{ddl}: {error}");
        if !ddl.starts_with("DROP") {
            assert_eq!(text(&mut fixture.session, "SELECT COUNT(*) FROM t").await, "0");
        }
    }
    fixture.close().await;
}

#[tokio::test]
async fn a_job_that_is_stuck_prewriting_notices_ddl_and_ctrl_c() {
    // The first prewrite of a large write is that of its primary key.
    let large = format!("INSERT INTO t SELECT n, n FROM {}", numbers(4));
    let sizes = [(0, "INSERT INTO t VALUES (1, 1)"), (1, &large)];
    for (is_interrupted, (passes, sql)) in
        [false, true].into_iter().flat_map(|it| sizes.map(|size| (it, size)))
    {
        let mut fixture = Fixture::embedded().await;
        fixture.session.query(TABLE).await.unwrap();
        let (cluster, mut other) =
            (fixture.embedded.as_ref().unwrap().control(), fixture.connect().await);
        let (sender, stuck) = tokio::sync::oneshot::channel();
        (0..passes).for_each(|_| cluster.once("KvPrewrite", Fault::Pass));
        cluster.before("KvPrewrite", async move {
            sender.send(()).unwrap();
            std::future::pending().await
        });
        let stop = async {
            stuck.await.unwrap();
            if !is_interrupted {
                other.query("TRUNCATE t").await.unwrap();
                tokio::time::sleep(Duration::from_secs(60)).await;
            }
        };
        let error = fixture.session.execute_until(sql, stop).await.err().unwrap();
        assert!(
            error.to_string().contains(if is_interrupted { "interrupted" } else { "truncated" }),
            "{error}"
        );
        assert_eq!(text(&mut fixture.session, "SELECT COUNT(*) FROM t").await, "0");
        fixture.close().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn jobs_that_are_run_again_after_a_conflict_lose_no_update() {
    let mut fixture = Fixture::tikv().await;
    fixture.session.query(&format!("{TABLE}; INSERT INTO t VALUES (1, 0), (2, 0)")).await.unwrap();
    let count = async |mut session: Session, sql: &str| {
        for _ in 0..10 {
            while let Err(error) = session.query(sql).await {
                assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
            }
        }
    };
    let merge = "MERGE INTO t USING t s ON s.id = t.id WHEN MATCHED THEN UPDATE SET v = s.v + 1";
    let update = "UPDATE t SET v = v + 1";
    tokio::join!(
        count(fixture.connect().await, update),
        count(fixture.connect().await, update),
        count(fixture.connect().await, merge)
    );
    assert_eq!(text(&mut fixture.session, "SELECT v FROM t").await, "30\n30");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn four_writers_at_once_get_distinct_ids() {
    let mut fixture = Fixture::tikv_with_regions_of(1 << 20).await;
    fixture.session.query("CREATE TABLE t (id BIGINT AUTO_INCREMENT PRIMARY KEY)").await.unwrap();
    let load = format!("INSERT INTO t SELECT NULL FROM {}", numbers(4));
    join_all([(); 4].map(async |()| fixture.connect().await.query(&load).await.unwrap())).await;
    assert_eq!(text(&mut fixture.session, "SELECT COUNT(DISTINCT id) FROM t").await, "40000");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn a_duplicate_is_found_across_writers_and_spilled_rows() {
    let mut fixture = Fixture::tikv_with_regions_of(1 << 20).await;
    let session = &mut fixture.session;
    session.set_write_memory(1000);
    session
        .query("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, UNIQUE KEY (a), UNIQUE KEY (b))")
        .await
        .unwrap();
    let rows = format!("SELECT n, n, n FROM {} UNION ALL SELECT 10001, 0, 7", numbers(4));
    let error = session.query(&format!("INSERT INTO t {rows}")).await.unwrap_err();
    assert_eq!(error.to_string(), "Duplicate entry '7' for key 't.b'");
    session.query(&format!("INSERT INTO t KEEP GREATEST id {rows}")).await.unwrap();
    assert_eq!(text(session, "SELECT COUNT(*), MAX(IF(b = 7, id, 0)) FROM t").await, "10000 10001");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn a_transaction_that_is_too_large_is_refused_before_any_lock() {
    let mut fixture = Fixture::embedded().await;
    let (cluster, session) = (fixture.embedded.as_ref().unwrap(), &mut fixture.session);
    session.query(&format!("{TABLE}; SET max_transaction_size = '100KiB'")).await.unwrap();
    let (load, prewrites) = (
        format!("INSERT INTO t SELECT n, n FROM {}", numbers(3)),
        cluster.counters().calls("KvPrewrite"),
    );
    let error = session.query(&load).await.unwrap_err();
    assert_eq!(
        (error.kind(), cluster.counters().calls("KvPrewrite")),
        (ErrorKind::Limit, prewrites)
    );
    assert!(
        ["max_transaction_size", "BULK LOAD"].iter().all(|way| error.to_string().contains(way)),
        "{error}"
    );
    session.query(&format!("SET max_transaction_size = '1MiB'; {load}")).await.unwrap();
    fixture.close().await;
}

#[tokio::test]
async fn tidb_gives_no_id_that_we_wrote_and_learns_our_row_counts() {
    let mut fixture = Fixture::tikv().await;
    let Some(mut tidb) = fixture.tidb().await else {
        return eprintln!("skipped: TIDB_URL is not set");
    };
    for (table, options) in [("cached", ""), ("central", "AUTO_ID_CACHE = 1")] {
        let create =
            format!("CREATE TABLE {table} (id INT AUTO_INCREMENT PRIMARY KEY, n INT) {options}");
        tidb.query_drop(format!("{create}; INSERT INTO {table} (n) VALUES (0)")).await.unwrap();
        for ours in
            ["(2, 1), (3, 1)", "(NULL, 1), (NULL, 1)", "(90000, 1)", "(90002, 1), (NULL, 1)"]
        {
            fixture.session.query(&format!("REPLACE INTO {table} VALUES {ours}")).await.unwrap();
            tidb.query_drop(format!("INSERT INTO {table} (n) VALUES (0)")).await.unwrap();
        }
    }
    let script = format!(
        "{TABLE}; INSERT INTO t SELECT n, n FROM {}; DELETE FROM t WHERE id <= 30",
        numbers(2)
    );
    fixture.session.query(&script).await.unwrap();
    let counts = "SELECT count, modify_count FROM mysql.stats_meta JOIN information_schema.tables
        ON table_id = tidb_table_id WHERE table_schema = DATABASE() AND table_name = 't'";
    let learnt = async {
        while tidb_rows(&mut tidb, counts).await.unwrap()
            != [[Some("70".into()), Some("130".into())]]
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), learnt).await.unwrap();
    fixture.check_tables().await;
    fixture.close().await;
}
