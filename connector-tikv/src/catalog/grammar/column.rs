//! Column definitions.

use connector_sdk::Zone;
use connector_tikv_format::Result;
use connector_tikv_format::schema::{Collation, ColumnInfo, Name, SchemaState, TypeCode, flags};

use super::check::CheckSyntax;
use super::data_type::TypeSyntax;
use super::default::{self, DefaultSyntax};
use super::index::{IndexKind, IndexSyntax};
use super::restate::{Style, restate};
use super::tokens::Tokens;
use super::{check_mistakes, checked_comment, checked_name, unsupported};

const MAX_COMMENT_LENGTH: usize = 1024;
const RESERVED_NAMES: [&str; 2] = ["_tidb_rowid", "_tidb_partition_id"];

/// A column as written.
#[derive(Clone, Debug, Default)]
pub(super) struct ColumnSyntax {
    pub name: Name,
    /// The keys declared as options of the column.
    pub indexes: Vec<IndexSyntax>,
    pub checks: Vec<CheckSyntax>,
    /// The shard bits and the range bits of AUTO_RANDOM.
    pub auto_random: Option<(u64, u64)>,
    /// The expression of a generated column, and whether it is stored.
    generated: Option<(String, bool)>,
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

    /// The column, without its offset and the flags that secondary indexes give it.
    pub fn build(
        &self,
        id: i64,
        in_primary_key: bool,
        table_collation: Collation,
        zone: &Zone,
    ) -> Result<ColumnInfo> {
        let mut column = ColumnInfo {
            id,
            name: self.name.clone(),
            field_type: self.data_type.build(table_collation)?,
            state: SchemaState::PUBLIC,
            comment: self.comment.clone(),
            version: ColumnInfo::CURRENT_VERSION,
            ..ColumnInfo::default()
        };
        self.check(&column, in_primary_key)?;
        if let Some(default) = &self.default {
            default.give_to(&mut column, zone)?;
        }
        (column.generated_expr_string, column.generated_stored) =
            self.generated.clone().unwrap_or_default();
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
        tokens.refuse(&[("REFERENCES", "a foreign key")])?;
        if let Some(check) = CheckSyntax::parse(tokens)? {
            self.checks.push(check.of_a_column());
        } else if tokens.eat_any(&["GENERATED ALWAYS AS", "AS"]) {
            let sql = restate(&tokens.enclosed()?, Style::Column);
            self.generated = Some((sql, !tokens.eat("VIRTUAL") && tokens.eat("STORED")));
        } else if tokens.eat("AUTO_RANDOM") {
            let bits = if tokens.at("(") { tokens.list(Tokens::integer)? } else { Vec::new() };
            self.auto_random =
                Some((bits.first().copied().unwrap_or(5), bits.get(1).copied().unwrap_or(64)));
        } else if tokens.eat("NOT NULL") {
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
            while key.parse_layout(tokens)? {}
            self.indexes.push(key);
        } else if tokens.eat_any(&["UNIQUE KEY", "UNIQUE"]) {
            let mut key = IndexSyntax::on_column(IndexKind::Unique, &self.name);
            key.parse_layout(tokens)?;
            self.indexes.push(key);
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
        let is_filled = self.auto_increment || self.default.is_some();
        check_mistakes([
            (RESERVED_NAMES.iter().any(|name| self.name.matches(name)), "the name is reserved"),
            (
                self.generated.is_some() && (is_filled || self.on_update.is_some()),
                "a generated column has no other source of values",
            ),
            (
                self.auto_random.is_some() && (is_filled || field_type.code != TypeCode::BIGINT),
                "AUTO_RANDOM needs a BIGINT with no other source of values",
            ),
            (
                self.auto_random.is_some_and(|(shard, range)| {
                    !(1..=15).contains(&shard) || !(32..=64).contains(&range)
                }),
                "AUTO_RANDOM takes 1 to 15 shard bits, and a range of 32 to 64 bits",
            ),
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
                "ON UPDATE needs a DATETIME or TIMESTAMP of the same precision",
            ),
        ])
    }
}
