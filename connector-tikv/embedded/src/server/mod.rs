//! The gRPC servers: one for PD and one for each store.

mod pd;
mod store;

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use connector_tikv_wire::{Call, region_error};
use futures::FutureExt;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};
use tonic_prost::ProstCodec;

use crate::state::State;
use crate::{Error, Fault, Incoming};

/// Wide enough that many large prewrites can be under way with room left for a heartbeat.
const CONNECTION_WINDOW: u32 = 64 << 20;
const STREAM_WINDOW: u32 = 2 << 20;
const MAX_FRAME: u32 = 1 << 20;

type HttpRequest = http::Request<Body>;
type HttpResponse = http::Response<Body>;

#[derive(Clone, Copy)]
pub enum Node {
    Pd,
    Store(u64),
}

/// Serves on the current runtime until that shuts down.
pub fn spawn(
    node: Node,
    listener: std::net::TcpListener,
    tls: Option<ServerTlsConfig>,
    state: Arc<State>,
) -> Result<(), Error> {
    let mut server = Server::builder()
        .initial_connection_window_size(CONNECTION_WINDOW)
        .initial_stream_window_size(STREAM_WINDOW)
        .max_frame_size(MAX_FRAME);
    if let Some(tls) = tls {
        server = server.tls_config(tls).map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::Start(format!("bad TLS certificate or key: {cause}"))
        })?;
    }
    let listener = listener
        .set_nonblocking(true)
        .and_then(|()| tokio::net::TcpListener::from_std(listener))
        .map_err(|error| Error::Start(error.to_string()))?;
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    tokio::spawn(server.serve_with_incoming(Endpoint { node, state }, incoming));
    Ok(())
}

#[derive(Clone)]
struct Endpoint {
    node: Node,
    state: Arc<State>,
}

impl Service<HttpRequest> for Endpoint {
    type Response = HttpResponse;
    type Error = Infallible;
    type Future = BoxFuture<HttpResponse, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: HttpRequest) -> Self::Future {
        match self.node {
            Node::Pd => pd::route(self.clone(), request),
            Node::Store(id) => store::route(self.clone(), id, request),
        }
    }
}

type Responding = BoxFuture<HttpResponse, Infallible>;

fn refuse(status: Status) -> Responding {
    Box::pin(std::future::ready(Ok(status.into_http())))
}

fn unimplemented(path: &str) -> Responding {
    refuse(Status::unimplemented(format!("the embedded cluster does not serve {path} here")))
}

/// A request's work. It is given the region error to answer with, if one was injected.
trait Work<Q, R>:
    Fn(&State, Q, Option<region_error::Error>) -> Result<R, Status> + Clone + Send + 'static
{
}

impl<Q, R, F> Work<Q, R> for F where
    F: Fn(&State, Q, Option<region_error::Error>) -> Result<R, Status> + Clone + Send + 'static
{
}

impl Endpoint {
    fn unary<C: Call>(self, request: HttpRequest, work: impl Work<C, C::Reply>) -> Responding {
        let handler = Handler(move |request: tonic::Request<C>| {
            let answer = self.clone().answer(C::NAME, request.into_inner(), work.clone());
            answer.map(|reply| reply.map(tonic::Response::new))
        });
        let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(usize::MAX);
        Box::pin(async move { Ok(grpc.unary(handler, request).await) })
    }

    /// Counts a request, gives it its fault, and does its work off the async threads.
    async fn answer<Q: Send + Sync + 'static, R: Send + 'static>(
        self,
        name: &'static str,
        request: Q,
        work: impl Work<Q, R>,
    ) -> Result<R, Status> {
        *self.state.counters.lock().requests.entry(name).or_default() += 1;
        let store = if let Node::Store(id) = self.node { Some(id) } else { None };
        let fault = self.state.faults.choose(&Incoming { name, store, message: &request });
        let run = |injected| async move {
            let working = tokio::task::spawn_blocking(move || work(&self.state, request, injected));
            working.await.map_err(broken)?
        };
        let wait = match fault {
            Fault::Pass => return run(None).await,
            Fault::Fail(status) => return Err(status),
            Fault::RegionError(error) => return run(Some(*error)).await,
            Fault::Hang => return std::future::pending().await,
            Fault::LoseReply => {
                let lost = Status::unavailable("injected fault: the reply was lost");
                return run(None).await.and(Err(lost));
            }
            Fault::Delay(delay) => tokio::time::sleep(delay).boxed(),
            Fault::RunFirst(action) => action,
        };
        // In a task of its own, since a real request goes on after its caller has hung up.
        tokio::spawn(wait.then(|()| run(None))).await.map_err(broken)?
    }
}

fn broken(error: tokio::task::JoinError) -> Status {
    Status::internal(error.to_string())
}

/// Makes a function into a service.
struct Handler<F>(F);

impl<Q, R, F, Fut> Service<Q> for Handler<F>
where
    F: FnMut(Q) -> Fut,
    Fut: Future<Output = Result<R, Status>>,
{
    type Response = R;
    type Error = Status;
    type Future = Fut;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Q) -> Fut {
        self.0(request)
    }
}
