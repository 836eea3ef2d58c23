//! Functions of text. Positions and lengths count characters, from 1.

use super::Takes::{Bytes, Integer, Text};
use super::{Body, Builtin, Row, function};
use crate::Value;

/// A longer result is NULL, as it is past TiDB's default `max_allowed_packet`.
const LONGEST: usize = 64 << 20;
const ANY: usize = usize::MAX;

pub(super) const ALL: &[Builtin] = &[
    function(
        &["length", "octet_length"],
        1..=1,
        &[Bytes],
        Body::Integer(|row| Some(bytes(row)?.len() as i64)),
    ),
    function(
        &["ascii"],
        1..=1,
        &[Bytes],
        Body::Integer(|row| Some(bytes(row)?.first().map_or(0, |byte| (*byte).into()))),
    ),
    function(
        &["char_length", "character_length"],
        1..=1,
        &[Text],
        Body::Integer(|row| Some(row.text(0)?.chars().count() as i64)),
    ),
    function(
        &["instr"],
        2..=2,
        &[Text],
        Body::Integer(|row| Some(position(row.text(1)?, row.text(0)?))),
    ),
    function(
        &["locate"],
        2..=2,
        &[Text],
        Body::Integer(|row| Some(position(row.text(0)?, row.text(1)?))),
    ),
    function(
        &["concat"],
        1..=ANY,
        &[Text],
        Body::Text(|row| {
            (0..row.len())
                .map(|part| row.text(part))
                .collect::<Option<String>>()
                .filter(|all| all.len() <= LONGEST)
        }),
    ),
    function(&["concat_ws"], 2..=ANY, &[Text], Body::Text(concat_ws)),
    function(
        &["upper", "ucase"],
        1..=1,
        &[Text],
        Body::Text(|row| Some(row.text(0)?.chars().map(upper).collect())),
    ),
    function(
        &["lower", "lcase"],
        1..=1,
        &[Text],
        Body::Text(|row| Some(row.text(0)?.chars().map(lower).collect())),
    ),
    function(
        &["reverse"],
        1..=1,
        &[Text],
        Body::Text(|row| Some(row.text(0)?.chars().rev().collect())),
    ),
    function(
        &["left"],
        2..=2,
        &[Text, Integer],
        Body::Text(|row| Some(row.text(0)?.chars().take(count(row, 1)?).collect())),
    ),
    function(&["right"], 2..=2, &[Text, Integer], Body::Text(right)),
    function(&["substring", "substr", "mid"], 2..=3, &[Text, Integer], Body::Text(substring)),
    function(&["substring_index"], 3..=3, &[Text, Text, Integer], Body::Text(substring_index)),
    function(&["replace"], 3..=3, &[Text], Body::Text(replace)),
    function(&["repeat"], 2..=2, &[Text, Integer], Body::Text(repeat)),
    function(
        &["lpad"],
        3..=3,
        &[Text, Integer, Text],
        Body::Text(|row| padded(row).map(|(text, pad)| pad + &text)),
    ),
    function(
        &["rpad"],
        3..=3,
        &[Text, Integer, Text],
        Body::Text(|row| padded(row).map(|(text, pad)| text + &pad)),
    ),
    function(
        &["ltrim"],
        1..=2,
        &[Text],
        Body::Text(|row| Some(row.text(0)?.trim_start_matches(cut(row)?).into())),
    ),
    function(
        &["rtrim"],
        1..=2,
        &[Text],
        Body::Text(|row| Some(row.text(0)?.trim_end_matches(cut(row)?).into())),
    ),
];

fn bytes<'a>(row: &'a Row) -> Option<&'a [u8]> {
    if let Value::Bytes(bytes) = row.value(0) { Some(bytes) } else { None }
}

/// A negative count is none.
fn count(row: &Row, argument: usize) -> Option<usize> {
    Some(row.integer(argument)?.clamp(0, usize::MAX as i128) as usize)
}

fn cut<'a>(row: &'a Row) -> Option<&'a str> {
    if row.len() == 1 { Some(" ") } else { row.text(1) }
}

fn position(part: &str, text: &str) -> i64 {
    text.find(part).map_or(0, |at| text[..at].chars().count() as i64 + 1)
}

fn concat_ws(row: &Row) -> Option<String> {
    Some((1..row.len()).filter_map(|part| row.text(part)).collect::<Vec<_>>().join(row.text(0)?))
}

/// Unicode's simple mapping, of one character to one. By the full one, `İ` would gain a dot.
fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// The same. `ß` has no single capital and stays, but a Greek letter with a iota below has one.
fn upper(character: char) -> char {
    let after = |places| char::from_u32(u32::from(character) + places);
    let capital = match character {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => after(8),
        'ᾳ' | 'ῃ' | 'ῳ' => after(9),
        _ => Some(character.to_uppercase()).filter(|it| it.len() == 1).and_then(|mut it| it.next()),
    };
    capital.unwrap_or(character)
}

fn right(row: &Row) -> Option<String> {
    let text = row.text(0)?;
    Some(text.chars().skip(text.chars().count().saturating_sub(count(row, 1)?)).collect())
}

/// A negative position counts from the end. Position 0, or one before the start, gives nothing.
fn substring(row: &Row) -> Option<String> {
    let (text, position) = (row.text(0)?, row.integer(1)?);
    let length = if row.len() == 3 { count(row, 2)? } else { usize::MAX };
    let skipped = if position > 0 { position - 1 } else { text.chars().count() as i128 + position };
    Some(text.chars().skip(usize::try_from(skipped).unwrap_or(usize::MAX)).take(length).collect())
}

/// The text before a delimiter's nth occurrence, or for a negative n after its nth from the end.
fn substring_index(row: &Row) -> Option<String> {
    let (text, delimiter, wanted) = (row.text(0)?, row.text(1)?, row.integer(2)?);
    if delimiter.is_empty() {
        return Some(String::new());
    }
    let parts: Vec<_> = text.split(delimiter).collect();
    let kept = wanted.unsigned_abs().min(parts.len() as u128) as usize;
    Some(if wanted > 0 { &parts[..kept] } else { &parts[parts.len() - kept..] }.join(delimiter))
}

fn replace(row: &Row) -> Option<String> {
    let (text, from, to) = (row.text(0)?, row.text(1)?, row.text(2)?);
    if from.is_empty() {
        return Some(text.into());
    }
    (text.matches(from).count().checked_mul(to.len())? <= LONGEST).then(|| text.replace(from, to))
}

fn repeat(row: &Row) -> Option<String> {
    let (text, times) = (row.text(0)?, count(row, 1)?);
    (text.len().checked_mul(times)? <= LONGEST).then(|| text.repeat(times))
}

/// The text cut to the length, and the padding that brings it up to it.
fn padded(row: &Row) -> Option<(String, String)> {
    let length = usize::try_from(row.integer(1)?).ok().filter(|length| *length <= LONGEST / 4)?;
    let (text, pad): (String, _) = (row.text(0)?.chars().take(length).collect(), row.text(2)?);
    let missing = length - text.chars().count();
    (missing == 0 || !pad.is_empty()).then(|| (text, pad.chars().cycle().take(missing).collect()))
}
