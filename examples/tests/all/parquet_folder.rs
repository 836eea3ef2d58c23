//! The Parquet connector on files that it did not write.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use connector_examples::parquet_folder::{Options, ParquetFolder};
use connector_sdk::arrow::array::{ArrayRef, Int32Array, Int64Array, NullArray, RecordBatch};
use connector_sdk::expr::{Measure, col, lit};
use connector_sdk::scan::Metrics;
use connector_sdk::{Connector, Opened, Result, Table, TableExt};
use parquet::arrow::ArrowWriter;
use parquet::data_type::Int96Type;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::answer;

fn numbers(columns: [&str; 2], range: std::ops::Range<i64>) -> RecordBatch {
    let column = |name: &str| -> ArrayRef {
        Arc::new(
            range.clone().map(|n| Some(if name == "n" { n } else { -n })).collect::<Int64Array>(),
        )
    };
    RecordBatch::try_from_iter(columns.map(|name| (name, column(name)))).unwrap()
}

fn save(path: &Path, rows: &RecordBatch) {
    let small = WriterProperties::builder().set_max_row_group_row_count(Some(10)).build();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), rows.schema(), Some(small)).unwrap();
    writer.write(rows).unwrap();
    writer.close().unwrap();
}

async fn open(folder: &Path) -> Result<Arc<dyn Table>> {
    match ParquetFolder.open(Options { folder: folder.into() }).await? {
        Opened::Table(table) => Ok(table),
        Opened::Catalog(_) => panic!("a catalog"),
    }
}

#[tokio::test]
async fn files_that_are_there_are_read_pruned_and_overwritten_but_never_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    save(&path.join("a.parquet"), &numbers(["n", "minus"], 0..100));
    save(&path.join("b.PARQUET"), &numbers(["minus", "n"], 100..200));
    for other in ["_SUCCESS", "._a.parquet", "notes.txt"] {
        fs::write(path.join(other), "not Parquet").unwrap();
    }
    let (before, metrics) = (open(path).await.unwrap(), Metrics::default());
    let two = before.scan().filter(col("n").is_in([5, 155])).order_by([col("n").asc()]);
    assert_eq!(answer(two.metrics(&metrics)).await, "5 -5; 155 -155");
    assert_eq!(metrics.get("rows"), 20);

    let original = fs::read(path.join("a.parquet")).unwrap();
    before.write().overwrite(None, [numbers(["n", "minus"], 7..8)]).await.unwrap();
    save(&path.join("c.parquet"), &numbers(["n", "minus"], 9..10));
    assert_eq!(
        answer(open(path).await.unwrap().scan().order_by([col("n").asc()])).await,
        "7 -7; 9 -9"
    );
    assert_eq!(answer(before.scan().aggregate([], [Measure::count_rows()])).await, "200");
    assert_eq!(fs::read(path.join("a.parquet")).unwrap(), original);
    save(&path.join("a.parquet"), &numbers(["n", "minus"], 0..1));
    let reused = open(path).await.err().unwrap().to_string();
    assert!(reused.contains("a.parquet has changed since an overwrite removed it"), "{reused}");
}

#[tokio::test]
async fn what_cannot_be_read_whole_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    assert!(open(path).await.err().unwrap().to_string().ends_with("it has no .parquet file"));
    save(&path.join("a.parquet"), &numbers(["n", "minus"], 0..1));
    save(&path.join("b.parquet"), &numbers(["n", "other"], 1..2));
    let filtered = open(path).await.unwrap().scan().filter(col("n").gt(lit(0)));
    assert_eq!(answer(filtered).await, "Invalid: b.parquet: column other is not in the first file");
    fs::write(path.join("b.parquet"), "cut short").unwrap();
    assert!(answer(open(path).await.unwrap().scan()).await.starts_with("Invalid: b.parquet: "));
    for (name, cause) in
        [("day=1", "is a folder"), ("_delta_log", "log"), ("000000_0", "holds Parquet")]
    {
        let other = path.join(name);
        if name.starts_with('0') { fs::write(&other, "PAR1") } else { fs::create_dir(&other) }
            .unwrap();
        let error = open(path).await.err().unwrap().to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
        fs::remove_dir(&other).or_else(|_| fs::remove_file(&other)).unwrap();
    }
    let before = open(path).await.unwrap();
    save(&path.join("a.parquet"), &numbers(["n", "N"], 0..50));
    assert_eq!(
        answer(before.scan()).await,
        "Conflict: a.parquet: it changed after the folder was opened"
    );
    assert!(open(path).await.err().unwrap().to_string().ends_with("two columns are named N"));
}

#[tokio::test]
async fn files_may_differ_in_ways_that_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let columns: [ArrayRef; 3] = [
        Arc::new(Int64Array::from(vec![1])),
        Arc::new(Int32Array::from(vec![Some(2), None])),
        Arc::new(NullArray::new(1)),
    ];
    for (number, values) in columns.into_iter().enumerate() {
        let rows = RecordBatch::try_from_iter_with_nullable([("n", values, number > 0)]).unwrap();
        save(&folder.path().join(format!("{number}.parquet")), &rows);
    }
    let some = open(folder.path()).await.unwrap().scan().filter(!col("n").null_safe_eq(lit(1)));
    assert_eq!(answer(some.order_by([col("n").asc()])).await, "NULL; NULL; 2");
}

#[tokio::test]
async fn the_far_future_in_sparks_old_time_format_does_not_wrap() {
    let folder = tempfile::tempdir().unwrap();
    let schema = parse_message_type("message spark { required int96 at; }").unwrap();
    let file = File::create(folder.path().join("old.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    // No nanoseconds, on the Julian day of 9999-12-31.
    column.typed::<Int96Type>().write_batch(&[vec![0, 0, 5_373_484].into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    let late = open(folder.path()).await.unwrap().scan().filter(col("at").gt(lit("2021-01-01")));
    assert_eq!(answer(late).await, "9999-12-31 00:00:00");
}
