//! How a check ends.

use std::fmt::{self, Display};

use connector_sdk::{Error, ErrorKind};

/// What came of one check.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// The connector kept the contract.
    Passed,
    /// Nothing was shown, for this reason.
    Skipped(String),
    /// It broke the contract.
    Failed(Failure),
}

/// A broken contract.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// What the SDK promises of every connector.
    pub contract: String,
    /// What was being looked at.
    pub case: String,
    /// What should have come.
    pub expected: String,
    /// What came.
    pub got: String,
    /// What else helps to repeat it, with labels: the query, the table, the seed.
    pub details: Vec<(&'static str, String)>,
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { contract, case, expected, got, details } = self;
        let own = [("contract", contract), ("case", case), ("expected", expected), ("got", got)];
        let lines = own.into_iter().chain(details.iter().map(|(label, text)| (*label, text)));
        for (label, text) in lines.filter(|(_, text)| !text.is_empty()) {
            writeln!(f, "{label:>8}: {}", text.replace('\n', "\n          "))?;
        }
        Ok(())
    }
}

/// The ways to refuse a value, a name or a table's shape.
pub(crate) const REFUSALS: [ErrorKind; 3] =
    [ErrorKind::Invalid, ErrorKind::Unsupported, ErrorKind::Limit];

/// Why a check stops early.
#[derive(Debug)]
pub(crate) enum Stop {
    Skip(String),
    Fail(Box<Failure>),
}

pub(crate) type Checked<T = ()> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        broke("", "no error", described(&error))
    }
}

impl From<connector_sdk::arrow::error::ArrowError> for Stop {
    fn from(error: connector_sdk::arrow::error::ArrowError) -> Self {
        Error::from(error).into()
    }
}

pub(crate) fn described(error: &Error) -> String {
    format!("{:?} error: {error}", error.kind())
}

pub(crate) fn skip<T>(reason: impl Display) -> Checked<T> {
    Err(Stop::Skip(reason.to_string()))
}

/// For a step that a check can do without.
pub(crate) fn unless_skipped(checked: Checked) -> Checked {
    if let Err(Stop::Skip(_)) = checked { Ok(()) } else { checked }
}

pub(crate) fn broke(case: impl Display, expected: impl Display, got: impl Display) -> Stop {
    let (case, expected, got) = (case.to_string(), expected.to_string(), got.to_string());
    Stop::Fail(Box::new(Failure { case, expected, got, ..Failure::default() }))
}

pub(crate) fn equal<T: PartialEq + fmt::Debug>(case: impl Display, expected: T, got: T) -> Checked {
    if expected == got {
        return Ok(());
    }
    Err(broke(case, format!("{expected:?}"), format!("{got:?}")))
}

/// Requires an error of one of `kinds`.
pub(crate) fn refused<T>(
    case: impl Display,
    kinds: &[ErrorKind],
    result: connector_sdk::Result<T>,
) -> Checked {
    let got = match result {
        Err(error) if kinds.contains(&error.kind()) => return Ok(()),
        Err(error) => described(&error),
        Ok(_) => "success".into(),
    };
    let kinds: Vec<_> = kinds.iter().map(|kind| format!("{kind:?}")).collect();
    Err(broke(case, format!("{} error", kinds.join(" or ")), got))
}

pub(crate) trait During<T> {
    /// Says what was going on, in front of what the failure already says.
    fn during(self, case: impl Display) -> Checked<T>;
}

impl<T, E: Into<Stop>> During<T> for Result<T, E> {
    fn during(self, case: impl Display) -> Checked<T> {
        self.map_err(|stop| match stop.into() {
            Stop::Fail(mut failure) => {
                let colon = if failure.case.is_empty() { "" } else { ": " };
                failure.case = format!("{case}{colon}{}", failure.case);
                Stop::Fail(failure)
            }
            skipped => skipped,
        })
    }
}
