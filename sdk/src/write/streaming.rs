//! Writing an endless input, as a chain of epochs that each take effect exactly once.

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Assigner, Mode, Write, WriteRequest};
use crate::{Envelope, Error, Result, Table};

/// A table that commits each epoch's rows together with a [`Marker`].
///
/// It outlives the transaction that loaded the table: each epoch is a transaction of its own.
#[async_trait]
pub trait StreamingWrite: Send + Sync {
    /// Whether it takes `mode`. The driver refuses the others.
    fn offers(&self, mode: &Mode) -> bool {
        *mode == Mode::Append
    }

    /// The marker that `stream` last committed here. A driver resumes from it.
    async fn marker(&self, stream: &str) -> Result<Option<Marker>>;

    /// The write of one epoch. Its commit goes by [`Epoch::turn`], atomically with the rows.
    async fn build(&self, epoch: Epoch, request: WriteRequest) -> Result<Write>;
}

/// How far a stream has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    /// The number of its last epoch. The first is 1.
    pub epoch: u64,
    /// The source's offset after that epoch.
    pub offset: Envelope,
}

/// One link in a stream's chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Epoch {
    /// The stream's name, which stays the same across restarts.
    pub stream: String,
    /// The marker that the epoch began from.
    pub from: Option<Marker>,
    /// The marker that it leads to.
    pub to: Marker,
}

impl Epoch {
    /// The epoch of `stream` that follows `from` and ends at `offset`.
    pub fn after(stream: impl Into<String>, from: Option<Marker>, offset: Envelope) -> Self {
        let epoch = from.as_ref().map_or(1, |marker| marker.epoch + 1);
        Self { stream: stream.into(), from, to: Marker { epoch, offset } }
    }

    /// What its commit must do, given the marker that is stored for its stream.
    pub fn turn(&self, stored: Option<&Marker>) -> Turn {
        match stored {
            Some(marker) if *marker == self.to => Turn::Done,
            _ if stored == self.from.as_ref() => Turn::Due,
            _ => Turn::Missed,
        }
    }
}

/// Where an [`Epoch`] stands in its stream's chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Turn {
    /// It is next: commit its rows and its marker.
    Due,
    /// An earlier run committed it: `AlreadyCommitted`.
    Done,
    /// The stream is somewhere else: `Rejected`, with `Conflict`.
    Missed,
}

/// Like [`plan`](super::plan), for one epoch of a stream.
pub async fn plan_epoch(
    table: &dyn Table,
    input: &SchemaRef,
    mode: Mode,
    epoch: Epoch,
) -> Result<(Write, Assigner)> {
    let refusal =
        || Error::unsupported(format!("{} does not offer this streaming write", table.name()));
    let sink = table.streaming_writes().filter(|sink| sink.offers(&mode)).ok_or_else(refusal)?;
    let assigner = Assigner::new(table, input)?;
    let write = sink.build(epoch, assigner.request(mode, false)).await?;
    Ok((write.of(table, assigner.schema()), assigner))
}
