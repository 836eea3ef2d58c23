//! The SQLite connector on databases that it did not make.

use std::sync::Arc;

use connector_examples::sqlite::{Options, Sqlite};
use connector_sdk::arrow::array::{ArrayRef, RecordBatch, StringArray};
use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::expr::{Expr, Function, Measure, col, lit};
use connector_sdk::scan::Verdict;
use connector_sdk::{Catalog, Connector, Context, ErrorKind, Opened, Table, TableExt, TableName};
use futures::TryStreamExt;

use crate::support::answer;

struct Database(tempfile::TempDir, Arc<dyn Catalog>);

impl Database {
    async fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("own.db");
        rusqlite::Connection::open(&path).unwrap().execute_batch(script).unwrap();
        let Ok(Opened::Catalog(catalog)) = Sqlite.open(Options { path, create: false }).await
        else {
            panic!("no catalog")
        };
        Self(folder, catalog)
    }

    async fn t(&self) -> Arc<dyn Table> {
        self.1
            .begin(&Context::default())
            .await
            .unwrap()
            .table(&TableName::new("main", "t"))
            .await
            .unwrap()
    }
}

fn names(names: &[&str]) -> [RecordBatch; 1] {
    [RecordBatch::try_from_iter([(
        "name",
        Arc::new(StringArray::from(names.to_vec())) as ArrayRef,
    )])
    .unwrap()]
}

#[tokio::test]
async fn all_five_pushdowns_are_taken_and_keep_the_sdks_meanings() {
    let database = Database::new(
        "CREATE TABLE t (name VARCHAR(9) COLLATE NOCASE, n BIGINT, price DECIMAL(5,2));
         INSERT INTO t VALUES ('a', 9223372036854775807, 10), ('a', 9223372036854775807, 9.5),
                              ('A', -1, '2.50'), ('ab', NULL, NULL)",
    )
    .await;
    let table = database.t().await;
    let sums = table.scan().aggregate([col("name")], [Measure::new(Function::Sum, col("n"))]);
    for (query, expected) in [
        (sums.order_by([col("sum(n)").desc()]).limit(2), "a 18446744073709551614; A -1"),
        (table.scan().filter(col("name").like("A%")).select(["n"]).limit(5), "-1"),
    ] {
        assert!(query.explain().unwrap().iter().all(|made| made.verdict == Verdict::Complete));
        assert_eq!(answer(query).await, expected);
    }
    assert_eq!(answer(table.scan().select(["price"])).await, "10; 9.5; 2.5; NULL");
    let greatest = |price| table.scan().aggregate([], [Measure::new(Function::Max, price)]);
    assert!(answer(greatest(col("price"))).await.starts_with("Unsupported: comparing text"));
    let as_decimal = Expr::Cast(col("price").into(), DataType::Decimal128(5, 2));
    assert_eq!(answer(greatest(as_decimal)).await, "10.00");
}

#[tokio::test]
async fn a_value_of_another_kind_than_its_column_is_an_error_pushed_or_not() {
    let database = Database::new("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), ('n/a')").await;
    let table = database.t().await;
    let counted = table.scan().filter(col("n").gt(lit(0))).aggregate([], [Measure::count_rows()]);
    for query in [table.scan(), counted] {
        assert_eq!(answer(query).await, "Invalid: column \"n\" is INTEGER, but holds Text");
    }
}

#[tokio::test]
async fn a_write_uses_the_tables_defaults_and_never_its_conflict_clause() {
    let create = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE ON CONFLICT REPLACE,
                                  n INT DEFAULT 7, twice INT AS (n * 2))";
    let database = Database::new(&format!("PRAGMA journal_mode = WAL; {create}")).await;
    database.t().await.write().append(names(&["a", "b"])).await.unwrap();
    let again = database.t().await.write().append(names(&["c", "a"])).await;
    assert_eq!(again.unwrap_err().kind(), ErrorKind::Duplicate);
    assert_eq!(answer(database.t().await.scan()).await, "1 a 7 14; 2 b 7 14");

    let old = Database::new(create).await;
    let refused = old.t().await.write().append(names(&["a"])).await;
    assert!(refused.unwrap_err().to_string().contains("journal_mode = WAL"));
}

#[tokio::test]
async fn a_file_that_is_missing_or_no_database_is_named_and_left_alone() {
    let database = Database::new("").await;
    let (missing, notes) =
        (database.0.path().join("missing.db"), database.0.path().join("notes.db"));
    std::fs::write(&notes, "these are not the bytes of a database").unwrap();
    for (path, create, kind) in
        [(&missing, false, ErrorKind::NotFound), (&notes, true, ErrorKind::Invalid)]
    {
        let error = Sqlite.open(Options { path: path.clone(), create }).await.err().unwrap();
        assert!(
            error.kind() == kind && error.to_string().contains(path.to_str().unwrap()),
            "{error}"
        );
    }
    assert!(!missing.exists());
}

#[tokio::test]
async fn no_write_or_drop_changes_more_than_was_asked() {
    let database = Database::new(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE t (name STRING PRIMARY KEY);
         CREATE TABLE seen (once INT UNIQUE, name REFERENCES T ON DELETE CASCADE);
         CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO seen VALUES (1, new.name); END;
         CREATE TRIGGER bar BEFORE INSERT ON t WHEN new.name = 'barred' BEGIN SELECT RAISE(IGNORE); END",
    )
    .await;
    database.t().await.write().append(names(&["7", "-2.5", "2024-01-01"])).await.unwrap();
    for lost in ["007", "+47", "2.50", "1e3", " 1", "12345678901234567890.12", "barred"] {
        let refused = database.t().await.write().append(names(&["fine", lost])).await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Invalid, "{lost}");
    }
    let dropped = database.1.ddl().unwrap().drop_table(&TableName::new("main", "t")).await;
    assert_eq!(dropped.unwrap_err().to_string(), "a foreign key of seen refers to main.t");
    let mut rows: Vec<_> =
        answer(database.t().await.scan()).await.split("; ").map(String::from).collect();
    rows.sort();
    assert_eq!(rows, ["-2.5", "2024-01-01", "7"]);
}

#[tokio::test]
async fn large_values_come_in_several_batches() {
    let database = Database::new(
        "CREATE TABLE t (b BLOB); INSERT INTO t SELECT zeroblob(9e6) FROM (VALUES (1), (2), (3))",
    )
    .await;
    let batches: Vec<_> =
        database.t().await.scan().stream().await.unwrap().try_collect().await.unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [2, 1]);
}
