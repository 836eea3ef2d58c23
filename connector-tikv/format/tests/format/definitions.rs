//! Catalog keys and table definitions.

use connector_tikv_format::codec::Datum;
use connector_tikv_format::key::meta;
use connector_tikv_format::schema::{ColumnDefault, TableInfo};
use serde_json::Value;

use crate::recorded::{NEW, OLD, json_lines};

fn recorded_json() -> Vec<Value> {
    let is_table = |key: &[u8]| meta::MetaKey::parse(key).unwrap().is_table();
    let stored = NEW.scan(b"m").into_iter().chain(OLD.scan(b"m")).filter(|(key, _)| is_table(key));
    let mut all: Vec<Value> = stored.map(|(_, v)| serde_json::from_slice(v).unwrap()).collect();
    for step in json_lines("ddl-steps.jsonl") {
        all.extend(step["versions"].as_array().unwrap().iter().map(|v| v["definition"].clone()));
    }
    all.extend(json_lines("writes.jsonl").iter().map(|write| write["definition"].clone()));
    all.retain(Value::is_object);
    all
}

/// Every field that we write must be one that TiDB wrote, with the same value.
fn assert_within(ours: &Value, theirs: &Value, path: &str) {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            for (name, value) in ours {
                let path = format!("{path}.{name}");
                assert_within(value, theirs.get(name).expect(&path), &path);
            }
        }
        (Value::Array(ours), Value::Null) => assert!(ours.is_empty(), "{path}"),
        (Value::Array(ours), Value::Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len(), "{path}");
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_within(ours, theirs, path));
        }
        _ => assert_eq!(ours, theirs, "{path}"),
    }
}

#[test]
fn every_definition_survives_json_and_message_pack() {
    let all = recorded_json();
    assert!(all.len() > 200);
    for json in all {
        let table = TableInfo::from_json(json.to_string().as_bytes()).unwrap();
        let written = serde_json::from_slice(&table.to_json().unwrap()).unwrap();
        assert_within(&written, &json, table.name.as_str());
        let packed = rmp_serde::to_vec_named(&table).unwrap();
        assert_eq!(rmp_serde::from_slice::<TableInfo>(&packed).unwrap(), table);
    }
}

#[test]
fn ids_columns_and_type_names_are_those_that_tidb_printed() {
    for table in &NEW.tables {
        let mut ids = [vec![table.info.id], table.info.physical_ids()].concat();
        ids.dedup();
        assert_eq!(Value::from(ids), table.printed["ids"], "{}", table.name);
        let names: Vec<_> = table.info.public_columns().map(|c| c.name.as_str()).collect();
        assert_eq!(Value::from(names), table.printed["columns"], "{}", table.name);
        for column in table.info.public_columns() {
            let line =
                format!("{}` {} ", column.name.as_str().replace('`', "``"), column.field_type);
            let create = table.printed["create"].as_str().unwrap();
            assert!(create.contains(&line), "{line} in {create}");
        }
    }
}

#[test]
fn the_named_meta_keys_are_in_the_snapshot() {
    let value = |key: Vec<u8>| str::from_utf8(&NEW.pairs[&key]).unwrap();
    assert_eq!(value(meta::bootstrap()), "220");
    assert_eq!(value(meta::next_global_id()), "420");
    assert_eq!(value(meta::schema_version()), "254");

    let layouts = (0..420).find(|&id| {
        NEW.pairs.contains_key(&meta::table(id, NEW.table("layouts.auto_inc").info.id))
    });
    let counter = |key: fn(i64, i64) -> Vec<u8>, table: &str| {
        value(key(layouts.unwrap(), NEW.table(table).info.id)).parse::<i64>().unwrap()
    };
    assert!(value(meta::database(layouts.unwrap())).contains("layouts"));
    assert_eq!(counter(meta::row_id_counter, "layouts.auto_inc"), 30_099);
    assert!(counter(meta::auto_increment_counter, "layouts.auto_inc_central") > 0);
    assert!(counter(meta::auto_random_counter, "layouts.auto_random") > 0);
}

#[test]
fn the_current_default_is_apart_from_the_origin_default() {
    let column = |table: &str, name| NEW.table(table).info.column(name).unwrap();
    let added = |name| column("altered.added_columns", name);
    assert_eq!(added("n").origin_default_datum(), Ok(Datum::Int(7)));
    assert_eq!(added("N").current_default(), Ok(ColumnDefault::Constant(Datum::Int(8))));
    assert_eq!(added("absent").current_default(), Ok(ColumnDefault::Constant(Datum::Null)));
    assert_eq!(added("must_n").current_default(), Ok(ColumnDefault::Missing));
    assert_eq!(added("stamped").current_default(), Ok(ColumnDefault::CurrentTimestamp));
    let token = column("special.defaults", "token").current_default();
    assert_eq!(token, Ok(ColumnDefault::Expression("uuid()".into())));
}
