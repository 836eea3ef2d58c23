//! Binary JSON: a type byte, and then the value, little-endian.
//!
//! ```text
//! array    <count: u32> <size: u32> (<type> <offset, or a literal: u32>)* <values>
//! object   <count: u32> <size: u32> (<offset: u32> <length: u16>)* (<type> <offset>)* <keys> <values>
//! ```

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{DateTime, TimeKind, duration_text, number, take, take_array};
use crate::{Error, Result};

const OBJECT: u8 = 0x01;
const ARRAY: u8 = 0x03;
const LITERAL: u8 = 0x04;
const SIGNED: u8 = 0x09;
const UNSIGNED: u8 = 0x0a;
const FLOAT: u8 = 0x0b;
const STRING: u8 = 0x0c;
const OPAQUE: u8 = 0x0d;
const DATE: u8 = 0x0e;
const DATETIME: u8 = 0x0f;
const TIMESTAMP: u8 = 0x10;
const DURATION: u8 = 0x11;

const HEADER: usize = 8;
const KEY_ENTRY: usize = 6;
const VALUE_ENTRY: usize = 5;
/// TiDB stores no document that nests deeper.
const DEEPEST: usize = 100;

/// The length of the value at the front of `json`, with its type byte.
pub(super) fn length(json: &[u8]) -> Result<usize> {
    let mut rest = json;
    let [json_type] = take_array(&mut rest)?;
    let body = match json_type {
        OBJECT | ARRAY => {
            // The size counts from the element count that precedes it.
            let [_, _, _, _, size @ ..] = take_array::<HEADER>(&mut { rest })?;
            u32::from_le_bytes(size).into()
        }
        LITERAL => 1,
        STRING => number::decode_uvarint(&mut rest)?,
        OPAQUE => {
            take(&mut rest, 1)?;
            number::decode_uvarint(&mut rest)?
        }
        DURATION => 12,
        SIGNED | UNSIGNED | FLOAT | DATE | DATETIME | TIMESTAMP => 8,
        _ => return Err(unknown(json_type)),
    };
    Ok(usize::try_from(body).unwrap_or(usize::MAX).saturating_add(json.len() - rest.len()))
}

fn unknown(json_type: u8) -> Error {
    Error::corrupt(format_args!("unknown JSON type {json_type:#04x}"))
}

/// Appends the text that TiDB prints for a value.
pub fn append_text(mut json: &[u8], out: &mut String) -> Result<()> {
    let [json_type] = take_array(&mut json)?;
    print(json_type, json, Place::default(), out)
}

/// The same text, but `1.0` stays `1.0`, so that [`from_text`] makes a float of it again.
pub fn to_exact_text(mut json: &[u8]) -> Result<String> {
    let ([json_type], mut text) = (take_array(&mut json)?, String::new());
    print(json_type, json, Place { depth: 0, marks_floats: true }, &mut text).map(|()| text)
}

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    marks_floats: bool,
}

fn print(json_type: u8, mut body: &[u8], place: Place, out: &mut String) -> Result<()> {
    let body = &mut body;
    let _ = match json_type {
        OBJECT | ARRAY => {
            let inside = Place { depth: place.depth + 1, ..place };
            return print_members(json_type == OBJECT, body, inside, out);
        }
        LITERAL => out.write_str(match take_array(body)? {
            [0] => "null",
            [1] => "true",
            _ => "false",
        }),
        SIGNED => write!(out, "{}", i64::from_le_bytes(take_array(body)?)),
        UNSIGNED => write!(out, "{}", u64::from_le_bytes(take_array(body)?)),
        FLOAT => match f64::from_le_bytes(take_array(body)?) {
            float if place.marks_floats => write!(out, "{float:?}"),
            huge if huge.abs() >= 1e21 => out.write_str(&format!("{huge:e}").replace('e', "e+")),
            tiny if tiny != 0.0 && tiny.abs() < 1e-6 => write!(out, "{tiny:e}"),
            plain => write!(out, "{plain}"),
        },
        STRING => return sized(body).map(|text| print_string(text, out)),
        OPAQUE => {
            let [code] = take_array(body)?;
            write!(out, "\"base64:type{code}:{}\"", BASE64_STANDARD.encode(sized(body)?))
        }
        DATE | DATETIME | TIMESTAMP => {
            let kind = if json_type == DATE { TimeKind::Date } else { TimeKind::DateTime(6) };
            let time = DateTime::from_chunk(u64::from_le_bytes(take_array(body)?));
            write!(out, "\"{}\"", time.to_text(kind))
        }
        DURATION => write!(out, "\"{}\"", duration_text(i64::from_le_bytes(take_array(body)?))),
        _ => return Err(unknown(json_type)),
    };
    Ok(())
}

fn sized<'a>(body: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = number::decode_uvarint(body)?;
    take(body, usize::try_from(length).unwrap_or(usize::MAX))
}

