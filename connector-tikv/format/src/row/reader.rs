//! Finds the columns of a stored row, without allocating.

use super::{Cell, FORMAT_2, LARGE};
use crate::codec::{flag, take, take_array};
use crate::{Error, Result};

/// A stored row of either format. A checksum after the values is passed over, not verified.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a>(Format<'a>);

#[derive(Clone, Copy, Debug)]
enum Format<'a> {
    Datums(&'a [u8]),
    Indexed(IndexedRow<'a>),
}

impl<'a> Row<'a> {
    /// Reads the row's header.
    #[inline]
    pub fn parse(value: &'a [u8]) -> Result<Self> {
        Ok(Self(match value {
            [FORMAT_2, rest @ ..] => Format::Indexed(IndexedRow::parse(rest)?),
            [flag::NULL] => Format::Datums(&[]),
            _ => Format::Datums(value),
        }))
    }

    /// The row, if it is in format 2.
    #[inline]
    pub(crate) fn indexed(&self) -> Option<&IndexedRow<'a>> {
        if let Format::Indexed(row) = &self.0 { Some(row) } else { None }
    }

    /// The column with this id, or `None` if the row does not mention it.
    #[inline]
    pub fn get(&self, column_id: i64) -> Result<Option<Cell<'a>>> {
        self.get_near(column_id, &mut 0)
    }

    /// Like [`Self::get`], but looks first at `position` and leaves there where it found the value.
    /// Neighbouring rows mostly keep a column in one place.
    #[inline]
    pub fn get_near(&self, column_id: i64, position: &mut usize) -> Result<Option<Cell<'a>>> {
        match &self.0 {
            Format::Indexed(row) => row.get_near(column_id, position),
            Format::Datums(_) => self.scan_for(column_id),
        }
    }

    /// Every column that the row mentions, with its id, in stored order.
    pub fn cells(&self) -> Cells<'a> {
        Cells { rest: self.0, position: 0 }
    }

    fn scan_for(&self, column_id: i64) -> Result<Option<Cell<'a>>> {
        for entry in self.cells() {
            let (id, cell) = entry?;
            if id == column_id {
                return Ok(Some(cell));
            }
        }
        Ok(None)
    }
}

/// The iterator of [`Row::cells`]. It ends after an error.
#[derive(Clone, Debug)]
pub struct Cells<'a> {
    rest: Format<'a>,
    position: usize,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Result<(i64, Cell<'a>)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let entry = match &mut self.rest {
            Format::Datums([]) => return None,
            Format::Datums(rest) => {
                Cell::cut(rest).and_then(|id| Ok((id.int()?, Cell::cut(rest)?)))
            }
            Format::Indexed(row) => {
                let id = row.id(self.position)?;
                row.cell(self.position).map(|cell| (id, cell))
            }
        };
        self.position += 1;
        if entry.is_err() {
            self.rest = Format::Datums(&[]);
        }
        Some(entry)
    }
}

/// A row in format 2. Positions count the values first and then the NULLs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexedRow<'a> {
    large: bool,
    value_count: usize,
    column_count: usize,
    ids: &'a [u8],
    ends: &'a [u8],
    values: &'a [u8],
}

impl<'a> IndexedRow<'a> {
    #[inline]
    fn parse(mut rest: &'a [u8]) -> Result<Self> {
        let [flags, values_low, values_high, nulls_low, nulls_high] = take_array(&mut rest)?;
        let large = flags & LARGE != 0;
        let value_count = usize::from(u16::from_le_bytes([values_low, values_high]));
        let column_count = value_count + usize::from(u16::from_le_bytes([nulls_low, nulls_high]));
        let (id_width, end_width) = if large { (4, 4) } else { (1, 2) };
        let ids = take(&mut rest, column_count * id_width)?;
        let ends = take(&mut rest, value_count * end_width)?;
        Ok(Self { large, value_count, column_count, ids, ends, values: rest })
    }

    #[inline]
    fn get_near(&self, column_id: i64, position: &mut usize) -> Result<Option<Cell<'a>>> {
        if self.id(*position) != Some(column_id) {
            let Some(found) = self.position(column_id) else { return Ok(None) };
            *position = found;
        }
        self.cell(*position).map(Some)
    }

    /// Whether each column has the same position in both.
    #[inline]
    pub fn is_laid_out_as(&self, other: &Self) -> bool {
        self.large == other.large && self.ids == other.ids
    }

    pub fn position(&self, column_id: i64) -> Option<usize> {
        self.search(column_id, 0, self.value_count)
            .or_else(|| self.search(column_id, self.value_count, self.column_count))
    }

    fn search(&self, column_id: i64, mut low: usize, mut high: usize) -> Option<usize> {
        while low < high {
            let middle = low.midpoint(high);
            match self.id(middle)?.cmp(&column_id) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }

    #[inline]
    fn id(&self, position: usize) -> Option<i64> {
        if self.large {
            self.ids.as_chunks().0.get(position).map(|&id| u32::from_le_bytes(id).into())
        } else {
            self.ids.get(position).map(|&id| id.into())
        }
    }

    #[inline(always)]
    fn end(&self, position: usize) -> Option<usize> {
        if self.large {
            self.ends.as_chunks().0.get(position).map(|&end| u32::from_le_bytes(end) as usize)
        } else {
            self.ends.as_chunks().0.get(position).map(|&end| u16::from_le_bytes(end).into())
        }
    }

    #[inline(always)]
    pub fn cell(&self, position: usize) -> Result<Cell<'a>> {
        let Some(end) = self.end(position) else { return Ok(Cell::Null) };
        let start = position.checked_sub(1).and_then(|before| self.end(before)).unwrap_or(0);
        let value = self.values.get(start..end);
        value.map(Cell::Bare).ok_or_else(|| Error::corrupt("a row's offsets lie outside it"))
    }
}
