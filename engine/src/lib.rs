//! Hosts any connector in DataFusion, with MySQL's meanings.
//!
//! A [`Session`] runs SQL over the catalogs registered in it. A statement passes through:
//!
//! | Module | Job |
//! |---|---|
//! | `sql` | Splits and parses text |
//! | `session` | Opens one transaction for each catalog, and loads the statement's tables |
//! | `meaning` | Gives arithmetic, comparisons and collations the SDK's meaning |
//! | `functions` | Lists the functions that SQL can call |
//! | `scan` | Offers work to connectors, and reads their partitions |
//! | `statement` | Runs each kind of statement, writes through the SDK's driver included |
//! | `files` | Reads and writes Parquet and CSV files |

mod error;
mod files;
mod functions;
mod meaning;
mod scan;
mod session;
mod sql;
mod statement;

pub use datafusion;

pub use files::{TextFormat, TextWriter, cell_text};
pub use session::{Frame, FrameWriter, Output, Rows, Session};
pub use sql::Splitter;
