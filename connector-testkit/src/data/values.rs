//! The types that the kit knows, and the values at which each goes wrong.

use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::compute::concat;
use connector_sdk::arrow::datatypes::DataType::{self, *};
use connector_sdk::arrow::datatypes::{Field, Float32Type, TimeUnit};
use connector_sdk::eval::{cast, exact_digits};
use connector_sdk::{FieldExt, Result, Scalar, Value};

const MICROS: TimeUnit = TimeUnit::Microsecond;

/// Each type, with the name of its test and of its column.
pub(crate) fn types() -> Vec<(&'static str, DataType)> {
    vec![
        ("boolean", Boolean),
        ("int8", Int8),
        ("int16", Int16),
        ("int32", Int32),
        ("int64", Int64),
        ("uint8", UInt8),
        ("uint16", UInt16),
        ("uint32", UInt32),
        ("uint64", UInt64),
        ("float32", Float32),
        ("float64", Float64),
        ("decimal_9_2", Decimal128(9, 2)),
        ("decimal_20_0", Decimal128(20, 0)),
        ("decimal_38_10", Decimal128(38, 10)),
        ("decimal_65_30", Decimal256(65, 30)),
        ("date32", Date32),
        ("timestamp", Timestamp(MICROS, None)),
        ("timestamp_utc", Timestamp(MICROS, Some("+00:00".into()))),
        ("duration", Duration(MICROS)),
        ("utf8", Utf8),
        ("utf8_view", Utf8View),
        ("binary", Binary),
        ("binary_view", BinaryView),
        ("float32_list", DataType::new_list(Float32, true)),
    ]
}

/// Whether expressions can compare and sort it.
pub(crate) fn is_comparable(data_type: &DataType) -> bool {
    data_type.is_primitive()
        || data_type.is_string()
        || data_type.is_binary()
        || *data_type == Boolean
}

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "", " ", "a", "A", "a ", "a\t", "ab", "abc", "b", "B", "a\nb", "NULL", "9", "10",
    // LIKE's own characters, and those of what it is often turned into.
    "5%x", "5yx", "a_c", "a\\b", "a.c", "a*[b]?", "it's", "\"q\", --",
    // The last two are in one order by their UTF-8 bytes, and in the other by UTF-16.
    "e", "é", "É", "日本", "～", "😀",
];

#[rustfmt::skip]
pub(crate) const PATTERNS: &[&str] = &[
    "", "%", "_", "__", "a", "A", "a ", "a%", "A%", "%b", "%b%", "a_", "a_b", "a_c", "a%c", "_%_", "% ",
    "5%x", "5\\%x", "%\\%%", "a\\_c", "%\\_%", "a\\\\b", "\\a", "a.c", "a*%", "%[b]%", "%?", "it's",
    "e", "é", "日_", "😀",
];

/// The values that every column of this type must hold, NULL apart. An unknown type has none.
pub(crate) fn edges(field: &Field) -> Result<ArrayRef> {
    let data_type = field.data_type();
    let texts = |texts: &[&str]| texts.iter().map(|text| Scalar::from(*text)).collect();
    let candidates: Vec<Scalar> = match data_type {
        Boolean => vec![false.into(), true.into()],
        _ if data_type.is_integer() => {
            let bits = 8 * data_type.primitive_width().unwrap_or(8);
            let (half, whole) = (1_i128 << (bits - 1), 1_i128 << bits);
            let ends = [-half, -half + 1, half - 1, half, whole - 1];
            // A double cannot tell the last two apart.
            let numbers = [0, 1, -1, 2, 7, 10, 1 << 53, (1 << 53) + 1].into_iter().chain(ends);
            numbers.map(|number| number.to_string().into()).collect()
        }
        _ if data_type.is_floating() => {
            let (most, least) = match data_type {
                Float64 => (f64::MAX, f64::MIN_POSITIVE),
                _ => (f32::MAX.into(), f32::MIN_POSITIVE.into()),
            };
            [0.0, -0.0, 1.0, -1.5, 0.1, 1.0 / 3.0, 30.550984759064562, 1e15, most, -most, least]
                .map(Into::into)
                .into()
        }
        _ if data_type.is_decimal() => {
            let (whole, scale) = exact_digits(data_type).unwrap_or_default();
            let most = format!("0{}.{}", "9".repeat(whole.into()), "9".repeat(scale.into()));
            let (least, lowest) = (format!("1e-{scale}"), format!("-{most}"));
            texts(&["0", "2", "-2.5", "0.1", "10", "24375218000", &least, &most, &lowest])
        }
        Date32 | Timestamp(..) => texts(&[
            "1970-01-01",
            "1969-12-31 23:59:59",
            "1969-12-31 12:00:00.999999",
            "1000-01-01",
            // A day that the change of calendar skipped, and an hour that daylight saving did.
            "1582-10-10",
            "2021-03-14 02:30:00",
            "2000-02-29",
            "2000-02-29 00:00:00.000001",
            "2038-01-19 03:14:08",
            "9999-12-31 23:59:59",
        ]),
        Duration(_) => {
            let micros =
                DurationMicrosecondArray::from(vec![0, 1, -1, 90_000_000_000, -3_020_399_000_000]);
            return cast(&(Arc::new(micros) as ArrayRef), data_type);
        }
        _ if data_type.is_string() => texts(&[TEXTS, &[&"long ".repeat(40)]].concat()),
        _ if data_type.is_binary() => {
            let bytes: [&[u8]; 10] = [
                b"",
                b"\0",
                b"\0\0",
                b"a",
                b"a ",
                b"A",
                b"\x7f",
                b"\x80",
                b"\xff\xff",
                &[0xc3; 200],
            ];
            bytes.map(Into::into).into()
        }
        List(item) if *item.data_type() == Float32 => {
            let lists = [vec![], vec![0.1], vec![f32::MAX, -1.5, 0.0]];
            let lists = lists.map(|list| Some(list.into_iter().map(Some)));
            let lists = ListArray::from_iter_primitive::<Float32Type, _, _>(lists);
            return cast(&(Arc::new(lists) as ArrayRef), data_type);
        }
        Null => return Ok(new_null_array(data_type, 1)),
        _ => Vec::new(),
    };
    // A zoned time is often 32 bits of seconds, so those beyond are among the extremes.
    let is_held = |value: &Scalar| match (value.value(), data_type) {
        (Value::Timestamp(micros), Timestamp(_, zone)) => {
            let step = 10_i64.pow(6 - u32::from(field.fraction_digits().unwrap_or(6).min(6)));
            micros % step == 0 && (zone.is_none() || (1..1 << 31).contains(&(micros / 1_000_000)))
        }
        (Value::Text(text), _) => !(field.is_trimmed() && text.ends_with(' ')),
        _ => true,
    };
    joined(data_type, fitting(candidates, data_type).into_iter().filter(is_held))
}

