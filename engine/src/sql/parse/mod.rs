//! Parsing one statement. Queries, expressions, UPDATE and DELETE are sqlparser's.

mod define;
mod write;

use connector_sdk::{Error, Result};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::keywords::Keyword::{self, *};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::dialect::MySql;
use super::tokens::tokenize;
use super::{Listing, Name, Query, Statement, name_parts};

type Parsed<T> = std::result::Result<T, ParserError>;

pub(crate) fn parse(sql: &str) -> Result<Statement> {
    Words::new(sql)?.statement().map_err(syntax)?.ok_or_else(|| {
        let start: Vec<_> = sql.split_whitespace().take(2).collect();
        Error::unsupported(format!("this statement is not supported: {} …", start.join(" ")))
    })
}

/// A query that the engine wrote itself.
pub(crate) fn parse_select(sql: &str) -> Result<Box<ast::Query>> {
    parser(tokenize(sql)?).parse_query().map_err(syntax)
}

/// A statement that the engine put together from a part of the user's.
pub(crate) fn parse_standard(sql: &str) -> Result<ast::Statement> {
    let mut statements = parser(tokenize(sql)?).parse_statements().map_err(syntax)?;
    let only = statements.pop().filter(|_| statements.is_empty());
    only.ok_or_else(|| Error::invalid("expected one statement"))
}

/// A part of a statement, such as a table's name, that a program gave by itself.
fn parse_part<T>(sql: &str, part: impl FnOnce(&mut Words) -> Parsed<T>) -> Result<T> {
    let mut words = Words::new(sql)?;
    part(&mut words).and_then(|part| words.end().map(|()| part)).map_err(syntax)
}

pub(crate) fn parse_name(sql: &str) -> Result<Name> {
    parse_part(sql, |words| words.name())
}

pub(crate) fn parse_query(sql: &str) -> Result<Query> {
    parse_part(sql, |words| words.query())
}

pub(crate) fn parse_condition(sql: &str) -> Result<ast::Expr> {
    parse_part(sql, |words| {
        words.lower_case();
        words.parser.parse_expr()
    })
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

impl<'a> Words<'a> {
    fn new(sql: &'a str) -> Result<Self> {
        let tokens = tokenize(sql)?;
        Ok(Self { sql, parser: parser(tokens.clone()), tokens })
    }

    /// `None` for a kind of statement that the engine does not have.
    fn statement(&mut self) -> Parsed<Option<Statement>> {
        let statement = if let Some(definition) = self.definition()? {
            Statement::Define(definition)
        } else if let Some(listing) = self.listing()? {
            Statement::Show(listing)
        } else if self.take(&[EXPLAIN]) {
            let analyze = self.take(&[ANALYZE]);
            if self.is_at(&[INSERT, REPLACE, UPDATE, DELETE, MERGE, CREATE])
                || self.is_at_word("bulk")
            {
                let write = self.statement()?.filter(|it| analyze && it.writes_rows());
                return Ok(write.map(|write| Statement::Analyze(write.into())));
            }
            Statement::Explain { query: self.query()?, analyze }
        } else if self.is_at(&[INSERT, REPLACE]) {
            Statement::Insert(self.insert()?.into())
        } else if self.take(&[MERGE]) {
            Statement::Merge(self.merge()?.into())
        } else if self.take(&[CHECK, TABLE]) {
            Statement::Check(self.names()?)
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
        } else if self.take(&[UPDATE, IGNORE]) || self.take(&[DELETE, IGNORE]) {
            return Ok(None);
        } else {
            self.lower_case();
            match self.parser.parse_statement()? {
                ast::Statement::Update(update) => Statement::Update(update.into()),
                ast::Statement::Delete(delete) => Statement::Delete(delete.into()),
                _ => return Ok(None),
            }
        };
        self.end().map(|()| Some(statement))
    }

    fn end(&mut self) -> Parsed<()> {
        let _ = self.parser.consume_token(&Token::SemiColon);
        match self.parser.peek_token() {
            end if end == Token::EOF => Ok(()),
            other => self.parser.expected("the end of the statement", other),
        }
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

    /// For a word that sqlparser has no keyword for.
    fn is_at_word(&self, wanted: &str) -> bool {
        matches!(&self.parser.peek_token_ref().token,
            Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
    }

    fn take_word(&mut self, wanted: &str) -> bool {
        let is_next = self.is_at_word(wanted);
        if is_next {
            self.parser.advance_token();
        }
        is_next
    }

    fn is_at(&self, keywords: &[Keyword]) -> bool {
        self.parser.peek_one_of_keywords(keywords).is_some()
    }

    fn name(&mut self) -> Parsed<Name> {
        Ok(name_parts(&self.parser.parse_object_name(false)?))
    }

    fn names(&mut self) -> Parsed<Vec<Name>> {
        self.parser
            .parse_comma_separated(|parser| Ok(name_parts(&parser.parse_object_name(false)?)))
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
