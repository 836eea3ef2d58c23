//! TPC-H rows, and the definitions that TiDB would give their tables.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field};
use connector_tikv_format::schema::{
    Collation, ColumnInfo, FieldType, IndexColumn, IndexInfo, Name, SchemaState, TableInfo,
    TypeCode, UNSPECIFIED, flags,
};
use tpchgen::generators::{LineItemGenerator, OrderGenerator};
use tpchgen_arrow::{LineItemArrow, OrderArrow};

/// The rows in one batch.
pub const ROWS: usize = 8192;

/// The first rows of a table at scale factor 1.
pub struct Sample {
    /// With a clustered primary key only.
    pub table: TableInfo,
    /// With two secondary indexes as well.
    pub indexed_table: TableInfo,
    pub columns: Vec<ArrayRef>,
}

impl Sample {
    pub fn lineitem() -> Self {
        let mut rows = LineItemArrow::new(LineItemGenerator::new(1.0, 1, 1)).with_batch_size(ROWS);
        let indexes = [["l_partkey", "l_suppkey"].as_slice(), &["l_shipdate"]];
        let batch = rows.next().unwrap().unwrap();
        Self::new("lineitem", &batch, &["l_orderkey", "l_linenumber"], indexes)
    }

    pub fn orders() -> Self {
        let mut rows = OrderArrow::new(OrderGenerator::new(1.0, 1, 1)).with_batch_size(ROWS);
        let batch = rows.next().unwrap().unwrap();
        Self::new("orders", &batch, &["o_orderkey"], [&["o_custkey"], &["o_clerk"]])
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    pub fn select(&self, names: &[&str]) -> Vec<usize> {
        names.iter().map(|name| self.table.column(name).unwrap().offset).collect()
    }

    pub fn arrays(&self, offsets: &[usize]) -> Vec<ArrayRef> {
        offsets.iter().map(|&offset| self.columns[offset].clone()).collect()
    }

    fn new(name: &str, batch: &RecordBatch, key: &[&str], indexes: [&[&str]; 2]) -> Self {
        let fields = batch.schema_ref().fields().iter().enumerate();
        let mut table = TableInfo {
            id: 100,
            name: Name::new(name),
            columns: fields.map(|(offset, field)| column(offset, field, key)).collect(),
            pk_is_handle: key.len() == 1,
            is_common_handle: key.len() > 1,
            common_handle_version: (key.len() > 1).into(),
            ..TableInfo::default()
        };
        if table.is_common_handle {
            let primary = IndexInfo { is_primary: true, is_unique: true, ..index(&table, key) };
            table.indexes.push(primary);
        }
        let mut indexed_table = table.clone();
        for columns in indexes {
            indexed_table.indexes.push(index(&indexed_table, columns));
        }
        Self { table, indexed_table, columns: batch.columns().to_vec() }
    }
}

fn column(offset: usize, field: &Field, key: &[&str]) -> ColumnInfo {
    let mut field_type = match *field.data_type() {
        DataType::Int32 => FieldType::new(TypeCode::INT),
        DataType::Int64 => FieldType::new(TypeCode::BIGINT),
        DataType::Date32 => FieldType::new(TypeCode::DATE),
        DataType::Decimal128(precision, scale) => FieldType {
            length: precision.into(),
            decimals: scale.into(),
            ..FieldType::new(TypeCode::DECIMAL)
        },
        _ => FieldType::new(TypeCode::VARCHAR).with_collation(Collation::DEFAULT),
    };
    field_type.flags = flags::NOT_NULL;
    if key.contains(&field.name().as_str()) {
        field_type.flags |= flags::PRIMARY_KEY;
    }
    ColumnInfo {
        id: offset as i64 + 1,
        name: Name::new(field.name()),
        offset,
        field_type,
        state: SchemaState::PUBLIC,
        ..ColumnInfo::default()
    }
}

fn index(table: &TableInfo, names: &[&str]) -> IndexInfo {
    let part = |name: &&str| IndexColumn {
        name: Name::new(*name),
        offset: table.column(name).unwrap().offset,
        length: UNSPECIFIED,
    };
    IndexInfo {
        id: table.indexes.len() as i64 + 1,
        columns: names.iter().map(part).collect(),
        state: SchemaState::PUBLIC,
        ..IndexInfo::default()
    }
}
