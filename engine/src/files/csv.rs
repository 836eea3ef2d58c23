//! A CSV file as a table. Its first record names the columns.
//!
//! A column's type comes from all of its values, and is one that loses none of them: `0.1` is a
//! decimal, and `007` is text.

use std::collections::HashSet;
use std::sync::Arc;

use connector_sdk::arrow::array::{
    ArrayRef, BinaryViewArray, RecordBatch, StringViewBuilder, new_null_array,
};
use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use connector_sdk::{Error, Result, Table, eval, table_from_fn};

use super::Retyped;
use super::records::Records;
use crate::meaning::FILE_COLUMN;

const BATCH_ROWS: usize = 8192;
/// A double holds every integer of this many digits.
const DOUBLE_DIGITS: usize = 15;

pub(super) async fn open(path: &str, separator: u8, retyped: &Retyped) -> Result<Arc<dyn Table>> {
    let (path, retyped) = (path.to_string(), retyped.clone());
    tokio::task::spawn_blocking(move || {
        let schema = infer(&path, separator, &retyped)?;
        Ok(table_from_fn(schema.clone(), move || {
            let (schema, path) = (schema.clone(), path.clone());
            let mut file = Some(Csv::open(&path, separator));
            std::iter::from_fn(move || {
                let batch = file.take()?.and_then(|mut csv| {
                    let batch = csv.batch(&schema)?;
                    file = (batch.num_rows() == BATCH_ROWS).then_some(Ok(csv));
                    Ok(batch)
                });
                Some(batch.map_err(|error| error.context(&path)))
            })
        }))
    })
    .await?
}

struct Csv {
    records: Records,
    names: Vec<String>,
}

impl Csv {
    fn open(path: &str, separator: u8) -> Result<Self> {
        let mut records = Records::open(path, separator)?;
        if !records.advance()? {
            return Err(Error::invalid("the file is empty; its first line must name the columns"));
        }
        let is_spaced = records.len() > 1
            && records
                .fields()
                .skip(1)
                .all(|name| matches!(name, Ok(Some(name)) if name.starts_with(' ')));
        let names = records.fields().map(|name| Ok(name?.unwrap_or_default().trim().to_string()));
        let names = names.collect::<Result<Vec<_>>>()?;
        let in_header = |what: String| {
            Err(Error::invalid(format!("the header on line {} {what}", records.line)))
        };
        if is_spaced {
            return in_header(
                "has a space after each separator, so values may have one that is not theirs"
                    .into(),
            );
        }
        let mut seen = HashSet::new();
        for (position, name) in names.iter().enumerate() {
            let other_separator =
                name.chars().find(|character| [';', '\t', '|', ','].contains(character));
            match other_separator.filter(|_| names.len() == 1) {
                Some(other) => {
                    return in_header(format!(
                        "is separated by {other:?}, not by {:?}",
                        char::from(separator)
                    ));
                }
                None if name.is_empty() => {
                    return in_header(format!(
                        "has no name for column {}, or is a title",
                        position + 1
                    ));
                }
                None if !seen.insert(name.to_lowercase()) => {
                    return in_header(format!("names two columns {name}"));
                }
                None => {}
            }
        }
        Ok(Self { records, names })
    }

    fn advance(&mut self) -> Result<bool> {
        let more = self.records.advance()?;
        if more && self.records.len() != self.names.len() {
            let (line, found, header) =
                (self.records.line, self.records.len(), self.names.join(", "));
            let wanted = self.names.len();
            return Err(Error::invalid(format!(
                "line {line} has {found} fields, but the header has {wanted}: {header}"
            )));
        }
        Ok(more)
    }

