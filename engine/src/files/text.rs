//! Rows as CSV or JSON text, with values as MySQL prints them.

use std::collections::HashSet;
use std::io::{self, Write};

use connector_sdk::arrow::array::{Array, AsArray, Float32Array, RecordBatch};
use connector_sdk::arrow::datatypes::{Field, Schema};
use connector_sdk::{FieldExt, Value};

pub(super) const CSV_NULL: &str = "\\N";

use crate::meaning::is_year;

/// A value as MySQL prints it, or `None` for NULL.
pub fn cell_text(field: &Field, values: &dyn Array, row: usize) -> Option<String> {
    let value = Value::shown_at(values, row);
    match (value, field.fraction_digits()) {
        (Value::Null, _) => None,
        (Value::Timestamp(_) | Value::Duration(_), Some(digits)) => {
            Some(format!("{value:.*}", digits.into()))
        }
        (Value::Integer(0), _) if is_year(field) => Some("0000".into()),
        (Value::Other(..), _) if let Some(floats) = vector(values, row) => {
            let floats: Vec<_> = floats.values().iter().map(f32::to_string).collect();
            Some(format!("[{}]", floats.join(",")))
        }
        _ => Some(value.to_string()),
    }
}

/// A list of floats with no NULL among them.
fn vector(values: &dyn Array, row: usize) -> Option<Float32Array> {
    values
        .as_list_opt::<i32>()?
        .value(row)
        .as_primitive_opt()
        .filter(|floats| floats.null_count() == 0)
        .cloned()
}

/// A way to write rows as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextFormat {
    /// A header and then the rows. NULL is `\N`, and text that reads so is in quotes.
    Csv,
    /// An object on each line. Integers and floats are numbers; decimals are text, to stay exact.
    Json,
}

/// Writes batches as they come.
pub struct TextWriter<W> {
    format: TextFormat,
    /// For JSON, each column's key, quoted.
    keys: Vec<String>,
    out: W,
}

impl<W: Write> TextWriter<W> {
    /// Starts the output, with a header if the format has one.
    pub fn new(format: TextFormat, schema: &Schema, mut out: W) -> io::Result<Self> {
        let mut taken = HashSet::new();
        let mut keys = Vec::new();
        for (position, field) in schema.fields().iter().enumerate() {
            let name = field.name();
            // A reader of JSON would keep only one of two equal keys.
            let key =
                if taken.insert(name) { name.clone() } else { format!("{name}:{}", position + 1) };
            keys.push(serde_json::to_string(&key)?);
            if format == TextFormat::Csv {
                out.write_all(if position == 0 { b"" } else { b"," })?;
                csv_field(&mut out, name)?;
            }
        }
        if format == TextFormat::Csv {
            writeln!(out)?;
        }
        Ok(Self { format, keys, out })
    }

    /// Writes each row of `batch` on a line.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let (open, close) = if self.format == TextFormat::Csv { ("", "\n") } else { ("{", "}\n") };
        for row in 0..batch.num_rows() {
            for (position, (field, values)) in
                batch.schema_ref().fields().iter().zip(batch.columns()).enumerate()
            {
                self.out.write_all(if position == 0 { open } else { "," }.as_bytes())?;
                match self.format {
                    TextFormat::Csv => self.csv_value(field, values, row)?,
                    TextFormat::Json => self.json_value(position, field, values, row)?,
                }
            }
            self.out.write_all(close.as_bytes())?;
        }
        Ok(())
    }

    fn csv_value(&mut self, field: &Field, values: &dyn Array, row: usize) -> io::Result<()> {
        match Value::at(values, row) {
            Value::Null => self.out.write_all(CSV_NULL.as_bytes()),
            Value::Text(text) => csv_field(&mut self.out, text),
            plain @ (Value::Integer(_) | Value::Decimal(..) | Value::Date(_))
                if !matches!(plain, Value::Integer(0)) =>
            {
                write!(self.out, "{plain}")
            }
            _ => csv_field(&mut self.out, &cell_text(field, values, row).unwrap_or_default()),
        }
    }

    fn json_value(
        &mut self,
        position: usize,
        field: &Field,
        values: &dyn Array,
        row: usize,
    ) -> io::Result<()> {
        write!(self.out, "{}:", self.keys[position])?;
        match Value::at(values, row) {
            number @ (Value::Integer(_) | Value::Boolean(_)) => write!(self.out, "{number}"),
            number @ Value::Float(float) if float.is_finite() => write!(self.out, "{number}"),
            number @ Value::Double(float) if float.is_finite() => write!(self.out, "{number}"),
            _ => Ok(serde_json::to_writer(&mut self.out, &cell_text(field, values, row))?),
        }
    }
}

fn csv_field(out: &mut impl Write, text: &str) -> io::Result<()> {
    if text.trim_ascii().is_empty()
        || text == CSV_NULL
        || text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'))
    {
        return write!(out, "\"{}\"", text.replace('"', "\"\""));
    }
    out.write_all(text.as_bytes())
}
