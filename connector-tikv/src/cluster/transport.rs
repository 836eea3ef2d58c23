//! One gRPC channel for each server, and a deadline on every call.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use connector_sdk::{Error, Result};
use connector_tikv_wire::{Call, unary};
use parking_lot::Mutex;
use tonic::Status;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::Tls;
use crate::error::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// A ping finds a server that has lost power long before a call's deadline would.
const PING_AFTER: Duration = Duration::from_secs(10);
/// Wide enough that a page never waits for flow control.
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 1 << 30;

pub(super) struct Transport {
    tls: Option<ClientTlsConfig>,
    channels: Mutex<HashMap<String, Channel>>,
}

impl Transport {
    pub fn new(tls: Option<&Tls>) -> Result<Self> {
        let read = |path: &Path| {
            std::fs::read(path)
                .map_err(|error| Error::invalid(format!("cannot read {}: {error}", path.display())))
        };
        let configure = |tls: &Tls| -> Result<_> {
            let identity = Identity::from_pem(read(&tls.cert)?, read(&tls.key)?);
            Ok(ClientTlsConfig::new()
                .ca_certificate(Certificate::from_pem(read(&tls.ca)?))
                .identity(identity))
        };
        Ok(Self { tls: tls.map(configure).transpose()?, channels: Mutex::default() })
    }

    /// After an `Unavailable` error, the server may or may not have acted on the request.
    pub async fn call<C: Call>(
        &self,
        address: &str,
        request: C,
        timeout: Duration,
    ) -> Result<C::Reply> {
        self.within(address, C::NAME, timeout, |channel| unary(channel, request)).await
    }

    /// The same, for any exchange with the server.
    pub async fn within<T, F: Future<Output = Result<T, Status>>>(
        &self,
        address: &str,
        name: &str,
        timeout: Duration,
        exchange: impl FnOnce(Channel) -> F,
    ) -> Result<T> {
        // A gRPC call's state takes kilobytes, which every future above it would hold and copy.
        let exchange = Box::pin(exchange(self.channel(address)?));
        let cause = match tokio::time::timeout(timeout, exchange).await {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(status)) if std::error::Error::source(&status).is_some() => root_cause(&status),
            Ok(Err(status)) => format!("{}: {}", status.code(), status.message()),
            Err(_) => {
                // The connection may be one whose other end has silently gone.
                self.channels.lock().remove(address);
                format!("no answer in {timeout:?}")
            }
        };
        Err(Error::unavailable(format!("{name} to {address} failed: {cause}")))
    }

    fn channel(&self, address: &str) -> Result<Channel> {
        let mut channels = self.channels.lock();
        if let Some(channel) = channels.get(address) {
            return Ok(channel.clone());
        }
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
            .ok()
            .filter(|endpoint| endpoint.uri().port().is_some())
            .ok_or_else(|| Error::invalid(format!("{address} is not a host:port address")))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_AFTER)
            .keep_alive_timeout(PING_AFTER)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW);
        if let Some(tls) = &self.tls {
            let bad_files = |error| {
                Error::invalid(format!("the TLS files cannot be used: {}", root_cause(&error)))
            };
            endpoint = endpoint.tls_config(tls.clone()).map_err(bad_files)?;
        }
        Ok(channels.entry(address.into()).or_insert(endpoint.connect_lazy()).clone())
    }
}

/// `host:port`, from that or from a URL as PD lists them.
pub(super) fn host_and_port(address: &str) -> String {
    address.trim().rsplit("://").next().unwrap_or_default().trim_end_matches('/').into()
}
