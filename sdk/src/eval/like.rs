//! LIKE, a character at a time.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;

use super::{Broadcast, broadcast_len, cast};
use crate::{Collation, Result};

/// Whether each text matches its pattern, as [`Expr::Like`](crate::expr::Expr::Like) describes.
/// An array of one value stands for every row.
pub fn like(
    texts: &ArrayRef,
    patterns: &ArrayRef,
    collation: Option<&Collation>,
) -> Result<BooleanArray> {
    let (texts, patterns) =
        (cast(texts, &DataType::Utf8View)?, cast(patterns, &DataType::Utf8View)?);
    let Some(collation) = collation.filter(|collation| !collation.is_binary()) else {
        return Ok(arrow::compute::like(&Broadcast(&texts), &Broadcast(&patterns))?);
    };
    let (texts, patterns) = (texts.as_string_view(), patterns.as_string_view());
    let answers = (0..broadcast_len(texts, patterns)).map(|row| {
        let (i, j) = (row.min(texts.len() - 1), row.min(patterns.len() - 1));
        (texts.is_valid(i) && patterns.is_valid(j))
            .then(|| matches(texts.value(i), patterns.value(j), collation))
    });
    Ok(answers.collect())
}

enum Part {
    Any,
    One,
    Weight(Vec<u8>),
}

fn matches(text: &str, pattern: &str, collation: &Collation) -> bool {
    let weight = |character: char| {
        let mut key = Vec::new();
        collation.append_key(character.encode_utf8(&mut [0; 4]), &mut key);
        key
    };
    let mut parts = Vec::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        parts.push(match character {
            '%' => Part::Any,
            '_' => Part::One,
            '\\' => Part::Weight(weight(characters.next().unwrap_or('\\'))),
            other => Part::Weight(weight(other)),
        });
    }
    let text: Vec<_> = text.chars().map(weight).collect();
    // On a mismatch, only the last `%` needs to take one more character.
    let (mut at, mut part, mut last_any) = (0, 0, None);
    while at < text.len() {
        match (parts.get(part), last_any) {
            (Some(Part::Any), _) => (part, last_any) = (part + 1, Some((part + 1, at))),
            (Some(Part::One), _) => (part, at) = (part + 1, at + 1),
            (Some(Part::Weight(wanted)), _) if *wanted == text[at] => {
                (part, at) = (part + 1, at + 1)
            }
            (_, Some((after, taken))) => {
                (part, at, last_any) = (after, taken + 1, Some((after, taken + 1)));
            }
            (_, None) => return false,
        }
    }
    parts[part..].iter().all(|part| matches!(part, Part::Any))
}
