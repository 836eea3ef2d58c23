//! The stories of transactions, regions and PD.

use std::collections::HashMap;
use std::fmt::Debug;

use connector_tikv_embedded::Cluster;
use connector_tikv_format::key::{table_id, table_prefix};
use connector_tikv_wire::{PdCall, RegionCall, coprocessor, import, kv, pd, unary, write_sst};
use prost::Message;
use serde_json::Value;

use super::{decode, records};
use crate::client::{Client, prewrite, put};

/// The stories' own timestamps are below this, and those that the servers chose are above.
const SERVER_TIMESTAMPS: u64 = 460_000_000_000_000_000;

/// Fields of which only the presence is compared: wording, addresses, clocks and exact sizes.
const FREE_FIELDS: &str =
    "message retryable abort address member_id ttl physical logical entry_size";

struct Replay {
    client: Client,
    /// Our id for each recorded region and peer.
    ids: HashMap<u64, u64>,
    /// Our epoch versions, less the recorded ones.
    version_shift: i64,
}

impl Replay {
    /// Gives the story's table a region of its own, as it had.
    async fn begin_story(&mut self, cluster: &Cluster, first: &Value) {
        let request: kv::PrewriteRequest = decode(&first["request_wire"]);
        let table = table_id(&request.primary_lock).unwrap();
        cluster.split(table_prefix(table));
        cluster.split(table_prefix(table + 1));
        let (theirs, ours) =
            (request.context.unwrap(), self.client.locate(&request.primary_lock).await);
        self.ids.insert(theirs.region_id, ours.region_id);
        self.ids.insert(theirs.peer.unwrap().id, ours.peer.unwrap().id);
        self.version_shift =
            ours.region_epoch.unwrap().version as i64 - theirs.region_epoch.unwrap().version as i64;
    }

    fn id(&self, recorded: u64) -> u64 {
        self.ids.get(&recorded).copied().unwrap_or(recorded)
    }

    fn readdress(&self) -> impl Fn(&mut import::SstMeta) + use<> {
        let (ids, shift) = (self.ids.clone(), self.version_shift);
        move |file| {
            let epoch = file.region_epoch.as_mut().unwrap();
            epoch.version = epoch.version.wrapping_add_signed(shift);
            file.region_id = ids[&file.region_id];
        }
    }

    async fn store<C>(&mut self, record: &Value, adjust: impl FnOnce(&mut C))
    where
        C: RegionCall<Reply: Debug>,
    {
        let mut request: C = decode(&record["request_wire"]);
        adjust(&mut request);
        let mut context = request.context().unwrap().clone();
        context.region_id = self.id(context.region_id);
        context.peer.iter_mut().for_each(|peer| peer.id = self.id(peer.id));
        let epoch = context.region_epoch.as_mut().unwrap();
        epoch.version = epoch.version.wrapping_add_signed(self.version_shift);
        request.set_context(context);
        self.compare(record, unary(self.client.store(1), request).await.unwrap());
    }

    async fn pd<C: PdCall<Reply: Debug>>(&mut self, record: &Value, adjust: impl FnOnce(&mut C)) {
        let mut request: C = decode(&record["request_wire"]);
        adjust(&mut request);
        self.compare(record, self.client.pd(request).await);
    }

    /// Compares two replies by the lines of their `Debug` text, and learns the ids in them.
    fn compare<M: Message + Default + Debug>(&mut self, record: &Value, ours: M) {
        let (theirs, ours) =
            (format!("{:#?}", decode::<M>(&record["reply_wire"])), format!("{ours:#?}"));
        let context =
            format!("{} in {}: got {ours}, not {theirs}", record["call"], record["story"]);
        assert_eq!(ours.lines().count(), theirs.lines().count(), "{context}");
        for (our_line, their_line) in ours.lines().zip(theirs.lines()) {
            let ((name, ours), (their_name, theirs)) = (field(our_line), field(their_line));
            let agrees = match (name, ours.parse::<u64>(), theirs.parse::<u64>()) {
                ("id" | "region_id", Ok(ours), Ok(theirs)) => {
                    ours == *self.ids.entry(theirs).or_insert(ours)
                }
                ("version", Ok(ours), Ok(theirs)) => {
                    ours as i64 - theirs as i64 == self.version_shift
                }
                _ if FREE_FIELDS.split(' ').any(|free| free == name)
                    || ours.contains("http://") =>
                {
                    (ours == "\"\"") == (theirs == "\"\"")
                }
                (_, Ok(ours), Ok(SERVER_TIMESTAMPS..)) => ours >= SERVER_TIMESTAMPS,
                _ => ours == theirs,
            };
            assert!(agrees && name == their_name, "at {our_line} of {context}");
        }
    }

