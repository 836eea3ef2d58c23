//! A table `t (id, name, n)` in memory, and batches as text.

use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::expr::col;
use connector_sdk::{
    Catalog, Context, Ddl, FieldExt, Table, TableDefinition, TableExt, TableName, Value,
};
use connector_testkit::memory::{Memory, MemoryCatalog, NO_CASE, Options};

pub struct Fixture {
    pub memory: Memory,
    pub catalog: Arc<MemoryCatalog>,
}

impl Fixture {
    pub async fn new(partitions: usize) -> Self {
        let memory = Memory::default();
        let catalog = memory.catalog(Options { partitions });
        let columns = vec![
            Field::new("id", DataType::Int32, false).into(),
            Field::new("name", DataType::Utf8View, true).with_collation(NO_CASE.name()).into(),
            Field::new("n", DataType::Int64, true).into(),
        ];
        let definition =
            TableDefinition { columns, primary_key: vec!["id".into()], ..Default::default() };
        catalog.create_table(&TableName::new("test", "t"), &definition).await.unwrap();
        Self { memory, catalog }
    }

    pub async fn table(&self) -> Arc<dyn Table> {
        self.catalog
            .begin(&Context::default())
            .await
            .unwrap()
            .table(&TableName::new("test", "t"))
            .await
            .unwrap()
    }

    pub async fn contents(&self) -> String {
        text(&self.table().await.scan().order_by([col("id").asc()]).collect().await.unwrap())
    }
}

pub fn rows(rows: &[(i32, Option<&str>, Option<i32>)]) -> RecordBatch {
    let columns: [(_, ArrayRef); 3] = [
        ("id", Arc::new(rows.iter().map(|row| row.0).collect::<Int32Array>())),
        ("name", Arc::new(rows.iter().map(|row| row.1).collect::<StringArray>())),
        ("n", Arc::new(rows.iter().map(|row| row.2).collect::<Int32Array>())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Values with spaces between them, and rows with semicolons.
pub fn text(batch: &RecordBatch) -> String {
    let row = |row| {
        batch
            .columns()
            .iter()
            .map(|column| Value::at(column, row).to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    (0..batch.num_rows()).map(row).collect::<Vec<_>>().join("; ")
}
