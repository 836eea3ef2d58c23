//! Writing rows and index entries.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array,
    new_null_array,
};
use arrow::datatypes::Int64Type;
use connector_tikv_format::key::{self, TableKey};
use connector_tikv_format::row::Row;
use connector_tikv_format::schema::{ColumnInfo, Name, ROW_ID_COLUMN, TableInfo};
use connector_tikv_format::{
    Entries, ErrorKind, KeyColumn, RowDecoder, Rows, TableEncoder, ZeroDates,
};

use crate::recorded::{Cluster, NEW, OLD, Pair, sorted};

/// Tables whose stored rows are not what an INSERT would write today.
const NOT_AS_INSERTED: [&str; 4] =
    ["altered.checksummed", "altered.reshaped", "altered.row_formats", "altered.added_columns"];

fn pairs(entries: &[Entries]) -> Vec<Pair<'_>> {
    let each = entries.iter();
    each.flat_map(|it| it.keys.iter().flatten().zip(it.values.iter().flatten())).collect()
}

fn encode(table: &TableInfo, columns: &[ArrayRef]) -> connector_tikv_format::Result<Vec<Entries>> {
    let rows = Rows { columns: columns.to_vec(), partitions: vec![table.id], row_ids: Vec::new() };
    TableEncoder::new(table, true)?.encode(&rows)
}

fn reencode(cluster: &Cluster, table: &TableInfo) -> Vec<Entries> {
    let stored = table.physical_ids().into_iter();
    let stored: Vec<_> = stored.flat_map(|id| cluster.scan(&key::record_prefix(id))).collect();
    let decode = |id| {
        let decoder = RowDecoder::raw(table, &[id], cluster.new_collations).unwrap();
        decoder.decode(stored.iter().copied()).unwrap().remove(0)
    };
    let rows = Rows {
        columns: table.columns.iter().map(|column| decode(column.id)).collect(),
        partitions: stored.iter().map(|(key, _)| key::table_id(key).unwrap()).collect(),
        row_ids: match table.has_row_id() {
            true => decode(ROW_ID_COLUMN).as_primitive::<Int64Type>().values().to_vec(),
            false => Vec::new(),
        },
    };
    TableEncoder::new(table, cluster.new_collations).unwrap().encode(&rows).unwrap()
}

/// Zero dates, lax ENUMs and dates in JSON too. Virtual columns are the connector's to compute.
#[test]
fn reencoding_a_table_gives_the_bytes_that_tidb_wrote() {
    let mut checked = 0;
    for cluster in [&NEW, &OLD] {
        for table in cluster.tables.iter().filter(|t| !NOT_AS_INSERTED.contains(&&*t.name)) {
            let info = &table.info;
            if let Err(error) = TableEncoder::new(info, cluster.new_collations) {
                assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
            } else if !info.columns.iter().any(ColumnInfo::is_virtual) {
                let mut ids = [info.physical_ids(), vec![info.id]].concat();
                ids.sort();
                ids.dedup();
                let stored = ids.into_iter().flat_map(|id| cluster.scan(&key::table_prefix(id)));
                let entries = reencode(cluster, info);
                assert_eq!(sorted(pairs(&entries)), stored.collect::<Vec<_>>(), "{}", table.name);
                checked += 1;
            }
        }
    }
    assert!(checked >= 80, "{checked}");
}

#[test]
fn what_cannot_be_encoded_is_refused_by_name() {
    for (table, says) in [
        ("special.scratch", "a temporary table"),
        ("special.adding_column", "a column that is being added"),
        ("special.adding_index", "an index that is being added"),
    ] {
        let error = TableEncoder::new(&NEW.table(table).info, true).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(says), "{error}");
    }
}

