//! Why a plan stopped short.

use std::fmt::Display;

use connector_tikv_wire::dag;

use crate::store::Failure;

const OUT_OF_RANGE: i32 = 1690;
/// TiKV's code for an error that has no MySQL number.
const UNCLASSIFIED: i32 = 10000;

pub type Eval<T> = Result<T, Halt>;

pub enum Halt {
    /// An error about the data, which is reported inside the reply's `data`.
    Sql(Box<dag::Error>),
    /// Anything else. An abort becomes `other_error`.
    Store(Box<Failure>),
}

impl Halt {
    /// The plan cannot be run.
    #[cold]
    pub fn refused(reason: impl Display) -> Self {
        Failure::abort(reason.to_string()).into()
    }

    #[cold]
    pub fn crash(reason: impl Display) -> Self {
        Failure::Crash(reason.to_string()).into()
    }

    #[cold]
    pub fn corrupt(reason: impl Display) -> Self {
        Self::Sql(Box::new(dag::Error { code: UNCLASSIFIED, msg: reason.to_string() }))
    }

    #[cold]
    pub fn overflow(type_name: &str, expression: impl Display) -> Self {
        let msg = format!("{type_name} value is out of range in '({expression})'");
        Self::Sql(Box::new(dag::Error { code: OUT_OF_RANGE, msg }))
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Store(Box::new(failure))
    }
}

impl From<connector_tikv_format::Error> for Halt {
    fn from(error: connector_tikv_format::Error) -> Self {
        Self::corrupt(error)
    }
}
