//! Loading a file of keys and values.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use bytes::Bytes;
use connector_tikv_wire::kv::Op;
use flate2::bufread::MultiGzDecoder;

use crate::Error;
use crate::state::State;
use crate::storage::Change;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub fn load(state: &State, path: &Path) -> Result<(), Error> {
    let pairs = read(path).map_err(|reason| Error::Snapshot { path: path.into(), reason })?;
    let commit_ts = state.clock.allocate(2)?;
    let start_ts = commit_ts - 1;
    state.storage.write(|_, changes| {
        let put = |(key, value)| Change::Write { key, value, op: Op::Put, start_ts, commit_ts };
        changes.extend(pairs.into_iter().map(put));
        Ok::<_, Error>(())
    })?;
    state.split_tables();
    Ok(())
}

fn read(path: &Path) -> Result<Vec<(Bytes, Bytes)>, String> {
    let mut file = BufReader::new(File::open(path).map_err(|error| error.to_string())?);
    let gzipped = file.fill_buf().map_err(|error| error.to_string())?.starts_with(&GZIP_MAGIC);
    let text: Box<dyn BufRead> =
        if gzipped { Box::new(BufReader::new(MultiGzDecoder::new(file))) } else { Box::new(file) };
    let mut pairs = Vec::new();
    for (number, line) in (1u64..).zip(text.lines()) {
        let pair = line.map_err(|error| error.to_string()).and_then(|line| parse(&line));
        pairs.extend(pair.map_err(|reason| format!("line {number}: {reason}"))?);
    }
    Ok(pairs)
}

/// A blank line holds no pair, and a key alone has an empty value.
fn parse(line: &str) -> Result<Option<(Bytes, Bytes)>, String> {
    let mut words = line.split_whitespace();
    let Some(key) = words.next() else { return Ok(None) };
    let value = words.next().unwrap_or("");
    if words.next().is_some() {
        return Err("expected only a key and a value".into());
    }
    let decode = |what, word| match hex::decode(word) {
        Ok(bytes) => Ok(Bytes::from(bytes)),
        Err(error) => Err(format!("the {what} is not hex: {error}")),
    };
    Ok(Some((decode("key", key)?, decode("value", value)?)))
}
