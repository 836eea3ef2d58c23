//! Makes the reply that TiKV would give for arrays without NULLs.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Int32Type, Int64Type, i256};
use connector_tikv_format::codec::{DateTime, Decimal, TimeKind};

/// The most rows that TiKV puts in one chunk.
const CHUNK_ROWS: usize = 1024;

pub fn encode(arrays: &[ArrayRef]) -> Vec<Vec<u8>> {
    let rows = arrays[0].len();
    let chunk = |start: usize| {
        let mut chunk = Vec::new();
        for array in arrays {
            encode_column(&array.slice(start, CHUNK_ROWS.min(rows - start)), &mut chunk);
        }
        chunk
    };
    (0..rows).step_by(CHUNK_ROWS).map(chunk).collect()
}

fn encode_column(array: &dyn Array, out: &mut Vec<u8>) {
    let null_count = 0;
    out.extend([array.len() as u32, null_count].map(u32::to_le_bytes).concat());
    match *array.data_type() {
        DataType::Int32 => {
            let values = array.as_primitive::<Int32Type>().values().iter();
            out.extend(values.flat_map(|&value| i64::from(value).to_le_bytes()));
        }
        DataType::Int64 => {
            let values = array.as_primitive::<Int64Type>().values().iter();
            out.extend(values.flat_map(|value| value.to_le_bytes()));
        }
        DataType::Date32 => {
            for &days in array.as_primitive::<Date32Type>().values() {
                out.extend(
                    DateTime::from_days(days).unwrap().to_chunk(TimeKind::Date).to_le_bytes(),
                );
            }
        }
        DataType::Decimal128(_, scale) => {
            for &value in array.as_primitive::<Decimal128Type>().values() {
                let decimal = Decimal::new(i256::from_i128(value), scale.cast_unsigned());
                out.extend(decimal.to_chunk().unwrap());
            }
        }
        DataType::Utf8View => {
            let mut data = Vec::new();
            out.extend(0_u64.to_le_bytes());
            for text in array.as_string_view().iter().flatten() {
                data.extend(text.bytes());
                out.extend((data.len() as u64).to_le_bytes());
            }
            out.extend(data);
        }
        ref other => panic!("TPC-H has no column of {other}"),
    }
}
