//! Starting and stopping a cluster.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::server::{self, Node};
use crate::state::{Settings, State};
use crate::{Control, Error};

/// How long stopping waits for requests that are in the middle of their work.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The settings of a cluster that has yet to start.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    data: Option<PathBuf>,
    listen: String,
    stores: usize,
    region_size: usize,
    tls: Option<ServerTlsConfig>,
}

impl Builder {
    /// Keeps the data in this folder, which is made if it is missing. The default is memory only.
    pub fn data(mut self, folder: impl Into<PathBuf>) -> Self {
        self.data = Some(folder.into());
        self
    }

    /// Serves PD at `HOST:PORT`, and the stores on free ports of that host. The default is a free
    /// port on loopback.
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.listen = address.to_string();
        self
    }

    /// Runs this many stores. The default is 3.
    pub fn stores(mut self, count: usize) -> Self {
        self.stores = count;
        self
    }

    /// Cuts a region into pieces of this many bytes once it has grown to one and a half times as
    /// many. The default is 96 MiB.
    pub fn region_size(mut self, bytes: usize) -> Self {
        self.region_size = bytes;
        self
    }

    /// Serves TLS only, and only to clients whose certificate this authority signed.
    pub fn tls(
        mut self,
        ca_pem: impl AsRef<[u8]>,
        cert_pem: impl AsRef<[u8]>,
        key_pem: impl AsRef<[u8]>,
    ) -> Self {
        let config = ServerTlsConfig::new().identity(Identity::from_pem(cert_pem, key_pem));
        self.tls = Some(config.client_ca_root(Certificate::from_pem(ca_pem)));
        self
    }

    /// Starts the cluster, which takes requests as soon as this returns.
    pub async fn start(self) -> Result<Cluster, Error> {
        // Reading a large folder takes seconds.
        let starting = tokio::task::spawn_blocking(move || self.start_blocking());
        starting.await.map_err(|error| Error::Start(error.to_string()))?
    }

    fn start_blocking(self) -> Result<Cluster, Error> {
        if self.stores == 0 || self.region_size == 0 {
            return Err(Error::Start("it needs a store, and a region size above 0".into()));
        }
        let cannot_listen =
            |error| Error::Start(format!("cannot listen on {}: {error}", self.listen));
        let pd = TcpListener::bind(&self.listen).map_err(cannot_listen)?;
        let address = pd.local_addr().map_err(cannot_listen)?;
        let mut listeners = vec![(Node::Pd, pd)];
        let mut store_ports = Vec::new();
        for id in (1..).take(self.stores) {
            let listener = TcpListener::bind((address.ip(), 0)).map_err(cannot_listen)?;
            store_ports.push(listener.local_addr().map_err(cannot_listen)?.port());
            listeners.push((Node::Store(id), listener));
        }

        let settings = Settings {
            pd_address: reachable(address),
            store_ports,
            tls: self.tls.is_some(),
            region_size: self.region_size,
        };
        let state = Arc::new(State::open(settings, self.data.as_deref())?);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("embedded-tikv")
            .enable_all()
            .build()
            .map_err(|error| Error::Start(error.to_string()))?;
        for (node, listener) in listeners {
            let _inside = runtime.enter();
            server::spawn(node, listener, self.tls.clone(), state.clone())?;
        }
        Ok(Cluster { control: Control { state }, runtime: Some(runtime) })
    }
}

/// Loopback stands in for "every interface", which a client cannot dial.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(ip) if ip.is_unspecified() => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

/// A running cluster. It has all the methods of [`Control`].
///
/// It runs on threads of its own, so a busy or paused caller does not stall it. Dropping it closes
/// its ports, its connections and its folder.
pub struct Cluster {
    control: Control,
    runtime: Option<Runtime>,
}

impl Cluster {
    /// Starts an empty cluster in memory, with three stores on loopback.
    pub async fn start() -> Result<Self, Error> {
        Self::builder().start().await
    }

    /// The default settings, to be changed.
    pub fn builder() -> Builder {
        Builder {
            data: None,
            listen: "127.0.0.1:0".into(),
            stores: 3,
            region_size: 96 << 20,
            tls: None,
        }
    }

    /// A handle for hooks and other tasks. It does not keep the cluster running.
    pub fn control(&self) -> Control {
        self.control.clone()
    }
}

impl Deref for Cluster {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Cluster({})", self.pd_address())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            // Tokio refuses to wait for one runtime on a thread of another.
            let _ = std::thread::spawn(move || runtime.shutdown_timeout(STOP_TIMEOUT)).join();
        }
        // A hook may hold a `Control`, which would keep the data alive for ever.
        self.control.clear_faults();
        self.control.state.journal.close();
    }
}
