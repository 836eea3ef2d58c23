//! What a program that hosts the engine can ask of a session.

use std::sync::{Arc, Mutex};

use connector_engine::Session;
use connector_sdk::{
    Access, Authorizer, Catalog, Context, Error, ErrorKind, Result, TableName, Transaction,
    async_trait,
};
use connector_testkit::memory::{Memory, Options};

use crate::support::{Fixture, rows};

#[tokio::test]
async fn a_write_that_spills_keeps_every_row_and_reports_each_step() {
    let mut fixture = Fixture::tikv().await;
    let (session, steps) = (&mut fixture.session, Arc::new(Mutex::new(Vec::new())));
    session.register("memory", Memory::default().catalog(Options::default()));
    session.set_write_memory(1000);
    let script = "CREATE TABLE memory.test.digits (d INT); INSERT INTO memory.test.digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
        CREATE TABLE memory.test.t (id INT PRIMARY KEY, s TEXT); CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(199), KEY (s));
        INSERT INTO memory.test.t SELECT a.d + 10 * b.d + 100 * c.d, REPEAT(a.d, 120 + b.d)
        FROM memory.test.digits a, memory.test.digits b, memory.test.digits c";
    session.query(script).await.unwrap();

    let seen = steps.clone();
    session.on_progress(move |progress| seen.lock().unwrap().push((progress.step, progress.rows)));
    session.query("INSERT INTO t SELECT * FROM memory.test.t").await.unwrap();
    let last = |step| {
        steps.lock().unwrap().iter().filter(|(name, _)| *name == step).map(|(_, rows)| *rows).max()
    };
    assert_eq!(["encode", "prewrite", "finish"].map(last), [Some(1000), Some(2000), Some(2000)]);

    let both = "SELECT COUNT(*), SUM(LENGTH(t.s)) FROM t JOIN memory.test.t m ON m.id = t.id AND m.s = t.s";
    assert_eq!(
        rows(session, both).await.unwrap().1,
        [[Some("1000".into()), Some("124500".into())]]
    );
    fixture.close().await;
}

/// A catalog in which everyone may read, but for table `secret`, and nobody may do more.
struct Guarded(Arc<dyn Catalog>);

#[async_trait]
impl Catalog for Guarded {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        self.0.begin(context).await
    }

    fn authorizer(&self) -> Option<&dyn Authorizer> {
        Some(self)
    }
}

#[async_trait]
impl Authorizer for Guarded {
    async fn check(&self, user: &str, table: &TableName, access: Access) -> Result<()> {
        match access == Access::Read && table.table != "secret" {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Denied, format!("{user} may not"))),
        }
    }
}

#[tokio::test]
async fn a_users_rights_are_checked_on_every_table_of_a_statement() {
    let catalog = Memory::default().catalog(Options::default());
    let mut session = Session::new("open", catalog.clone(), "test");
    session.query("CREATE TABLE t (n INT PRIMARY KEY); CREATE TABLE secret (n INT)").await.unwrap();
    session.register("guarded", Arc::new(Guarded(catalog)));
    session.query("USE guarded.test").await.unwrap();
    session.set_user("guest");

    session.query("SELECT * FROM t").await.unwrap();
    let denied = [
        "SELECT * FROM t WHERE n IN (SELECT n FROM SECRET)",
        "DESCRIBE Secret",
        "INSERT INTO t VALUES (1)",
        "DELETE FROM t",
        "DROP TABLE t",
        "SELECT * FROM open.test.t",
    ];
    for sql in denied {
        assert_eq!(session.query(sql).await.unwrap_err().kind(), ErrorKind::Denied, "{sql}");
    }
}
