//! The PD, TiKV and coprocessor messages that the TiKV connector uses.
//!
//! Messages and fields keep upstream's names and numbers, and those that nothing here needs are
//! left out. Byte fields are [`Bytes`](bytes::Bytes), so a reply is decoded without copying them.
//!
//! There are no client stubs. A request knows its path and its reply ([`Call`]), and [`unary`]
//! sends any of them:
//!
//! ```no_run
//! # async fn example(channel: tonic::transport::Channel) -> Result<(), tonic::Status> {
//! use connector_tikv_wire::{pd, unary};
//!
//! let members = unary(channel, pd::GetMembersRequest::default()).await?;
//! println!("the leader is {:?}", members.leader);
//! # Ok(())
//! # }
//! ```

mod call;
mod client;

pub use call::{Call, PdCall, RegionCall, TSO_PATH, WRITE_SST_PATH};
pub use client::{tso, unary, write_sst};
pub use messages::{coprocessor, dag, etcd, import, kv, meta, pd, region_error};

// Fields and variants mean what upstream's protocol says; each message documents its surprises.
#[allow(missing_docs)]
mod messages {
    pub mod coprocessor;
    pub mod dag;
    pub mod etcd;
    pub mod import;
    pub mod kv;
    pub mod meta;
    pub mod pd;
    pub mod region_error;
}
