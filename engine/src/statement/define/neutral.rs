//! Definitions in the SDK's terms, for a catalog with no dialect of its own.

use std::fmt::Display;

use connector_sdk::arrow::datatypes::{Field, FieldRef};
use connector_sdk::{Alteration, Error, FieldExt, Key, Result, TableDefinition};
use datafusion::sql::sqlparser::ast::{
    self, AlterTableOperation, ColumnOption, IndexColumn, TableConstraint,
};

use crate::error::{Convert, refuse};
use crate::meaning::arrow_type;
use crate::sql::parse_standard;

fn unsupported(what: impl Display) -> Error {
    Error::unsupported(format!("{what} is not supported in this catalog"))
}

/// What `body` defines, and those of the `more` columns that it does not.
pub(super) fn table(body: &str, more: &[FieldRef]) -> Result<TableDefinition> {
    let ast::Statement::CreateTable(table) = parse_standard(&format!("CREATE TABLE t {body}"))?
    else {
        return Err(Error::invalid("expected a table's definition"));
    };
    refuse([
        (table.like.is_some(), "CREATE TABLE … LIKE"),
        (table.partition_by.is_some(), "PARTITION BY"),
        (table.table_options != ast::CreateTableOptions::None, "a table option"),
    ])?;
    let mut definition = TableDefinition::default();
    table.columns.into_iter().try_for_each(|column| add_column(&mut definition, column))?;
    table.constraints.into_iter().try_for_each(|key| add_key(&mut definition, key))?;
    let defined: Vec<_> =
        definition.columns.iter().map(|field| field.name().to_lowercase()).collect();
    definition
        .columns
        .extend(more.iter().filter(|it| !defined.contains(&it.name().to_lowercase())).cloned());
    Ok(definition)
}

pub(super) fn alterations(body: &str) -> Result<Vec<Alteration>> {
    let ast::Statement::AlterTable(alter) = parse_standard(&format!("ALTER TABLE t {body}"))?
    else {
        return Err(Error::invalid("expected changes to a table"));
    };
    let mut changes = Vec::new();
    for operation in alter.operations {
        let mut added = TableDefinition::default();
        match operation {
            AlterTableOperation::AddColumn {
                column_def,
                if_not_exists: false,
                column_position: None,
                ..
            } => add_column(&mut added, column_def)?,
            AlterTableOperation::AddConstraint { constraint, .. } => {
                add_key(&mut added, constraint)?
            }
            AlterTableOperation::DropColumn { column_names, if_exists: false, .. } => changes
                .extend(column_names.into_iter().map(|name| Alteration::DropColumn(name.value))),
            AlterTableOperation::DropIndex { name } => {
                changes.push(Alteration::DropKey(name.value))
            }
            other => return Err(unsupported(other)),
        }
        if !added.primary_key.is_empty() {
            return Err(unsupported("adding a primary key"));
        }
        changes.extend(added.columns.into_iter().map(Alteration::AddColumn));
        changes.extend(added.keys.into_iter().map(Alteration::AddKey));
    }
    Ok(changes)
}

fn add_column(table: &mut TableDefinition, column: ast::ColumnDef) -> Result<()> {
    let name = column.name.value;
    let data_type =
        arrow_type(&column.data_type).convert()?.ok_or_else(|| unsupported(&column.data_type))?;
    let mut field = Field::new(&name, data_type, true)
        .with_native_type(column.data_type.to_string().to_lowercase());
    for option in column.options {
        match option.option {
            ColumnOption::Null => {}
            ColumnOption::NotNull => field.set_nullable(false),
            ColumnOption::Collation(collation) => {
                field = field.with_collation(collation.to_string().to_lowercase())
            }
            ColumnOption::PrimaryKey(_) => set_primary_key(table, vec![name.clone()])?,
            ColumnOption::Unique(_) => {
                table.keys.push(Key { name: None, columns: vec![name.clone()], unique: true })
            }
            other => return Err(unsupported(other)),
        }
    }
    table.columns.push(field.into());
    Ok(())
}

fn add_key(table: &mut TableDefinition, key: TableConstraint) -> Result<()> {
    let names = |columns: Vec<IndexColumn>| {
        let name = |column: IndexColumn| match column.column.expr {
            ast::Expr::Identifier(name) => Ok(name.value),
            other => Err(unsupported(format!("a key on {other}"))),
        };
        columns.into_iter().map(name).collect::<Result<Vec<_>>>()
    };
    let (name, columns, unique) = match key {
        TableConstraint::PrimaryKey(key) => return set_primary_key(table, names(key.columns)?),
        TableConstraint::Unique(key) => (key.index_name.or(key.name), key.columns, true),
        TableConstraint::Index(key) => (key.name, key.columns, false),
        other => return Err(unsupported(other)),
    };
    table.keys.push(Key { name: name.map(|name| name.value), columns: names(columns)?, unique });
    Ok(())
}

fn set_primary_key(table: &mut TableDefinition, columns: Vec<String>) -> Result<()> {
    match std::mem::replace(&mut table.primary_key, columns).is_empty() {
        true => Ok(()),
        false => Err(Error::invalid("a table can have only one primary key")),
    }
}
