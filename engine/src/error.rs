//! Carrying the SDK's errors through DataFusion and back, with their kinds.

use connector_sdk::{Error, ErrorKind};
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;

pub(crate) fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn from_datafusion(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) => match cause.downcast_ref::<Error>() {
            Some(ours) => ours.clone(),
            None => Error::invalid(cause),
        },
        // DataFusion's own message for it is a dump of the subquery's plan.
        DataFusionError::NotImplemented(message)
            if message.contains("Subquery {") || message.contains("Subquery(") =>
        {
            Error::unsupported(
                "not supported: this subquery, which cannot be turned into a join where it stands",
            )
        }
        DataFusionError::NotImplemented(message) => {
            Error::unsupported(format!("not supported: {message:.200}"))
        }
        DataFusionError::ResourcesExhausted(message) => {
            let message = format!(
                "the query needs more than half of memory_limit, which can be raised: {message:.200}"
            );
            Error::new(ErrorKind::Limit, message)
        }
        DataFusionError::SchemaError(cause, _)
            if matches!(**cause, SchemaError::FieldNotFound { .. }) =>
        {
            Error::not_found(cause)
        }
        root @ DataFusionError::Internal(_) => Error::internal(root.message()),
        root => Error::invalid(root.message()),
    }
}

/// `?` in either direction.
pub(crate) trait Convert<T, E> {
    fn convert(self) -> Result<T, E>;
}

impl<T> Convert<T, Error> for Result<T, DataFusionError> {
    fn convert(self) -> Result<T, Error> {
        self.map_err(from_datafusion)
    }
}

impl<T> Convert<T, DataFusionError> for Result<T, Error> {
    fn convert(self) -> Result<T, DataFusionError> {
        self.map_err(to_datafusion)
    }
}

/// Refuses the first clause that the statement has and the engine does not.
pub(crate) fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> connector_sdk::Result<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, clause)) => Err(Error::unsupported(format!("{clause} is not supported"))),
        None => Ok(()),
    }
}
