//! How much a query reads, as EXPLAIN ANALYZE says, and what only a live TiDB can show.

use connector_engine::Session;
use connector_tikv_format::schema::{Collation, SortKey};
use mysql_async::prelude::Queryable;

use crate::support::{Fixture, rows, tidb, tidb_rows};

/// The rows that each scan read, and the rows that the query gives.
async fn read(session: &mut Session, sql: &str) -> (u64, usize) {
    let plan = rows(session, &format!("EXPLAIN ANALYZE {sql}")).await.unwrap().1.concat();
    let counts = plan.iter().flatten().filter_map(|line| line.split_once("rows read: "));
    let read =
        counts.map(|(_, count)| count.split(',').next().unwrap().parse::<u64>().unwrap()).sum();
    (read, rows(session, sql).await.unwrap().1.len())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lookup_reads_about_as_many_rows_as_it_finds() {
    let mut fixture = Fixture::tikv_with_regions_of(256 << 10).await;
    let session = &mut fixture.session;
    let digits = (0..10).map(|digit| format!("({digit})")).collect::<Vec<_>>().join(", ");
    let setup = format!(
        "CREATE TABLE digits (d INT); INSERT INTO digits VALUES {digits};
         CREATE TABLE t (a INT, b INT, code VARCHAR(9), n INT, x INT, PRIMARY KEY (a, b), UNIQUE (code), KEY (n));
         INSERT INTO t SELECT i DIV 200, i % 200, CONCAT('c', i), i * 7 % 20011, i
           FROM (SELECT p.d + 10 * q.d + 100 * r.d + 1000 * s.d + 10000 * t.d i FROM digits p, digits q, digits r, digits s, digits t WHERE t.d < 2) numbers;
         CREATE TABLE wanted (n INT, code VARCHAR(9)); INSERT INTO wanted SELECT n, code FROM t WHERE x % 200 = 7"
    );
    session.query(&setup).await.unwrap();
    let list = |item: fn(usize) -> String| {
        (0..100).map(|key| item(key * 199)).collect::<Vec<_>>().join(", ")
    };
    // Each has the most rows that it may read, and how many it finds.
    let lookups = [
        (
            format!(
                "SELECT x FROM t WHERE (a, b) IN ({})",
                list(|i| format!("({}, {})", i / 200, i % 200))
            ),
            100,
            100,
        ),
        (format!("SELECT x FROM t WHERE code IN ({})", list(|i| format!("'c{i}'"))), 200, 100),
        (
            format!("SELECT a FROM t WHERE n IN ({})", list(|i| (i * 7 % 20011).to_string())),
            100,
            100,
        ),
        ("SELECT x FROM t WHERE code LIKE 'c123%'".into(), 222, 111),
        ("SELECT t.x FROM wanted JOIN t ON t.n = wanted.n".into(), 300, 100),
        ("SELECT x FROM t WHERE code IN (SELECT code FROM wanted)".into(), 300, 100),
        ("SELECT x FROM t ORDER BY n DESC LIMIT 5".into(), 64, 5),
        ("SELECT x FROM t ORDER BY a DESC, b DESC LIMIT 5".into(), 32, 5),
        ("SELECT MAX(code) FROM t".into(), 32, 1),
    ];
    for (sql, most, wanted) in lookups {
        let (read, found) = read(session, &sql).await;
        assert!(
            (wanted as u64..=most).contains(&read) && found == wanted,
            "{sql:.80} read {read} for {found}"
        );
    }
    assert_eq!(read(session, "SELECT x FROM t WHERE n > 100").await.0, 20_000);
    fixture.close().await;
}

#[tokio::test]
async fn every_character_weighs_what_it_does_in_tidb() {
    let Some(mut tidb) = tidb().await else { return eprintln!("skipped: TIDB_URL is not set") };
    let characters: Vec<_> = ('\0'..='\u{2cea0}')
        .chain('\u{2cea2}'..='\u{30000}')
        .chain('\u{e0000}'..='\u{e0200}')
        .collect();
    for collation in Collation::ALL.iter().filter(|it| ["utf8mb4", "gbk"].contains(&it.charset)) {
        let Some(key @ SortKey::Weighted(weights)) = collation.sort_key else { continue };
        for part in characters.chunks(20_000) {
            let text: String = part.iter().filter(|it| weights.has_all(&it.to_string())).collect();
            let sql = format!(
                "SELECT WEIGHT_STRING(CONVERT(? USING {}) COLLATE {})",
                collation.charset, collation.name
            );
            let theirs: Vec<u8> = tidb.exec_first(sql, (&text,)).await.unwrap().unwrap();
            assert!(
                theirs == *key.of(text.as_bytes()),
                "{} from U+{:X}",
                collation.name,
                u32::from(part[0])
            );
        }
    }
}

#[tokio::test]
async fn definitions_follow_tidbs_changes_and_as_of_goes_back() {
    let Some(mut tidb) = tidb().await else { return eprintln!("skipped: TIDB_URL is not set") };
    let mut fixture = Fixture::tikv().await;
    let (database, session) = (fixture.database.clone(), &mut fixture.session);
    tidb.query_drop(format!("USE {database}")).await.unwrap();
    let changes = [
        "CREATE TABLE t (id INT, n INT) PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (10), PARTITION p1 VALUES LESS THAN (99))",
        "INSERT INTO t VALUES (1, 1), (11, 2)",
        "CREATE TABLE u (id INT, n INT); INSERT INTO u VALUES (2, 3)",
        "ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE u",
        "ALTER TABLE t ADD s ENUM('a', 'b') DEFAULT 'b', ADD INDEX (n)",
        "RENAME TABLE t TO old, u TO t, old TO u",
        "ALTER TABLE u REORGANIZE PARTITION p1 INTO (PARTITION p1 VALUES LESS THAN (11), PARTITION p2 VALUES LESS THAN (99))",
        "ALTER TABLE u REMOVE PARTITIONING",
        "ALTER TABLE t PARTITION BY KEY (id) PARTITIONS 3",
        "ALTER TABLE u MODIFY n VARCHAR(5)",
        "TRUNCATE TABLE t",
        "DROP TABLE u",
        "FLASHBACK TABLE u TO v",
    ];
    let mut history = Vec::new();
    for change in changes {
        // A table can be brought back only once GC has run, or has been said to.
        if change.starts_with("FLASHBACK")
            && tidb_rows(
                &mut tidb,
                "SELECT 1 FROM mysql.tidb WHERE variable_name = 'tikv_gc_safe_point'",
            )
            .await
            .unwrap()
            .is_empty()
        {
            continue;
        }
        tidb.query_drop(change).await.unwrap();
        let mut answers =
            vec![("SHOW TABLES".to_string(), tidb_rows(&mut tidb, "SHOW TABLES").await.unwrap())];
        for table in answers[0].1.concat().into_iter().flatten() {
            let sql = format!("SELECT * FROM {table} WHERE id > 0 ORDER BY id");
            answers.push((sql.clone(), tidb_rows(&mut tidb, &sql).await.unwrap()));
        }
        for (sql, answer) in &answers {
            assert_eq!(rows(session, sql).await.unwrap().1, *answer, "{sql}, after {change}");
        }
        tidb.query_drop("BEGIN").await.unwrap();
        history.push((
            tidb.query_first::<u64, _>("SELECT @@tidb_current_ts").await.unwrap().unwrap(),
            answers,
        ));
        tidb.query_drop("COMMIT").await.unwrap();
    }
    for ((timestamp, answers), replica) in
        history.into_iter().zip(["leader", "follower", "stale"].into_iter().cycle())
    {
        session
            .query(&format!("SET as_of = {timestamp}; SET replica_read = '{replica}'"))
            .await
            .unwrap();
        for (sql, answer) in answers {
            assert_eq!(rows(session, &sql).await.unwrap().1, answer, "{sql}, as of {timestamp}");
        }
    }
    session.query("SET as_of = NULL; SET replica_read = 'leader'").await.unwrap();
    fixture.close().await;
}

#[tokio::test]
async fn as_of_reads_the_past_and_changes_nothing() {
    let mut fixture = Fixture::tikv().await;
    let Some(cluster) = &fixture.embedded else {
        fixture.close().await;
        return eprintln!("skipped: it takes a timestamp from an embedded cluster");
    };
    let session = &mut fixture.session;
    session.query("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)").await.unwrap();
    let then = cluster.timestamp().unwrap();
    session.query("INSERT INTO t VALUES (2); CREATE TABLE later (n INT)").await.unwrap();

    let sum = "SELECT SUM(n) FROM t";
    session.query(&format!("SET as_of = {then}")).await.unwrap();
    assert_eq!(rows(session, sum).await.unwrap().1, [[Some("1".to_string())]]);
    let refusals = [
        ("SELECT * FROM later", "later"),
        ("INSERT INTO t VALUES (3)", "nothing can be changed"),
        ("DROP TABLE t", "nothing can be changed"),
        ("SET as_of = '2999-01-01'; SELECT * FROM t", "in the future"),
        ("SET as_of = '-1h'; SELECT * FROM t", &fixture.database),
        ("SET as_of = 'yesterday'", "as_of"),
    ];
    for (sql, cause) in refusals {
        let error = session.query(sql).await.map(drop).unwrap_err().to_string();
        assert!(error.contains(cause), "{sql}: {error}");
    }
    session.query("SET as_of = NULL").await.unwrap();
    assert_eq!(rows(session, sum).await.unwrap().1, [[Some("3".to_string())]]);
    fixture.close().await;
}
