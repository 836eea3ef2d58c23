//! ALTER TABLE. No change that it takes rewrites a stored row.

use connector_sdk::Zone;
use connector_tikv_format::schema::{Name, TableInfo, flags};
use connector_tikv_format::{Error, Result};

use super::default::{DefaultSyntax, set_origin};
use super::table::{Elements, link, renumber};
use super::tokens::Tokens;
use super::{check_mistakes, checked_name, options, unsupported};

const UNSUPPORTED: &[(&str, &str)] = &[
    ("MODIFY", "MODIFY COLUMN"),
    ("CHANGE", "CHANGE COLUMN"),
    ("DROP PRIMARY", "dropping a primary key"),
    ("ADD PARTITION", "changing partitions"),
    ("DROP PARTITION", "changing partitions"),
    ("PARTITION BY", "changing partitions"),
    ("? PARTITION", "changing partitions"),
];

/// The definition after `ALTER TABLE <name> <body>`. New indexes are public, and have no entries yet.
pub fn alter_table(table: &TableInfo, body: &str, zone: &Zone) -> Result<TableInfo> {
    let (mut tokens, mut table) = (Tokens::new(body)?, table.clone());
    loop {
        alter(&mut tokens, &mut table, zone)?;
        renumber(&mut table)?;
        // Expressions name their columns, and a later clause may give a name to another.
        link(&mut table)?;
        if !tokens.eat(",") {
            return tokens.expect_end().map(|()| table);
        }
    }
}

fn alter(tokens: &mut Tokens<'_>, table: &mut TableInfo, zone: &Zone) -> Result<()> {
    tokens.refuse(UNSUPPORTED)?;
    if tokens.eat("ADD") {
        add(tokens, table, zone)?;
    } else if tokens.eat_any(&["DROP INDEX", "DROP KEY"]) {
        let names = table.indexes.iter().map(|index| &index.name);
        if let Some(at) = find(tokens, "key", names)? {
            drop_index(table, at)?;
        }
    } else if tokens.eat_any(&["DROP CHECK", "DROP CONSTRAINT"]) {
        let found = find(tokens, "constraint", table.constraint_info.iter().map(|it| &it.name))?;
        found.map(|at| table.constraint_info.remove(at));
    } else if tokens.eat_any(&["DROP COLUMN", "DROP"]) {
        find_column(tokens, table)?.map_or(Ok(()), |at| drop_column(table, at))?;
    } else if tokens.eat("ALTER INDEX") {
        let found = find(tokens, "key", table.indexes.iter().map(|index| &index.name))?;
        let is_invisible = !tokens.eat("VISIBLE") && tokens.expect("INVISIBLE").map(|()| true)?;
        if let Some(index) = found.map(|at| &mut table.indexes[at]) {
            check_mistakes([(index.is_primary, "a primary key cannot be invisible")])?;
            index.is_invisible = is_invisible;
        }
    } else if tokens.eat_any(&["ALTER COLUMN", "ALTER"]) {
        find_column(tokens, table)?.map_or(Ok(()), |at| change_default(tokens, table, at, zone))?;
    } else if tokens.eat("RENAME COLUMN") {
        let found = find_column(tokens, table)?;
        let name = new_name(tokens, "column", table.columns.iter().map(|it| &it.name), found)?;
        if let Some(at) = found {
            let parts = table.indexes.iter_mut().flat_map(|index| &mut index.columns);
            parts.filter(|part| part.offset == at).for_each(|part| part.name = name.clone());
            table.columns[at].name = name;
        }
    } else if tokens.eat_any(&["RENAME INDEX", "RENAME KEY"]) {
        let names = || table.indexes.iter().map(|index| &index.name);
        let found = find(tokens, "key", names())?;
        let name = new_name(tokens, "key", names(), found)?;
        if let Some(index) = found.map(|at| &mut table.indexes[at]) {
            check_mistakes([(
                index.is_primary || name.matches("primary"),
                "only a primary key is named PRIMARY",
            )])?;
            index.name = name;
        }
    } else if !options::parse_alterable(tokens, table)? {
        return Err(unsupported(format_args!("the change {}", tokens.place())));
    }
    Ok(())
}

