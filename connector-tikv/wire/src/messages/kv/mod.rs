//! TiKV's transactional calls (`kvrpcpb`). Keys here are raw.

mod context;
mod key_error;
mod read;
mod resolve;
mod split;
mod write;

pub use context::*;
pub use key_error::*;
pub use read::*;
pub use resolve::*;
pub use split::*;
pub use write::*;
