//! Dropping a stream or a write stops it.

use std::collections::BTreeMap;
use std::time::Duration;

use connector_sdk::Envelope;
use connector_sdk::scan::{AnyReader, Metrics};
use futures::{StreamExt, TryStreamExt};

use super::MANY_ROWS;
use super::scenario;
use crate::data::{both, same_rows};
use crate::lab::{Lab, Reading};
use crate::outcome::{Checked, During, Stop, broke, skip};

suite! { "cancellation":
    scan_stops [Read] "Dropping a partition's stream stops the work behind it",
    scan_lets_go [Read] "A dropped scan stands in the way of no later read or write",
    dropped_write [Atomic] "A write that is dropped before its commit is aborted",
}

/// With fewer batches, reading a little ahead cannot be told from reading on.
const FEWEST_BATCHES: usize = 8;
const SETTLED_AFTER: Duration = Duration::from_millis(300);

async fn scan_stops(lab: &Lab) -> Checked {
    let narrow = lab.define([]);
    let is_possible = !narrow.columns.is_empty() && lab.can_define(&narrow).await?;
    let definition = if is_possible { narrow } else { lab.plain() };
    for rows in [MANY_ROWS, 8 * MANY_ROWS] {
        let mut place = lab.table_of(&definition).await?;
        place.tasks = 1;
        place.filled(Some(rows)).await?;
        let reading = Reading::whole(&place.load().await?).await?;
        let (reader, mut read) = (reading.batch.reader.as_ref(), Vec::new());
        for partition in &reading.batch.partitions {
            let metrics = Metrics::default();
            let batches = reader.read_any(partition, metrics.clone()).await?;
            read.push((batches.try_collect::<Vec<_>>().await?.len(), partition, metrics.all()));
        }
        if read.iter().all(|(.., counters)| counters.is_empty()) {
            return skip("the reader does not count its work in Metrics");
        }
        let longest = read.into_iter().max_by_key(|(batches, ..)| *batches);
        if let Some((FEWEST_BATCHES.., partition, whole)) = longest {
            return stops(reader, partition, whole).await;
        }
    }
    skip(format!("no partition has {FEWEST_BATCHES} batches"))
}

/// `whole` has the counters of reading the partition to its end.
async fn stops(
    reader: &dyn AnyReader,
    partition: &Envelope,
    whole: BTreeMap<&str, u64>,
) -> Checked {
    let metrics = Metrics::default();
    let mut batches = reader.read_any(partition, metrics.clone()).await?;
    batches.next().await.transpose()?;
    drop(batches);
    let at_drop = metrics.all();
    let mut settled = at_drop.clone();
    loop {
        tokio::time::sleep(SETTLED_AFTER).await;
        if std::mem::replace(&mut settled, metrics.all()) == settled {
            break;
        }
    }
    let telling: Vec<_> =
        whole.into_iter().filter(|(_, count)| *count >= FEWEST_BATCHES as u64).collect();
    if telling.is_empty() {
        return skip("no counter in Metrics grows with each batch");
    }
    for (name, whole) in telling {
        let [before, after] =
            [&at_drop, &settled].map(|counts| counts.get(name).copied().unwrap_or(0));
        if after - before > whole / 2 {
            let expected = format!("little more than the {before} at the drop, of {whole} in all");
            return Err(broke(format!("the counter '{name}' after the drop"), expected, after));
        }
    }
    Ok(())
}

async fn scan_lets_go(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let rows = place.filled(Some(MANY_ROWS / 10)).await?;
    let table = place.load().await?;
    // More often than a pool usually has connections.
    for batches_read in (0..40).map(|round| round % 2) {
        let reading = Reading::whole(&table).await.during("a scan after dropped ones")?;
        if let Some(partition) = reading.batch.partitions.first() {
            let batches = reading.batch.reader.read_any(partition, Metrics::default()).await;
            batches
                .during("a scan after dropped ones")?
                .take(batches_read)
                .try_collect::<Vec<_>>()
                .await?;
        }
    }
    let again = Reading::whole(&table).await?.rows().await?;
    same_rows("a whole scan after dropped ones", &rows, &again)?;
    drop(table);
    if lab.needs_rows().is_ok() {
        let more = place.sampler.rows(rows.num_rows()..rows.num_rows() + 5)?;
        place.fill(&more).await?;
        place.holds("a write after dropped scans", &both(&rows, &more)?).await?;
    }
    Ok(())
}

async fn dropped_write(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |scenario| {
        for stages in 1.. {
            let (mut write, mut is_last) = (scenario.job.clone().start(), None);
            for _ in 0..stages {
                is_last = write.step().await;
            }
            let Some(is_last) = is_last else { return Ok(write.end().await.map(drop)?) };
            drop(write);
            let case = format!("after a drop at the end of stage {}", stages - 1);
            match scenario.place.is_clean(&case).await {
                // The abort runs in the background, and nothing shows when it has ended.
                Err(Stop::Skip(_)) => tokio::time::sleep(SETTLED_AFTER).await,
                checked => checked?,
            }
            scenario.place.holds(case, &scenario.before).await?;
            if is_last {
                break;
            }
        }
        scenario.completes("the same write, run again", scenario.job.clone()).await
    })
    .await
}