/// Values of the type that a system may refuse to hold, but must not change.
pub(crate) fn extremes(data_type: &DataType) -> Vec<Scalar> {
    let days = |days: i32| Scalar::at(&Date32Array::from(vec![days]), 0).ok();
    let candidates = match data_type {
        _ if data_type.is_floating() => {
            let tiny = if *data_type == Float64 { 5e-324 } else { 1e-45 };
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, tiny].map(Into::into).into()
        }
        // The years 1, 1 BC and 10000.
        Date32 => [-719_162, -719_893, 2_932_897].into_iter().filter_map(days).collect(),
        Timestamp(..) => {
            let far = [-719_162, -1, 40_000, 2_932_897].into_iter().filter_map(days);
            far.chain(["9999-12-31 23:59:59.999999".into()]).collect()
        }
        _ if data_type.is_string() => vec!["a\0b".into(), "é".repeat(40_000).into()],
        _ if data_type.is_binary() => vec![[0xff; 70_000][..].into()],
        _ => Vec::new(),
    };
    fitting(candidates, data_type)
}

pub(crate) fn short_extremes(data_type: &DataType) -> Vec<Scalar> {
    let is_short = |value: &Scalar| value.array().get_buffer_memory_size() < 20_000;
    extremes(data_type).into_iter().filter(is_short).collect()
}

/// Constants of other types, which make a comparison widen, or lie between the type's own values.
pub(crate) fn neighbours(data_type: &DataType) -> Vec<Scalar> {
    let decimals = |texts: &[&str]| texts.iter().filter_map(|t| Scalar::decimal(t).ok()).collect();
    match data_type {
        _ if data_type.is_floating() => vec![1_i64.into(), 0.1.into(), 1e300.into()],
        _ if data_type.is_numeric() => {
            let between: Vec<_> = decimals(&["1.5", "-0.5", "0.105", "1e30"]);
            [between, vec![(-1_i64).into(), i64::MAX.into(), u64::MAX.into(), 2.0.into()]].concat()
        }
        Date32 | Timestamp(_, None) => vec!["2000-02-29 00:00:00.5".into(), "1970-01-02".into()],
        _ if data_type.is_string() => vec!["aa".into(), "a  ".into(), "x".repeat(300).into()],
        _ => Vec::new(),
    }
}

/// Distinct values, one for each of `numbers`, that are none of the type's edges.
pub(crate) fn serials(
    data_type: &DataType,
    numbers: impl Iterator<Item = usize>,
) -> Result<ArrayRef> {
    // Not quite ascending, so that the order of writing is not the order of keys.
    let numbers = numbers.map(|number| 1000 + (number ^ 0x15) as i64);
    let values: ArrayRef = match data_type {
        Date32 | Timestamp(..) => {
            Arc::new(Date32Array::from_iter_values(numbers.map(|day| 25_000 + day as i32)))
        }
        _ => Arc::new(Int64Array::from_iter_values(numbers)),
    };
    cast(&values, data_type)
}

/// The candidates that the type can hold, as that type, each once.
fn fitting(candidates: Vec<Scalar>, data_type: &DataType) -> Vec<Scalar> {
    let mut kept = Vec::new();
    for value in candidates.iter().filter_map(|candidate| candidate.cast(data_type).ok()) {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}

pub(crate) fn joined(
    data_type: &DataType,
    values: impl IntoIterator<Item = Scalar>,
) -> Result<ArrayRef> {
    let arrays = values.into_iter().map(|value| value.array().clone());
    let arrays: Vec<_> = arrays.chain([new_empty_array(data_type)]).collect();
    Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

pub(crate) fn scalars(values: &ArrayRef) -> Vec<Scalar> {
    (0..values.len()).filter_map(|row| Scalar::at(values, row).ok()).collect()
}
