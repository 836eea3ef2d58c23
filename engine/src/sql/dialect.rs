//! sqlparser's MySQL dialect, but for DIV, whose right side it reads too far: it takes
//! `a DIV 2 = 1` for `a DIV (2 = 1)`.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use datafusion::sql::sqlparser::dialect::{Dialect, MySqlDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};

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

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        parser.parse_keyword(Keyword::DIV).then(|| {
            let right = parser.parse_subexpr(precedence)?.into();
            Ok(Expr::BinaryOp {
                left: left.clone().into(),
                op: BinaryOperator::MyIntegerDivide,
                right,
            })
        })
    }

    as_in_mysql! {
        supports_string_literal_backslash_escape supports_string_literal_concatenation
        ignores_wildcard_escapes supports_numeric_prefix
        supports_bitwise_shift_operators supports_multiline_comment_hints
        require_interval_qualifier supports_limit_comma
        supports_create_table_select supports_insert_set
        supports_user_host_grantee supports_table_hints
        requires_single_line_comment_whitespace supports_match_against
        supports_select_modifiers supports_set_names
        supports_comma_separated_set_assignments supports_update_order_by
        supports_data_type_signed_suffix supports_cross_join_constraint
        supports_double_ampersand_operator supports_binary_kw_as_cast
        supports_comment_optimizer_hint supports_constraint_keyword_without_name
        supports_key_column_option
    }
}
