//! Which request goes to which path, and what comes back.

use prost::Message;

use crate::{coprocessor, etcd, import, kv, pd, region_error};

/// The path of PD's timestamp stream.
pub const TSO_PATH: &str = "/pdpb.PD/Tso";
/// The path of the stream by which a store gets the pairs of a file.
pub const WRITE_SST_PATH: &str = "/import_sstpb.ImportSST/Write";

/// The request of a unary gRPC method.
pub trait Call: Message + Clone + Default + 'static {
    /// What the server answers.
    type Reply: Message + Clone + Default + 'static;
    /// The method's name, such as `KvGet`.
    const NAME: &'static str;
    /// The method's path, such as `/tikvpb.Tikv/KvGet`.
    const PATH: &'static str;
}

/// A request to one region on a store.
pub trait RegionCall: Call {
    /// The region and peer that the request is for.
    fn context(&self) -> Option<&kv::Context>;
    /// Addresses the request.
    fn set_context(&mut self, context: kv::Context);
    /// Removes the region error from a reply, if it has one.
    fn take_region_error(reply: &mut Self::Reply) -> Option<region_error::Error>;
    /// A reply that holds only this error.
    fn region_error_reply(error: region_error::Error) -> Self::Reply;
}

/// A request to PD.
pub trait PdCall: Call {
    /// The request's header.
    fn header(&self) -> Option<&pd::RequestHeader>;
    /// Names the cluster that the request is for.
    fn set_header(&mut self, header: pd::RequestHeader);
    /// A reply's header, which is where PD reports errors.
    fn reply_header(reply: &Self::Reply) -> Option<&pd::ResponseHeader>;
    /// Fills a reply's header.
    fn set_reply_header(reply: &mut Self::Reply, header: pd::ResponseHeader);
}

macro_rules! call {
    ($service:literal, $name:ident, $request:ty, $reply:ty) => {
        impl Call for $request {
            type Reply = $reply;
            const NAME: &'static str = stringify!($name);
            const PATH: &'static str = concat!("/", $service, "/", stringify!($name));
        }
    };
}

macro_rules! region_calls {
    ($service:literal, $error:ident; $($name:ident: $request:ty => $reply:ty,)*) => {$(
        call!($service, $name, $request, $reply);

        impl RegionCall for $request {
            fn context(&self) -> Option<&kv::Context> {
                self.context.as_ref()
            }
            fn set_context(&mut self, context: kv::Context) {
                self.context = Some(context);
            }
            fn take_region_error(reply: &mut $reply) -> Option<region_error::Error> {
                reply.$error.take()
            }
            fn region_error_reply(error: region_error::Error) -> $reply {
                let mut reply = <$reply>::default();
                reply.$error = Some(error);
                reply
            }
        }
    )*};
}

macro_rules! pd_calls {
    ($($name:ident: $request:ty => $reply:ty,)*) => {$(
        call!("pdpb.PD", $name, $request, $reply);

        impl PdCall for $request {
            fn header(&self) -> Option<&pd::RequestHeader> {
                self.header.as_ref()
            }
            fn set_header(&mut self, header: pd::RequestHeader) {
                self.header = Some(header);
            }
            fn reply_header(reply: &$reply) -> Option<&pd::ResponseHeader> {
                reply.header.as_ref()
            }
            fn set_reply_header(reply: &mut $reply, header: pd::ResponseHeader) {
                reply.header = Some(header);
            }
        }
    )*};
}

region_calls! {
    "tikvpb.Tikv", region_error;
    KvGet: kv::GetRequest => kv::GetResponse,
    KvBatchGet: kv::BatchGetRequest => kv::BatchGetResponse,
    KvScan: kv::ScanRequest => kv::ScanResponse,
    KvPrewrite: kv::PrewriteRequest => kv::PrewriteResponse,
    KvCommit: kv::CommitRequest => kv::CommitResponse,
    KvBatchRollback: kv::BatchRollbackRequest => kv::BatchRollbackResponse,
    KvTxnHeartBeat: kv::TxnHeartBeatRequest => kv::TxnHeartBeatResponse,
    KvCheckTxnStatus: kv::CheckTxnStatusRequest => kv::CheckTxnStatusResponse,
    KvCheckSecondaryLocks: kv::CheckSecondaryLocksRequest => kv::CheckSecondaryLocksResponse,
    KvResolveLock: kv::ResolveLockRequest => kv::ResolveLockResponse,
    KvScanLock: kv::ScanLockRequest => kv::ScanLockResponse,
    KvPessimisticLock: kv::PessimisticLockRequest => kv::PessimisticLockResponse,
    KVPessimisticRollback: kv::PessimisticRollbackRequest => kv::PessimisticRollbackResponse,
    SplitRegion: kv::SplitRegionRequest => kv::SplitRegionResponse,
    Coprocessor: coprocessor::Request => coprocessor::Response,
}

region_calls! {
    "import_sstpb.ImportSST", error;
    MultiIngest: import::MultiIngestRequest => import::IngestResponse,
}

call!("etcdserverpb.KV", Range, etcd::RangeRequest, etcd::RangeResponse);

pd_calls! {
    GetMembers: pd::GetMembersRequest => pd::GetMembersResponse,
    GetRegion: pd::GetRegionRequest => pd::GetRegionResponse,
    GetRegionByID: pd::GetRegionByIDRequest => pd::GetRegionResponse,
    ScanRegions: pd::ScanRegionsRequest => pd::ScanRegionsResponse,
    GetStore: pd::GetStoreRequest => pd::GetStoreResponse,
    GetAllStores: pd::GetAllStoresRequest => pd::GetAllStoresResponse,
    ScatterRegion: pd::ScatterRegionRequest => pd::ScatterRegionResponse,
    GetOperator: pd::GetOperatorRequest => pd::GetOperatorResponse,
    GetGCSafePoint: pd::GetGCSafePointRequest => pd::GetGCSafePointResponse,
    UpdateGCSafePoint: pd::UpdateGCSafePointRequest => pd::UpdateGCSafePointResponse,
    UpdateServiceGCSafePoint:
        pd::UpdateServiceGCSafePointRequest => pd::UpdateServiceGCSafePointResponse,
}
