//! sqlparser's MySQL dialect, with MySQL's precedence of operators. Its own takes `a DIV 2 = 1` for
//! `a DIV (2 = 1)`, and `a = 1 XOR b` for `a = (1 XOR b)`.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use datafusion::sql::sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

#[derive(Debug)]
pub(super) struct MySql;

macro_rules! as_in_mysql {
    ($($flag:ident)*) => {$(
        fn $flag(&self) -> bool {
            MySqlDialect {}.$flag()
        }
    )*};
}

impl Dialect for MySql {
    fn dialect(&self) -> TypeId {
        TypeId::of::<MySqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_part(character)
    }

    fn is_table_factor_alias(&self, explicit: bool, word: &Keyword, parser: &mut Parser) -> bool {
        MySqlDialect {}.is_table_factor_alias(explicit, word, parser)
    }

    /// `SELECT 1 ON DUPLICATE KEY …` has no alias.
    fn is_column_alias(&self, word: &Keyword, parser: &mut Parser) -> bool {
        *word != Keyword::ON && MySqlDialect {}.is_column_alias(word, parser)
    }

    /// Twice sqlparser's own, to leave room between them.
    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Like | Precedence::Between => self.prec_value(Precedence::Eq) + 1,
            other => 2 * MySqlDialect {}.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        Some(Ok(match &parser.peek_token_ref().token {
            Token::Word(word) if word.keyword == Keyword::XOR => {
                self.prec_value(Precedence::Or) + 1
            }
            Token::Word(word) if word.keyword == Keyword::MOD => {
                self.prec_value(Precedence::MulDivModOp)
            }
            Token::ShiftLeft | Token::ShiftRight => self.prec_value(Precedence::PlusMinus) - 1,
            Token::Arrow | Token::LongArrow => self.prec_value(Precedence::DoubleColon),
            Token::Caret => self.prec_value(Precedence::MulDivModOp) + 1,
            _ => return None,
        }))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        let op = match parser.parse_one_of_keywords(&[Keyword::DIV, Keyword::MOD])? {
            Keyword::DIV => BinaryOperator::MyIntegerDivide,
            _ => BinaryOperator::Modulo,
        };
        Some(parser.parse_subexpr(precedence).map(|right| Expr::BinaryOp {
            left: left.clone().into(),
            op,
            right: right.into(),
        }))
    }

    as_in_mysql! {
        supports_string_literal_concatenation supports_numeric_prefix
        supports_bitwise_shift_operators require_interval_qualifier
        supports_limit_comma supports_create_table_select
        supports_insert_set supports_table_hints
        supports_match_against supports_select_modifiers
        supports_update_order_by supports_data_type_signed_suffix
        supports_cross_join_constraint supports_comment_optimizer_hint
        supports_constraint_keyword_without_name supports_key_column_option
    }
}
