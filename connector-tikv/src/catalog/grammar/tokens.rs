//! A cursor over a statement's tokens.

use std::fmt::Display;

use connector_tikv_format::{Error, Result};

use super::lexer::{self, Token};
use super::unsupported;

/// How much of the statement a syntax error shows, in characters.
const EXCERPT_LENGTH: usize = 30;

/// A *phrase* is keywords or symbols with spaces between, such as `NOT NULL` or `( LIKE`. A `?`
/// stands for any name.
pub(super) struct Tokens<'a> {
    tokens: Vec<(Token, &'a str)>,
    position: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(sql: &'a str) -> Result<Self> {
        Ok(Self { tokens: lexer::tokenize(sql)?, position: 0 })
    }

    pub fn peek(&self) -> Option<&Token> {
        self.tokens.get(self.position).map(|(token, _)| token)
    }

    /// Whether `phrase` comes next.
    pub fn at(&self, phrase: &str) -> bool {
        let mut upcoming = self.tokens[self.position..].iter();
        phrase.split(' ').all(|expected| match upcoming.next() {
            Some((Token::Word(_) | Token::Name(_), _)) if expected == "?" => true,
            Some((Token::Word(word), _)) => word.eq_ignore_ascii_case(expected),
            Some((Token::Symbol(symbol), _)) => expected.chars().eq([*symbol]),
            _ => false,
        })
    }

    /// Takes `phrase` if it comes next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split(' ').count();
        }
        found
    }

    /// Takes the first of `phrases` that comes next.
    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.expected(format_args!("'{phrase}'"))) }
    }

    /// Fails unless nothing but a semicolon is left.
    pub fn expect_end(&mut self) -> Result<()> {
        self.eat(";");
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end of the statement")))
    }

    /// Fails if one of the phrases comes next, naming the feature paired with it.
    pub fn refuse(&self, features: &[(&str, &str)]) -> Result<()> {
        match features.iter().find(|(phrase, _)| self.at(phrase)) {
            Some((_, feature)) => Err(unsupported(feature)),
            None => Ok(()),
        }
    }

    /// Takes the next token if `read` makes something of it.
    pub fn eat_with<T>(&mut self, read: impl FnOnce(&Token) -> Option<T>) -> Option<T> {
        let value = read(self.peek()?)?;
        self.position += 1;
        Some(value)
    }

    /// Takes an expression, up to the comma or closing parenthesis that is not part of it.
    pub fn expression(&mut self) -> Result<Vec<Token>> {
        let (mut taken, mut depth) = (Vec::new(), 0);
        while depth > 0 || !(self.at(",") || self.at(")")) {
            depth += i32::from(self.at("(")) - i32::from(self.at(")"));
            taken.push(
                self.eat_with(|token| Some(token.clone())).ok_or_else(|| self.expected("')'"))?,
            );
        }
        if taken.is_empty() { Err(self.expected("an expression")) } else { Ok(taken) }
    }

    /// Takes an expression in parentheses.
    pub fn enclosed(&mut self) -> Result<Vec<Token>> {
        self.expect("(")?;
        let expression = self.expression()?;
        self.expect(")").map(|()| expression)
    }

    /// Takes an identifier.
    pub fn name(&mut self) -> Result<String> {
        let name = self.eat_with(|token| match token {
            Token::Word(name) | Token::Name(name) => Some(name.clone()),
            _ => None,
        });
        name.ok_or_else(|| self.expected("a name"))
    }

    /// Takes a string literal.
    pub fn text(&mut self) -> Result<String> {
        let text = self.eat_with(|token| match token {
            Token::Text(text) => Some(text.clone()),
            _ => None,
        });
        text.ok_or_else(|| self.expected("a string"))
    }

    /// Takes the value of a setting such as a collation, which may be quoted in any way.
    pub fn setting(&mut self) -> Result<String> {
        self.text().or_else(|_| self.name())
    }

    /// Takes a whole number that fits `T`.
    pub fn integer<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let integer = self.eat_with(|token| match token {
            Token::Number(digits) => digits.parse::<u64>().ok()?.try_into().ok(),
            _ => None,
        });
        integer.ok_or_else(|| self.expected("a whole number within range"))
    }

    /// Takes `(n)` if it comes next.
    pub fn length<T: TryFrom<u64>>(&mut self) -> Result<Option<T>> {
        if !self.eat("(") {
            return Ok(None);
        }
        let length = self.integer()?;
        self.expect(")")?;
        Ok(Some(length))
    }

    /// Takes `(item, item, …)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        if self.eat(")") { Ok(items) } else { Err(self.expected("',' or ')'")) }
    }

    /// The syntax error for a statement that should have `what` next.
    pub fn expected(&self, what: impl Display) -> Error {
        Error::invalid(format_args!("syntax error: expected {what} {}", self.place()))
    }

    /// Where the cursor is, in words.
    pub fn place(&self) -> String {
        match self.tokens.get(self.position) {
            Some((_, rest)) => {
                let line = rest.chars().take_while(|&character| character != '\n');
                format!("near \"{}\"", line.take(EXCERPT_LENGTH).collect::<String>())
            }
            None => "at the end".into(),
        }
    }
}
