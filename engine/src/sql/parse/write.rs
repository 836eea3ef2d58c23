//! INSERT, REPLACE and MERGE, which have clauses that sqlparser lacks.

use connector_sdk::write::Change;
use datafusion::sql::sqlparser::ast::{self, Expr, SetExpr};
use datafusion::sql::sqlparser::keywords::Keyword::*;
use datafusion::sql::sqlparser::parser::{IsOptional, Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Parsed, Words};
use crate::sql::{
    Existing, Insert, Merge, OnDuplicate, Query, Sets, Side, Source, When, called, own_column,
};

impl Words<'_> {
    pub(super) fn insert(&mut self) -> Parsed<Insert> {
        self.lower_case();
        let mut existing = if self.take(&[REPLACE]) { Existing::Replace } else { Existing::Append };
        if self.take(&[INSERT]) {
            let _ = self.parser.parse_one_of_keywords(&[LOW_PRIORITY, HIGH_PRIORITY, DELAYED]);
            if self.take(&[IGNORE]) {
                existing = Existing::Ignore;
            } else if self.take(&[OVERWRITE]) {
                existing = Existing::Overwrite(None);
            }
        }
        let _ = (self.take(&[INTO]), self.take(&[TABLE]));
        let table = self.name()?;
        let own = table.last().cloned().unwrap_or_default();
        let mut columns = self.column_list(&own)?;
        if let Existing::Overwrite(filter) = &mut existing
            && self.take(&[WHERE])
        {
            *filter = Some(self.parser.parse_expr()?.into());
        }
        let greatest = self.take_word("keep").then(|| self.greatest()).transpose()?;
        let source = if columns.is_empty() && self.take(&[SET]) {
            let values;
            (columns, values) = self.sets(&own)?.into_iter().unzip();
            Source::Values(vec![values])
        } else {
            self.rows()?
        };
        let alias = self.take(&[AS]).then(|| self.parser.parse_identifier()).transpose()?;
        let column_aliases = if alias.is_some() { self.column_list("")? } else { Vec::new() };
        if matches!(existing, Existing::Append) && self.take(&[ON, DUPLICATE, KEY, UPDATE]) {
            let alias = alias.map(|alias| alias.value);
            existing =
                Existing::Update(OnDuplicate { sets: self.sets(&own)?, alias, column_aliases });
        }
        Ok(Insert { table, columns, existing, greatest, source })
    }

    fn greatest(&mut self) -> Parsed<String> {
        match self.take_word("greatest") {
            true => Ok(self.parser.parse_identifier()?.value),
            false => self.parser.expected("GREATEST", self.parser.peek_token()),
        }
    }

    fn column_list(&mut self, table: &str) -> Parsed<Vec<String>> {
        if let [Token::LParen, Token::Word(word)] = self.parser.peek_tokens()
            && [SELECT, WITH].contains(&word.keyword)
        {
            return Ok(Vec::new());
        }
        let names =
            self.parser.parse_parenthesized_qualified_column_list(IsOptional::Optional, true)?;
        names.iter().map(|name| own_column(name, table).map_err(ParserError::ParserError)).collect()
    }

    fn rows(&mut self) -> Parsed<Source> {
        let query = self.parser.parse_query()?;
        let is_bare =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none();
        Ok(match *query.body {
            SetExpr::Values(values) if is_bare => {
                Source::Values(values.rows.into_iter().map(|row| row.content).collect())
            }
            _ => Source::Query(Query::new(query)),
        })
    }

    fn sets(&mut self, table: &str) -> Parsed<Sets> {
        self.parser.parse_comma_separated(|parser| {
            let column = own_column(&parser.parse_object_name(false)?, table)
                .map_err(ParserError::ParserError)?;
            parser.expect_token(&Token::Eq)?;
            Ok((column, parser.parse_expr()?))
        })
    }

    pub(super) fn merge(&mut self) -> Parsed<Merge> {
        self.lower_case();
        let _ = self.take(&[INTO]);
        let target = self.parser.parse_table_factor()?;
        self.parser.expect_keyword(USING)?;
        let source = self.parser.parse_table_factor()?;
        self.parser.expect_keyword(ON)?;
        let (on, mut clauses) = (self.parser.parse_expr()?, Vec::new());
        while clauses.is_empty() || self.is_at(&[WHEN]) {
            clauses.push(self.when(&called(&target))?);
        }
        Ok(Merge { target, source, on, clauses })
    }

    fn when(&mut self, table: &str) -> Parsed<When> {
        self.parser.expect_keyword(WHEN)?;
        let side = if self.take(&[NOT, MATCHED, BY, SOURCE]) {
            Side::Target
        } else if self.take(&[NOT, MATCHED, BY, TARGET]) || self.take(&[NOT, MATCHED]) {
            Side::Source
        } else {
            self.parser.expect_keyword(MATCHED).map(|_| Side::Both)?
        };
        let condition = self.take(&[AND]).then(|| self.parser.parse_expr()).transpose()?;
        self.parser.expect_keyword(THEN)?;
        let actions = if side == Side::Source { &[INSERT][..] } else { &[UPDATE, DELETE] };
        let (change, sets) = match self.parser.expect_one_of_keywords(actions)? {
            DELETE => (Change::Delete, Some(Vec::new())),
            UPDATE => {
                self.parser.expect_keyword(SET)?;
                let is_all = side == Side::Both && self.parser.consume_token(&Token::Mul);
                (Change::Update, (!is_all).then(|| self.sets(table)).transpose()?)
            }
            _ if self.parser.consume_token(&Token::Mul) => (Change::Insert, None),
            _ => (Change::Insert, Some(self.inserted(table)?)),
        };
        Ok(When { side, condition, change, sets })
    }

    /// `[(columns)] VALUES (values)`. With no list, each name is empty.
    fn inserted(&mut self, table: &str) -> Parsed<Sets> {
        let mut columns = self.column_list(table)?;
        self.parser.expect_keyword(VALUES)?;
        self.parser.expect_token(&Token::LParen)?;
        let values: Vec<Expr> = self.parser.parse_comma_separated(Parser::parse_expr)?;
        self.parser.expect_token(&Token::RParen)?;
        if columns.is_empty() {
            columns.resize(values.len(), String::new());
        }
        if columns.len() != values.len() {
            let list = ast::Expr::Tuple(values);
            return Err(ParserError::ParserError(format!(
                "{list} is not {} values",
                columns.len()
            )));
        }
        Ok(columns.into_iter().zip(values).collect())
    }
}
