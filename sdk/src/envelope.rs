//! How an author's own types travel between the coordinator and its workers.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A partition, writer spec, commit message or offset: plain data, with no client and no secret.
pub trait Payload: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names the type in every process. Start it with the connector's name.
    const KIND: &'static str;
    /// Raise it when the serialized form changes. Any other version is refused.
    const VERSION: u32 = 1;
}

/// The payload of a step that has nothing to say.
impl Payload for () {
    const KIND: &'static str = "nothing";
}

/// A serialized [`Payload`], with its kind and version.
///
/// Payloads pass through an envelope within one process too, so a type that cannot travel fails
/// in its author's first test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    kind: String,
    version: u32,
    body: Bytes,
}

impl Envelope {
    /// Serializes `payload`.
    pub fn seal<T: Payload>(payload: &T) -> Result<Self> {
        let body = rmp_serde::to_vec_named(payload)
            .map_err(|error| Error::internal(format!("cannot serialize {}: {error}", T::KIND)))?;
        Ok(Self { kind: T::KIND.into(), version: T::VERSION, body: body.into() })
    }

    /// Gives the payload back, if it has `T`'s kind and version.
    pub fn open<T: Payload>(&self) -> Result<T> {
        if self.kind != T::KIND || self.version != T::VERSION {
            return Err(Error::invalid(format!(
                "expected {} version {}, but got {} version {}",
                T::KIND,
                T::VERSION,
                self.kind,
                self.version
            )));
        }
        rmp_serde::from_slice(&self.body)
            .map_err(|error| Error::internal(format!("cannot read {}: {error}", T::KIND)))
    }

    /// The payload's [`Payload::KIND`].
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The envelope as bytes, to send or store.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        rmp_serde::to_vec(self).map_err(Error::internal)
    }

    /// The reverse of [`Envelope::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes)
            .map_err(|error| Error::invalid(format!("not an envelope: {error}")))
    }
}
