//! Traits and drivers for connectors that read and write Arrow. The SDK knows no query engine.
//!
//! ```text
//! Connector → Catalog → Transaction → Table → ScanBuilder → Scan → Batch → partitions → Arrow batches
//!                                           → BatchWrite | StreamingWrite → DataWriter → messages
//! ```
//!
//! Everything but a schema and a reader is optional, and offered through an accessor that
//! defaults to `None`. The smallest source is one call:
//!
//! ```
//! use connector_sdk::arrow::array::record_batch;
//! use connector_sdk::expr::{col, lit};
//! use connector_sdk::{TableExt, table_from_fn};
//! # use connector_sdk::arrow::{array as arrow_array, datatypes as arrow_schema};
//!
//! # #[tokio::main] async fn main() -> connector_sdk::Result<()> {
//! let rows = record_batch!(("n", Int64, [1, 2, 3]))?;
//! let table = table_from_fn(rows.schema(), move || [Ok(rows.clone())]);
//!
//! let found = table.scan().filter(col("n").gt(lit(1))).collect().await?;
//! assert_eq!(found.num_rows(), 2);
//! # Ok(()) }
//! ```

mod catalog;
mod collation;
mod connector;
mod cores;
mod ddl;
mod envelope;
mod error;
pub mod eval;
pub mod expr;
mod field;
mod members;
mod metrics;
mod retry;
pub mod rows;
pub mod scan;
mod simple;
mod size;
pub mod sql;
mod table;
mod value;
pub mod write;
mod zone;

pub use arrow;
pub use async_trait::async_trait;

pub use catalog::{Access, Authorizer, Catalog, Context, Jobs, TableName, Transaction};
pub use collation::Collation;
pub use connector::{Connector, Opened, Registry, Secret, Workers};
pub use cores::cores;
pub use ddl::{Alteration, BulkLoads, Ddl, Dialect, Key, TableDefinition};
pub use envelope::{Envelope, Payload};
pub use error::{Error, ErrorKind, Result};
pub use field::{FieldExt, find_column};
pub use members::Members;
pub use retry::Retry;
pub use simple::{FixedCatalog, table_from_fn, table_from_rows};
pub use size::parse_size;
pub use table::{Capabilities, Checked, Checks, Table, TableExt};
pub use value::{Scalar, Value};
pub use zone::Zone;

/// Arrow batches that arrive over time. Dropping the stream cancels the work behind it.
pub type BatchStream = futures::stream::BoxStream<'static, Result<arrow::array::RecordBatch>>;
