//! Sending calls over a gRPC channel.

use bytes::Bytes;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::codegen::tokio_stream;
use tonic::transport::Channel;
use tonic::{IntoStreamingRequest, Request, Status, Streaming};
use tonic_prost::ProstCodec;

use crate::{Call, TSO_PATH, WRITE_SST_PATH, import, pd};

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

/// An [`import::WriteRequest`] whose batch is encoded already, so that all replicas can share it.
#[derive(prost::Message)]
struct EncodedWrite {
    #[prost(message, optional, tag = "1")]
    meta: Option<import::SstMeta>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    batch: Option<Bytes>,
}

/// Has a store make a file of `batches`, each an encoded [`import::WriteBatch`].
pub async fn write_sst(
    channel: Channel,
    meta: import::SstMeta,
    batches: Vec<Bytes>,
) -> Result<import::WriteResponse, Status> {
    let first = EncodedWrite { meta: Some(meta), batch: None };
    let rest = batches.into_iter().map(|batch| EncodedWrite { meta: None, batch: Some(batch) });
    let requests = Request::new(tokio_stream::iter([first].into_iter().chain(rest)));
    let (mut client, path) = (ready(channel).await?, PathAndQuery::from_static(WRITE_SST_PATH));
    Ok(client.client_streaming(requests, path, ProstCodec::default()).await?.into_inner())
}

async fn ready(channel: Channel) -> Result<Grpc<Channel>, Status> {
    // TiKV puts no limit on a reply, and tonic's default is 4 MiB.
    let mut client = Grpc::new(channel).max_decoding_message_size(usize::MAX);
    client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
    Ok(client)
}
