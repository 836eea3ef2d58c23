//! What the coordinator and its tasks tell each other.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::Payload;
use connector_sdk::write::{Clauses, Counts, Duplicates, Mode, TaskId};
use serde::{Deserialize, Serialize};

use super::ids::IdReport;
use super::sweep::Sweep;
use crate::catalog::{Book, Definition, RowDelta, System};
use crate::cluster::{Checksum, KeyRange, Ticket};
use crate::rows::defaults::Clock;

#[derive(Serialize, Deserialize)]
pub(crate) struct Spec {
    pub(super) table: Arc<Definition>,
    /// What errors call the table, if it is a draft.
    pub(super) called: Option<String>,
    pub(super) start_ts: u64,
    pub(super) system: Option<Arc<System>>,
    /// Where a task claims its work, if the host may run it twice.
    pub(super) claims: Option<Book>,
    pub(super) step: Step,
}

impl Payload for Spec {
    const KIND: &'static str = "tikv.spec";
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Step {
    /// An earlier run committed.
    Skip,
    /// Makes whole rows of the input, for [`Step::Choose`].
    Fill(Arc<Plan>),
    /// Marks the rows that lose to another with the same value of this one of the plan's keys.
    Choose(Arc<Plan>, usize),
    Encode(Arc<Plan>),
    /// With no ticket there is nothing to lock.
    Prewrite(Option<Ticket>),
    /// The one task of a small write locks the primary key too, and reports its keys for the commit.
    PrewriteAll(Ticket),
    /// Stores the entries as committed at this timestamp.
    Import(u64),
}

/// What becomes of the input.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub clock: Clock,
    pub size_limit: u64,
    pub input: Input,
    pub sweep: Option<Sweep>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Input {
    Rows(NewRows),
    Changes(Clauses),
}

#[derive(Serialize, Deserialize)]
pub(super) struct NewRows {
    pub mode: Mode,
    pub duplicates: Duplicates,
    /// The offsets of the columns that the user gave.
    pub given: Vec<usize>,
    /// The unique keys by which rows meet: indexes by their ids, and `None` for the record key.
    pub keys: Vec<Option<i64>>,
}

/// What a task did.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(super) counts: Counts,
    pub(super) ids: IdReport,
    /// Where the keys that it encoded lie.
    pub(super) spans: Vec<KeyRange>,
    /// What they count towards the limit on a transaction's size.
    pub(super) size: u64,
    pub(super) has_swept: bool,
    pub(super) locked: Option<Locked>,
}

impl Report {
    pub(super) fn of(table: &Definition, task: TaskId, locked: Locked) -> Self {
        Self {
            locked: Some(Locked { range: (table.info.id, task.index), ..locked }),
            ..Self::default()
        }
    }
}

impl Payload for Report {
    const KIND: &'static str = "tikv.report";
}

/// What the owner of a range found.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Locked {
    /// The table's id and the range's number.
    pub range: (i64, usize),
    pub entries: u64,
    /// How many times a row was counted as deleted that another new row had replaced already.
    pub repeated_deletes: u64,
    /// By the id of the table or partition.
    pub rows: BTreeMap<i64, RowDelta>,
    /// After [`Step::PrewriteAll`].
    pub keys: Vec<Bytes>,
    /// After [`Step::Import`].
    pub checksum: Checksum,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub start_ts: u64,
    pub commit_ts: u64,
}

impl Payload for Receipt {
    const KIND: &'static str = "tikv.receipt";
}
