//! Functions of JSON text. A part of a document keeps the text that it has there.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::DataType;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Takes::Text;
use super::{Body, Builtin, function};
use crate::{Error, Result};

/// The one function whose result is JSON.
pub const JSON_EXTRACT: &str = "json_extract";
/// Takes JSON, and gives it with a float rounded half to even, as its cast to an integer is.
pub const JSON_ROUNDED: &str = "json rounded";

pub(super) const ALL: &[Builtin] = &[
    function(&[JSON_EXTRACT], 2..=2, &[Text], Body::Whole(text_type, extract)),
    function(&["json_unquote"], 1..=1, &[Text], Body::Whole(text_type, unquote)),
    function(
        &["json_quote"],
        1..=1,
        &[Text],
        Body::Text(|row| serde_json::to_string(row.text(0)?).ok()),
    ),
    function(&[JSON_ROUNDED], 1..=1, &[Text], Body::Text(|row| row.text(0).map(rounded))),
];

enum Step {
    Key(String),
    Index(usize),
    /// Counted back from the last element, which is 0.
    FromLast(usize),
}

fn text_type(_arguments: &[DataType], _second: Option<i64>) -> Result<DataType> {
    Ok(DataType::Utf8View)
}

fn rounded(value: &str) -> String {
    match value.parse::<f64>() {
        Ok(float) if value.contains(['.', 'e', 'E']) => float.round_ties_even().to_string(),
        _ => value.into(),
    }
}

fn parsed<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::invalid(format!("'{text:.80}' is not JSON: {error}")))
}

fn extract(arguments: &[ArrayRef], _to: &DataType) -> Result<ArrayRef> {
    let (documents, paths) = (arguments[0].as_string_view(), arguments[1].as_string_view());
    let (mut known, mut steps) = (None, Vec::new());
    let parts = documents.iter().zip(paths).map(|(document, path)| {
        let (Some(document), Some(path)) = (document, path) else { return Ok(None) };
        if known != Some(path) {
            (known, steps) = (Some(path), self::steps(path)?);
        }
        steps.iter().try_fold(Some(parsed::<&RawValue>(document)?.get()), |part, step| {
            part.map_or(Ok(None), |part| follow(part, step))
        })
    });
    Ok(Arc::new(parts.collect::<Result<StringViewArray>>()?))
}

fn follow<'a>(value: &'a str, step: &Step) -> Result<Option<&'a str>> {
    let elements = || parsed::<Vec<&RawValue>>(value);
    let part = match (step, value.as_bytes().first()) {
        (Step::Key(key), Some(b'{')) => parsed::<BTreeMap<String, &RawValue>>(value)?.remove(key),
        (Step::Index(index), Some(b'[')) => elements()?.into_iter().nth(*index),
        (Step::FromLast(index), Some(b'[')) => elements()?.into_iter().nth_back(*index),
        // Any other value is its own first element but, in TiDB, not its own last.
        (Step::Index(0), _) => return Ok(Some(value)),
        _ => None,
    };
    Ok(part.map(RawValue::get))
}

fn steps(path: &str) -> Result<Vec<Step>> {
    let refusal = || {
        Error::invalid(format!(
            "JSON path '{path:.80}' is not $ followed by .key, .\"key\", [n] and [last - n]"
        ))
    };
    let mut rest = path.trim().strip_prefix('$').ok_or_else(refusal)?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let (step, after) = step(rest.trim_start()).ok_or_else(refusal)?;
        steps.push(step);
        rest = after;
    }
    Ok(steps)
}

fn step(text: &str) -> Option<(Step, &str)> {
    if let Some(inside) = text.strip_prefix('[') {
        let (index, rest) = inside.split_once(']')?;
        let step = match index.trim().strip_prefix("last").map(str::trim) {
            None => Step::Index(index.trim().parse().ok()?),
            Some("") => Step::FromLast(0),
            Some(less) => Step::FromLast(less.strip_prefix('-')?.trim().parse().ok()?),
        };
        return Some((step, rest));
    }
    let text = text.strip_prefix('.')?.trim_start();
    if text.starts_with('"') {
        let mut keys = serde_json::Deserializer::from_str(text).into_iter();
        return Some((Step::Key(keys.next()?.ok()?), &text[keys.byte_offset()..]));
    }
    let (key, rest) = text.split_at(text.find(['.', '[', ' ']).unwrap_or(text.len()));
    (!key.is_empty() && !key.contains('*')).then(|| (Step::Key(key.into()), rest))
}

fn unquote(arguments: &[ArrayRef], _to: &DataType) -> Result<ArrayRef> {
    let texts = arguments[0].as_string_view().iter().map(|text| match text {
        Some(quoted) if quoted.len() > 1 && quoted.starts_with('"') && quoted.ends_with('"') => {
            parsed::<String>(quoted).map(Some)
        }
        other => Ok(other.map(String::from)),
    });
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}
