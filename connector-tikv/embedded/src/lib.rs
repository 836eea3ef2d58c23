//! A one-process cluster that speaks PD's and TiKV's protocol.
//!
//! It serves real gRPC on loopback: a PD and several stores, regions that split, merge and change
//! leaders, MVCC with Percolator locks, and the coprocessor. There is no Raft: the stores share
//! one copy of the data, and differ only in which regions they will answer for.
//!
//! It is meant to be as unkind as the real servers, so that what passes here passes there. A
//! request that would crash a real store gets an error, and is counted in [`Counters`].
//!
//! ```
//! # #[tokio::main]
//! # async fn main() -> Result<(), connector_tikv_embedded::Error> {
//! use connector_tikv_embedded::{Cluster, Fault};
//!
//! let cluster = Cluster::start().await?;
//! cluster.split(b"m");
//! cluster.once("KvCommit", Fault::LoseReply);
//! println!("point a client at {}", cluster.pd_address());
//! assert_eq!(cluster.regions().len(), 2);
//! # Ok(())
//! # }
//! ```

mod cluster;
mod control;
mod coprocessor;
mod counters;
mod error;
mod faults;
mod pd;
mod server;
mod snapshot;
mod state;
mod storage;
mod store;

pub use cluster::{Builder, Cluster};
pub use control::Control;
pub use counters::Counters;
pub use error::Error;
pub use faults::{Fault, Incoming};
pub use pd::RegionInfo;
