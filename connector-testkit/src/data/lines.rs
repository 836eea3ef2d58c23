//! Rows as lines of text, which compare whatever Arrow type holds their values.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::ops::Deref;

use connector_sdk::arrow::array::{AsArray, RecordBatch};
use connector_sdk::arrow::datatypes::TimestampNanosecondType;
use connector_sdk::arrow::util::display::{ArrayFormatter, FormatOptions};
use connector_sdk::{Collation, FieldExt, Result, Value};

use crate::outcome::{Checked, broke};

const SHOWN_ROWS: usize = 8;
const SHOWN_CHARACTERS: usize = 240;

/// One line for each row. Two are the same just if their rows are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lines(Vec<String>);

impl Lines {
    pub fn of(batch: &RecordBatch) -> Self {
        Self::under(batch, &[])
    }

    /// With sort keys in place of collated text, where any of several equal values may come.
    pub fn collated(batch: &RecordBatch) -> Result<Self> {
        let fields = batch.schema_ref().fields().iter();
        let collations = fields.map(|field| field.collation().map(Collation::named).transpose());
        Ok(Self::under(batch, &collations.collect::<Result<Vec<_>>>()?))
    }

    fn under(batch: &RecordBatch, collations: &[Option<&Collation>]) -> Self {
        let quoted = FormatOptions::new().with_null("NULL").with_quoted_strings(true);
        let line = |row| {
            let mut line = String::from("(");
            for (number, column) in batch.columns().iter().enumerate() {
                line += if number == 0 { "" } else { ", " };
                let _ = match (Value::at(column, row), collations.get(number)) {
                    (Value::Text(text), Some(Some(collation))) => {
                        let mut key = Vec::new();
                        collation.append_key(text, &mut key);
                        write!(line, "\"{}\"", key.escape_ascii())
                    }
                    (Value::Text(text), _) => write!(line, "{text:?}"),
                    // The two zeros are one value.
                    (Value::Float(float), _) => write!(line, "{:?}", float + 0.0),
                    (Value::Double(float), _) => write!(line, "{:?}", float + 0.0),
                    // A `Value` has only microseconds, and does not quote the text within a list.
                    (Value::Timestamp(_), _)
                        if let Some(nanos) =
                            column.as_primitive_opt::<TimestampNanosecondType>()
                            && nanos.value(row) % 1000 != 0 =>
                    {
                        write!(line, "nanosecond {}", nanos.value(row))
                    }
                    (Value::Other(..), _)
                        if let Ok(nested) = ArrayFormatter::try_new(column, &quoted) =>
                    {
                        write!(line, "{}", nested.value(row))
                    }
                    (other, _) => write!(line, "{other}"),
                };
            }
            line + ")"
        };
        Self((0..batch.num_rows()).map(line).collect())
    }

    pub fn part(&self, start: usize, end: usize) -> Self {
        Self(self[start.min(self.len())..end.min(self.len())].to_vec())
    }

    /// The lines that `other` does not have, or has fewer times.
    pub fn without(&self, other: &Self) -> Self {
        let mut counts = HashMap::<&String, isize>::new();
        other.iter().for_each(|line| *counts.entry(line).or_default() += 1);
        let beyond = self.iter().filter(|line| {
            let count = counts.entry(line).or_default();
            *count -= 1;
            *count < 0
        });
        Self(beyond.cloned().collect())
    }

    /// Requires all of `least`, and nothing beyond `most`, in any order.
    pub fn between(&self, case: impl fmt::Display, least: &Self, most: &Self) -> Checked {
        let (missing, extra) = (least.without(self), self.without(most));
        let expected = match (least.len() == most.len(), missing.is_empty(), extra.is_empty()) {
            (_, true, true) => return Ok(()),
            (true, ..) => least.to_string(),
            (false, false, _) => format!("at least {least}"),
            (false, true, _) => format!("at most {most}"),
        };
        let mut got = self.to_string();
        // A short list shows the difference by itself.
        if most.len().max(self.len()) > SHOWN_ROWS {
            for (label, lines) in [("missing", missing), ("not expected", extra)] {
                got.extend((!lines.is_empty()).then(|| format!("\n{label}: {lines}")));
            }
        }
        Err(broke(case, expected, got))
    }
}

impl Deref for Lines {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} row{}", self.len(), if self.len() == 1 { "" } else { "s" })?;
        for line in self.iter().take(SHOWN_ROWS) {
            let shown: String = line.chars().take(SHOWN_CHARACTERS).collect();
            let cut = line.chars().count().saturating_sub(SHOWN_CHARACTERS);
            write!(
                f,
                "\n  {shown}{}",
                if cut > 0 { format!("… and {cut} more") } else { "".into() }
            )?;
        }
        if self.len() > SHOWN_ROWS { f.write_str("\n  …") } else { Ok(()) }
    }
}

/// Requires the same rows, as often each, in any order.
pub(crate) fn same_rows(
    case: impl fmt::Display,
    expected: &RecordBatch,
    got: &RecordBatch,
) -> Checked {
    let expected = Lines::of(expected);
    Lines::of(got).between(case, &expected, &expected)
}
