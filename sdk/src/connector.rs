//! Opening a connector by name, in this process or in a worker's.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::scan::{AnyReader, Reader};
use crate::write::{AnyWriter, DataWriter};
use crate::{Catalog, Envelope, Error, Payload, Result, Table};

/// A kind of system that holds tables.
#[async_trait]
pub trait Connector: Send + Sync + 'static {
    /// The name that users choose it by.
    const NAME: &'static str;
    /// Its settings. A [`Registry`] refuses keys that this type does not know. Keep passwords in
    /// a [`Secret`].
    type Options: DeserializeOwned + Send;

    /// Connects. A wrong address must fail here, and soon.
    async fn open(&self, options: Self::Options) -> Result<Opened>;

    /// Rebuilds the readers and writers in a process that runs tasks planned elsewhere. `options`
    /// are that process's own, so no secret travels with a task. With the default, the connector's
    /// tasks run only where they were planned.
    async fn workers(&self, _options: Self::Options) -> Result<Workers> {
        Ok(Workers::default())
    }
}

/// What a connector's options lead to.
pub enum Opened {
    /// Namespaces of tables.
    Catalog(Arc<dyn Catalog>),
    /// One table, with no catalog around it.
    Table(Arc<dyn Table>),
}

/// A setting that prints as `***`. It cannot be serialized, so it cannot end up in a [`Payload`].
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// Hides `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The hidden text, for the one place that must send it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// A connector's readers and writers, found by the kind of envelope that they open.
#[derive(Clone, Default)]
pub struct Workers {
    readers: HashMap<&'static str, Arc<dyn AnyReader>>,
    writers: HashMap<&'static str, Arc<dyn AnyWriter>>,
}

impl Workers {
    /// Adds the reader of `R`'s partitions.
    #[must_use]
    pub fn with_reader<R: Reader>(mut self, reader: R) -> Self {
        self.readers.insert(R::Partition::KIND, Arc::new(reader));
        self
    }

    /// Adds the writer of `W`'s specs.
    #[must_use]
    pub fn with_writer<W: DataWriter>(mut self, writer: W) -> Self {
        self.writers.insert(W::Spec::KIND, Arc::new(writer));
        self
    }

    /// The reader that can read `partition`.
    pub fn reader(&self, partition: &Envelope) -> Result<Arc<dyn AnyReader>> {
        self.readers.get(partition.kind()).cloned().ok_or_else(|| local_only(partition))
    }

    /// The writer that can follow `spec`.
    pub fn writer(&self, spec: &Envelope) -> Result<Arc<dyn AnyWriter>> {
        self.writers.get(spec.kind()).cloned().ok_or_else(|| local_only(spec))
    }
}

fn local_only(task: &Envelope) -> Error {
    Error::unsupported(format!("this connector cannot run {} in another process", task.kind()))
}

/// The connectors that a program was built with, by name.
#[derive(Clone, Default)]
pub struct Registry {
    connectors: BTreeMap<&'static str, Arc<dyn AnyConnector>>,
}

impl Registry {
    /// Adds a connector, in place of any of the same name.
    #[must_use]
    pub fn with<C: Connector>(mut self, connector: C) -> Self {
        self.connectors.insert(C::NAME, Arc::new(connector));
        self
    }

    /// Calls [`Connector::open`] with options given as a JSON object.
    pub async fn open(&self, connector: &str, options: serde_json::Value) -> Result<Opened> {
        self.find(connector)?.open(options).await
    }

    /// Calls [`Connector::workers`] with options given as a JSON object.
    pub async fn workers(&self, connector: &str, options: serde_json::Value) -> Result<Workers> {
        self.find(connector)?.workers(options).await
    }

    fn find(&self, name: &str) -> Result<&Arc<dyn AnyConnector>> {
        self.connectors.get(name).ok_or_else(|| {
            let known: Vec<_> = self.connectors.keys().copied().collect();
            Error::not_found(format!("no connector is named {name}; known: {}", known.join(", ")))
        })
    }
}

#[async_trait]
trait AnyConnector: Send + Sync {
    async fn open(&self, options: serde_json::Value) -> Result<Opened>;
    async fn workers(&self, options: serde_json::Value) -> Result<Workers>;
}

#[async_trait]
impl<C: Connector> AnyConnector for C {
    async fn open(&self, options: serde_json::Value) -> Result<Opened> {
        Connector::open(self, parse_options::<C>(options)?).await
    }

    async fn workers(&self, options: serde_json::Value) -> Result<Workers> {
        Connector::workers(self, parse_options::<C>(options)?).await
    }
}

fn parse_options<C: Connector>(options: serde_json::Value) -> Result<C::Options> {
    let mut unknown = None;
    let parsed = serde_ignored::deserialize(options, |key| unknown = Some(key.to_string()));
    match unknown {
        Some(key) => Err(Error::invalid(format!("connector {} has no option {key}", C::NAME))),
        None => parsed.map_err(|error| Error::invalid(format!("options of {}: {error}", C::NAME))),
    }
}
