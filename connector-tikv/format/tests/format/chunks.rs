//! Recorded coprocessor replies.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;
use connector_tikv_format::schema::{ColumnInfo, TypeCode};
use connector_tikv_format::{ChunkDecoder, ErrorKind, Form, Result, ZeroDates};
use serde_json::Value;

use crate::recorded::{NEW, json_lines, print_rows};

fn chunks_of(call: &Value) -> Vec<Vec<u8>> {
    let chunks = call["reply"]["data"]["chunks"].as_array().into_iter().flatten();
    chunks.map(|chunk| hex::decode(chunk["rows_data"].as_str().unwrap_or("")).unwrap()).collect()
}

/// All chunks of all replies to a statement.
pub fn chunks_for(sql: &str) -> Vec<Vec<u8>> {
    let calls = json_lines("coprocessor.jsonl");
    calls.iter().filter(|call| call["sql"] == sql).flat_map(chunks_of).collect()
}

pub fn decode(types: &[DataType], chunks: &[Vec<u8>]) -> Result<Vec<ArrayRef>> {
    let columns = types.iter().enumerate().map(|(i, t)| (format!("c{i}"), t.clone()));
    ChunkDecoder::new(columns, ZeroDates::Null)?.decode(chunks.iter().map(Vec::as_slice))
}

#[test]
fn whole_table_scans_read_as_tidb_printed_them() {
    let calls = json_lines("coprocessor.jsonl");
    let mut checked = 0;
    for table in &NEW.tables {
        let columns: Vec<&ColumnInfo> = table.info.public_columns().collect();
        let sql = format!("SELECT * FROM `{}`", table.name.replacen('.', "`.`", 1));
        // Some statements were recorded with a second, narrower request.
        let is_whole_scan = |call: &&Value| {
            let request = &call["request"]["data"];
            call["sql"] == sql
                && request["executors"][0]["tbl_scan"]["table_id"] == table.info.id
                && request["output_offsets"].as_array().unwrap().len() == columns.len()
        };
        let is_stored = columns.iter().all(|column| column.convertible_type().is_ok());
        // TiDB asks for these in forms of their own, and the connector as numbers.
        let is_number = |column: &&ColumnInfo| {
            column.field_type.has_members() || column.field_type.code == TypeCode::BIT
        };
        let call = calls.iter().find(is_whole_scan);
        let Some(call) = call.filter(|_| is_stored && !columns.iter().any(is_number)) else {
            continue;
        };
        let forms = columns.iter().map(|c| (c.name.to_string(), Form::of(&c.field_type)));
        let decoder = ChunkDecoder::new(forms, ZeroDates::Null).unwrap();
        let arrays = decoder.decode(chunks_of(call).iter().map(Vec::as_slice)).unwrap();
        assert_eq!(print_rows(&arrays, &columns), table.printed_rows(&columns), "{}", table.name);
        checked += 1;
    }
    assert!(checked >= 20, "{checked}");
}

#[test]
fn aggregates_take_the_type_and_scale_asked_for() {
    let chunks = chunks_for(
        "SELECT COUNT(*), COUNT(n), SUM(n), SUM(d), MIN(day), MAX(at), MIN(s), MAX(s) \
         FROM basic.int_key",
    );
    let row_with_sum = |sum: DataType| {
        let types = [
            DataType::Int64,
            DataType::UInt8,
            DataType::Decimal256(41, 0),
            sum,
            DataType::Date32,
            DataType::Timestamp(arrow::datatypes::TimeUnit::Microsecond, None),
            DataType::Utf8View,
            DataType::Utf8View,
        ];
        let arrays = decode(&types, &chunks).unwrap();
        arrays.iter().map(|a| array_value_to_string(a, 0).unwrap()).collect::<Vec<_>>().join("|")
    };
    for (sum, text) in [
        (DataType::Decimal128(37, 2), "10000000000019.48"),
        (DataType::Decimal128(37, 1), "10000000000019.5"),
        (DataType::Decimal128(37, 0), "10000000000019"),
        (DataType::Decimal256(65, 12), "10000000000019.480000000000"),
    ] {
        let expected = format!("8|7|2147516797|{text}|1000-01-01|9999-12-31T23:59:59||zero");
        assert_eq!(row_with_sum(sum), expected);
    }
}

#[test]
fn a_reply_of_another_shape_is_an_error() {
    let chunks = chunks_for("SELECT * FROM `basic`.`no_key`");
    let kind = |types: &[DataType]| decode(types, &chunks).unwrap_err().kind();
    assert_eq!(kind(&[DataType::Int32]), ErrorKind::Corrupt);
    assert_eq!(kind(&[DataType::Int32, DataType::Utf8View, DataType::Int32]), ErrorKind::Corrupt);
    assert_eq!(kind(&[DataType::Boolean, DataType::Utf8View]), ErrorKind::Unsupported);
}

#[test]
fn a_string_that_is_not_utf8_names_its_column() {
    let chunk = |ends: [u64; 2]| {
        let offsets = [0, ends[0], ends[1]].map(u64::to_le_bytes).concat();
        [[&2_u64.to_le_bytes(), offsets.as_slice(), "é".as_bytes()].concat()]
    };
    assert_eq!(decode(&[DataType::Utf8View], &chunk([2, 2])).unwrap()[0].len(), 2);
    // The bytes are valid as a whole, but not as two strings.
    let error = decode(&[DataType::Utf8View], &chunk([1, 2])).unwrap_err();
    assert_eq!(error.to_string(), "column `c0`: a stored string is not valid UTF-8");
}
