//! Tells a connector's author whether it is right.
//!
//! Implement [`Fixture`], list the connector's [`Claims`], and call [`conformance!`] in a test that
//! has `harness = false`:
//!
//! ```
//! use connector_sdk::arrow::array::{RecordBatch, record_batch};
//! use connector_sdk::{Opened, Result, async_trait, table_from_fn};
//! use connector_testkit::{Claim, Claims, Fixture, conformance};
//! # use connector_sdk::arrow::{array as arrow_array, datatypes as arrow_schema};
//!
//! struct Mine(RecordBatch);
//!
//! #[async_trait]
//! impl Fixture for Mine {
//!     fn claims(&self) -> Claims {
//!         Claims::known_rows(self.0.clone()).with([Claim::Read])
//!     }
//!
//!     async fn open(&self) -> Result<Opened> {
//!         let rows = self.0.clone();
//!         Ok(Opened::Table(table_from_fn(rows.schema(), move || [Ok(rows.clone())])))
//!     }
//! }
//!
//! conformance!(mine => Mine(record_batch!(("n", Int64, [1, 2, 3]))?));
//! ```
//!
//! `cargo test` then runs each [`Check`] as a test named `mine::suite::check`. One that does not
//! apply is ignored with its reason, and never counts as a pass.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TESTKIT_SEED` | The seed of generated tables and queries. 0 by default |
//! | `TESTKIT_QUERIES` | How many combinations of pushdowns to generate. 600 by default |
//! | `TESTKIT_TIMEOUT` | The seconds after which a check has hung. 300 by default |
//! | `TESTKIT_TABLE` | A Markdown file whose support table gets this run's results |
//!
//! [`memory`] is the reference connector, with the SDK's capabilities in as little code as they take.

mod claims;
mod data;
mod fixture;
mod harness;
mod lab;
pub mod memory;
mod outcome;
mod suites;

pub use claims::{Claim, Claims};
pub use fixture::{Fault, Fixture};
pub use harness::{Subject, run, serve_if_worker};
pub use outcome::{Failure, Outcome};
pub use suites::{Check, checks};

/// Makes the `main` of a test program that checks each fixture, as in
/// `conformance!(sqlite => SqliteFixture::start().await?)`.
///
/// The expression may use `?` and `.await`. It is evaluated for each check, and again whenever a
/// check needs a table that only a new fixture can give.
#[macro_export]
macro_rules! conformance {
    ($($name:ident => $start:expr),+ $(,)?) => {
        fn main() -> ::std::process::ExitCode {
            $crate::run(&[$($crate::Subject::new(stringify!($name), || async {
                let fixture = $start;
                Ok(fixture)
            })),+])
        }

        // Only Rust's own harness runs this. It would pass over `main`, and report success.
        #[test]
        fn the_checks_need_their_own_harness() {
            panic!("in Cargo.toml, give this test a [[test]] section with `harness = false`");
        }
    };
}
