//! Rows in aligned columns.

use std::io::{self, Write};

use connector_engine::cell_text;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::Schema;
use unicode_width::UnicodeWidthStr;

/// Widths are fitted to this many rows. Later ones stream through, and a wider value juts out.
const ROWS_TO_FIT: usize = 1000;

pub(crate) struct TableWriter<W> {
    out: W,
    aligns_right: Vec<bool>,
    /// The heading and the first rows, until the widths are fixed.
    held: Vec<Vec<String>>,
    widths: Option<Vec<usize>>,
}

impl<W: Write> TableWriter<W> {
    pub fn new(schema: &Schema, out: W) -> Self {
        let heading = schema.fields().iter().map(|field| printable(field.name())).collect();
        let aligns_right =
            schema.fields().iter().map(|field| field.data_type().is_numeric()).collect();
        Self { out, aligns_right, held: vec![heading], widths: None }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        for row in 0..batch.num_rows() {
            let cells = batch.schema_ref().fields().iter().zip(batch.columns());
            let cells = cells.map(|(field, values)| {
                cell_text(field, values, row).map_or("NULL".into(), |text| printable(&text))
            });
            self.held.push(cells.collect());
            if self.held.len() > ROWS_TO_FIT {
                self.release()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.release()?;
        self.rule()
    }

    fn release(&mut self) -> io::Result<()> {
        let held = std::mem::take(&mut self.held);
        let mut rows = held.iter();
        if self.widths.is_none()
            && let Some(heading) = rows.next()
        {
            let width = |column: usize| {
                held.iter()
                    .flat_map(|row| row[column].split('\n'))
                    .map(str::width)
                    .max()
                    .unwrap_or(0)
            };
            self.widths = Some((0..heading.len()).map(width).collect());
            self.rule()?;
            self.row(heading)?;
            self.rule()?;
        }
        rows.try_for_each(|row| self.row(row))
    }

    fn rule(&mut self) -> io::Result<()> {
        self.widths
            .iter()
            .flatten()
            .try_for_each(|width| write!(self.out, "+{}", "-".repeat(width + 2)))?;
        writeln!(self.out, "+")
    }

    fn row(&mut self, cells: &[String]) -> io::Result<()> {
        let mut lines: Vec<_> = cells.iter().map(|cell| cell.split('\n')).collect();
        for _ in 0..cells.iter().map(|cell| cell.split('\n').count()).max().unwrap_or(0) {
            for ((lines, width), right) in
                lines.iter_mut().zip(self.widths.iter().flatten()).zip(&self.aligns_right)
            {
                let text = lines.next().unwrap_or_default();
                let gap = " ".repeat(width.saturating_sub(text.width()));
                if *right {
                    write!(self.out, "| {gap}{text} ")
                } else {
                    write!(self.out, "| {text}{gap} ")
                }?;
            }
            writeln!(self.out, "|")?;
        }
        Ok(())
    }
}

/// Stored text must not be able to drive the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() && character != '\n' {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}
