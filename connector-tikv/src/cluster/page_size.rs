//! How many stored rows to ask for at a time.

const PAGE_BYTES: usize = 4 << 20;
const FIRST_ROWS: usize = 64;
const MOST_ROWS: usize = 16_384;
const GROWTH: usize = 8;

/// It starts small, since rows may be wide, and grows to a few megabytes of them.
pub(crate) struct PageSize(usize);

impl Default for PageSize {
    fn default() -> Self {
        Self(FIRST_ROWS)
    }
}

impl PageSize {
    pub fn rows(&self) -> usize {
        self.0
    }

    /// Learns from a page that had so many rows and bytes.
    pub fn saw(&mut self, rows: usize, bytes: usize) {
        let fitting = (PAGE_BYTES * rows).checked_div(bytes).unwrap_or(usize::MAX);
        self.0 = fitting.clamp(1, MOST_ROWS.min(self.0 * GROWTH));
    }
}
