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
    separator: u8,
    /// The current record's fields, one after another, and then room for more.
    bytes: Vec<u8>,
    fields: Vec<(Range<usize>, bool)>,
    /// The line on which the current record ends.
    pub line: u64,
}

/// What the bytes of a field have shown so far.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Unknown,
    Bare,
    Open,
    Closed,
}

impl Quoting {
    /// `None` if `byte` cannot come next.
    fn after(self, byte: u8, separator: u8) -> Option<Self> {
        Some(match (self, byte) {
            (Self::Unknown | Self::Closed, b'"') => Self::Open,
            (Self::Open, b'"') => Self::Closed,
            (Self::Bare | Self::Open, _) | (_, b'\r' | b'\n') => self,
            (Self::Unknown, _) => Self::Bare,
            (Self::Closed, _) => return (byte == separator).then_some(self),
        })
    }
}

impl Records {
    pub fn open(path: &str, separator: u8) -> Result<Self> {
        let input = BufReader::with_capacity(1 << 16, File::open(path).map_err(Error::invalid)?);
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Ok(Self { input, parser, separator, bytes: vec![0; 1024], fields: Vec::new(), line: 0 })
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
        let mut quoting = Quoting::Unknown;
        loop {
            self.line = self.parser.line();
            let input = self.input.fill_buf().map_err(Error::invalid)?;
            if input.is_empty() && quoting == Quoting::Open {
                return Err(Error::invalid(format!(
                    "a quote is still open at the end of the file, on line {}",
                    self.line
                )));
            }
            let (result, read, written) = self.parser.read_field(input, &mut self.bytes[end..]);
            // The parser would take a stray quote for the start of a field many lines long.
            let stray = || {
                Error::invalid(format!(
                    "on line {}, text follows a closing quote",
                    self.parser.line()
                ))
            };
            let next = |quoting: Quoting, byte: &u8| quoting.after(*byte, self.separator);
            if quoting != Quoting::Bare {
                quoting = input[..read].iter().try_fold(quoting, next).ok_or_else(stray)?;
            }
            self.line = self.parser.line() - u64::from(input[..read].ends_with(b"\n"));
            self.input.consume(read);
            end += written;
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.bytes.resize(self.bytes.len() * 2, 0),
                ReadFieldResult::End => return Ok(false),
                ReadFieldResult::Field { record_end } => {
                    self.fields.push((start..end, quoting == Quoting::Closed));
                    if record_end {
                        return Ok(true);
                    }
                    (start, quoting) = (end, Quoting::Unknown);
                }
            }
        }
    }
}
