//! Pushdown to a system that speaks SQL.
//!
//! A [`Select`] takes all five pushdowns and writes one statement. A [`Syntax`] says what the
//! system does just as the SDK does, and everything else is declined. Names are quoted and
//! constants are parameters, so a user's text never becomes SQL.
//!
//! ```
//! use connector_sdk::arrow::datatypes::{DataType, Field, Schema};
//! use connector_sdk::expr::{col, lit};
//! use connector_sdk::scan::{FilterVerdict, PushFilters};
//! use connector_sdk::sql::{Select, Syntax};
//!
//! struct Integers;
//!
//! impl Syntax for Integers {
//!     fn compares(&self, data_type: &DataType) -> bool {
//!         data_type.is_signed_integer()
//!     }
//! }
//!
//! let schema = Schema::new(vec![Field::new("n", DataType::Int64, true)]);
//! let filter = col("n").gt(lit(5)).bind(&schema)?;
//! let mut select = Select::new(Integers, &["t"], schema.into());
//! assert_eq!(select.push_filter(&filter), FilterVerdict::Exact);
//! assert_eq!(select.statement()?.text, r#"SELECT "n" FROM "t" WHERE ("n" > ?)"#);
//! # Ok::<(), connector_sdk::Error>(())
//! ```

mod select;
mod writer;

use arrow::datatypes::{DataType, Field, SchemaRef};
use serde::{Deserialize, Serialize};

pub use select::Select;

use crate::{Payload, Scalar, Value};

/// How a system's SQL is written, and where it means what [`eval`](crate::eval) means.
///
/// The system must take `IS NOT DISTINCT FROM`, `NULLS FIRST`, `LIMIT`, and numbers in GROUP BY.
/// Arithmetic, casts that change a value's kind, and collations are always declined.
pub trait Syntax: Send + Sync {
    /// Whether values of this type compare, sort and group as in the SDK. For text that is by its
    /// UTF-8 bytes, trailing spaces included.
    fn compares(&self, data_type: &DataType) -> bool;

    /// Whether a constant of such a type can be a parameter. By default all can but NaN and the infinities.
    fn binds(&self, constant: &Scalar) -> bool {
        match constant.value() {
            Value::Float(float) => float.is_finite(),
            Value::Double(float) => float.is_finite(),
            _ => true,
        }
    }

    /// A name as an identifier.
    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// The SQL for a column's values. Add a cast or a COLLATE here.
    fn column(&self, field: &Field) -> String {
        self.quote(field.name())
    }

    /// The placeholder of a parameter. They are numbered from 1, in the order of the text.
    fn placeholder(&self, _number: usize) -> String {
        "?".into()
    }

    /// The most parameters that a statement may have.
    fn most_parameters(&self) -> usize {
        30_000
    }

    /// The SQL for [`Expr::Like`](crate::expr::Expr::Like), which uses the SQL of `text` and then
    /// that of `pattern`, once each. Few systems' own LIKE will do: check case and escapes.
    fn like(&self, _text: &str, _pattern: &str) -> Option<String> {
        None
    }

    /// The function that adds up values of this type with no overflow and no rounding.
    fn sum(&self, _data_type: &DataType) -> Option<&'static str> {
        None
    }
}

/// A query that is ready to run. It can be a scan's partition as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The SQL.
    pub text: String,
    /// What to bind to its placeholders.
    pub parameters: Vec<Scalar>,
    /// The columns to make of its rows. With none, each row has one column to pass over.
    pub schema: SchemaRef,
}

impl Payload for Statement {
    const KIND: &'static str = "sql.statement";
}
