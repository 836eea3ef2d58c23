//! An expression as a user wrote it, in the spelling that TiDB stores.

use super::lexer::Token;
use super::{quote_name, quote_text};

/// The words that are no column's name even where a value may begin.
const KEYWORDS: &[&str] = &[
    "not",
    "null",
    "true",
    "false",
    "case",
    "when",
    "in",
    "like",
    "between",
    "interval",
    "current_date",
    "current_timestamp",
    "maxvalue",
    "default",
];
/// The words after which an operator comes, and not a value.
const VALUE_ENDS: &[&str] = &["null", "true", "false", "end", "current_date", "current_timestamp"];
const OPERATORS: [(&str, &str); 9] = [
    ("<=>", "<=>"),
    ("<=", "<="),
    (">=", ">="),
    ("<>", "!="),
    ("!=", "!="),
    ("<<", "<<"),
    (">>", ">>"),
    ("&&", "and"),
    ("||", "or"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// As a generated column, a CHECK constraint or a default has it: `year(`d`) + 1`.
    Column,
    /// As a partitioning has it: `YEAR(`d`)+1`.
    Partition,
}

pub(super) fn restate(tokens: &[Token], style: Style) -> String {
    let mut printer = Printer {
        style,
        text: String::new(),
        is_after_value: false,
        is_glued: true,
        open: Vec::new(),
    };
    let mut rest = tokens;
    while !rest.is_empty() {
        rest = &rest[printer.print(rest)..];
    }
    printer.text
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Value,
    /// The list of an IN.
    List,
    /// What follows the AS of a cast.
    Type,
}

struct Printer {
    style: Style,
    text: String,
    is_after_value: bool,
    /// Whether the next piece follows with no space.
    is_glued: bool,
    open: Vec<Within>,
}

impl Printer {
    /// Prints the piece that `tokens` begin with, and says how many of them it took.
    fn print(&mut self, tokens: &[Token]) -> usize {
        let spells = |at: usize, symbols: &str| {
            symbols
                .chars()
                .enumerate()
                .all(|(next, it)| tokens.get(at + next) == Some(&Token::Symbol(it)))
        };
        match &tokens[0] {
            Token::Word(word) if let Some(keyword) = self.keyword(word, tokens.get(1)) => {
                // A string's character set is printed with the string.
                if !["_utf8mb4", "_utf8"].contains(&keyword.as_str()) {
                    return self.word(&keyword, tokens.get(1));
                }
            }
            Token::Word(name) | Token::Name(name) => {
                let arrow = ["->>", "->"].into_iter().find(|arrow| spells(1, arrow));
                if let Some((arrow, Some(Token::Text(path)))) =
                    arrow.map(|it| (it, tokens.get(1 + it.len())))
                {
                    let part =
                        format!("json_extract({}, _utf8mb4{})", quote_name(name), quote_text(path));
                    self.value(&if arrow == "->" { part } else { format!("json_unquote({part})") });
                    return 2 + arrow.len();
                }
                self.value(&quote_name(name));
            }
            Token::Text(text) => self.value(&format!("_utf8mb4{}", quote_text(text))),
            Token::Number(digits) => self.value(digits),
            Token::Bytes(bytes) => self.value(&format!("x'{}'", hex::encode(bytes))),
            Token::Symbol('(') => self.open(Within::Value),
            Token::Symbol(')') => {
                (self.is_glued, _) = (true, self.open.pop());
                self.value(")");
            }
            Token::Symbol(',') => {
                self.is_glued = true;
                self.piece(",", self.open.last().is_some_and(|it| *it != Within::Value));
            }
            Token::Symbol(symbol) => {
                let single = symbol.to_string();
                let long = OPERATORS.into_iter().find(|(written, _)| spells(0, written));
                let (written, stored) = long.unwrap_or((&single, &single));
                let is_tight = self.style == Style::Partition && self.is_after_value;
                self.is_glued |= is_tight;
                // Two minus signs must not come to look like a comment.
                self.piece(stored, (is_tight || !self.is_after_value) && !spells(1, "-"));
                return written.len();
            }
        }
        1
    }

    /// The word in lower case, unless it is a column's name.
    fn keyword(&self, word: &str, next: Option<&Token>) -> Option<String> {
        let word = word.to_lowercase();
        let leads = match next {
            Some(Token::Symbol('(') | Token::Text(_)) => true,
            Some(Token::Word(next)) => next.eq_ignore_ascii_case("from"),
            _ => false,
        };
        let is_in_type = self.open.last() == Some(&Within::Type);
        (self.is_after_value || leads || is_in_type || KEYWORDS.contains(&word.as_str()))
            .then_some(word)
    }

    fn word(&mut self, word: &str, next: Option<&Token>) -> usize {
        let is_call = !self.is_after_value && !KEYWORDS.contains(&word);
        let shown = if self.style == Style::Partition { word.to_uppercase() } else { word.into() };
        if let (Some(within), "as") = (self.open.last_mut(), word) {
            *within = Within::Type;
        }
        match next {
            Some(Token::Symbol('(')) if is_call || word == "in" => {
                self.piece(&shown, is_call);
                let is_in_type = self.open.last() == Some(&Within::Type);
                self.open(if word == "in" || is_in_type { Within::List } else { Within::Value });
                2
            }
            Some(Token::Text(text)) if is_call && self.open.last() != Some(&Within::Type) => {
                self.value(&format!("{shown} {}", quote_text(text)));
                2
            }
            _ => {
                self.piece(&shown, false);
                self.is_after_value = VALUE_ENDS.contains(&word);
                1
            }
        }
    }

    fn open(&mut self, within: Within) {
        self.piece("(", true);
        self.open.push(within);
    }

    fn value(&mut self, text: &str) {
        self.piece(text, false);
        self.is_after_value = true;
    }

    fn piece(&mut self, text: &str, glues_next: bool) {
        self.text += if self.is_glued { "" } else { " " };
        self.text += text;
        (self.is_glued, self.is_after_value) = (glues_next, false);
    }
}
