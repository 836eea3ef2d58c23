//! Reading stored rows and index entries.

use arrow::array::{Array, AsArray};
use connector_tikv_format::codec::Datum;
use connector_tikv_format::key::{self, TableKey};
use connector_tikv_format::row::{IndexValue, Row};
use connector_tikv_format::schema::ROW_ID_COLUMN;
use connector_tikv_format::{ErrorKind, RowDecoder, ZeroDates};

use crate::recorded::{NEW, OLD, ids, print_rows};

#[test]
fn every_convertible_column_reads_as_tidb_printed_it() {
    assert!(NEW.tables.len() > 90);
    for cluster in [&NEW, &OLD] {
        for table in &cluster.tables {
            let mut columns = table.convertible_columns();
            if columns.is_empty() {
                continue;
            }
            // Out of order and with a repeat, as a projection may be.
            columns.reverse();
            columns.push(columns[0]);
            let arrays = cluster.decode(&table.info, &ids(&columns), ZeroDates::Null).unwrap();
            assert_eq!(
                print_rows(&arrays, &columns),
                table.printed_rows(&columns),
                "{}",
                table.name
            );
        }
    }
}

#[test]
fn a_zero_date_is_an_error_that_names_the_column_and_the_setting() {
    let table = &NEW.table("types.zero_dates").info;
    for name in ["day", "dt"] {
        let error = NEW.decode(table, &[table.column(name).unwrap().id], ZeroDates::Error);
        let message = error.unwrap_err().to_string();
        assert!(message.contains(&format!("`{name}`")) && message.contains("zero_dates = 'null'"));
    }
    let dates_and_nulls = NEW.decode(&NEW.table("basic.int_key").info, &[5, 6], ZeroDates::Error);
    assert!(dates_and_nulls.unwrap()[0].null_count() > 0);
}

#[test]
fn a_virtual_column_is_refused_by_name() {
    let table = &NEW.table("layouts.generated_columns").info;
    let id = table.column("twice").unwrap().id;
    let error = RowDecoder::new(table, &[id], true, ZeroDates::Error).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("`twice`"), "{error}");
}

#[test]
fn a_clustered_table_has_no_row_id() {
    let error = NEW.decode(&NEW.table("basic.int_key").info, &[ROW_ID_COLUMN], ZeroDates::Error);
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn the_collation_setting_is_read_from_format_1_rows() {
    for (cluster, expected) in [(&NEW, "True"), (&OLD, "False")] {
        let table = &cluster.definitions()["mysql.tidb"];
        let arrays = cluster.decode(table, &[1, 2], ZeroDates::Error).unwrap();
        let mut settings = arrays[0].as_string_view().iter().zip(arrays[1].as_string_view());
        assert!(settings.any(|pair| pair == (Some("new_collation_enabled"), Some(expected))));
    }
}

#[test]
fn values_of_every_type_can_be_iterated_found_and_rewritten() {
    for table in NEW.definitions().values() {
        for (_, value) in NEW.records(table) {
            let row = Row::parse(value).unwrap();
            assert_eq!(row.get(9999), Ok(None));
            for (id, cell) in row.cells().map(Result::unwrap) {
                assert_eq!(row.get(id), Ok(Some(cell)));
                let Some(column) = table.column_by_id(id) else { continue };
                let mut flagged = Vec::new();
                cell.datum(&column.field_type).unwrap().encode_value(&mut flagged).unwrap();
                assert_eq!(Datum::skip(&mut flagged.as_slice()).unwrap(), flagged);
            }
        }
    }
}

#[test]
fn every_index_entry_comes_apart_and_goes_back_together() {
    let mut entries = 0;
    for table in &NEW.tables {
        let mut table_ids = table.info.physical_ids();
        table_ids.push(table.info.id);
        for (id, index) in
            table_ids.iter().flat_map(|&id| table.info.stored_indexes().map(move |i| (id, i)))
        {
            for (key, value) in NEW.scan(&key::index_prefix(id, index.id)) {
                let TableKey::Index { mut datums, .. } = TableKey::parse(key).unwrap() else {
                    panic!("not an index key");
                };
                let mut rebuilt = key::index_prefix(id, index.id);
                while !datums.is_empty() {
                    Datum::decode(&mut datums).unwrap().encode_key(&mut rebuilt).unwrap();
                }
                assert_eq!(rebuilt, key);

                let parsed = IndexValue::parse(value).unwrap();
                assert_eq!(parsed.partition_id.is_some(), index.is_global);
                rebuilt.clear();
                parsed.encode(&mut rebuilt).unwrap();
                assert_eq!(rebuilt, value);
                entries += 1;
            }
        }
    }
    assert!(entries > 1000);
}
