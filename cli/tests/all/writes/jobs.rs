//! A job takes effect once, however often it is run.

use connector_sdk::ErrorKind;
use connector_tikv_embedded::Fault;

use crate::support::{Fixture, text};

const SCRIPT: [&str; 6] = [
    "CREATE TABLE t (n INT)",
    "INSERT INTO t VALUES (1)",
    "CREATE TABLE copy AS SELECT * FROM t",
    "DELETE FROM t WHERE n > 1",
    "BEGIN; UPDATE t SET n = n + 10; INSERT INTO copy VALUES (2); COMMIT",
    "INSERT INTO t VALUES (3)",
];

#[tokio::test]
async fn a_script_that_is_run_again_goes_on_where_it_stopped() {
    let mut fixture = Fixture::tikv().await;
    for reached in (1..=SCRIPT.len()).chain([SCRIPT.len()]) {
        let mut session = fixture.connect().await;
        session.set_job(&fixture.database);
        session.query(&SCRIPT[..reached].join(";")).await.unwrap();
    }
    let both = "SELECT n FROM t UNION ALL SELECT -n FROM copy ORDER BY 1";
    assert_eq!(text(&mut fixture.session, both).await, "-2\n-1\n3\n11");
    fixture.check_tables().await;
    fixture.close().await;
}

#[tokio::test]
async fn a_script_can_be_mended_only_after_what_it_has_committed() {
    let mut fixture = Fixture::tikv().await;
    let (session, id) = (&mut fixture.session, &fixture.database);
    let start = "CREATE TABLE t (n INT); CREATE TABLE s AS SELECT 1 AS n; SELECT * FROM s; INSERT INTO t SELECT * FROM s; DROP TABLE s";
    session.set_job(id);
    session.query(&format!("{start}; INSERT INTO missing VALUES (2)")).await.unwrap_err();
    session.set_job(id);
    let error = session.query(&format!("CREATE TABLE missing (n INT); {start}")).await.unwrap_err();
    assert!(error.to_string().contains("another statement as its step 1"), "{error}");
    session.set_job(id);
    session.query(&format!("{start}; INSERT INTO t VALUES (2)")).await.unwrap();
    assert_eq!(text(session, "SELECT * FROM t ORDER BY n").await, "1\n2");
    fixture.close().await;
}

#[tokio::test]
async fn of_two_runs_at_once_one_commits() {
    let mut fixture = Fixture::tikv().await;
    fixture.session.query("CREATE TABLE t (n INT)").await.unwrap();
    let (mut first, mut second) = (fixture.connect().await, fixture.connect().await);
    [&mut first, &mut second].into_iter().for_each(|run| run.set_job(&fixture.database));
    second.query("BEGIN; SELECT * FROM t").await.unwrap();
    first.query("BEGIN; INSERT INTO t VALUES (1); COMMIT").await.unwrap();
    second.query("INSERT INTO t VALUES (1); COMMIT").await.unwrap();
    assert_eq!(text(&mut fixture.session, "SELECT * FROM t").await, "1");
    fixture.close().await;
}

#[tokio::test]
async fn a_rerun_settles_a_commit_whose_answer_was_lost() {
    let mut fixture = Fixture::embedded().await;
    let (cluster, mut first) =
        (fixture.embedded.as_ref().unwrap().control(), fixture.connect().await);
    fixture.session.set_job("before");
    fixture.session.query("CREATE TABLE t (n INT PRIMARY KEY)").await.unwrap();
    first.set_job("load");
    // The first commit is that of the statement's checksum.
    cluster.once("KvCommit", Fault::Pass);
    cluster.set_hook(|call| if call.name == "KvCommit" { Fault::LoseReply } else { Fault::Pass });
    assert_eq!(
        first.query("INSERT INTO t VALUES (1)").await.unwrap_err().kind(),
        ErrorKind::OutcomeUnknown
    );
    cluster.clear_faults();

    fixture.session.set_job("load");
    fixture.session.query("INSERT INTO t VALUES (1)").await.unwrap();
    assert!(fixture.session.written().unwrap().already_committed);
    assert_eq!(text(&mut fixture.session, "SELECT * FROM t").await, "1");
}
