//! Just enough of a CREATE TABLE to add columns and names to it. It takes what only TiDB knows, too.

use connector_tikv_format::Result;
use connector_tikv_format::schema::Name;

use super::lexer::{Token, tokenize};
use super::quote_name;

const KEY_WORDS: [&str; 7] =
    ["primary", "unique", "key", "index", "constraint", "foreign", "check"];

pub struct Outline<'a> {
    body: &'a str,
    defined: Vec<Name>,
    mentioned: Vec<Name>,
    /// Where its list of columns and keys closes, if it has one.
    end: Option<usize>,
}

impl<'a> Outline<'a> {
    /// `body` is the text after the table's name.
    pub fn of(body: &'a str) -> Result<Self> {
        let mut outline = Self { body, defined: Vec::new(), mentioned: Vec::new(), end: None };
        let (mut depth, mut is_first) = (0, false);
        for (token, rest) in tokenize(body)? {
            match &token {
                Token::Symbol('(') => depth += 1,
                _ if depth == 0 => break,
                Token::Symbol(')') if depth == 1 => {
                    outline.end = Some(body.len() - rest.len());
                    break;
                }
                Token::Symbol(')') => depth -= 1,
                Token::Word(word) if KEY_WORDS.contains(&word.to_lowercase().as_str()) => {}
                Token::Word(name) | Token::Name(name) if is_first => {
                    outline.defined.push(Name::new(name))
                }
                Token::Word(name) | Token::Name(name) => outline.mentioned.push(Name::new(name)),
                _ => {}
            }
            is_first = depth == 1 && matches!(token, Token::Symbol('(' | ','));
        }
        Ok(outline)
    }

    pub fn defines(&self, column: &str) -> bool {
        self.defined.iter().any(|name| name.matches(column))
    }

    /// Whether a key may be on the column.
    pub fn mentions(&self, column: &str) -> bool {
        self.mentioned.iter().any(|name| name.matches(column))
    }

    /// The body with these definitions after its own.
    pub fn with_columns(&self, columns: Vec<String>) -> String {
        let (body, more) = (self.body, columns.join(", "));
        match self.end {
            _ if columns.is_empty() => body.into(),
            Some(end) => format!("{}, {more}{}", &body[..end], &body[end..]),
            None => format!("({more}) {body}"),
        }
    }
}

/// The body with each CHECK that has no name given the one that it would get in `table`.
pub fn with_named_checks(table: &str, body: &str) -> Result<String> {
    let tokens = tokenize(body)?;
    let is_word = |at: Option<usize>, wanted: &str| matches!(at.map(|at| &tokens[at].0), Some(Token::Word(word)) if word.eq_ignore_ascii_case(wanted));
    let is_free = |name: &String| {
        !tokens.iter().any(
            |it| matches!(&it.0, Token::Word(it) | Token::Name(it) if it.to_lowercase() == *name),
        )
    };
    let mut names =
        (1..).map(|number| format!("{}_chk_{number}", table.to_lowercase())).filter(is_free);
    let (mut named, mut copied) = (String::new(), 0);
    for (at, (_, rest)) in tokens.iter().enumerate() {
        if is_word(Some(at), "check") && !is_word(at.checked_sub(2), "constraint") {
            let keyword = if is_word(at.checked_sub(1), "constraint") { "" } else { " CONSTRAINT" };
            let (start, name) =
                (body.len() - rest.len(), quote_name(&names.next().unwrap_or_default()));
            named += &format!("{}{keyword} {name} ", &body[copied..start]);
            copied = start;
        }
    }
    Ok(named + &body[copied..])
}
