//! The value of an index entry.
//!
//! ```text
//! integer handle, nothing else   <handle>, or '0'
//! integer handle                 <tail length> [<partition>] [<restore data>] <handle, or padding>
//! common handle                  0 <version> [<handle>] [<partition>] [<restore data>]
//! ```
//!
//! The handle is here only if the entry is *distinct*: in a unique index, and with no NULL.
//! Otherwise it ends the key.

use super::FORMAT_2;
use crate::codec::{number, take, take_array};
use crate::key::Handle;
use crate::{Error, Result};

const VERSION_FLAG: u8 = 0x7d;
const PARTITION_FLAG: u8 = 0x7e;
const COMMON_HANDLE_FLAG: u8 = 0x7f;
const NOTHING: u8 = b'0';
/// Anything shorter than this is of the first layout, but for a lone version.
const MIN_TAILED_LENGTH: usize = 10;

/// The parts of an index entry's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IndexValue<'a> {
    /// Whether the table has a common handle of version 1, whose restore data is the shorter kind.
    pub common_handle_v1: bool,
    /// The row's handle, if the entry is distinct.
    pub handle: Option<Handle<'a>>,
    /// The row's partition, in a global index.
    pub partition_id: Option<i64>,
    /// A format 2 [`Row`](super::Row) with what the sort keys in the key have lost, or nothing.
    pub restore_data: &'a [u8],
}

impl<'a> IndexValue<'a> {
    /// Takes a value apart.
    pub fn parse(value: &'a [u8]) -> Result<Self> {
        let common_handle_v1 = matches!(value, [0 | 1, VERSION_FLAG, 1, ..]) && value.len() != 8;
        if !common_handle_v1 && value.len() < MIN_TAILED_LENGTH {
            return Ok(Self { handle: int_handle(value), ..Self::default() });
        }
        let malformed = || Error::corrupt("an index entry's value is malformed");
        let mut rest = value;
        let [tail_length] = take_array(&mut rest)?;
        let body_length = rest.len().checked_sub(tail_length.into()).ok_or_else(malformed)?;
        let (mut body, tail) = rest.split_at(body_length);
        let mut parsed = Self { common_handle_v1, handle: int_handle(tail), ..Self::default() };
        while let Some((&flag, rest)) = body.split_first() {
            if flag == FORMAT_2 {
                parsed.restore_data = body;
                break;
            }
            body = rest;
            match flag {
                VERSION_FLAG => drop(take(&mut body, 1)?),
                PARTITION_FLAG => parsed.partition_id = Some(number::decode_i64(&mut body)?),
                COMMON_HANDLE_FLAG => {
                    let length = u16::from_be_bytes(take_array(&mut body)?);
                    parsed.handle = Some(Handle::Common(take(&mut body, length.into())?));
                }
                _ => return Err(malformed()),
            }
        }
        Ok(parsed)
    }

    /// Appends the value.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        let plain =
            !self.common_handle_v1 && self.partition_id.is_none() && self.restore_data.is_empty();
        match self.handle {
            None if plain => out.push(NOTHING),
            Some(Handle::Int(handle)) if plain => out.extend_from_slice(&handle.to_be_bytes()),
            _ => self.encode_tailed(out)?,
        }
        Ok(())
    }

    fn encode_tailed(&self, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        out.push(0);
        if self.common_handle_v1 {
            out.extend_from_slice(&[VERSION_FLAG, 1]);
        }
        if let Some(Handle::Common(handle)) = self.handle {
            let length = u16::try_from(handle.len())
                .map_err(|_| Error::invalid("a primary key is too long to store"))?;
            out.push(COMMON_HANDLE_FLAG);
            out.extend_from_slice(&length.to_be_bytes());
            out.extend_from_slice(handle);
        }
        if let Some(partition_id) = self.partition_id {
            out.push(PARTITION_FLAG);
            number::encode_i64(partition_id, out);
        }
        out.extend_from_slice(self.restore_data);

        let tail_start = out.len();
        match self.handle {
            Some(Handle::Int(handle)) => out.extend_from_slice(&handle.to_be_bytes()),
            _ if self.common_handle_v1 => {}
            _ => out.resize(tail_start.max(start + MIN_TAILED_LENGTH), 0),
        }
        out[start] = (out.len() - tail_start) as u8;
        Ok(())
    }
}

fn int_handle(bytes: &[u8]) -> Option<Handle<'static>> {
    bytes.first_chunk().map(|&handle| Handle::Int(i64::from_be_bytes(handle)))
}
