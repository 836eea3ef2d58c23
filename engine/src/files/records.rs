//! The records of a CSV file, with what tells NULL from text: whether a field was in quotes.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use connector_sdk::{Error, Result};
use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::text::CSV_NULL;

pub(super) struct Records {
    input: BufReader<File>,
    parser: Reader,
    /// The current record's fields, one after another, and then room for more.
    bytes: Vec<u8>,
    fields: Vec<(Range<usize>, bool)>,
    /// The line on which the current record ends.
    pub line: u64,
}

impl Records {
    pub fn open(path: &str, separator: u8) -> Result<Self> {
        let input = BufReader::with_capacity(1 << 16, File::open(path).map_err(Error::invalid)?);
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Ok(Self { input, parser, bytes: vec![0; 1024], fields: Vec::new(), line: 0 })
    }

    /// Moves to the next record that is not blank. False at the end of the file.
    pub fn advance(&mut self) -> Result<bool> {
        while self.read_record()? {
            let is_blank = |(range, quoted): &(Range<usize>, bool)| {
                !quoted && self.bytes[range.clone()].trim_ascii().is_empty()
            };
            if !self.fields.iter().all(is_blank) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// The current record's fields. `None` is NULL.
    pub fn fields(&self) -> impl Iterator<Item = Result<Option<&str>>> {
        self.fields.iter().map(|(range, quoted)| {
            let text = str::from_utf8(&self.bytes[range.clone()]);
            let text = text.map_err(|_| {
                Error::invalid(format!("line {} is not UTF-8; save the file as UTF-8", self.line))
            })?;
            Ok((*quoted || text != CSV_NULL).then_some(text))
        })
    }

    fn read_record(&mut self) -> Result<bool> {
        self.fields.clear();
        let (mut start, mut end) = (0, 0);
        // The field's quotes so far, and whether it began with one.
        let (mut quotes, mut quoted) = (0, None);
        loop {
            self.line = self.parser.line();
            let input = self.input.fill_buf().map_err(Error::invalid)?;
            if input.is_empty() && quoted == Some(true) && quotes % 2 == 1 {
                return Err(Error::invalid(format!(
                    "a quote is still open at the end of the file, on line {}",
                    self.line
                )));
            }
            let (result, read, written) = self.parser.read_field(input, &mut self.bytes[end..]);
            let first = input[..read].iter().find(|byte| !matches!(byte, b'\r' | b'\n'));
            quoted = quoted.or(first.map(|byte| *byte == b'"'));
            if quoted == Some(true) {
                quotes += input[..read].iter().filter(|byte| **byte == b'"').count();
            }
            self.line = self.parser.line() - u64::from(input[..read].ends_with(b"\n"));
            self.input.consume(read);
            end += written;
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.bytes.resize(self.bytes.len() * 2, 0),
                ReadFieldResult::End => return Ok(false),
                ReadFieldResult::Field { record_end } => {
                    self.fields.push((start..end, quoted == Some(true)));
                    if record_end {
                        return Ok(true);
                    }
                    (start, quotes, quoted) = (end, 0, None);
                }
            }
        }
    }
}
