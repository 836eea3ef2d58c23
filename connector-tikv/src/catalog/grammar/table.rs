//! A whole CREATE TABLE.

use connector_tikv_format::schema::{Collation, DbInfo, SchemaState, TableInfo};
use connector_tikv_format::{Error, Result};

use super::charset::CharsetClauses;
use super::column::ColumnSyntax;
use super::index::{self, IndexSyntax};
use super::tokens::Tokens;
use super::{checked_name, options};

const MAX_COLUMNS: usize = 1017;

/// The definition that TiDB would store for `CREATE TABLE <name> <body>` in `database`, under its
/// default settings: strict mode, new collations, and primary keys clustered.
///
/// `id` and `update_timestamp` are left 0. An AUTO_INCREMENT option is kept in `auto_inc_id`;
/// whoever creates the table must start its counter one below that.
pub fn parse_table(name: &str, body: &str, database: &DbInfo) -> Result<TableInfo> {
    let mut table = TableInfo {
        name: checked_name("table", name)?,
        state: SchemaState::PUBLIC,
        version: TableInfo::CURRENT_VERSION,
        ..TableInfo::default()
    };
    let mut tokens = Tokens::new(body)?;
    let (columns, indexes) = parse_elements(&mut tokens)?;
    let collation = match options::parse(&mut tokens, &mut table)?.resolve()? {
        Some(collation) => collation,
        None => database_collation(database)?,
    };
    table.charset = collation.charset.into();
    table.collate = collation.name.into();
    add_columns(&mut table, &columns, &indexes, collation)?;
    index::add_indexes(&mut table, &indexes)?;
    if table.shard_row_id_bits > 0 && !table.has_row_id() {
        return Err(Error::invalid("SHARD_ROW_ID_BITS cannot go with a clustered primary key"));
    }
    Ok(table)
}

fn parse_elements(tokens: &mut Tokens<'_>) -> Result<(Vec<ColumnSyntax>, Vec<IndexSyntax>)> {
    options::refuse_unsupported(tokens)?;
    let (mut columns, mut indexes) = (Vec::new(), Vec::new());
    tokens.list(|tokens| {
        match IndexSyntax::parse(tokens)? {
            Some(index) => indexes.push(index),
            None => columns.push(ColumnSyntax::parse(tokens)?),
        }
        Ok(())
    })?;
    // Keys declared beside their column are numbered and named after all the others.
    indexes.extend(columns.iter_mut().flat_map(|column| column.indexes.drain(..)));
    Ok((columns, indexes))
}

fn database_collation(database: &DbInfo) -> Result<Collation> {
    let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    let clauses =
        CharsetClauses { charset: given(&database.charset), collate: given(&database.collate) };
    let inherited = |error: Error| error.context(format_args!("database `{}`", database.name));
    Ok(clauses.resolve().map_err(inherited)?.unwrap_or(Collation::DEFAULT))
}

fn add_columns(
    table: &mut TableInfo,
    columns: &[ColumnSyntax],
    indexes: &[IndexSyntax],
    collation: Collation,
) -> Result<()> {
    if !(1..=MAX_COLUMNS).contains(&columns.len()) {
        return Err(Error::invalid(format_args!("a table must have 1 to {MAX_COLUMNS} columns")));
    }
    for (offset, syntax) in columns.iter().enumerate() {
        let name = &syntax.name;
        if table.column(name.as_str()).is_some() {
            return Err(Error::invalid(format_args!("duplicate column name `{name}`")));
        }
        let in_primary_key = indexes.iter().any(|index| index.makes_primary(name));
        let column = syntax.build(offset, in_primary_key, collation);
        let column = column.map_err(|error| error.in_column(name))?;
        table.max_col_id = column.id;
        table.columns.push(column);
    }
    if table.columns.iter().filter(|column| column.is_auto_increment()).count() > 1 {
        return Err(Error::invalid("there can be only one AUTO_INCREMENT column"));
    }
    Ok(())
}
