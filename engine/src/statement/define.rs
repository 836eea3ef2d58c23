//! CREATE and DROP.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::Field;
use connector_sdk::{
    Access, Catalog, Ddl, Error, ErrorKind, FieldExt, Key, Result, TableDefinition, TableName,
};
use datafusion::sql::sqlparser::ast::{self, ColumnOption, IndexColumn, TableConstraint};

use crate::Session;
use crate::error::Convert;
use crate::error::refuse;
use crate::meaning::arrow_type;
use crate::sql::{self, Definition, Name};

pub(crate) async fn define(session: &mut Session, definition: Definition) -> Result<()> {
    session.refuse_in_transaction("CREATE or DROP")?;
    session.refuse_in_the_past()?;
    match definition {
        Definition::CreateDatabase { name, if_not_exists } => {
            let (catalog, name) = database(session, &name).await?;
            tolerate(
                if_not_exists,
                ErrorKind::AlreadyExists,
                ddl(&catalog)?.create_namespace(&name).await,
            )
        }
        Definition::DropDatabase { name, if_exists } => {
            let (catalog, name) = database(session, &name).await?;
            tolerate(if_exists, ErrorKind::NotFound, ddl(&catalog)?.drop_namespace(&name).await)
        }
        Definition::CreateTable { name, if_not_exists, body } => {
            let (catalog, name) = table(session, &name).await?;
            let created = match catalog.dialect() {
                Some(dialect) => dialect.create_table_from(&name, &body).await,
                None => {
                    ddl(&catalog)?
                        .create_table(&name, &neutral(sql::parse_create_table(&body)?)?)
                        .await
                }
            };
            tolerate(if_not_exists, ErrorKind::AlreadyExists, created)
        }
        Definition::DropTables { names, if_exists } => {
            // A misspelt name should stop the statement before any table has gone.
            if names.len() > 1 && !if_exists {
                for name in &names {
                    session.load(name, Access::Define).await?;
                }
            }
            for name in &names {
                let (catalog, name) = table(session, name).await?;
                tolerate(if_exists, ErrorKind::NotFound, ddl(&catalog)?.drop_table(&name).await)?;
            }
            Ok(())
        }
    }
}

async fn database(session: &Session, name: &Name) -> Result<(Arc<dyn Catalog>, String)> {
    let (catalog, namespace) = session.database(name)?;
    session.authorize(&catalog, &TableName::new(&namespace, ""), Access::Define).await?;
    Ok((session.catalog(&catalog)?, namespace))
}

async fn table(session: &Session, name: &Name) -> Result<(Arc<dyn Catalog>, TableName)> {
    let (catalog, name) = session.locate(name)?;
    session.authorize(&catalog, &name, Access::Define).await?;
    Ok((session.catalog(&catalog)?, name))
}

fn ddl(catalog: &Arc<dyn Catalog>) -> Result<&dyn Ddl> {
    catalog.ddl().ok_or_else(|| Error::unsupported("this catalog cannot create or drop anything"))
}

fn tolerate(asked: bool, kind: ErrorKind, result: Result<()>) -> Result<()> {
    result.or_else(|error| if asked && error.kind() == kind { Ok(()) } else { Err(error) })
}

/// The SDK's definition, for a catalog with no dialect of its own.
fn neutral(table: ast::CreateTable) -> Result<TableDefinition> {
    refuse([
        (table.query.is_some(), "CREATE TABLE … AS"),
        (table.like.is_some(), "CREATE TABLE … LIKE"),
        (table.partition_by.is_some(), "PARTITION BY"),
        (table.table_options != ast::CreateTableOptions::None, "a table option"),
    ])?;
    let mut definition = TableDefinition::default();
    let unsupported = |what: &dyn std::fmt::Display| {
        Error::unsupported(format!("{what} is not supported in this catalog"))
    };
    let mut primary_keys = Vec::new();
    for column in table.columns {
        let name = column.name.value;
        let data_type = arrow_type(&column.data_type)
            .convert()?
            .ok_or_else(|| unsupported(&column.data_type))?;
        let mut field = Field::new(&name, data_type, true)
            .with_native_type(column.data_type.to_string().to_lowercase());
        for option in column.options {
            match option.option {
                ColumnOption::Null => {}
                ColumnOption::NotNull => field.set_nullable(false),
                ColumnOption::Collation(collation) => {
                    field = field.with_collation(collation.to_string().to_lowercase())
                }
                ColumnOption::PrimaryKey(_) => primary_keys.push(vec![name.clone()]),
                ColumnOption::Unique(_) => definition.keys.push(Key {
                    name: None,
                    columns: vec![name.clone()],
                    unique: true,
                }),
                other => return Err(unsupported(&other)),
            }
        }
        definition.columns.push(field.into());
    }
    let names = |columns: Vec<IndexColumn>| {
        let name = |column: IndexColumn| match column.column.expr {
            ast::Expr::Identifier(name) => Ok(name.value),
            other => Err(unsupported(&format!("a key on {other}"))),
        };
        columns.into_iter().map(name).collect::<Result<Vec<_>>>()
    };
    for constraint in table.constraints {
        let (name, columns, unique) = match constraint {
            TableConstraint::PrimaryKey(key) => {
                primary_keys.push(names(key.columns)?);
                continue;
            }
            TableConstraint::Unique(key) => (key.index_name.or(key.name), key.columns, true),
            TableConstraint::Index(key) => (key.name, key.columns, false),
            other => return Err(unsupported(&other)),
        };
        definition.keys.push(Key {
            name: name.map(|name| name.value),
            columns: names(columns)?,
            unique,
        });
    }
    if primary_keys.len() > 1 {
        return Err(Error::invalid("a table can have only one primary key"));
    }
    Ok(TableDefinition { primary_key: primary_keys.concat(), ..definition })
}