    fn batch(&mut self, schema: &SchemaRef) -> Result<RecordBatch> {
        let mut columns: Vec<_> = self.names.iter().map(|_| StringViewBuilder::new()).collect();
        let mut rows = 0;
        while rows < BATCH_ROWS && self.advance()? {
            for ((text, column), field) in
                self.records.fields().zip(&mut columns).zip(schema.fields())
            {
                column.append_option(text?.filter(|text| {
                    field.data_type().is_string()
                        || field.data_type().is_binary()
                        || !text.trim().is_empty()
                }));
            }
            rows += 1;
        }
        let columns =
            columns.iter_mut().zip(schema.fields()).map(|(texts, field)| match field.data_type() {
                DataType::Null => Ok(new_null_array(&DataType::Null, rows)),
                to if to.is_binary() => {
                    let bytes: BinaryViewArray =
                        texts.finish().iter().map(|text| text.map(binary)).collect();
                    eval::cast(&(Arc::new(bytes) as ArrayRef), to)
                }
                to => eval::cast(&(Arc::new(texts.finish()) as ArrayRef), to)
                    .map_err(|error| error.context(field.name())),
            });
        eval::batch_of(schema.clone(), columns.collect::<Result<_>>()?, rows)
    }
}

/// Binary is written as `0x` and hex.
fn binary(text: &str) -> Vec<u8> {
    text.strip_prefix("0x")
        .and_then(|digits| hex::decode(digits).ok())
        .unwrap_or_else(|| text.into())
}

fn infer(path: &str, separator: u8, retyped: &Retyped) -> Result<SchemaRef> {
    let mut csv = Csv::open(path, separator)?;
    let mut kinds = vec![Kind::Empty; csv.names.len()];
    while csv.advance()? {
        for (text, kind) in csv.records.fields().zip(&mut kinds) {
            if let Some(text) = text?.filter(|_| *kind != Kind::Text) {
                *kind = kind.or(Kind::of(text.trim()));
            }
        }
    }
    let fields = csv.names.iter().zip(kinds).map(|(name, kind)| {
        let id = format!("{path}:{name}");
        let data_type = retyped.get(&id).cloned().unwrap_or(kind.data_type());
        Field::new(name, data_type, true).with_metadata([(FILE_COLUMN.into(), id)].into())
    });
    Ok(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Empty,
    /// With this many digits before and after the point.
    Exact(usize, usize),
    Float,
    Date,
    Time,
    Text,
}

impl Kind {
    fn of(text: &str) -> Self {
        let is_digits =
            |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) =
            unsigned.split_once('.').map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
        let is_padded = whole.len() > 1 && whole.starts_with('0');
        match text {
            "" => Self::Empty,
            _ if is_digits(whole) && fraction.is_none_or(is_digits) && !is_padded => {
                Self::Exact(whole.len(), fraction.map_or(0, str::len))
            }
            _ if text.contains(['e', 'E'])
                && !unsigned.starts_with(['+', '0'])
                && text.parse().is_ok_and(f64::is_finite) =>
            {
                Self::Float
            }
            _ if text.len() >= 10 && text.as_bytes()[4] == b'-' && eval::is_time(text) => {
                if text.len() == 10 { Self::Date } else { Self::Time }
            }
            _ => Self::Text,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Empty, kind) | (kind, Self::Empty) => kind,
            (Self::Exact(a, b), Self::Exact(c, d)) => Self::Exact(a.max(c), b.max(d)),
            (Self::Exact(whole, _), Self::Float) | (Self::Float, Self::Exact(whole, _)) => {
                if whole <= DOUBLE_DIGITS { Self::Float } else { Self::Text }
            }
            (Self::Float, Self::Float) => Self::Float,
            (Self::Date, Self::Date) => Self::Date,
            (Self::Date | Self::Time, Self::Date | Self::Time) => Self::Time,
            _ => Self::Text,
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self::Empty => DataType::Null,
            Self::Exact(..=18, 0) => DataType::Int64,
            Self::Exact(whole, scale) if whole + scale <= 76 => {
                eval::decimal_type(whole as u8, scale as u8)
            }
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Exact(..) | Self::Text => DataType::Utf8View,
        }
    }
}
