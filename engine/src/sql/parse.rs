//! Parsing one statement. Queries and DML are sqlparser's; the short statements are read here.

use connector_sdk::{Error, Result};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::keywords::Keyword::{self, *};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::dialect::MySql;
use super::tokens::tokenize;
use super::{Definition, Listing, Name, Query, Statement, name_parts};

type Parsed<T> = std::result::Result<T, ParserError>;

pub(crate) fn parse(sql: &str) -> Result<Statement> {
    let tokens = tokenize(sql)?;
    let mut words = Words { sql, parser: parser(tokens.clone()), tokens };
    words.statement().map_err(syntax)?.ok_or_else(|| {
        let start: Vec<_> = sql.split_whitespace().take(2).collect();
        Error::unsupported(format!("this statement is not supported: {} …", start.join(" ")))
    })
}

/// A query that the engine wrote itself.
pub(crate) fn parse_select(sql: &str) -> Result<Box<ast::Query>> {
    parser(tokenize(sql)?).parse_query().map_err(syntax)
}

/// The text after a CREATE TABLE's name, for a catalog with no dialect of its own.
pub(crate) fn parse_create_table(body: &str) -> Result<ast::CreateTable> {
    match parser(tokenize(&format!("CREATE TABLE t {body}"))?)
        .parse_statements()
        .map_err(syntax)?
        .pop()
    {
        Some(ast::Statement::CreateTable(table)) => Ok(table),
        _ => Err(Error::invalid("expected a table's definition")),
    }
}

fn syntax(error: ParserError) -> Error {
    match error {
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
            Error::invalid(format!("syntax error: {message}"))
        }
        ParserError::RecursionLimitExceeded => Error::invalid("the statement is nested too deeply"),
    }
}

fn parser(tokens: Vec<TokenWithSpan>) -> Parser<'static> {
    Parser::new(&MySql).with_tokens_with_locations(tokens)
}

struct Words<'a> {
    sql: &'a str,
    tokens: Vec<TokenWithSpan>,
    parser: Parser<'static>,
}

