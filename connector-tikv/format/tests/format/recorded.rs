//! Loads the recordings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, DurationMicrosecondType, TimestampMicrosecondType};
use arrow::util::display::array_value_to_string;
use connector_tikv_format::codec::DateTime;
use connector_tikv_format::key::{self, meta};
use connector_tikv_format::schema::{ColumnInfo, DbInfo, FieldType, TableInfo, TypeCode};
use connector_tikv_format::{Result, RowDecoder, ZeroDates};
use flate2::read::GzDecoder;
use serde_json::Value;

pub type Pair<'a> = (&'a [u8], &'a [u8]);
pub type TextRow = Vec<Option<String>>;

pub static NEW: LazyLock<Cluster> = LazyLock::new(|| Cluster::load("", true));
pub static OLD: LazyLock<Cluster> = LazyLock::new(|| Cluster::load("old-collations/", false));

pub struct Cluster {
    pub new_collations: bool,
    pub pairs: BTreeMap<Vec<u8>, Vec<u8>>,
    pub tables: Vec<Table>,
}

/// A table that holds rows, and what TiDB printed of it.
pub struct Table {
    pub name: String,
    pub info: TableInfo,
    pub printed: Value,
}

impl Cluster {
    fn load(folder: &str, new_collations: bool) -> Self {
        let snapshot = BufReader::new(GzDecoder::new(open(&format!("{folder}snapshot.txt.gz"))));
        let pair = |line: String| {
            let (key, value) = line.split_once(' ').unwrap();
            (hex::decode(key).unwrap(), hex::decode(value).unwrap())
        };
        let pairs = snapshot.lines().map(|line| pair(line.unwrap())).collect();
        let mut cluster = Self { new_collations, pairs, tables: Vec::new() };
        let mut definitions = cluster.definitions();
        for printed in json_lines(&format!("{folder}tables.jsonl")) {
            let [database, table] = ["database", "table"].map(|f| printed[f].as_str().unwrap());
            let name = format!("{database}.{table}");
            let info = definitions.remove(&name).unwrap();
            if info.view.is_none() && info.sequence.is_none() {
                cluster.tables.push(Table { name, info, printed });
            }
        }
        cluster
    }

    /// Every table, view and sequence in the catalog, by qualified name.
    pub fn definitions(&self) -> BTreeMap<String, TableInfo> {
        let mut definitions = BTreeMap::new();
        for (_, json) in self.scan(&meta::databases_prefix()) {
            let database = DbInfo::from_json(json).unwrap();
            for (key, json) in self.scan(&meta::database_contents_prefix(database.id)) {
                if meta::MetaKey::parse(key).unwrap().is_table() {
                    let table = TableInfo::from_json(json).unwrap();
                    assert_eq!(key, meta::table(database.id, table.id));
                    definitions.insert(format!("{}.{}", database.name, table.name), table);
                }
            }
        }
        definitions
    }

    pub fn table(&self, name: &str) -> &Table {
        self.tables.iter().find(|table| table.name == name).unwrap()
    }

    pub fn scan(&self, prefix: &[u8]) -> Vec<Pair<'_>> {
        let range = self.pairs.range(prefix.to_vec()..key::prefix_successor(prefix));
        range.map(|(key, value)| (key.as_slice(), value.as_slice())).collect()
    }

    pub fn records(&self, table: &TableInfo) -> Vec<Pair<'_>> {
        table.physical_ids().iter().flat_map(|&id| self.scan(&key::record_prefix(id))).collect()
    }

    pub fn decode(&self, table: &TableInfo, ids: &[i64], zero: ZeroDates) -> Result<Vec<ArrayRef>> {
        RowDecoder::new(table, ids, self.new_collations, zero)?.decode(self.records(table))
    }
}

impl Table {
    pub fn convertible_columns(&self) -> Vec<&ColumnInfo> {
        self.info.public_columns().filter(|column| column.convertible_type().is_ok()).collect()
    }

    /// What TiDB printed of these columns, sorted, with floats respelt and zero dates as NULL.
    pub fn printed_rows(&self, columns: &[&ColumnInfo]) -> Vec<TextRow> {
        let names = self.printed["columns"].as_array().unwrap();
        let cell = |row: &Value, column: &ColumnInfo| {
            let position = names.iter().position(|name| name == column.name.as_str()).unwrap();
            let text = row[position].as_str()?;
            match column.field_type.arrow_type() {
                DataType::Float32 => Some(format!("{:e}", text.parse::<f32>().unwrap() + 0.0)),
                DataType::Float64 => Some(format!("{:e}", text.parse::<f64>().unwrap() + 0.0)),
                _ if column.field_type.code.has_date() && text.contains("-00") => None,
                _ => Some(text.to_owned()),
            }
        };
        let rows = self.printed["rows"].as_array().unwrap().iter();
        sorted(rows.map(|row| columns.iter().map(|column| cell(row, column)).collect()))
    }
}

/// Prints arrays as [`Table::printed_rows`] does.
pub fn print_rows(arrays: &[ArrayRef], columns: &[&ColumnInfo]) -> Vec<TextRow> {
    arrays.iter().for_each(|array| array.to_data().validate_full().unwrap());
    let print_row = |row| {
        let cells = arrays.iter().zip(columns);
        cells.map(|(a, c)| a.is_valid(row).then(|| print(a, row, &c.field_type))).collect()
    };
    sorted((0..arrays[0].len()).map(print_row))
}

fn print(array: &ArrayRef, row: usize, field_type: &FieldType) -> String {
    assert_eq!(array.data_type(), &field_type.arrow_type());
    let time = |time: Option<DateTime>| time.unwrap().to_text(field_type.time_kind().unwrap());
    let plain = || array_value_to_string(array, row).unwrap();
    match array.data_type() {
        DataType::Float32 => format!("{:e}", plain().parse::<f32>().unwrap() + 0.0),
        DataType::Float64 => format!("{:e}", plain().parse::<f64>().unwrap() + 0.0),
        DataType::BinaryView => format!("0x{}", plain().to_uppercase()),
        DataType::Date32 => {
            time(DateTime::from_days(array.as_primitive::<Date32Type>().value(row)))
        }
        DataType::Timestamp(..) => {
            time(DateTime::from_micros(array.as_primitive::<TimestampMicrosecondType>().value(row)))
        }
        DataType::Duration(_) => {
            let micros = array.as_primitive::<DurationMicrosecondType>().value(row);
            let (sign, seconds) = (if micros < 0 { "-" } else { "" }, micros.abs() / 1_000_000);
            let fraction = format!(".{:06}", micros.abs() % 1_000_000);
            let fraction = fraction[..=field_type.decimals.max(0) as usize].trim_end_matches('.');
            let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
            format!("{sign}{hours:02}:{minutes:02}:{:02}{fraction}", seconds % 60)
        }
        DataType::List(_) => plain().replace(".0,", ",").replace(".0]", "]").replace(' ', ""),
        _ if field_type.code == TypeCode::YEAR => format!("{:0>4}", plain()),
        _ => plain(),
    }
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

pub fn ids(columns: &[&ColumnInfo]) -> Vec<i64> {
    columns.iter().map(|column| column.id).collect()
}

pub fn json_lines(name: &str) -> Vec<Value> {
    let lines = BufReader::new(open(name)).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect()
}

fn open(name: &str) -> File {
    File::open(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../recorded").join(name)).unwrap()
}
