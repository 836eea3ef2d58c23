//! Sending calls over a gRPC channel.

use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Channel;
use tonic::{IntoStreamingRequest, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::{Call, TSO_PATH, pd};

/// Sends one request and waits for its reply, however large. The caller sets the deadline.
pub async fn unary<C: Call>(channel: Channel, request: C) -> Result<C::Reply, Status> {
    let path = PathAndQuery::from_static(C::PATH);
    let mut client = ready(channel).await?;
    Ok(client.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
}

/// Opens PD's timestamp stream, which answers each request in order.
///
/// PD sends nothing before its first answer, so have a request ready in `requests`.
pub async fn tso(
    channel: Channel,
    requests: impl IntoStreamingRequest<Message = pd::TsoRequest>,
) -> Result<Streaming<pd::TsoResponse>, Status> {
    let path = PathAndQuery::from_static(TSO_PATH);
    let requests = requests.into_streaming_request();
    let mut client = ready(channel).await?;
    Ok(client.streaming(requests, path, ProstCodec::default()).await?.into_inner())
}

async fn ready(channel: Channel) -> Result<Grpc<Channel>, Status> {
    // TiKV puts no limit on a reply, and tonic's default is 4 MiB.
    let mut client = Grpc::new(channel).max_decoding_message_size(usize::MAX);
    client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    Ok(client)
}
