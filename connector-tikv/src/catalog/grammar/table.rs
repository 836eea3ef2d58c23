//! A whole CREATE TABLE.

use connector_sdk::Zone;
use connector_tikv_format::schema::{Collation, DbInfo, SchemaState, TableInfo};
use connector_tikv_format::{Error, Result};

use super::charset::CharsetClauses;
use super::check::CheckSyntax;
use super::column::ColumnSyntax;
use super::index::{self, IndexSyntax};
use super::tokens::Tokens;
use super::{check_mistakes, checked_name, generated, options, partition};

const MAX_COLUMNS: usize = 1017;

/// The columns, keys and constraints that a statement defines.
#[derive(Default)]
pub(super) struct Elements {
    pub columns: Vec<ColumnSyntax>,
    pub indexes: Vec<IndexSyntax>,
    pub checks: Vec<CheckSyntax>,
}

/// The definition that TiDB would store for `CREATE TABLE <name> <body>` in `database`, under its
/// default settings: strict mode, new collations, and primary keys clustered.
///
/// The ids of the table and its partitions, and `update_timestamp`, are left 0. Whoever creates the
/// table must start its counters one below `auto_inc_id` and `auto_rand_id`.
pub fn parse_table(name: &str, body: &str, database: &DbInfo, zone: &Zone) -> Result<TableInfo> {
    let mut table = TableInfo {
        name: checked_name("table", name)?,
        state: SchemaState::PUBLIC,
        version: TableInfo::CURRENT_VERSION,
        ..TableInfo::default()
    };
    let (mut tokens, mut elements) = (Tokens::new(body)?, Elements::default());
    options::refuse_unsupported(&tokens)?;
    tokens.list(|tokens| elements.parse_one(tokens))?;
    let collation = match options::parse(&mut tokens, &mut table, zone)?.resolve()? {
        Some(collation) => collation,
        None => database_collation(database)?,
    };
    table.charset = collation.charset.into();
    table.collate = collation.name.into();
    let random: Vec<_> =
        elements.columns.iter().filter_map(|it| Some((it.name.clone(), it.auto_random?))).collect();
    elements.add_to(&mut table, zone)?;
    (table.auto_random_bits, table.auto_random_range_bits) =
        random.first().map_or((0, 0), |it| it.1);
    table.pre_split_regions =
        table.pre_split_regions.min(table.shard_row_id_bits.max(table.auto_random_bits));
    check_mistakes([
        (
            table.shard_row_id_bits > 0 && !table.has_row_id(),
            "SHARD_ROW_ID_BITS cannot go with a clustered primary key",
        ),
        (
            !random.iter().map(|(name, _)| name).eq(table.auto_random_column().map(|it| &it.name)),
            "only the first column of a clustered primary key can be AUTO_RANDOM",
        ),
    ])?;
    link(&mut table).map(|()| table)
}

impl Elements {
    pub fn parse_one(&mut self, tokens: &mut Tokens<'_>) -> Result<()> {
        if let Some(check) = CheckSyntax::parse(tokens)? {
            self.checks.push(check);
        } else if let Some(index) = IndexSyntax::parse(tokens)? {
            self.indexes.push(index);
        } else {
            self.columns.push(ColumnSyntax::parse(tokens)?);
        }
        Ok(())
    }

    /// The columns go after the table's own.
    pub fn add_to(mut self, table: &mut TableInfo, zone: &Zone) -> Result<()> {
        // What is declared beside its column is numbered and named after all the rest.
        self.indexes.extend(self.columns.iter_mut().flat_map(|column| column.indexes.drain(..)));
        self.checks.extend(self.columns.iter_mut().flat_map(|column| column.checks.drain(..)));
        let collation = Collation::by_name(&table.collate).unwrap_or(Collation::DEFAULT);
        for syntax in &self.columns {
            let name = &syntax.name;
            if table.column(name.as_str()).is_some() {
                return Err(Error::invalid(format_args!("duplicate column name `{name}`")));
            }
            let in_primary_key = self.indexes.iter().any(|index| index.makes_primary(name));
            table.max_col_id += 1;
            let column = syntax.build(table.max_col_id, in_primary_key, collation, zone);
            table
                .columns
                .insert(table.public_columns().count(), column.map_err(|it| it.in_column(name))?);
        }
        renumber(table)?;
        index::add_indexes(table, &self.indexes)?;
        self.checks.iter().try_for_each(|check| check.add_to(table))
    }
}

/// Gives the columns their offsets, in the indexes too, after some have come, gone or moved.
pub(super) fn renumber(table: &mut TableInfo) -> Result<()> {
    if !(1..=MAX_COLUMNS).contains(&table.public_columns().count()) {
        return Err(Error::invalid(format_args!("a table must have 1 to {MAX_COLUMNS} columns")));
    }
    table.columns.iter_mut().zip(0..).for_each(|(column, offset)| column.offset = offset);
    for index in &mut table.indexes {
        for part in &mut index.columns {
            let column = table.columns.iter().find(|column| column.name.lower == part.name.lower);
            let missing = || {
                Error::invalid(format_args!("key `{}` needs column `{}`", index.name, part.name))
            };
            part.offset = column.ok_or_else(missing)?.offset;
        }
    }
    Ok(())
}

/// Checks that the parts of a definition agree.
pub(super) fn link(table: &mut TableInfo) -> Result<()> {
    generated::link(table)?;
    partition::link(table)?;
    table
        .constraint_info
        .iter()
        .try_for_each(|it| generated::inputs(table, &it.expr_string).map(drop))?;
    let has_date = |name: &str| table.column(name).is_some_and(|it| it.field_type.code.has_date());
    check_mistakes([
        (
            table.columns.iter().filter(|it| it.is_auto_increment()).count() > 1,
            "there can be only one AUTO_INCREMENT column",
        ),
        (
            table.ttl_info.as_ref().is_some_and(|it| !has_date(it.column.as_str())),
            "TTL needs a column that holds a date",
        ),
    ])
}

fn database_collation(database: &DbInfo) -> Result<Collation> {
    let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    let clauses =
        CharsetClauses { charset: given(&database.charset), collate: given(&database.collate) };
    let inherited = |error: Error| error.context(format_args!("database `{}`", database.name));
    Ok(clauses.resolve().map_err(inherited)?.unwrap_or(Collation::DEFAULT))
}