fn print_members(is_object: bool, whole: &[u8], inside: Place, out: &mut String) -> Result<()> {
    let malformed = || Error::corrupt("a JSON document is malformed");
    let mut rest = whole;
    let count = u32::from_le_bytes(take_array(&mut rest)?) as usize;
    let size = u32::from_le_bytes(take_array(&mut rest)?) as usize;
    let whole = whole.get(..size).filter(|_| inside.depth <= DEEPEST).ok_or_else(malformed)?;
    let mut keys = take(&mut rest, if is_object { count.saturating_mul(KEY_ENTRY) } else { 0 })?;
    let at = |offset| whole.get(u32::from_le_bytes(offset) as usize..).ok_or_else(malformed);
    // Values follow one another, so damaged offsets cannot make one be printed over and over.
    let mut unread = whole.len();
    out.push(if is_object { '{' } else { '[' });
    for (position, [json_type, place @ ..]) in take(&mut rest, count.saturating_mul(VALUE_ENTRY))?
        .as_chunks::<VALUE_ENTRY>()
        .0
        .iter()
        .enumerate()
    {
        out.push_str(if position == 0 { "" } else { ", " });
        if is_object {
            let mut key = at(take_array(&mut keys)?)?;
            print_string(take(&mut key, u16::from_le_bytes(take_array(&mut keys)?).into())?, out);
            out.push_str(": ");
        }
        let value = if *json_type == LITERAL { &place[..] } else { at(*place)? };
        if let (OBJECT | ARRAY, Some([_, _, _, _, size @ ..])) =
            (*json_type, value.first_chunk::<HEADER>())
        {
            unread =
                unread.checked_sub(u32::from_le_bytes(*size) as usize + 1).ok_or_else(malformed)?;
        }
        print(*json_type, value, inside, out)?;
    }
    out.push(if is_object { '}' } else { ']' });
    Ok(())
}

fn print_string(bytes: &[u8], out: &mut String) {
    out.push('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => out.extend(['\\', character]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                ..' ' | '\u{2028}' | '\u{2029}' => {
                    out.push_str(&format!("\\u{:04x}", u32::from(character)))
                }
                _ => out.push(character),
            }
        }
        chunk.invalid().iter().for_each(|_| out.push_str("\\ufffd"));
    }
    out.push('"');
}

/// The binary form of a document's text.
pub fn from_text(text: &str) -> Result<Vec<u8>> {
    let document = serde_json::from_str(text)
        .map_err(|error| Error::invalid(format_args!("'{text:.80}' is not JSON: {error}")))?;
    let (json_type, body) = encode(&document, 1)?;
    Ok([&[json_type], &body[..]].concat())
}

fn encode(value: &Value, depth: usize) -> Result<(u8, Vec<u8>)> {
    Ok(match value {
        _ if depth > DEEPEST => {
            return Err(Error::invalid(format_args!("JSON nests deeper than {DEEPEST} levels")));
        }
        Value::Null => (LITERAL, vec![0]),
        Value::Bool(truth) => (LITERAL, vec![if *truth { 1 } else { 2 }]),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => (SIGNED, signed.to_le_bytes().into()),
            (_, Some(unsigned)) => (UNSIGNED, unsigned.to_le_bytes().into()),
            _ => (FLOAT, number.as_f64().unwrap_or_default().to_le_bytes().into()),
        },
        Value::String(text) => {
            let mut body = Vec::new();
            number::encode_uvarint(text.len() as u64, &mut body);
            body.extend_from_slice(text.as_bytes());
            (STRING, body)
        }
        Value::Array(elements) => (ARRAY, encode_members(&[], elements.iter().collect(), depth)?),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_key(|(key, _)| *key);
            let (keys, values): (Vec<_>, _) = members.into_iter().unzip();
            (OBJECT, encode_members(&keys, values, depth)?)
        }
    })
}

fn encode_members(keys: &[&String], values: Vec<&Value>, depth: usize) -> Result<Vec<u8>> {
    let too_long = |_| Error::invalid("a JSON document or one of its keys is too long");
    let start = HEADER + keys.len() * KEY_ENTRY + values.len() * VALUE_ENTRY;
    let end = |contents: &[u8]| {
        u32::try_from(start + contents.len()).map(u32::to_le_bytes).map_err(too_long)
    };
    let (mut entries, mut contents) = (Vec::new(), Vec::new());
    for key in keys {
        entries.extend(end(&contents)?);
        entries.extend(u16::try_from(key.len()).map_err(too_long)?.to_le_bytes());
        contents.extend_from_slice(key.as_bytes());
    }
    for value in &values {
        let (json_type, body) = encode(value, depth + 1)?;
        entries.push(json_type);
        if json_type == LITERAL {
            entries.extend([body[0], 0, 0, 0]);
        } else {
            entries.extend(end(&contents)?);
            contents.extend(body);
        }
    }
    Ok([&(values.len() as u32).to_le_bytes()[..], &end(&contents)?, &entries, &contents].concat())
}
