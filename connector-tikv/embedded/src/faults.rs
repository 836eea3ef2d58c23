//! Faults that a test injects.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use connector_tikv_wire::region_error;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tonic::Status;

/// A request that has arrived and has not yet run.
pub struct Incoming<'a> {
    /// The gRPC method's name, such as `KvCommit` or `Tso`.
    pub name: &'static str,
    /// The store that received it, or `None` for PD.
    pub store: Option<u64>,
    pub(crate) message: &'a (dyn Any + Send + Sync),
}

impl Incoming<'_> {
    /// The request, if it is of this type from `connector-tikv-wire`.
    pub fn request<T: 'static>(&self) -> Option<&T> {
        self.message.downcast_ref()
    }
}

/// What happens to a request.
#[non_exhaustive]
pub enum Fault {
    /// It runs as usual.
    Pass,
    /// It does not run, and the caller gets this status.
    Fail(Status),
    /// It runs, and the caller gets `Unavailable` in place of the reply.
    LoseReply,
    /// It does not run, and the caller gets this region error. PD puts the message in its header.
    RegionError(Box<region_error::Error>),
    /// It runs after this long, even if the caller has given up by then.
    Delay(Duration),
    /// It never runs and is never answered.
    Hang,
    /// It runs once this action has finished. See [`Fault::run_first`].
    RunFirst(BoxFuture<'static, ()>),
}

impl Fault {
    /// Fails as if the connection had broken before the request was sent.
    pub fn unavailable() -> Self {
        Self::Fail(Status::unavailable("injected fault: the request was lost"))
    }

    /// Answers that the store is overloaded.
    pub fn server_is_busy() -> Self {
        Self::region_error(region_error::Error {
            message: "injected fault: the server is busy".into(),
            server_is_busy: Some(Default::default()),
            ..Default::default()
        })
    }

    /// Answers that the peer is not the leader, with no hint of who is, as during an election.
    pub fn not_leader() -> Self {
        Self::region_error(region_error::Error {
            message: "injected fault: there is no leader".into(),
            not_leader: Some(Default::default()),
            ..Default::default()
        })
    }

    /// Answers with any region error.
    pub fn region_error(error: region_error::Error) -> Self {
        Self::RegionError(Box::new(error))
    }

    /// Holds the request while `action` runs on the cluster's runtime. The action may call the
    /// cluster, and those calls meet the hook like any others.
    pub fn run_first(action: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::RunFirst(Box::pin(action))
    }
}

type Hook = Arc<dyn Fn(&Incoming<'_>) -> Fault + Send + Sync>;

/// The faults that are waiting for a request.
#[derive(Default)]
pub(crate) struct Faults {
    queued: Mutex<Vec<(String, Fault)>>,
    hook: Mutex<Option<Hook>>,
}

impl Faults {
    pub fn queue(&self, name: &str, fault: Fault) {
        self.queued.lock().push((name.to_owned(), fault));
    }

    pub fn set_hook(&self, hook: Hook) {
        *self.hook.lock() = Some(hook);
    }

    pub fn clear(&self) {
        self.queued.lock().clear();
        *self.hook.lock() = None;
    }

    pub fn choose(&self, incoming: &Incoming<'_>) -> Fault {
        {
            let mut queued = self.queued.lock();
            if let Some(at) = queued.iter().position(|(name, _)| name == incoming.name) {
                return queued.remove(at).1;
            }
        }
        // No lock is held while the hook runs, so that it may change the faults.
        let hook = self.hook.lock().clone();
        hook.map_or(Fault::Pass, |hook| hook(incoming))
    }
}
