//! The tables that the kit may define.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::{FieldExt, TableDefinition};

use super::{ID, Lab};
use crate::Claim;
use crate::claims::Tables;
use crate::data::values;
use crate::outcome::{Checked, During, REFUSALS, skip};

impl Lab {
    /// Whether the kit may define a column of this type.
    pub fn has_type(&self, data_type: &DataType) -> bool {
        matches!(self.claims.tables, Tables::Defined(has) if has(data_type))
    }

    /// Skips the check unless the kit defines tables.
    pub fn needs_definitions(&self) -> Checked {
        if self.defines_tables() {
            Ok(())
        } else {
            skip("the fixture has one table, with columns of its own")
        }
    }

    pub fn defines_tables(&self) -> bool {
        matches!(self.claims.tables, Tables::Defined(_))
    }

    /// A nullable column of each type and collation that is claimed, named after it.
    pub fn columns(&self) -> Vec<Field> {
        let types = values::types().into_iter();
        let types = types.filter(|(_, data_type)| self.has_type(data_type));
        let mut columns: Vec<_> = types
            .map(|(name, data_type)| Field::new(format!("a_{name}"), data_type, true))
            .collect();
        if let Some(text) = columns.iter().find(|field| field.data_type().is_string()).cloned() {
            let collated = |name| text.clone().with_name(format!("a_{name}")).with_collation(name);
            columns.extend(self.claims.collations.iter().map(collated));
        }
        columns
    }

    /// A table of these columns after an id, which is the primary key if there can be one.
    pub fn define(&self, columns: impl IntoIterator<Item = Field>) -> TableDefinition {
        use DataType::*;
        let mut id_types = [Int64, Int32, UInt64, UInt32, Utf8, Utf8View].into_iter();
        let id_type = id_types.find(|id_type| self.has_type(id_type));
        let id = id_type.map(|id_type| Field::new(ID, id_type, false));
        let is_keyed = id.is_some() && self.has(Claim::PrimaryKeys);
        TableDefinition {
            columns: id.into_iter().chain(columns).map(Arc::new).collect(),
            primary_key: if is_keyed { vec![ID.into()] } else { vec![] },
            ..Default::default()
        }
    }

    /// An id, a number and a text, as far as those are claimed.
    pub fn plain(&self) -> TableDefinition {
        let mut columns = self.columns();
        let rank = |field: &Field| match field.data_type() {
            DataType::Int32 => 0,
            text if text.is_string() => 1,
            _ => 2,
        };
        columns.sort_by_key(rank);
        columns.dedup_by_key(|field| rank(field));
        self.define(columns.into_iter().take(2))
    }

    /// Whether a table may have this shape. A system may need a key, or take few types in one.
    pub async fn can_define(&self, definition: &TableDefinition) -> Checked<bool> {
        match self.try_table(definition).await? {
            Err(error) if REFUSALS.contains(&error.kind()) => Ok(false),
            created => Ok(created.map(|_| true).during("creating a table")?),
        }
    }

    /// [`Lab::plain`] with no primary key, if that is another table and one that may be made.
    /// Nothing there refuses a row that is written twice.
    pub async fn keyless(&self) -> Checked<Option<TableDefinition>> {
        let keyless = TableDefinition { primary_key: Vec::new(), ..self.plain() };
        let is_possible = keyless != self.plain() && self.can_define(&keyless).await?;
        Ok(is_possible.then_some(keyless))
    }

    /// Tables of an id, a key column and a value. There is a key of each family of types and of each
    /// collation, alone and before the id.
    pub async fn keyed(&self) -> Checked<Vec<TableDefinition>> {
        use DataType::*;
        let families: [fn(&DataType) -> bool; 7] = [
            |it| matches!(it, Int8 | Int16 | Int32),
            |it| *it == UInt64,
            DataType::is_decimal,
            |it| *it == Date32,
            |it| matches!(it, Timestamp(..)),
            DataType::is_string,
            DataType::is_binary,
        ];
        let (columns, plain) = (self.columns(), self.plain());
        let first = |is_of: &fn(&DataType) -> bool| columns.iter().find(|it| is_of(it.data_type()));
        let collated = columns.iter().filter(|field| field.collation().is_some());
        let keys = families.iter().filter_map(first).chain(collated);
        let mut possible = Vec::new();
        for key in keys.filter(|_| !plain.primary_key.is_empty()) {
            let value = plain.columns.get(1).map(|value| value.as_ref().clone().with_name("value"));
            let shape = self.define([key.clone().with_nullable(false)].into_iter().chain(value));
            for primary_key in [vec![key.name().clone()], vec![key.name().clone(), ID.into()]] {
                let definition = TableDefinition { primary_key, ..shape.clone() };
                possible.extend(self.can_define(&definition).await?.then_some(definition));
            }
        }
        Ok(possible)
    }

    /// Whether several of the kit's tables can be in one catalog.
    pub fn shares_a_catalog(&self) -> bool {
        self.defines_tables() && self.has(Claim::Ddl)
    }
}
