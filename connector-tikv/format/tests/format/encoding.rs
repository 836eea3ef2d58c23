//! Writing rows and index entries.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array,
    new_null_array,
};
use arrow::datatypes::Int64Type;
use connector_tikv_format::key::{self, TableKey};
use connector_tikv_format::row::Row;
use connector_tikv_format::schema::{
    ColumnInfo, IndexColumn, IndexInfo, Name, ROW_ID_COLUMN, TableInfo,
};
use connector_tikv_format::{Entries, ErrorKind, KeyColumn, RowDecoder, TableEncoder, ZeroDates};

use crate::recorded::{Cluster, NEW, OLD, Pair, ids, sorted};

/// Tables whose stored rows are not what an INSERT would write today.
const NOT_AS_INSERTED: [&str; 2] = ["altered.checksummed", "altered.reshaped"];

fn pairs(entries: &Entries) -> Vec<Pair<'_>> {
    entries.keys.iter().flatten().zip(entries.values.iter().flatten()).collect()
}

fn reencode(cluster: &Cluster, table: &TableInfo, encoder: &TableEncoder) -> Entries {
    let decode = |ids: &[i64]| cluster.decode(table, ids, ZeroDates::Null).unwrap();
    let columns = decode(&ids(&table.public_columns().collect::<Vec<_>>()));
    let row_ids = match table.has_row_id() {
        true => decode(&[ROW_ID_COLUMN])[0].as_primitive::<Int64Type>().values().to_vec(),
        false => Vec::new(),
    };
    encoder.encode(&columns, &row_ids).unwrap()
}

/// One partition of `table`, without the columns and indexes that cannot be encoded.
fn encodable_part(table: &TableInfo, id: i64, new_collations: bool) -> Option<TableInfo> {
    let mut part = TableInfo { id, partition: None, indexes: Vec::new(), ..table.clone() };
    part.columns.retain(|c| c.field_type.is_writable() && !c.is_generated() && c.state.is_public());
    for (offset, column) in part.columns.iter_mut().enumerate() {
        column.offset = offset;
    }
    for index in table.public_indexes().filter(|index| !index.is_global) {
        let columns = index.columns.iter().map(|indexed| {
            let column = part.column(indexed.name.as_str())?;
            column.field_type.sort_key(new_collations).ok()?;
            Some(IndexColumn { offset: column.offset, ..indexed.clone() })
        });
        match columns.collect() {
            Some(columns) => part.indexes.push(IndexInfo { columns, ..index.clone() }),
            None if index.is_primary && table.is_common_handle => return None,
            None => {}
        }
    }
    (!part.columns.is_empty()).then_some(part)
}

#[test]
fn reencoding_a_table_gives_the_bytes_that_tidb_wrote() {
    let mut checked = 0;
    for cluster in [&NEW, &OLD] {
        for table in cluster.tables.iter().filter(|t| !NOT_AS_INSERTED.contains(&&*t.name)) {
            match TableEncoder::new(&table.info, cluster.new_collations) {
                Ok(encoder) => {
                    let entries = reencode(cluster, &table.info, &encoder);
                    let stored = cluster.scan(&key::table_prefix(table.info.id));
                    assert_eq!(sorted(pairs(&entries)), stored, "{}", table.name);
                    checked += 1;
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}"),
            }
        }
    }
    assert!(checked >= 30, "{checked}");
}

/// Most generated tables have a column of another type. Their other indexes still show much.
#[test]
fn the_encodable_indexes_of_every_table_give_the_bytes_that_tidb_wrote() {
    let mut checked = 0;
    for table in NEW.tables.iter().filter(|table| table.info.temp_table_type == 0) {
        let ids = table.info.physical_ids();
        for part in ids.iter().filter_map(|&id| encodable_part(&table.info, id, true)) {
            let entries = reencode(&NEW, &part, &TableEncoder::new(&part, true).unwrap());
            let (pairs, records) = (pairs(&entries), NEW.records(&part));
            assert!(pairs.iter().zip(&records).all(|(ours, theirs)| ours.0 == theirs.0));
            for (number, index) in part.stored_indexes().enumerate() {
                let ours = pairs.iter().copied().skip(records.len() * (number + 1));
                let stored = NEW.scan(&key::index_prefix(part.id, index.id));
                assert_eq!(
                    sorted(ours.take(records.len())),
                    stored,
                    "{} {}",
                    table.name,
                    index.name
                );
                checked += 1;
            }
        }
    }
    assert!(checked >= 70, "{checked}");
}

#[test]
fn what_cannot_be_encoded_is_refused_by_name() {
    for (table, says) in [
        ("parts.by_hash", "partitioned"),
        ("layouts.generated_columns", "column `twice`: writing a generated column"),
        ("layouts.special_indexes", "index `lowered`: writing an expression index"),
        ("types.documents", "column `j`: writing type json"),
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
    let encoder = TableEncoder::new(table, true).unwrap();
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
        let error = encoder.encode(&columns, &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().starts_with(&format!("column `{name}`")), "{error}");
    }
    assert_eq!(encoder.encode(&[], &[]).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn a_column_id_above_255_makes_a_large_row() {
    let mut table = NEW.table("basic.no_rows").info.clone();
    table.columns[1].id = 256;
    let column: ArrayRef = Arc::new(Int32Array::from(vec![7]));
    let encoder = TableEncoder::new(&table, true).unwrap();
    let entries = encoder.encode(&[column.clone(), column.clone()], &[]).unwrap();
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
    let entries = TableEncoder::new(&table, true).unwrap().encode(&columns, &[]).unwrap();
    assert!(hex::encode(entries.keys.value(0)).ends_with("5f720601007c0000000000"));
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
        let entries = reencode(&NEW, table, &TableEncoder::new(table, true).unwrap());
        let described =
            entries.keys.iter().flatten().zip(entries.unique.values()).map(|(key, unique)| {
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
