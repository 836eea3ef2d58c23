//! Splitting and scattering regions ahead of a large write, so that every store takes part.

use std::time::Duration;

use bytes::Bytes;
use connector_sdk::{Error, Result, Retry};
use connector_tikv_wire::{kv, pd};

use super::Cluster;
use super::regions::Region;

const KEYS_A_SPLIT: usize = 256;
/// The write goes ahead after this long, split or not.
const PATIENCE: Duration = Duration::from_secs(30);
const SPLIT_RETRIES: Duration = Duration::from_secs(3);
const POLL_EVERY: Duration = Duration::from_millis(100);

impl Cluster {
    /// Starts a region at each of the ascending `keys`. Only speed depends on it, so it cannot fail.
    pub async fn split_and_scatter(&self, keys: &[Bytes], group: String) {
        let both = async { self.scatter(self.split(keys).await?, group).await };
        match tokio::time::timeout(PATIENCE, both).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!(%error, "regions were not all split and scattered"),
            Err(_) => tracing::warn!("regions are still being scattered"),
        }
    }

    /// Gives the ids of the regions that start at `keys` now and did not before.
    async fn split(&self, mut keys: &[Bytes]) -> Result<Vec<u64>> {
        let mut made = Vec::new();
        while let Some((first, others)) = keys.split_first() {
            let mut retry = Retry::new(SPLIT_RETRIES);
            if self.region_of(first, &mut retry).await?.start == first {
                keys = others;
                continue;
            }
            let within =
                |region: &Region| keys.partition_point(|key| region.reaches(key)).min(KEYS_A_SPLIT);
            let request = |region: &Region| kv::SplitRegionRequest {
                split_keys: keys[..within(region)].to_vec(),
                ..Default::default()
            };
            let (region, reply) = self.send(first, &mut retry, request).await?;
            made.extend(reply.regions.iter().skip(1).map(|region| region.id));
            self.regions.replace(&region, reply.regions);
            keys = &keys[within(&region)..];
        }
        Ok(made)
    }

    async fn scatter(&self, regions: Vec<u64>, group: String) -> Result<()> {
        if regions.is_empty() {
            return Ok(());
        }
        // PD passes over a region that it has not yet heard of from its leader.
        for &region_id in &regions {
            let request = pd::GetRegionByIDRequest { region_id, ..Default::default() };
            let mut retry = Retry::new(SPLIT_RETRIES);
            while self.pd.call(request.clone()).await?.leader.is_none_or(|peer| peer.id == 0) {
                retry
                    .wait(Error::unavailable(format!("PD does not know region {region_id}")))
                    .await?;
            }
        }
        // It is not asked to try again: it refuses a hot region, and would go on for seconds.
        let request =
            pd::ScatterRegionRequest { regions_id: regions.clone(), group, ..Default::default() };
        self.pd.call_once(request).await?;
        for region_id in regions {
            // PD answers with an error where it has nothing to do.
            let operator = || self.pd.call_once(pd::GetOperatorRequest { region_id, header: None });
            let is_running = |reply: pd::GetOperatorResponse| {
                reply.desc == "scatter-region" && reply.status == pd::OperatorStatus::Running as i32
            };
            while operator().await.is_ok_and(is_running) {
                tokio::time::sleep(POLL_EVERY).await;
            }
        }
        Ok(())
    }
}
