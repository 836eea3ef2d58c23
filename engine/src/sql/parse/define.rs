//! CREATE, ALTER, RENAME, TRUNCATE and DROP. What describes a table stays text, for its catalog to read.

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::keywords::Keyword::*;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Parsed, Words, offset};
use crate::sql::{Definition, Source};

impl Words<'_> {
    pub(super) fn definition(&mut self) -> Parsed<Option<Definition>> {
        Ok(Some(if self.take(&[CREATE, TABLE]) {
            self.create_table()?
        } else if self.take_word("bulk") {
            self.parser.expect_keywords(&[LOAD, TABLE])?;
            let Definition::CreateTable { name, if_not_exists, body, rows: Some(rows) } =
                self.create_table()?
            else {
                return self.parser.expected("AS and a query", self.parser.peek_token());
            };
            Definition::BulkLoad { name, if_not_exists, body, rows }
        } else if self.take(&[CREATE, DATABASE]) || self.take(&[CREATE, SCHEMA]) {
            let if_not_exists = self.take(&[IF, NOT, EXISTS]);
            Definition::CreateDatabase { if_not_exists, name: self.name()?, options: self.rest() }
        } else if self.take(&[DROP, DATABASE]) || self.take(&[DROP, SCHEMA]) {
            Definition::DropDatabase { if_exists: self.take(&[IF, EXISTS]), name: self.name()? }
        } else if self.take(&[DROP, TABLE]) {
            Definition::DropTables { if_exists: self.take(&[IF, EXISTS]), names: self.names()? }
        } else if self.take(&[TRUNCATE]) {
            let _ = self.take(&[TABLE]);
            Definition::Truncate(self.name()?)
        } else if self.take(&[RENAME, TABLE]) {
            self.rename_table()?
        } else if self.take(&[ALTER, TABLE]) {
            self.alter_table()?
        } else if self.take(&[CREATE, INDEX]) {
            self.create_index("INDEX")?
        } else if self.take(&[CREATE, UNIQUE, INDEX]) {
            self.create_index("UNIQUE INDEX")?
        } else if self.take(&[DROP, INDEX]) {
            let if_exists = if self.take(&[IF, EXISTS]) { "IF EXISTS " } else { "" };
            let body = format!("DROP INDEX {if_exists}{}", self.quoted_name()?);
            self.parser.expect_keyword(ON)?;
            Definition::AlterTable { name: self.name()?, body }
        } else {
            return Ok(None);
        }))
    }

    fn create_table(&mut self) -> Parsed<Definition> {
        let (if_not_exists, name) = (self.take(&[IF, NOT, EXISTS]), self.name()?);
        let (start, mut depth) = (self.position(), 0);
        while depth != 0 || !self.is_at_rows() {
            match self.parser.peek_token_ref().token {
                Token::EOF | Token::SemiColon => {
                    let body = self.text_from(start);
                    return Ok(Definition::CreateTable { name, if_not_exists, body, rows: None });
                }
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                _ => {}
            }
            self.parser.advance_token();
        }
        let body = self.text_from(start);
        let _ = self.take(&[AS]);
        let rows = Some(Source::Query(self.query()?).into());
        Ok(Definition::CreateTable { name, if_not_exists, body, rows })
    }

    fn is_at_rows(&self) -> bool {
        let [first, second] = self.parser.peek_tokens();
        let start = if first == Token::LParen { second } else { first };
        matches!(start, Token::Word(word) if [AS, SELECT, WITH].contains(&word.keyword))
    }

    fn rename_table(&mut self) -> Parsed<Definition> {
        let name = self.name()?;
        self.parser.expect_keyword(TO)?;
        let to = self.name()?;
        if self.parser.peek_token() == Token::Comma {
            let message = "RENAME TABLE takes one table, as several would not be renamed at once";
            return Err(ParserError::ParserError(message.into()));
        }
        Ok(Definition::Rename { name, to })
    }

    fn alter_table(&mut self) -> Parsed<Definition> {
        let name = self.name()?;
        let [_, second] = self.parser.peek_tokens();
        let names_part =
            matches!(second, Token::Word(it) if [COLUMN, INDEX, KEY].contains(&it.keyword));
        if !names_part && self.take(&[RENAME]) {
            let _ = self.take(&[TO]) || self.take(&[AS]);
            return Ok(Definition::Rename { name, to: self.name()? });
        }
        Ok(Definition::AlterTable { name, body: self.rest() })
    }

    fn create_index(&mut self, kind: &str) -> Parsed<Definition> {
        let if_not_exists = if self.take(&[IF, NOT, EXISTS]) { "IF NOT EXISTS " } else { "" };
        let index = self.quoted_name()?;
        let _ = self.take(&[USING, BTREE]) || self.take(&[USING, HASH]);
        self.parser.expect_keyword(ON)?;
        let name = self.name()?;
        let body = format!("ADD {kind} {if_not_exists}{index} {}", self.rest());
        Ok(Definition::AlterTable { name, body })
    }

    fn quoted_name(&mut self) -> Parsed<String> {
        let Ident { value, .. } = self.parser.parse_identifier()?;
        Ok(format!("`{}`", value.replace('`', "``")))
    }

    /// The byte after the token that was read last.
    fn position(&self) -> usize {
        offset(self.sql, self.parser.get_current_token().span.end)
    }

    /// The text up to the next token. Comments are part of it, as some of them are run.
    fn text_from(&self, start: usize) -> String {
        let next = self.parser.peek_token_ref();
        let end = if next.token == Token::EOF {
            self.sql.len()
        } else {
            offset(self.sql, next.span.start)
        };
        self.sql.get(start..end).unwrap_or_default().trim().into()
    }

    /// Takes all that is left of the statement.
    fn rest(&mut self) -> String {
        let start = self.position();
        while !matches!(self.parser.peek_token_ref().token, Token::EOF | Token::SemiColon) {
            self.parser.advance_token();
        }
        self.text_from(start)
    }
}