impl Words<'_> {
    /// `None` for a kind of statement that the engine does not have.
    fn statement(&mut self) -> Parsed<Option<Statement>> {
        let statement = if self.take(&[CREATE, TABLE]) {
            let if_not_exists = self.take(&[IF, NOT, EXISTS]);
            let name = self.name()?;
            let body =
                self.sql[offset(self.sql, self.parser.get_current_token().span.end)..].into();
            return Ok(Some(Statement::Define(Definition::CreateTable {
                name,
                if_not_exists,
                body,
            })));
        } else if let Some(definition) = self.definition()? {
            Statement::Define(definition)
        } else if let Some(listing) = self.listing()? {
            Statement::Show(listing)
        } else if self.take(&[EXPLAIN]) {
            let analyze = self.take(&[ANALYZE]);
            if self.is_at(&[INSERT, UPDATE, DELETE]) {
                return Ok(None);
            }
            Statement::Explain { query: self.query()?, analyze }
        } else if self.take(&[COPY]) {
            self.copy()?
        } else if self.take(&[USE]) {
            Statement::Use(self.name()?)
        } else if self.take(&[SET]) {
            self.set()?
        } else if self.take(&[BEGIN]) || self.take(&[START, TRANSACTION]) {
            Statement::Begin
        } else if self.take(&[COMMIT]) {
            Statement::Commit
        } else if self.take(&[ROLLBACK]) {
            Statement::Rollback
        } else if self.is_at(&[SELECT, WITH, VALUES]) || self.parser.peek_token() == Token::LParen {
            Statement::Query(self.query()?)
        } else {
            self.lower_case();
            match self.parser.parse_statement()? {
                ast::Statement::Insert(insert) => Statement::Insert(insert.into()),
                ast::Statement::Update(update) => Statement::Update(update.into()),
                ast::Statement::Delete(delete) => Statement::Delete(delete.into()),
                _ => return Ok(None),
            }
        };
        let _ = self.parser.consume_token(&Token::SemiColon);
        match self.parser.peek_token() {
            end if end == Token::EOF => Ok(Some(statement)),
            other => self.parser.expected("the end of the statement", other),
        }
    }

    fn definition(&mut self) -> Parsed<Option<Definition>> {
        Ok(Some(if self.take(&[CREATE, DATABASE]) || self.take(&[CREATE, SCHEMA]) {
            Definition::CreateDatabase {
                if_not_exists: self.take(&[IF, NOT, EXISTS]),
                name: self.name()?,
            }
        } else if self.take(&[DROP, DATABASE]) || self.take(&[DROP, SCHEMA]) {
            Definition::DropDatabase { if_exists: self.take(&[IF, EXISTS]), name: self.name()? }
        } else if self.take(&[DROP, TABLE]) {
            let if_exists = self.take(&[IF, EXISTS]);
            let names =
                self.parser.parse_comma_separated(|parser| parser.parse_object_name(false))?;
            Definition::DropTables { names: names.iter().map(name_parts).collect(), if_exists }
        } else {
            return Ok(None);
        }))
    }

    fn listing(&mut self) -> Parsed<Option<Listing>> {
        Ok(Some(if self.take(&[SHOW, CATALOGS]) {
            Listing::Catalogs
        } else if self.take(&[SHOW, DATABASES]) || self.take(&[SHOW, SCHEMAS]) {
            Listing::Databases(self.within()?)
        } else if self.take(&[SHOW, TABLES]) {
            Listing::Tables(self.within()?)
        } else if self.take(&[SHOW, CREATE, TABLE]) {
            Listing::CreateTable(self.name()?)
        } else if self.take(&[DESCRIBE]) || self.take(&[DESC]) || self.take(&[SHOW, COLUMNS, FROM])
        {
            Listing::Columns(self.name()?)
        } else {
            return Ok(None);
        }))
    }

    fn copy(&mut self) -> Parsed<Statement> {
        let query = if self.parser.consume_token(&Token::LParen) {
            let query = self.query()?;
            self.parser.expect_token(&Token::RParen)?;
            query
        } else {
            self.lower_case();
            let table = self.parser.parse_object_name(false)?;
            let mut tree = Parser::new(&MySql).try_with_sql("SELECT * FROM t")?.parse_query()?;
            let _ = ast::visit_relations_mut(&mut tree, |name| {
                *name = table.clone();
                std::ops::ControlFlow::Break(())
            });
            Query::new(tree)
        };
        self.parser.expect_keyword(TO)?;
        let token = self.parser.next_token();
        match token.token {
            Token::SingleQuotedString(path) | Token::DoubleQuotedString(path) => {
                Ok(Statement::Copy { query, path })
            }
            _ => self.parser.expected("a file's name in quotes", token),
        }
    }

    fn set(&mut self) -> Parsed<Statement> {
        let _ = self.take(&[SESSION]);
        let mut name = self.parser.parse_identifier()?.value.to_lowercase();
        if name == "@@session" && self.parser.consume_token(&Token::Period) {
            name = self.parser.parse_identifier()?.value.to_lowercase();
        }
        let name = name.trim_start_matches("@@").to_string();
        if name != "names" {
            self.parser.expect_token(&Token::Eq)?;
        }
        let token = self.parser.next_token();
        let value = match token.token {
            Token::Word(word) => word.value,
            Token::SingleQuotedString(text)
            | Token::DoubleQuotedString(text)
            | Token::Number(text, _) => text,
            _ => return self.parser.expected("a value", token),
        };
        Ok(Statement::Set { name, value })
    }

    /// Parses it as typed for its headings, and again in lower case.
    fn query(&mut self) -> Parsed<Query> {
        let start = self.parser.index();
        let headings = Query::new(self.parser.parse_query()?).headings;
        self.restart_in_lower_case(start);
        Ok(Query { tree: self.parser.parse_query()?, headings })
    }

    fn lower_case(&mut self) {
        self.restart_in_lower_case(self.parser.index());
    }

    /// Names ignore case, quoted or not. A statement does this once.
    fn restart_in_lower_case(&mut self, start: usize) {
        let mut rest = self.tokens.split_off(start.min(self.tokens.len()));
        for token in &mut rest {
            if let Token::Word(word) = &mut token.token {
                word.value = word.value.to_lowercase();
            }
        }
        self.parser = parser(rest);
    }

    fn take(&mut self, keywords: &[Keyword]) -> bool {
        self.parser.parse_keywords(keywords)
    }

    fn is_at(&self, keywords: &[Keyword]) -> bool {
        self.parser.peek_one_of_keywords(keywords).is_some()
    }

    fn name(&mut self) -> Parsed<Name> {
        Ok(name_parts(&self.parser.parse_object_name(false)?))
    }

    fn within(&mut self) -> Parsed<Option<Name>> {
        (self.take(&[FROM]) || self.take(&[IN])).then(|| self.name()).transpose()
    }
}

/// The byte at a tokenizer's line and column, which count from 1.
fn offset(sql: &str, location: Location) -> usize {
    let lines = sql.split_inclusive('\n').take(location.line.saturating_sub(1) as usize);
    let line_start: usize = lines.map(str::len).sum();
    let columns = sql[line_start..].chars().take(location.column.saturating_sub(1) as usize);
    line_start + columns.map(char::len_utf8).sum::<usize>()
}