fn add(tokens: &mut Tokens<'_>, table: &mut TableInfo, zone: &Zone) -> Result<()> {
    tokens.eat("COLUMN");
    let (mut elements, is_optional) = (Elements::default(), tokens.eat("IF NOT EXISTS"));
    match tokens.at("(") {
        true => tokens.list(|tokens| elements.parse_one(tokens)).map(drop)?,
        false => elements.parse_one(tokens)?,
    }
    let place = match elements.columns.len() == 1 {
        true if tokens.eat("FIRST") => Some(0),
        true if tokens.eat("AFTER") => find_column(tokens, table)?.map(|at| at + 1),
        _ => None,
    };
    elements.columns.retain(|column| !is_optional || table.column(column.name.as_str()).is_none());
    let (last_id, is_random) =
        (table.max_col_id, elements.columns.iter().any(|it| it.auto_random.is_some()));
    elements.add_to(table, zone)?;
    for column in table.columns.iter_mut().filter(|column| column.id > last_id) {
        // Stored rows would each need a value of their own.
        if column.generated_stored || column.is_auto_increment() || is_random {
            return Err(unsupported("adding a stored generated column or an automatic id"));
        }
        if column.is_generated() && !column.hidden && !column.is_nullable() {
            return Err(unsupported("adding a virtual column that is NOT NULL"));
        }
        set_origin(column, zone).map_err(|error| error.in_column(&column.name))?;
    }
    if let Some((place, at)) = place.zip(table.columns.iter().position(|it| it.id == last_id + 1)) {
        table.columns[place..=at].rotate_right(1);
    }
    Ok(())
}

fn drop_index(table: &mut TableInfo, at: usize) -> Result<()> {
    let index = table.indexes.remove(at);
    if index.is_primary {
        return Err(unsupported("dropping a primary key"));
    }
    let is_its = |name: &Name| index.columns.iter().any(|part| part.name == *name);
    table.columns.retain(|column| !(column.hidden && is_its(&column.name)));
    Ok(())
}

/// Keys and constraints on that column alone go with it.
fn drop_column(table: &mut TableInfo, at: usize) -> Result<()> {
    let column = table.columns.remove(at);
    check_mistakes([(column.is_in_primary_key(), "it is in the primary key")])
        .map_err(|it| it.in_column(&column.name))?;
    table.indexes.retain(|index| !matches!(&index.columns[..], [part] if part.offset == at));
    table
        .constraint_info
        .retain(|it| !matches!(&it.constraint_cols[..], [name] if name.lower == column.name.lower));
    Ok(())
}

fn change_default(
    tokens: &mut Tokens<'_>,
    table: &mut TableInfo,
    at: usize,
    zone: &Zone,
) -> Result<()> {
    let is_dropped = tokens.eat("DROP DEFAULT");
    let default = match is_dropped {
        true => DefaultSyntax::Null,
        false => tokens.expect("SET DEFAULT").and_then(|()| DefaultSyntax::parse(tokens))?,
    };
    let column = &mut table.columns[at];
    let changed = check_mistakes([
        (column.is_generated() || column.is_auto_increment(), "it has no default"),
        (
            !is_dropped && default == DefaultSyntax::Null && !column.is_nullable(),
            "invalid default value: the column cannot be NULL",
        ),
    ]);
    changed
        .and_then(|()| default.give_to(column, zone))
        .map_err(|it| it.in_column(&column.name))?;
    column.field_type.flags &= !flags::NO_DEFAULT_VALUE;
    column.field_type.flags |= if is_dropped { flags::NO_DEFAULT_VALUE } else { 0 };
    Ok(())
}

/// Takes a name and gives its place among `names`, or `None` if IF EXISTS lets it be missing.
fn find<'a>(
    tokens: &mut Tokens<'_>,
    kind: &str,
    mut names: impl Iterator<Item = &'a Name>,
) -> Result<Option<usize>> {
    let (is_optional, name) = (tokens.eat("IF EXISTS"), tokens.name()?);
    match names.position(|known| known.matches(&name)) {
        None if !is_optional => Err(Error::invalid(format_args!("{kind} `{name}` does not exist"))),
        found => Ok(found),
    }
}

/// Hidden columns come after all the others, so the place is the column's offset.
fn find_column(tokens: &mut Tokens<'_>, table: &TableInfo) -> Result<Option<usize>> {
    find(tokens, "column", table.public_columns().map(|column| &column.name))
}

/// Takes TO and a name that none but the one at `own` has.
fn new_name<'a>(
    tokens: &mut Tokens<'_>,
    kind: &str,
    names: impl Iterator<Item = &'a Name>,
    own: Option<usize>,
) -> Result<Name> {
    let name = checked_name(kind, &tokens.expect("TO").and_then(|()| tokens.name())?)?;
    match names.enumerate().any(|(at, known)| known.lower == name.lower && Some(at) != own) {
        true => Err(Error::invalid(format_args!("duplicate {kind} name `{name}`"))),
        false => Ok(name),
    }
}
