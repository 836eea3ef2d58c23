//! From text to tokens, with MySQL's escapes and operators.

use connector_sdk::{Error, ErrorKind, Result};
use datafusion::sql::sqlparser::dialect::MySqlDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// Syntax trees and plans are walked by recursion, and a chain of operators is as deep as it is long.
const LONGEST_CHAIN: usize = 1000;

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens =
        Tokenizer::new(&MySqlDialect {}, sql).with_unescape(false).tokenize_with_location();
    let mut tokens = tokens.map_err(|error| Error::invalid(format!("syntax error: {error}")))?;
    for TokenWithSpan { token, .. } in &mut tokens {
        match token {
            Token::StringConcat => *token = Token::make_keyword("OR"),
            Token::Overlap => *token = Token::make_keyword("AND"),
            Token::SingleQuotedString(text) | Token::NationalStringLiteral(text) => {
                unescape(text, '\'')
            }
            Token::DoubleQuotedString(text) => unescape(text, '"'),
            Token::Word(word) if word.quote_style.is_some() => {
                word.value = word.value.replace("``", "`")
            }
            _ => {}
        }
    }
    check_chains(&tokens)?;
    Ok(tokens)
}

/// The tokenizer's own escapes include `\a` and `\f`, which MySQL does not have.
fn unescape(text: &mut String, quote: char) {
    if !text.contains(['\\', quote]) {
        return;
    }
    let raw = std::mem::take(text);
    let mut characters = raw.chars();
    while let Some(character) = characters.next() {
        match (
            character,
            (character == '\\' || character == quote).then(|| characters.next()).flatten(),
        ) {
            ('\\', Some('0')) => text.push('\0'),
            ('\\', Some('b')) => text.push('\u{8}'),
            ('\\', Some('n')) => text.push('\n'),
            ('\\', Some('r')) => text.push('\r'),
            ('\\', Some('t')) => text.push('\t'),
            ('\\', Some('Z')) => text.push('\u{1a}'),
            // These two keep their backslash, for LIKE.
            ('\\', Some(wildcard @ ('%' | '_'))) => text.extend(['\\', wildcard]),
            (_, escaped) => text.push(escaped.unwrap_or(character)),
        }
    }
}

fn check_chains(tokens: &[TokenWithSpan]) -> Result<()> {
    // For each open parenthesis, the operators since its last comma.
    let (mut outer, mut operators, mut unions) = (Vec::new(), 0, 0);
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::LParen => outer.push(operators),
            Token::RParen => operators = outer.pop().unwrap_or(0),
            Token::Comma => operators = outer.last().copied().unwrap_or(0),
            Token::Word(word) => match word.keyword {
                Keyword::WHEN => operators = outer.last().copied().unwrap_or(0),
                Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT => unions += 1,
                Keyword::AND
                | Keyword::OR
                | Keyword::XOR
                | Keyword::DIV
                | Keyword::MOD
                | Keyword::JOIN => operators += 1,
                _ => {}
            },
            Token::Plus
            | Token::Minus
            | Token::Mul
            | Token::Div
            | Token::Mod
            | Token::Pipe
            | Token::Ampersand
            | Token::Caret => operators += 1,
            _ => {}
        }
        if operators.max(unions) > LONGEST_CHAIN {
            let message = format!(
                "a statement can chain {LONGEST_CHAIN} operators; IN and VALUES take longer lists"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
    }
    Ok(())
}
