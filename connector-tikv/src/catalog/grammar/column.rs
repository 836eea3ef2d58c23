//! Column definitions.

use connector_tikv_format::schema::{Collation, ColumnInfo, Name, SchemaState, TypeCode, flags};
use connector_tikv_format::{Error, Result};

use super::data_type::TypeSyntax;
use super::default::{self, DefaultSyntax};
use super::index::{IndexKind, IndexSyntax};
use super::tokens::Tokens;
use super::{checked_comment, checked_name, unsupported};

const MAX_COMMENT_LENGTH: usize = 1024;
const RESERVED_NAME: &str = "_tidb_rowid";

const UNSUPPORTED_OPTIONS: &[(&str, &str)] = &[
    ("AUTO_RANDOM", "AUTO_RANDOM"),
    ("AS", "a generated column"),
    ("GENERATED", "a generated column"),
    ("CHECK", "a CHECK constraint"),
    ("CONSTRAINT", "a CHECK constraint"),
    ("REFERENCES", "a foreign key"),
    ("GLOBAL", "a global index"),
];

/// A column as written.
#[derive(Clone, Debug, Default)]
pub(super) struct ColumnSyntax {
    pub name: Name,
    /// The keys declared as options of the column.
    pub indexes: Vec<IndexSyntax>,
    data_type: TypeSyntax,
    /// What the last NULL or NOT NULL said.
    nullable: Option<bool>,
    auto_increment: bool,
    default: Option<DefaultSyntax>,
    /// The fraction digits of ON UPDATE CURRENT_TIMESTAMP.
    on_update: Option<u8>,
    comment: String,
}

impl ColumnSyntax {
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Self> {
        let name = checked_name("column", &tokens.name()?)?;
        let mut column = Self { name, ..Self::default() };
        column.parse_definition(tokens).map_err(|error| error.in_column(&column.name))?;
        Ok(column)
    }

    /// The column at `offset`, without the flags that secondary indexes give it.
    pub fn build(
        &self,
        offset: usize,
        in_primary_key: bool,
        table_collation: Collation,
    ) -> Result<ColumnInfo> {
        let mut column = ColumnInfo {
            id: offset as i64 + 1,
            name: self.name.clone(),
            offset,
            field_type: self.data_type.build(table_collation)?,
            state: SchemaState::PUBLIC,
            comment: self.comment.clone(),
            version: ColumnInfo::CURRENT_VERSION,
            ..ColumnInfo::default()
        };
        self.check(&column, in_primary_key)?;
        if let Some(default) = &self.default {
            column.default = default.stored_text(&column.field_type)?.map(Into::into);
        }
        let not_null = self.is_not_null(in_primary_key);
        let flags = [
            (flags::NOT_NULL, not_null),
            (flags::PRIMARY_KEY, in_primary_key),
            (flags::AUTO_INCREMENT, self.auto_increment),
            (flags::ON_UPDATE_NOW, self.on_update.is_some()),
            (flags::NO_DEFAULT_VALUE, not_null && self.default.is_none() && !self.auto_increment),
        ];
        for (flag, _) in flags.into_iter().filter(|&(_, set)| set) {
            column.field_type.flags |= flag;
        }
        Ok(column)
    }

    fn parse_definition(&mut self, tokens: &mut Tokens<'_>) -> Result<()> {
        if tokens.eat("SERIAL") {
            self.data_type = TypeSyntax::serial();
            self.auto_increment = true;
            self.indexes.push(IndexSyntax::on_column(IndexKind::Unique, &self.name));
        } else {
            self.data_type = TypeSyntax::parse(tokens)?;
        }
        while self.parse_option(tokens)? {}
        Ok(())
    }

    /// Takes one option, and says whether there was one.
    fn parse_option(&mut self, tokens: &mut Tokens<'_>) -> Result<bool> {
        tokens.refuse(UNSUPPORTED_OPTIONS)?;
        if tokens.eat("NOT NULL") {
            self.nullable = Some(false);
        } else if tokens.eat("NULL") {
            self.nullable = Some(true);
        } else if tokens.eat("AUTO_INCREMENT") {
            self.auto_increment = true;
        } else if tokens.eat("DEFAULT") {
            self.default = Some(DefaultSyntax::parse(tokens)?);
        } else if tokens.eat("ON UPDATE") {
            let digits = default::parse_now(tokens)?;
            self.on_update = Some(digits.ok_or_else(|| tokens.expected("CURRENT_TIMESTAMP"))?);
        } else if tokens.eat("COMMENT") {
            self.comment = checked_comment(tokens.text()?, MAX_COMMENT_LENGTH)?;
        } else if tokens.eat("COLLATE") {
            self.data_type.clauses.collate = Some(tokens.setting()?);
        } else if tokens.eat_any(&["PRIMARY KEY", "KEY"]) {
            let mut key = IndexSyntax::on_column(IndexKind::Primary, &self.name);
            key.parse_clustering(tokens)?;
            self.indexes.push(key);
        } else if tokens.eat_any(&["UNIQUE KEY", "UNIQUE"]) {
            self.indexes.push(IndexSyntax::on_column(IndexKind::Unique, &self.name));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn is_not_null(&self, in_primary_key: bool) -> bool {
        in_primary_key || self.auto_increment || self.nullable == Some(false)
    }

    fn check(&self, column: &ColumnInfo, in_primary_key: bool) -> Result<()> {
        let field_type = &column.field_type;
        if self.auto_increment && matches!(field_type.code, TypeCode::FLOAT | TypeCode::DOUBLE) {
            return Err(unsupported(format_args!("AUTO_INCREMENT on a {field_type}")));
        }
        let defaults_to_null = self.default == Some(DefaultSyntax::Null);
        let mistakes = [
            (self.name.matches(RESERVED_NAME), "the name is reserved"),
            (
                in_primary_key && self.nullable == Some(true),
                "all parts of a PRIMARY KEY must be NOT NULL",
            ),
            (
                self.auto_increment && !field_type.code.is_integer(),
                "only an integer can be AUTO_INCREMENT",
            ),
            (
                self.auto_increment && self.default.is_some(),
                "invalid default value: an AUTO_INCREMENT column has none",
            ),
            (
                defaults_to_null && self.is_not_null(in_primary_key),
                "invalid default value: the column cannot be NULL",
            ),
            (
                self.on_update.is_some_and(|digits| !default::takes_now(field_type, digits)),
                "ON UPDATE needs a DATETIME of the same precision",
            ),
        ];
        match mistakes.into_iter().find(|&(made, _)| made) {
            Some((_, mistake)) => Err(Error::invalid(mistake)),
            None => Ok(()),
        }
    }
}
