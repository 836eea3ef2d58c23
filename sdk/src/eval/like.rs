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
    if collation.is_none_or(Collation::is_binary) {
        return Ok(arrow::compute::like(&Broadcast(&texts), &Broadcast(&patterns))?);
    }
    let (texts, patterns) = (texts.as_string_view(), patterns.as_string_view());
    let answers = (0..broadcast_len(texts, patterns)).map(|row| {
        let (i, j) = (row.min(texts.len() - 1), row.min(patterns.len() - 1));
        (texts.is_valid(i) && patterns.is_valid(j))
            .then(|| is_like(texts.value(i), patterns.value(j), collation))
    });
    Ok(answers.collect())
}

/// [`like`] for one text, for a system that takes functions of yours.
pub fn is_like(text: &str, pattern: &str, collation: Option<&Collation>) -> bool {
    let collation = collation.filter(|collation| !collation.is_binary());
    let mut keys = [Vec::new(), Vec::new()];
    let mut is_same = |a: char, b: char| {
        let Some(collation) = collation.filter(|_| a != b) else { return a == b };
        for (character, key) in [a, b].into_iter().zip(&mut keys) {
            key.clear();
            // With a letter after it, a space is not padding and keeps its weight.
            let mut pair = [b'x'; 5];
            let length = character.encode_utf8(&mut pair).len();
            collation.append_key(str::from_utf8(&pair[..=length]).unwrap_or_default(), key);
        }
        keys[0] == keys[1]
    };
    // On a mismatch, only the last `%` needs to take one more character.
    let (mut text, mut pattern, mut last_any) = (text.chars(), pattern.chars(), None);
    loop {
        let matched = match pattern.next() {
            Some('%') => {
                last_any = Some((text.clone(), pattern.clone()));
                true
            }
            Some('_') => text.next().is_some(),
            Some(first) => {
                let wanted = if first == '\\' { pattern.next().unwrap_or(first) } else { first };
                text.next().is_some_and(|found| is_same(found, wanted))
            }
            None if text.as_str().is_empty() => return true,
            None => false,
        };
        if !matched {
            let Some((taken, after)) = &mut last_any else { return false };
            if taken.next().is_none() {
                return false;
            }
            (text, pattern) = (taken.clone(), after.clone());
        }
    }
}
