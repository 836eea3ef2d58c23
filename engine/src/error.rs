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
        DataFusionError::NotImplemented(message) => {
            Error::unsupported(format!("not supported: {message}"))
        }
        DataFusionError::ResourcesExhausted(message) => Error::new(ErrorKind::Limit, message),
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
