//! Calls to PD's leader, whichever server that is, and timestamps.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use connector_sdk::{Error, ErrorKind, Result, Retry};
use connector_tikv_wire::{PdCall, etcd, pd};
use futures::future::select_ok;
use parking_lot::Mutex;
use tikv_client::{TimestampExt, TransactionClient};

use super::KeyRange;
use super::transport::{Transport, host_and_port};
use crate::Options;
use crate::error::root_cause;

/// PD's calls are all small.
const TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Pd {
    transport: Arc<Transport>,
    members: Mutex<Members>,
    config: tikv_client::Config,
    clock: tokio::sync::Mutex<Option<Arc<TransactionClient>>>,
    retry_for: Duration,
}

#[derive(Clone)]
struct Members {
    cluster_id: u64,
    leader: String,
    all: Vec<String>,
}

impl Pd {
    /// Tries each address once, so that a wrong one fails at once.
    pub async fn connect(transport: Arc<Transport>, options: &Options) -> Result<Self> {
        let addresses: Vec<_> = options.pd.iter().map(|address| host_and_port(address)).collect();
        if addresses.is_empty() {
            return Err(Error::invalid("no PD address was given"));
        }
        let members = members(&transport, &addresses).await;
        let members = members.map_err(|error| {
            error.context(format!("cannot reach PD at {}", addresses.join(", ")))
        })?;
        let mut config = tikv_client::Config::default().with_timeout(TIMEOUT);
        if let Some(tls) = &options.tls {
            config = config.with_security(&tls.ca, &tls.cert, &tls.key);
        }
        Ok(Self {
            transport,
            members: Mutex::new(members),
            config,
            clock: Default::default(),
            retry_for: options.retry_for,
        })
    }

    pub async fn call<C: PdCall>(&self, request: C) -> Result<C::Reply> {
        self.until_answered(|| self.call_once(request.clone())).await
    }

    pub async fn etcd(&self, KeyRange { start, end }: KeyRange) -> Result<Vec<(Bytes, Bytes)>> {
        let ask = || async {
            let leader = self.members.lock().leader.clone();
            let request = etcd::RangeRequest { key: start.clone(), range_end: end.clone() };
            self.transport.call(&leader, request, TIMEOUT).await
        };
        Ok(self.until_answered(ask).await?.kvs.into_iter().map(|it| (it.key, it.value)).collect())
    }

    async fn until_answered<T, F: Future<Output = Result<T>>>(
        &self,
        ask: impl Fn() -> F,
    ) -> Result<T> {
        let mut retry = Retry::new(self.retry_for);
        loop {
            match ask().await {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    self.find_leader(&mut retry, error).await?
                }
                answered => return answered,
            }
        }
    }

    pub async fn call_once<C: PdCall>(&self, mut request: C) -> Result<C::Reply> {
        let Members { cluster_id, leader, .. } = self.members.lock().clone();
        request.set_header(pd::RequestHeader { cluster_id });
        checked::<C>(self.transport.call(&leader, request, TIMEOUT).await?)
    }

    pub async fn timestamp(&self) -> Result<u64> {
        let mut retry = Retry::new(self.retry_for);
        loop {
            // The client's own call can wait for ever on a silent server.
            let cause = match tokio::time::timeout(TIMEOUT, self.ask_clock()).await {
                Ok(Ok(timestamp)) => return Ok(timestamp),
                Ok(Err(error)) => root_cause(&error),
                Err(_) => format!("no answer in {TIMEOUT:?}"),
            };
            *self.clock.lock().await = None;
            let leader = self.members.lock().leader.clone();
            self.find_leader(
                &mut retry,
                Error::unavailable(format!("PD at {leader} gave no timestamp: {cause}")),
            )
            .await?;
        }
    }

    async fn ask_clock(&self) -> tikv_client::Result<u64> {
        let mut clock = self.clock.lock().await;
        let client = match &*clock {
            Some(client) => client.clone(),
            None => {
                let leader = self.members.lock().leader.clone();
                let client =
                    TransactionClient::new_with_config(vec![leader], self.config.clone()).await?;
                clock.insert(Arc::new(client)).clone()
            }
        };
        drop(clock);
        Ok(client.current_timestamp().await?.version())
    }

    async fn find_leader(&self, retry: &mut Retry, cause: Error) -> Result<()> {
        retry.wait(cause).await?;
        let known = self.members.lock().clone();
        match members(&self.transport, &known.all).await {
            Ok(found) if found.cluster_id != known.cluster_id => {
                return Err(Error::invalid(format!(
                    "another cluster now answers at {}",
                    found.leader
                )));
            }
            Ok(found) => *self.members.lock() = found,
            Err(error) => tracing::debug!(%error, "no PD server names a leader"),
        }
        Ok(())
    }
}

/// PD reports its errors inside a reply that gRPC calls a success.
fn checked<C: PdCall>(reply: C::Reply) -> Result<C::Reply> {
    match C::reply_header(&reply).and_then(|header| header.error.as_ref()) {
        Some(error) if error.r#type != pd::ErrorType::Ok as i32 => {
            Err(Error::unavailable(format!("PD refused {}: {}", C::NAME, error.message)))
        }
        _ => Ok(reply),
    }
}

/// What the first of `addresses` to answer knows. There must be at least one.
async fn members(transport: &Transport, addresses: &[String]) -> Result<Members> {
    let ask = |address: &String| {
        let address = address.clone();
        Box::pin(async move {
            let reply = transport.call(&address, pd::GetMembersRequest::default(), TIMEOUT).await?;
            let reply = checked::<pd::GetMembersRequest>(reply)?;
            let leader = reply.leader.as_ref().and_then(|leader| leader.client_urls.first());
            let leader =
                host_and_port(leader.ok_or_else(|| Error::unavailable("PD has no leader"))?);
            let others = reply.members.iter().flat_map(|member| &member.client_urls);
            let all = others.map(|url| host_and_port(url)).chain([address]).collect();
            Ok(Members {
                cluster_id: reply.header.map_or(0, |header| header.cluster_id),
                leader,
                all,
            })
        })
    };
    select_ok(addresses.iter().map(ask)).await.map(|(members, _others)| members)
}
