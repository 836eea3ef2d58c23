//! Primary keys and indexes.

use connector_tikv_format::schema::{
    ColumnInfo, FieldType, IndexColumn, IndexInfo, Name, SchemaState, TableInfo, TypeCode,
    UNSPECIFIED, flags,
};
use connector_tikv_format::{Error, Result};

use super::restate::{Style, restate};
use super::tokens::Tokens;
use super::{check_mistakes, checked_comment, checked_name, generated, unsupported};

const MAX_INDEXES: usize = 64;
const MAX_KEY_PARTS: usize = 16;
const MAX_KEY_BYTES: i64 = 3072;
const MAX_COMMENT_LENGTH: usize = 1024;
/// What USING may say, and the number stored for it.
const INDEX_TYPES: [(&str, i32); 3] = [("BTREE", IndexInfo::BTREE), ("HASH", 2), ("RTREE", 3)];

const UNSUPPORTED_CONSTRAINTS: &[(&str, &str)] = &[
    ("FOREIGN KEY", "a foreign key"),
    ("FULLTEXT", "a FULLTEXT index"),
    ("SPATIAL", "a SPATIAL index"),
    ("VECTOR INDEX", "a vector index"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IndexKind {
    Primary,
    Unique,
    Plain,
}

#[derive(Clone, Debug)]
enum Part {
    /// With its prefix length, if one is given.
    Column(Name, Option<i32>),
    Expression(String),
}

/// A key as written.
#[derive(Clone, Debug)]
pub(super) struct IndexSyntax {
    kind: IndexKind,
    name: Option<Name>,
    parts: Vec<Part>,
    /// Whether it said IF NOT EXISTS.
    is_optional: bool,
    global: bool,
    clustered: bool,
    invisible: bool,
    index_type: i32,
    comment: String,
}

impl IndexSyntax {
    /// Takes a key if one comes next, rather than a column.
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Option<Self>> {
        let is_constraint = tokens.eat("CONSTRAINT");
        let unnamed = ["PRIMARY", "UNIQUE", "FOREIGN"].iter().any(|word| tokens.at(word));
        let symbol = (is_constraint && !unnamed).then(|| tokens.name()).transpose()?;
        tokens.refuse(UNSUPPORTED_CONSTRAINTS)?;
        let mut index = Self::new(if tokens.eat("PRIMARY KEY") {
            IndexKind::Primary
        } else if tokens.eat_any(&["UNIQUE KEY", "UNIQUE INDEX", "UNIQUE"]) {
            IndexKind::Unique
        } else if tokens.eat_any(&["KEY", "INDEX"]) {
            IndexKind::Plain
        } else if is_constraint {
            return Err(tokens.expected("PRIMARY KEY or UNIQUE"));
        } else {
            return Ok(None);
        });
        index.is_optional = tokens.eat("IF NOT EXISTS");
        let name = (!tokens.at("(") && !tokens.at("USING")).then(|| tokens.name()).transpose()?;
        index.name = symbol.or(name).map(|name| checked_name("index", &name)).transpose()?;
        index.parse_using(tokens)?;
        index.parts = tokens.list(parse_part)?;
        while index.parse_option(tokens)? {}
        Ok(Some(index))
    }

    /// A key declared as an option of its one column.
    pub fn on_column(kind: IndexKind, column: &Name) -> Self {
        Self { parts: vec![Part::Column(column.clone(), None)], ..Self::new(kind) }
    }

    /// Takes CLUSTERED, NONCLUSTERED, GLOBAL or LOCAL, and says whether one came next.
    pub fn parse_layout(&mut self, tokens: &mut Tokens<'_>) -> Result<bool> {
        if let Some(word) = ["GLOBAL", "LOCAL"].into_iter().find(|word| tokens.eat(word)) {
            self.global = word == "GLOBAL";
            return Ok(true);
        }
        let clustered = tokens.eat("CLUSTERED");
        if !clustered && !tokens.eat("NONCLUSTERED") {
            return Ok(false);
        }
        if self.kind != IndexKind::Primary {
            return Err(Error::invalid("only a primary key can be CLUSTERED or NONCLUSTERED"));
        }
        self.clustered = clustered;
        Ok(true)
    }

    /// Whether this is a primary key that includes `column`.
    pub fn makes_primary(&self, column: &Name) -> bool {
        let is_it =
            |part: &Part| matches!(part, Part::Column(name, _) if name.lower == column.lower);
        self.kind == IndexKind::Primary && self.parts.iter().any(is_it)
    }

    fn new(kind: IndexKind) -> Self {
        Self {
            kind,
            name: None,
            parts: Vec::new(),
            is_optional: false,
            global: false,
            clustered: kind == IndexKind::Primary,
            invisible: false,
            index_type: IndexInfo::BTREE,
            comment: String::new(),
        }
    }

    fn parse_using(&mut self, tokens: &mut Tokens<'_>) -> Result<bool> {
        if !tokens.eat("USING") {
            return Ok(false);
        }
        let index_type = INDEX_TYPES.into_iter().find(|(name, _)| tokens.eat(name));
        (_, self.index_type) = index_type.ok_or_else(|| tokens.expected("an index type"))?;
        Ok(true)
    }

    fn parse_option(&mut self, tokens: &mut Tokens<'_>) -> Result<bool> {
        tokens.refuse(&[("WHERE", "a partial index")])?;
        if tokens.eat("COMMENT") {
            self.comment = checked_comment(tokens.text()?, MAX_COMMENT_LENGTH)?;
        } else if tokens.eat("INVISIBLE") {
            self.invisible = true;
        } else if tokens.eat("VISIBLE") {
            self.invisible = false;
        } else {
            return Ok(self.parse_using(tokens)? || self.parse_layout(tokens)?);
        }
        Ok(true)
    }

    fn add_to(&self, table: &mut TableInfo, name: Name) -> Result<()> {
        let columns = key_columns(table, &name, &self.parts)?;
        let has = |test: fn(&ColumnInfo) -> bool| {
            columns.iter().filter(|it| test(&table.columns[it.offset])).count()
        };
        let (hidden, arrays) = (has(|column| column.hidden), has(|column| column.field_type.array));
        check_mistakes([
            (
                self.kind == IndexKind::Primary && hidden > 0,
                "a primary key cannot be on an expression",
            ),
            (self.global && self.clustered, "a clustered primary key cannot be GLOBAL"),
            (self.global && self.kind == IndexKind::Plain, "only a unique key can be GLOBAL"),
            (arrays > 1, "a key can have only one multi-valued part"),
        ])?;
        let first = &mut table.columns[columns[0].offset].field_type;
        match self.kind {
            IndexKind::Primary if self.invisible => return Err(invisible_primary_key()),
            IndexKind::Primary if !self.clustered => {}
            IndexKind::Primary if columns.len() == 1 && first.code.is_integer() => {
                table.pk_is_handle = true;
                return Ok(());
            }
            IndexKind::Primary => (table.is_common_handle, table.common_handle_version) = (true, 1),
            IndexKind::Unique if columns.len() == 1 => first.flags |= flags::UNIQUE_KEY,
            IndexKind::Unique | IndexKind::Plain => first.flags |= flags::MULTIPLE_KEY,
        }
        table.max_idx_id += 1;
        table.indexes.push(IndexInfo {
            id: table.max_idx_id,
            name,
            columns,
            state: SchemaState::PUBLIC,
            comment: self.comment.clone(),
            index_type: self.index_type,
            is_unique: self.kind != IndexKind::Plain,
            is_primary: self.kind == IndexKind::Primary,
            is_invisible: self.invisible,
            is_global: self.global,
            mv_index: arrays > 0,
            ..IndexInfo::default()
        });
        Ok(())
    }
}

/// Gives a table that has its columns its keys.
pub(super) fn add_indexes(table: &mut TableInfo, indexes: &[IndexSyntax]) -> Result<()> {
    let primary_keys = indexes.iter().filter(|index| index.kind == IndexKind::Primary).count();
    if primary_keys > 1 {
        return Err(Error::invalid("multiple primary keys defined"));
    }
    let is_there = |name: &Name| table.indexes.iter().any(|index| index.name.lower == name.lower);
    let mut indexes = indexes.to_vec();
    indexes.retain(|index| !(index.is_optional && index.name.as_ref().is_some_and(is_there)));
    if primary_keys > 0 && table.id != 0 {
        return Err(unsupported("adding a primary key"));
    }
    for (index, name) in indexes.iter().zip(names(table, &indexes)?) {
        let subject = format!("key `{name}`");
        index.add_to(table, name).map_err(|error| error.context(subject))?;
        if table.indexes.len() > MAX_INDEXES {
            return Err(Error::invalid(format_args!("too many keys; the most is {MAX_INDEXES}")));
        }
    }
    // Without a primary key, the first unique key that cannot be NULL counts as one.
    let identifies_rows = |index: &&IndexInfo| {
        index.is_unique && index.columns.iter().all(|c| !table.columns[c.offset].is_nullable())
    };
    match table.indexes.iter().find(identifies_rows) {
        Some(index)
            if !table.columns.iter().any(ColumnInfo::is_in_primary_key) && index.is_invisible =>
        {
            Err(invisible_primary_key())
        }
        _ => Ok(()),
    }
}

fn parse_part(tokens: &mut Tokens<'_>) -> Result<Part> {
    let part = match tokens.at("(") {
        true => Part::Expression(restate(&tokens.enclosed()?, Style::Column)),
        false => Part::Column(Name::new(tokens.name()?), tokens.length()?),
    };
    // TiDB stores every key ascending.
    tokens.eat_any(&["ASC", "DESC"]);
    Ok(part)
}

/// Each key's name. One that has none takes its first column's, numbered if that is taken.
fn names(table: &TableInfo, indexes: &[IndexSyntax]) -> Result<Vec<Name>> {
    let primary = Name::new(IndexInfo::PRIMARY);
    let mut taken = std::collections::HashSet::from([primary.lower.clone()]);
    taken.extend(table.indexes.iter().map(|index| index.name.lower.clone()));
    for index in indexes {
        let Some(name) = &index.name else { continue };
        if !taken.insert(name.lower.clone()) && index.kind != IndexKind::Primary {
            return Err(Error::invalid(format_args!("duplicate key name `{name}`")));
        }
    }
    let mut names = Vec::new();
    for index in indexes {
        // A primary key uses a name up too, although it does not keep it.
        let name = index.name.clone().unwrap_or_else(|| {
            let column = match &index.parts[0] {
                Part::Column(name, _) => name.clone(),
                Part::Expression(_) => Name::new("expression_index"),
            };
            let (mut name, mut number) = (column.clone(), 1);
            while !taken.insert(name.lower.clone()) {
                number += 1;
                name = Name::new(format!("{column}_{number}"));
            }
            name
        });
        names.push(match index.kind {
            IndexKind::Primary => primary.clone(),
            _ => checked_name("index", name.as_str())?,
        });
    }
    Ok(names)
}

fn key_columns(table: &mut TableInfo, index: &Name, parts: &[Part]) -> Result<Vec<IndexColumn>> {
    if parts.len() > MAX_KEY_PARTS {
        return Err(Error::invalid(format_args!("too many parts; the most is {MAX_KEY_PARTS}")));
    }
    let mut columns: Vec<IndexColumn> = Vec::new();
    let mut bytes = 0;
    for (number, part) in parts.iter().enumerate() {
        let (name, prefix) = match part {
            Part::Column(name, prefix) => (name, prefix),
            Part::Expression(sql) => {
                let offset = generated::add_hidden(table, index, number, sql)?;
                columns.push(IndexColumn {
                    name: table.columns[offset].name.clone(),
                    offset,
                    length: UNSPECIFIED,
                });
                continue;
            }
        };
        let column = table.column(name.as_str());
        let column =
            column.ok_or_else(|| Error::invalid(format_args!("column `{name}` does not exist")))?;
        if columns.iter().any(|earlier| earlier.offset == column.offset) {
            return Err(Error::invalid(format_args!("duplicate column name `{name}`")));
        }
        let prefix = checked_prefix(column, *prefix).map_err(|error| error.in_column(name))?;
        bytes += key_bytes(&column.field_type, prefix);
        let length = prefix.unwrap_or(UNSPECIFIED);
        columns.push(IndexColumn { name: column.name.clone(), offset: column.offset, length });
    }
    if bytes > MAX_KEY_BYTES {
        let message = format!("too long at {bytes} bytes; the most is {MAX_KEY_BYTES}");
        return Err(Error::invalid(message));
    }
    Ok(columns)
}

/// The prefix to store: none if it covers the whole column.
fn checked_prefix(column: &ColumnInfo, prefix: Option<i32>) -> Result<Option<i32>> {
    let FieldType { code, length, .. } = column.field_type;
    let mistake = match prefix.map(i64::from) {
        _ if matches!(code, TypeCode::JSON | TypeCode::VECTOR) => {
            "JSON and vectors cannot be in a key"
        }
        Some(_) if !code.is_string() => "only a string can have a key prefix",
        Some(0) => "a key prefix cannot be empty",
        Some(_) if code.is_blob() => return Ok(prefix),
        Some(prefix) if prefix > length => "the key prefix is longer than the column",
        Some(prefix) if prefix == length => return Ok(None),
        None if code.is_blob() => "a BLOB or TEXT in a key needs a prefix length",
        None if code.is_string() && length == 0 => "a string of length 0 cannot be in a key",
        _ => return Ok(prefix),
    };
    Err(Error::invalid(mistake))
}

/// What a column counts towards the limit on a key's length: its size in MySQL, not in TiKV.
fn key_bytes(field_type: &FieldType, prefix: Option<i32>) -> i64 {
    let length = prefix.map_or(field_type.length, i64::from);
    match field_type.code {
        TypeCode::YEAR => 1,
        TypeCode::ENUM => 2,
        TypeCode::DATE | TypeCode::TIME => 3,
        TypeCode::TIMESTAMP => 4,
        TypeCode::BIT | TypeCode::SET => 8,
        TypeCode::FLOAT if length <= 24 => 4,
        TypeCode::FLOAT | TypeCode::DOUBLE | TypeCode::DATETIME => 8,
        TypeCode::DECIMAL => length / 9 * 4 + (length % 9 + 1) / 2,
        code => match code.integer_bits() {
            Some(bits) => i64::from(bits / 8),
            None => length * field_type.collation().map_or(1, |c| c.max_character_length().into()),
        },
    }
}

fn invisible_primary_key() -> Error {
    Error::invalid("a primary key cannot be invisible")
}
