//! Round trips, key order and garbage, on seeded random input.

use std::cmp::Ordering;
use std::sync::LazyLock;

use arrow::datatypes::{DataType, i256};
use connector_tikv_format::codec::{DateTime, Datum, Decimal, TimeKind, decimal};
use connector_tikv_format::key::{self, meta::MetaKey};
use connector_tikv_format::row::{Cell, IndexValue, Row};
use connector_tikv_format::{RowDecoder, ZeroDates};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::chunks;
use crate::recorded::{NEW, ids};

const YEARS_0_TO_9999: std::ops::Range<i64> = -62_167_219_200_000_000..253_402_300_800_000_000;

/// Recorded chunks, with their columns' types.
static CHUNKS: LazyLock<Vec<(Vec<DataType>, Vec<u8>)>> = LazyLock::new(|| {
    let chunk = |(database, table)| {
        let columns = NEW.table(&format!("{database}.{table}")).convertible_columns();
        let mut chunks = chunks::chunks_for(&format!("SELECT * FROM `{database}`.`{table}`"));
        (columns.iter().map(|c| c.field_type.arrow_type()).collect(), chunks.remove(0))
    };
    [("basic", "int_key"), ("types", "decimals"), ("types", "strings")].map(chunk).into()
});

fn key_of(datum: &Datum<'_>) -> Vec<u8> {
    let mut key = Vec::new();
    datum.encode_key(&mut key).unwrap();
    key
}

/// Both flagged forms read back and can be skipped, and keys sort as the values do.
fn check_pair(a: &Datum<'_>, b: &Datum<'_>, order: Ordering) {
    assert_eq!(key_of(a).cmp(&key_of(b)), order);
    assert!(key_of(&Datum::Null) < key_of(a));
    let mut both = key_of(a);
    b.encode_value(&mut both).unwrap();
    let (mut decoded, mut skipped) = (both.as_slice(), both.as_slice());
    for expected in [a, b] {
        assert_eq!(&Datum::decode(&mut decoded).unwrap(), expected);
        Datum::skip(&mut skipped).unwrap();
        assert_eq!(decoded, skipped);
    }
    assert!(decoded.is_empty());
}

fn bare(datum: &Datum<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    datum.encode_bare(&mut bytes).unwrap();
    bytes
}

/// Two decimals of one type.
fn decimals() -> impl Strategy<Value = [Decimal; 2]> {
    (1..=65_u8, 0..=30_u8).prop_flat_map(|(precision, scale)| {
        let text = proptest::string::string_regex(&format!("-?[0-9]{{1,{precision}}}")).unwrap();
        let scale = scale.min(precision);
        let decimal = text.prop_map(move |text| Decimal {
            unscaled: i256::from_string(&text).unwrap(),
            precision,
            scale,
        });
        proptest::array::uniform2(decimal)
    })
}