    async fn call(&mut self, record: &Value, previous: &Value) {
        let (now, ids) = (self.client.now().await, self.ids.clone());
        let id = |recorded: &mut u64| *recorded = ids.get(recorded).copied().unwrap_or(*recorded);
        macro_rules! as_recorded {
            ($node:ident, $call:ty) => {
                self.$node::<$call>(record, |_| ()).await
            };
        }
        match record["call"].as_str().unwrap() {
            // The request that is too large was not kept.
            "KvPrewrite" if record["request"].is_string() => {
                let kv::GetRequest { context, key, version } = decode(&previous["request_wire"]);
                let huge = prewrite(vec![put(key, vec![0; 9 << 20])], version);
                self.store(record, |request| *request = kv::PrewriteRequest { context, ..huge })
                    .await;
            }
            "KvGet" => {
                self.store(record, |r: &mut kv::GetRequest| r.version = r.version.min(now)).await
            }
            "KvBatchGet" => as_recorded!(store, kv::BatchGetRequest),
            "KvScan" => as_recorded!(store, kv::ScanRequest),
            "KvPrewrite" => as_recorded!(store, kv::PrewriteRequest),
            "KvCommit" => as_recorded!(store, kv::CommitRequest),
            "KvBatchRollback" => as_recorded!(store, kv::BatchRollbackRequest),
            "KvTxnHeartBeat" => as_recorded!(store, kv::TxnHeartBeatRequest),
            "KvCheckTxnStatus" => as_recorded!(store, kv::CheckTxnStatusRequest),
            "KvCheckSecondaryLocks" => as_recorded!(store, kv::CheckSecondaryLocksRequest),
            "KvResolveLock" => as_recorded!(store, kv::ResolveLockRequest),
            "KvScanLock" => as_recorded!(store, kv::ScanLockRequest),
            "KvPessimisticLock" => as_recorded!(store, kv::PessimisticLockRequest),
            "KVPessimisticRollback" => as_recorded!(store, kv::PessimisticRollbackRequest),
            "SplitRegion" => as_recorded!(store, kv::SplitRegionRequest),
            "Coprocessor" => as_recorded!(store, coprocessor::Request),
            // A file's stream was recorded as its name, and then its one batch.
            "Write" => {
                let request =
                    |record: &Value| decode::<import::WriteRequest>(&record["request_wire"]);
                let Some(batch) = request(record).batch else { return };
                let mut file = request(previous).meta.unwrap();
                self.readdress()(&mut file);
                let batches = vec![batch.encode_to_vec().into()];
                self.compare(record, write_sst(self.client.store(1), file, batches).await.unwrap());
            }
            "MultiIngest" => {
                let readdress = self.readdress();
                let adjust =
                    |r: &mut import::MultiIngestRequest| r.ssts.iter_mut().for_each(readdress);
                self.store(record, adjust).await;
            }
            "GetMembers" => as_recorded!(pd, pd::GetMembersRequest),
            "GetRegion" => as_recorded!(pd, pd::GetRegionRequest),
            "GetRegionByID" => as_recorded!(pd, pd::GetRegionByIDRequest),
            "ScanRegions" => as_recorded!(pd, pd::ScanRegionsRequest),
            "GetStore" => as_recorded!(pd, pd::GetStoreRequest),
            "GetAllStores" => as_recorded!(pd, pd::GetAllStoresRequest),
            "GetGCSafePoint" => as_recorded!(pd, pd::GetGCSafePointRequest),
            "UpdateServiceGCSafePoint" => as_recorded!(pd, pd::UpdateServiceGCSafePointRequest),
            "ScatterRegion" => {
                let adjust =
                    |r: &mut pd::ScatterRegionRequest| r.regions_id.iter_mut().for_each(id);
                self.pd(record, adjust).await;
            }
            "GetOperator" => {
                self.pd(record, |r: &mut pd::GetOperatorRequest| id(&mut r.region_id)).await
            }
            "Tso" => self.compare(record, self.client.timestamps(3).await),
            other => panic!("{other} is not replayed"),
        }
    }
}

fn field(line: &str) -> (&str, &str) {
    let line = line.trim().trim_end_matches(',');
    line.split_once(": ").unwrap_or(("", line))
}

#[tokio::test]
async fn every_story_gets_the_recorded_answers() {
    let cluster = Cluster::builder().stores(1).start().await.unwrap();
    let client = Client::connect(&cluster.pd_address()).await;
    // TiDB's collector had registered itself on the recorded cluster.
    let collector = pd::UpdateServiceGCSafePointRequest {
        header: None,
        service_id: "gc_worker".into(),
        ttl: i64::MAX,
        safe_point: SERVER_TIMESTAMPS,
    };
    client.pd(collector).await;

    let mut replay = Replay { client, ids: HashMap::new(), version_shift: 0 };
    let records = records("calls.jsonl");
    let mut previous = &Value::Null;
    for record in &records {
        if record["story"] != previous["story"] && record["story"] != "PD" {
            replay.begin_story(&cluster, record).await;
        }
        replay.call(record, previous).await;
        previous = record;
    }
    assert_eq!(records.len(), 144);
    // Two in "the same key twice", and one among the stragglers.
    assert_eq!((cluster.counters().dropped_prewrites, cluster.counters().crashes), (3, 0));
}
