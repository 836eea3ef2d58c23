//! What a write did to a table's rows.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// How many rows a write changed, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Rows that it added. One that replaces another counts here, and the other as deleted.
    pub inserted: u64,
    /// Rows that got other values.
    pub updated: u64,
    /// Rows that it removed.
    pub deleted: u64,
    /// Rows that were updated or replaced with the values that they had.
    pub unchanged: u64,
    /// Rows of the input that were ignored, or lost to a duplicate.
    pub skipped: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.inserted += more.inserted;
        self.updated += more.updated;
        self.deleted += more.deleted;
        self.unchanged += more.unchanged;
        self.skipped += more.skipped;
    }
}

/// As in `2 inserted, 1 deleted`. Zeros are left out.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [
            (self.inserted, "inserted"),
            (self.updated, "updated"),
            (self.deleted, "deleted"),
            (self.unchanged, "unchanged"),
            (self.skipped, "skipped"),
        ];
        let some = all.iter().filter(|(count, _)| *count > 0);
        f.write_str(
            &some.map(|(count, how)| format!("{count} {how}")).collect::<Vec<_>>().join(", "),
        )
    }
}