/// Overwrites a few bytes, and perhaps cuts the end off.
fn damage(bytes: &[u8], edits: &[(Index, u8)], cut: Option<Index>) -> Vec<u8> {
    let mut damaged = bytes.to_vec();
    for (at, byte) in edits {
        damaged[at.index(bytes.len())] = *byte;
    }
    damaged.truncate(cut.map_or(bytes.len(), |at| at.index(bytes.len())));
    damaged
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integers(a: i64, b: i64, shift in 0..64_u32) {
        let (a, b) = (a >> shift, b >> shift);
        check_pair(&Datum::Int(a), &Datum::Int(b), a.cmp(&b));
        prop_assert_eq!(Cell::Bare(&bare(&Datum::Int(a))).int(), Ok(a));
        let (a, b) = (a.cast_unsigned(), b.cast_unsigned());
        check_pair(&Datum::UInt(a), &Datum::UInt(b), a.cmp(&b));
        prop_assert_eq!(Cell::Bare(&bare(&Datum::UInt(a))).uint(), Ok(a));
    }

    #[test]
    fn floats(a: f64, b: f64) {
        check_pair(&Datum::Float(a), &Datum::Float(b), a.partial_cmp(&b).unwrap());
    }

    #[test]
    fn strings(shared in vec(any::<u8>(), 0..20), a in vec(0..2_u8, 0..10), b in vec(0..2_u8, 0..10)) {
        let [a, b] = [a, b].map(|tail| [shared.clone(), tail].concat());
        check_pair(&Datum::Bytes((&a).into()), &Datum::Bytes((&b).into()), a.cmp(&b));
    }

    #[test]
    fn decimals_in_every_form([a, b] in decimals(), scale in 0..=30_u8) {
        check_pair(&Datum::Decimal(a), &Datum::Decimal(b), a.unscaled.cmp(&b.unscaled));
        prop_assert_eq!(a.to_string().parse::<Decimal>().unwrap().cast(a.precision, a.scale), Ok(a));

        let chunk = a.to_chunk().unwrap();
        prop_assert_eq!(Decimal::from_chunk(&chunk), Ok(Decimal::new(a.unscaled, a.scale)));
        let rescaled = a.rescaled(scale).ok();
        let narrow = rescaled.and_then(i256::to_i128);
        prop_assert_eq!(decimal::chunk_to_i256(&chunk, scale).ok(), rescaled);
        prop_assert_eq!(decimal::chunk_to_i128(&chunk, scale).ok(), narrow);
        prop_assert_eq!(Cell::Bare(&bare(&Datum::Decimal(a))).decimal_i128(scale).ok(), narrow);
    }

    #[test]
    fn times(a in YEARS_0_TO_9999, b in YEARS_0_TO_9999) {
        let [time, other] = [a, b].map(|micros| DateTime::from_micros(micros).unwrap());
        prop_assert_eq!(time.to_micros(), Some(a));
        prop_assert_eq!(time.to_packed().cmp(&other.to_packed()), a.cmp(&b));
        prop_assert_eq!(DateTime::from_packed(time.to_packed()), time);
        prop_assert_eq!(DateTime::from_chunk(time.to_chunk(TimeKind::DateTime(6))), time);
        prop_assert_eq!(time.to_string().parse(), Ok(time));
    }

    #[test]
    fn a_successor_is_above_every_key_with_the_prefix(
        mut prefix in vec(prop_oneof![Just(0xff), any::<u8>()], 0..6),
        tail in vec(any::<u8>(), 0..4),
    ) {
        prefix.insert(0, b't');
        let successor = key::prefix_successor(&prefix);
        prop_assert_eq!(successor.len(), prefix.len());
        prop_assert!([prefix, tail].concat() < successor);
    }

    #[test]
    fn garbage_is_skipped_as_it_is_decoded(flag in 0..22_u8, rest in vec(any::<u8>(), 0..48)) {
        let bytes = [vec![flag], rest].concat();
        let (mut decoded, mut skipped) = (bytes.as_slice(), bytes.as_slice());
        let skip = Datum::skip(&mut skipped);
        if Datum::decode(&mut decoded).is_ok() {
            prop_assert!(skip.is_ok() && decoded == skipped);
        }
        prop_assert!(MetaKey::parse(&bytes).is_err());
        if let Ok(value) = IndexValue::parse(&bytes) {
            prop_assert!(bytes.len() > value.restore_data.len());
        }
        prop_assert!(Row::parse(&bytes).unwrap().cells().count() <= bytes.len());
    }

    #[test]
    fn a_damaged_row_is_an_error_or_a_valid_row(
        table: Index,
        row: Index,
        in_key: bool,
        edits in vec(any::<(Index, u8)>(), 1..4),
        cut: Option<Index>,
    ) {
        let table = table.get(&NEW.tables);
        let records = NEW.records(&table.info);
        if records.is_empty() {
            return Ok(());
        }
        let &(key, value) = row.get(&records);
        let damaged = damage(if in_key { key } else { value }, &edits, cut);
        let pair = if in_key { (&damaged[..], value) } else { (key, &damaged[..]) };
        let columns = ids(&table.convertible_columns());
        let decoder = RowDecoder::new(&table.info, &columns, true, ZeroDates::Null).unwrap();
        for array in decoder.decode([pair]).into_iter().flatten() {
            prop_assert!(array.len() == 1 && array.to_data().validate_full().is_ok());
        }
        if let Ok(description) = key::describe(&table.info, pair.0) {
            prop_assert!(!description.key_name.is_empty());
        }
    }

    #[test]
    fn a_damaged_chunk_is_an_error_or_valid_arrays(
        chunk: Index,
        edits in vec(any::<(Index, u8)>(), 1..4),
        cut in proptest::option::weighted(0.1, any::<Index>()),
    ) {
        let (types, chunk) = chunk.get(&CHUNKS);
        if let Ok(arrays) = chunks::decode(types, &[damage(chunk, &edits, cut)]) {
            prop_assert!(arrays.iter().all(|array| array.len() == arrays[0].len()));
            prop_assert!(arrays.iter().all(|array| array.to_data().validate_full().is_ok()));
        }
    }
}

#[test]
fn decimals_round_half_away_from_zero() {
    let cast = |text: &str| text.parse::<Decimal>()?.cast(3, 1).map(|value| value.to_string());
    let cases =
        [("1.25", "1.3"), ("-1.25", "-1.3"), ("1.249", "1.2"), ("-.04", "0.0"), ("7", "7.0")];
    for (text, rounded) in cases {
        assert_eq!(cast(text).unwrap(), rounded);
    }
    assert!(["99.95", "", ".", "1e3", "--1"].iter().all(|text| cast(text).is_err()));
}

#[test]
fn a_day_outside_the_calendar_has_no_number() {
    let days = |text: &str| text.parse::<DateTime>().unwrap().to_days();
    assert_eq!(days("1970-01-02"), Some(1));
    assert_eq!(days("2020-02-29"), Some(18_321));
    assert_eq!(["2020-02-30", "2021-02-29", "0000-00-00", "2020-01-00"].map(days), [None; 4]);
}

#[test]
fn day_numbers_are_the_calendars() {
    let epoch = chrono::NaiveDate::from_ymd_opt(1970, 1, 1).unwrap();
    for year in (0..=404).chain(1896..=2104).chain(9996..=9999) {
        for (month, day) in (0..=15).flat_map(|month| (0..=31).map(move |day| (month, day))) {
            let date = chrono::NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
            let days = DateTime { year, month, day, ..DateTime::default() }.to_days();
            assert_eq!(
                days.map(i64::from),
                date.map(|date| (date - epoch).num_days()),
                "{year}-{month}-{day}"
            );
        }
    }
}
