//! Tables from their definitions.

use std::sync::Arc;

use connector_sdk::arrow::array::{RecordBatch, new_null_array};
use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::{
    Alteration, Collation, Error, FieldExt, Key, Result, TableDefinition, eval, find_column,
};

use super::apply::check_keys;
use super::store::Stored;

pub(super) fn define(id: u64, definition: &TableDefinition) -> Result<Stored> {
    if let Some(property) = definition.properties.keys().next() {
        return Err(Error::unsupported(format!("a memory table has no property {property}")));
    }
    let schema = Schema::new(definition.columns.clone());
    for (position, column) in schema.fields().iter().enumerate() {
        column
            .collation()
            .filter(|name| *name != Collation::JSON)
            .map(Collation::named)
            .transpose()?;
        let name = column.name().to_lowercase();
        if schema.fields()[..position].iter().any(|other| other.name().to_lowercase() == name) {
            return Err(Error::invalid(format!("two columns are named {name}")));
        }
    }
    let spelled = |names: &Vec<String>| -> Result<Vec<String>> {
        names.iter().map(|name| Ok(find_column(&schema, name)?.1.name().clone())).collect()
    };
    let key = |key: &Key| {
        let name = key.name.clone().or_else(|| key.columns.first().cloned());
        Ok(Key { name, columns: spelled(&key.columns)?, unique: key.unique })
    };
    let primary_key = spelled(&definition.primary_key)?;
    let fields = schema.fields().iter().map(|field| {
        let nullable = field.is_nullable() && !primary_key.contains(field.name());
        field.as_ref().clone().with_nullable(nullable)
    });
    Ok(Stored {
        id,
        changed: 0,
        keys: definition.keys.iter().map(key).collect::<Result<_>>()?,
        rows: RecordBatch::new_empty(Arc::new(Schema::new(fields.collect::<Vec<_>>()))),
        primary_key,
        markers: Default::default(),
    })
}

pub(super) fn altered(id: u64, table: &Stored, change: &Alteration) -> Result<Stored> {
    let (mut columns, mut keys) = (table.rows.schema().fields().to_vec(), table.keys.clone());
    let mut values = table.rows.columns().to_vec();
    match change {
        Alteration::AddColumn(column) => {
            values.push(new_null_array(column.data_type(), table.rows.num_rows()));
            columns.push(column.clone());
        }
        Alteration::DropColumn(name) => {
            let (position, column) = find_column(table.rows.schema_ref(), name)?;
            if table.primary_key.contains(column.name()) {
                return Err(Error::invalid(format!("column {name} is in the primary key")));
            }
            keys.retain(|key| key.columns != [column.name().clone()]);
            columns.remove(position);
            values.remove(position);
        }
        Alteration::AddKey(key) => keys.push(key.clone()),
        Alteration::DropKey(name) => {
            let is_named =
                |key: &Key| key.name.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name));
            let position = keys.iter().position(is_named);
            keys.remove(
                position.ok_or_else(|| Error::not_found(format!("no key is named {name}")))?,
            );
        }
        other => return Err(Error::unsupported(format!("{other:?} is not supported"))),
    }
    let primary_key = table.primary_key.clone();
    let empty = define(id, &TableDefinition { columns, primary_key, keys, ..Default::default() })?;
    let rows = eval::batch_of(empty.rows.schema(), values, table.rows.num_rows())?;
    let altered = Stored { rows, markers: table.markers.clone(), ..empty };
    check_keys(&altered).map(|()| altered)
}
