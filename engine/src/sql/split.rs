//! Cutting a script into statements, as its lines arrive.

/// Finds the semicolons that end statements, passing over those in quotes and comments.
#[derive(Debug, Default)]
pub struct Splitter {
    pending: String,
    within: Within,
    /// Whether `pending` holds more than comments and space.
    started: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Within {
    #[default]
    Code,
    Quotes(char),
    LineComment,
    BlockComment,
}

impl Splitter {
    /// The statements of a whole script. The last needs no semicolon.
    pub fn split(script: &str) -> Vec<String> {
        let mut splitter = Self::default();
        let mut statements = splitter.push(script);
        statements.extend(splitter.finish());
        statements
    }

    /// Takes in whole lines, and gives the statements that they complete.
    pub fn push(&mut self, lines: &str) -> Vec<String> {
        let mut statements = Vec::new();
        let mut characters = lines.char_indices();
        while let Some((at, character)) = characters.next() {
            let rest = &lines[at..];
            let dashes = rest
                .strip_prefix("--")
                .is_some_and(|after| after.chars().next().is_none_or(char::is_whitespace));
            let (within, takes_two) = match (self.within, character) {
                (Within::Code, ';') => {
                    statements.extend(self.finish());
                    continue;
                }
                (Within::Code, '\'' | '"' | '`') => (Within::Quotes(character), false),
                (Within::Code, _) if dashes || character == '#' => (Within::LineComment, false),
                (Within::Code, _) if rest.starts_with("/*") => (Within::BlockComment, true),
                (Within::Quotes(quote), '\\') if quote != '`' => (self.within, true),
                (Within::Quotes(quote), _) if quote == character => (Within::Code, false),
                (Within::LineComment, '\n') => (Within::Code, false),
                (Within::BlockComment, _) if rest.starts_with("*/") => (Within::Code, true),
                (same, _) => (same, false),
            };
            let is_code =
                self.within == Within::Code && matches!(within, Within::Code | Within::Quotes(_));
            // MySQL runs the text of a comment that starts with `!`.
            let is_run = self.within == Within::Code && rest.starts_with("/*!");
            self.started |= (is_code && !character.is_whitespace()) || is_run;
            self.within = within;
            self.pending.push(character);
            if takes_two {
                self.pending.extend(characters.next().map(|(_, second)| second));
            }
        }
        statements
    }

    /// Whether a statement has begun and not ended.
    pub fn is_pending(&self) -> bool {
        self.started || self.within == Within::BlockComment
    }

    /// Gives the statement that has begun, if any, and starts afresh.
    pub fn finish(&mut self) -> Option<String> {
        let is_pending = self.is_pending();
        let Self { pending, .. } = std::mem::take(self);
        is_pending.then(|| pending.trim().to_string())
    }
}
