//! The tasks that copy a cluster's changes elsewhere. They follow transactions, and miss an import.

use connector_sdk::{Error, Result};
use serde::Deserialize;

use crate::cluster::Cluster;

const TICDC: &str = "/tidb/cdc/";
/// It follows a TiCDC cluster's id and namespace, and before version 6.2 neither.
const CHANGE_FEED: &str = "/changefeed/info/";
/// TiCDC keeps a copy of its old keys here when it is upgraded.
const OLD_KEYS: &str = "/tidb/cdc/__backup__";
const LOG_BACKUP: &str = "/tidb/br-stream/info/";

#[derive(Deserialize)]
struct Feed {
    state: String,
}

/// Fails if any is registered in PD. One that is paused or has failed can be resumed, so it counts.
pub(super) async fn refuse(cluster: &Cluster) -> Result<()> {
    let (feeds, backups) =
        tokio::try_join!(cluster.registered(TICDC), cluster.registered(LOG_BACKUP))
            .map_err(|error| error.context("looking for change feeds and log backups"))?;
    let feeds = feeds.iter().filter_map(|(key, json)| {
        let key = String::from_utf8_lossy(key);
        let has_ended = serde_json::from_slice::<Feed>(json)
            .is_ok_and(|feed| ["finished", "removed"].contains(&feed.state.as_str()));
        let (_, id) = key.split_once(CHANGE_FEED)?;
        (!has_ended && !key.starts_with(OLD_KEYS)).then(|| format!("change feed {id}"))
    });
    let backups = backups.iter().map(|(key, _)| {
        format!("log backup {}", String::from_utf8_lossy(key).trim_start_matches(LOG_BACKUP))
    });
    match feeds.chain(backups).collect::<Vec<_>>().join(" and ") {
        none if none.is_empty() => Ok(()),
        tasks => Err(Error::unsupported(format!(
            "a bulk load is refused, because {tasks} would miss its rows; use CREATE TABLE … AS"
        ))),
    }
}