#[test]
fn a_bad_batch_is_an_error_that_names_the_column() {
    let table = &NEW.table("basic.int_key").info;
    let nulls = |column: &ColumnInfo| new_null_array(&column.field_type.arrow_type(), 1);
    let too_wide = Decimal128Array::from(vec![10_i128.pow(15)]).with_precision_and_scale(15, 2);
    let cases: [(&str, ArrayRef); 5] = [
        ("id", nulls(&table.columns[0])),
        ("n", Arc::new(Int64Array::from(vec![1]))),
        ("d", Arc::new(too_wide.unwrap())),
        ("x", Arc::new(Float64Array::from(vec![f64::NAN]))),
        ("day", Arc::new(Date32Array::from(vec![3_000_000]))),
    ];
    for (name, bad) in cases {
        let mut columns: Vec<_> = table.columns.iter().map(nulls).collect();
        columns[0] = Arc::new(Int64Array::from(vec![1]));
        columns[table.column(name).unwrap().offset] = bad;
        let error = encode(table, &columns).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().starts_with(&format!("column `{name}`")), "{error}");
    }
    assert_eq!(encode(table, &[]).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_column_id_above_255_makes_a_large_row() {
    let mut table = NEW.table("basic.no_rows").info.clone();
    table.columns[1].id = 256;
    let column: ArrayRef = Arc::new(Int32Array::from(vec![7]));
    let entries = encode(&table, &[column.clone(), column.clone()]).unwrap().remove(0);
    assert_eq!(hex::encode(entries.values.value(0)), "800101000000000100000100000007");
    assert_eq!(
        Row::parse(entries.values.value(0)).unwrap().get(256).unwrap().unwrap().int(),
        Ok(7)
    );
}

#[test]
fn a_short_common_handle_is_padded_and_reads_back() {
    let mut table = NEW.table("layouts.date_key").info.clone();
    table.columns[0].field_type = NEW.table("types.decimals").info.columns[1].field_type.clone();
    let values = Decimal128Array::from(vec![-3]).with_precision_and_scale(1, 0).unwrap();
    let columns: Vec<ArrayRef> = vec![Arc::new(values)];
    let entries = encode(&table, &columns).unwrap();
    assert!(hex::encode(entries[0].keys.value(0)).ends_with("5f720601007c0000000000"));
    let decoder = RowDecoder::new(&table, &[1], true, ZeroDates::Error).unwrap();
    assert_eq!(decoder.decode(pairs(&entries)).unwrap(), columns);
}

#[test]
fn one_value_has_the_key_form_that_the_index_holds() {
    let table = &NEW.table("types.strings").info;
    for index in table.stored_indexes() {
        let (column, prefix) = table.index_columns(index).unwrap()[0];
        let values = &NEW.decode(table, &[column.id], ZeroDates::Error).unwrap()[0];
        let key_column = KeyColumn::new(column, prefix, true).unwrap();
        for row in 0..values.len() {
            let mut key = key::index_prefix(table.id, index.id);
            key_column.append(values, row, &mut key).unwrap();
            assert!(!NEW.scan(&key).is_empty(), "{} row {row}", index.name);
        }
        assert!(key_column.append(values, values.len(), &mut Vec::new()).is_err());
    }
}

#[test]
fn keys_are_described_by_the_unique_key_that_they_stand_for() {
    let describe_all = |name: &str| {
        let table = &NEW.table(name).info;
        let entries = reencode(&NEW, table);
        let described = entries
            .iter()
            .flat_map(|it| it.keys.iter().flatten().zip(it.unique.values()))
            .map(|(key, unique)| {
                let description = key::describe(table, key).unwrap();
                let is_record = matches!(TableKey::parse(key), Ok(TableKey::Record { .. }));
                let is_primary = Name::new(&description.key_name).matches("primary");
                assert_eq!(unique, is_record || !is_primary);
                format!("{}: {}", description.key_name, description.entry)
            });
        described.collect::<Vec<_>>()
    };
    let count = |all: &[String], text: &str| all.iter().filter(|each| *each == text).count();

    let int_key = describe_all("basic.int_key");
    assert_eq!(count(&int_key, "by_s: one"), 1);
    // The record and the non-unique entry; then also the unique entry, which holds NULL.
    assert_eq!(count(&int_key, "PRIMARY: 1"), 2);
    assert_eq!(count(&int_key, "PRIMARY: -1"), 3);
    assert!(count(&describe_all("basic.pair_key"), "PRIMARY: 1-2") >= 2);
    assert!(count(&describe_all("layouts.unsigned_key"), "PRIMARY: 18446744073709551615") >= 2);
    assert!(
        describe_all("layouts.date_key").iter().all(|text| text.len() == "PRIMARY: ".len() + 10)
    );
}
