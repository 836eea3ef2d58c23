//! Byte strings.
//!
//! The memcomparable form is a run of 8-byte groups. Each is followed by 0xFF less the number of
//! zeros that pad it, and the first padded group is the last. PD's region bounds have this form too.

use super::{number, take, take_array};
use crate::{Error, Result};

const GROUP: usize = 8;
const FULL_GROUP: u8 = 0xff;

/// Appends a memcomparable byte string.
#[inline]
pub fn encode(value: &[u8], out: &mut Vec<u8>) {
    let (groups, rest) = value.as_chunks::<GROUP>();
    out.reserve((groups.len() + 1) * (GROUP + 1));
    for group in groups {
        out.extend_from_slice(group);
        out.push(FULL_GROUP);
    }
    let mut last = [0; GROUP + 1];
    last[..rest.len()].copy_from_slice(rest);
    last[GROUP] = FULL_GROUP - (GROUP - rest.len()) as u8;
    out.extend_from_slice(&last);
}

/// Reads a memcomparable byte string.
pub fn decode(input: &mut &[u8]) -> Result<Vec<u8>> {
    let mut value = Vec::new();
    decode_into(input, &mut value)?;
    Ok(value)
}

/// Reads a memcomparable byte string and appends its bytes to `out`.
pub fn decode_into(input: &mut &[u8], out: &mut Vec<u8>) -> Result<()> {
    for_each_group(input, |group| out.extend_from_slice(group))
}

/// Passes over a memcomparable byte string.
pub fn skip(input: &mut &[u8]) -> Result<()> {
    for_each_group(input, |_| ())
}

fn for_each_group(input: &mut &[u8], mut visit: impl FnMut(&[u8])) -> Result<()> {
    loop {
        let [group @ .., marker] = take_array::<{ GROUP + 1 }>(input)?;
        let (bytes, padding) = GROUP
            .checked_sub(usize::from(FULL_GROUP - marker))
            .map(|length| group.split_at(length))
            .filter(|(_, padding)| padding.iter().all(|&byte| byte == 0))
            .ok_or_else(|| Error::corrupt("a string in a key is badly padded"))?;
        visit(bytes);
        if !padding.is_empty() {
            return Ok(());
        }
    }
}

/// Appends a byte string after its length. This form does not sort.
pub fn encode_compact(value: &[u8], out: &mut Vec<u8>) {
    number::encode_varint(value.len() as i64, out);
    out.extend_from_slice(value);
}

/// Reads what [`encode_compact`] wrote.
pub fn decode_compact<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = usize::try_from(number::decode_varint(input)?)
        .map_err(|_| Error::corrupt("a string has a negative length"))?;
    take(input, length)
}
