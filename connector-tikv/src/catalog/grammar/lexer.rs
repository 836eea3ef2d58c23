//! Splits SQL into tokens.
//!
//! The contents of `/*!50100 … */` and `/*T![feature] … */` are SQL to TiDB, and so they are here.

use connector_tikv_format::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    /// A keyword, or a name without quotes.
    Word(String),
    /// A name in backticks.
    Name(String),
    Text(String),
    /// An unsigned number, as written.
    Number(String),
    /// A hexadecimal or binary literal.
    Bytes(Vec<u8>),
    Symbol(char),
}

/// Gives each token with the text from its start onwards.
pub(super) fn tokenize(sql: &str) -> Result<Vec<(Token, &str)>> {
    let mut lexer = Lexer { rest: sql, in_section: false };
    let mut tokens = Vec::new();
    loop {
        lexer.skip_blanks()?;
        let start = lexer.rest;
        match lexer.token()? {
            Some(token) => tokens.push((token, start)),
            None if lexer.in_section => return Err(unterminated("comment")),
            None => return Ok(tokens),
        }
    }
}

struct Lexer<'a> {
    rest: &'a str,
    /// Whether the lexer is inside a comment that holds SQL.
    in_section: bool,
}

impl<'a> Lexer<'a> {
    fn skip_blanks(&mut self) -> Result<()> {
        loop {
            self.rest = self.rest.trim_start();
            let after_dashes = self.rest.strip_prefix("--").map(|rest| rest.chars().next());
            if self.eat("#") || after_dashes.is_some_and(|c| c.is_none_or(char::is_whitespace)) {
                self.take_while(|character| character != '\n');
            } else if self.eat("/*!") {
                self.take_while(|character| character.is_ascii_digit());
                self.in_section = true;
            } else if self.eat("/*T!") {
                if self.eat("[") {
                    self.skip_past("]")?;
                }
                self.in_section = true;
            } else if self.eat("/*") {
                self.skip_past("*/")?;
            } else if self.in_section && self.eat("*/") {
                self.in_section = false;
            } else {
                return Ok(());
            }
        }
    }

    fn token(&mut self) -> Result<Option<Token>> {
        if let Some(number) = self.number() {
            return Ok(Some(Token::Number(number.into())));
        }
        let word = self.take_while(is_name_character);
        let is_hex = |digits: &&str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        if word.eq_ignore_ascii_case("x") && self.eat("'") {
            return hex_bytes(&self.quoted('\'')?).map(Some);
        } else if let Some(digits) = word.strip_prefix("0x").filter(|d| !d.is_empty() && is_hex(d))
        {
            return hex_bytes(&format!("{}{digits}", "0".repeat(digits.len() % 2))).map(Some);
        } else if word.eq_ignore_ascii_case("b") && self.eat("'") {
            return binary_bytes(&self.quoted('\'')?).map(Some);
        } else if let Some(Ok(bytes)) =
            word.strip_prefix("0b").filter(|it| !it.is_empty()).map(binary_bytes)
        {
            return Ok(Some(bytes));
        } else if !word.is_empty() {
            return Ok(Some(Token::Word(word.into())));
        }
        Ok(match self.next_character() {
            Some('`') => Some(Token::Name(self.quoted('`')?)),
            Some(quote @ ('\'' | '"')) => Some(Token::Text(self.quoted(quote)?)),
            other => other.map(Token::Symbol),
        })
    }

    /// Takes a number, unless its digits are only the start of a name such as `1st`.
    fn number(&mut self) -> Option<&'a str> {
        let after_digits = |text: &'a str| text.trim_start_matches(|c: char| c.is_ascii_digit());
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        if !starts_with_digit(self.rest.strip_prefix('.').unwrap_or(self.rest)) {
            return None;
        }
        let mut rest = after_digits(self.rest);
        rest = rest.strip_prefix('.').map_or(rest, after_digits);
        let exponent =
            rest.strip_prefix(['e', 'E']).map(|e| e.strip_prefix(['+', '-']).unwrap_or(e));
        rest = exponent.filter(|digits| starts_with_digit(digits)).map_or(rest, after_digits);
        (!rest.starts_with(is_name_character)).then(|| self.take(self.rest.len() - rest.len()))
    }

    /// Reads up to the closing quote. The opening one has been taken.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.next_character().ok_or_else(|| unterminated("quotation"))? {
                '\\' if quote != '`' => match self.next_character() {
                    Some(wildcard @ ('%' | '_')) => text.extend(['\\', wildcard]),
                    escaped => text.extend(escaped.map(unescape)),
                },
                character if character != quote => text.push(character),
                _ if self.rest.starts_with(quote) => text.extend(self.next_character()),
                _ => return Ok(text),
            }
        }
    }

    fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.take(character.len_utf8());
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn skip_past(&mut self, end: &str) -> Result<()> {
        (_, self.rest) = self.rest.split_once(end).ok_or_else(|| unterminated("comment"))?;
        Ok(())
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

fn unescape(character: char) -> char {
    match character {
        '0' => '\0',
        'b' => '\x08',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'Z' => '\x1a',
        _ => character,
    }
}

fn hex_bytes(digits: &str) -> Result<Token> {
    let nibble = |digit: u8| char::from(digit).to_digit(16);
    let byte = |pair: &[u8]| Some((nibble(pair[0])? << 4 | nibble(*pair.get(1)?)?) as u8);
    let bytes = digits.as_bytes().chunks(2).map(byte).collect::<Option<_>>();
    bytes.map(Token::Bytes).ok_or_else(|| Error::invalid(format_args!("x'{digits}' is not hex")))
}

fn binary_bytes(digits: &str) -> Result<Token> {
    let byte = |bits: &[u8]| {
        bits.iter().try_fold(0, |byte, bit| Some(byte << 1 | char::from(*bit).to_digit(2)? as u8))
    };
    let bytes = digits.as_bytes().rchunks(8).rev().map(byte).collect::<Option<_>>();
    bytes.map(Token::Bytes).ok_or_else(|| Error::invalid(format_args!("b'{digits}' is not binary")))
}

fn unterminated(what: &str) -> Error {
    Error::invalid(format_args!("syntax error: a {what} is never closed"))
}
