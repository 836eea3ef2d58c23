//! A scan's partitions hold each row once, wherever and whenever they are read.

use std::cell::Cell;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::expr::{Expr, col};
use connector_sdk::scan::{Metrics, ScanRequest};
use connector_sdk::{Context, Envelope, Result, TableExt, eval};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};

use super::MANY_ROWS;
use super::scenario::{self, Scenario};
use crate::data::{Lines, both, same_rows};
use crate::lab::{Lab, Place, Reading};
use crate::outcome::{Checked, During, broke, skip};
use crate::{Claim, Fault};

suite! { "partitions":
    complete_and_disjoint [Read] "Between them, a scan's partitions hold each row of the table once",
    many_rows [Read] "No row is lost or repeated where one batch or page ends and the next begins",
    repeatable [Read] "A partition gives the same rows in any order, at the same time as others, and again",
    two_scans [Read] "A scan whose rows nobody takes holds up no other scan of its transaction",
    serializable [Read] "A partition is plain data, which gives the same rows after a trip through bytes",
    no_secrets [Read] "Partitions and plans hold no secret",
    failed_read [Read] "A partition gives every row or ends with an error, and never gives fewer rows",
    another_process [Read, OtherProcesses] "Workers in another process read a partition, with its pushed work, as this one does",
    snapshot [Read, Snapshot] "A transaction's scans all read one snapshot, in every partition",
    snapshot_of_changed_rows [Read, Snapshot] "A transaction goes on reading rows that a later write has changed or deleted",
    snapshot_across_tables [Read, Ddl, Snapshot] "A transaction reads all its tables at one snapshot",
    snapshot_under_writes [Read, Atomic, Snapshot] "While writes commit, each scan sees all of some, and nothing of the rest",
}

fn first_is_not_null(place: &Place) -> Result<Expr> {
    (!col(place.schema.field(0).name()).is_null()).bind(&place.schema)
}

/// A scan with something pushed, if the connector takes it, so that partitions carry expressions.
async fn filtered(place: &Place) -> Checked<Reading> {
    let request = ScanRequest { filters: vec![first_is_not_null(place)?], ..Default::default() };
    Ok(Reading::of(&place.load().await?, &request).await?)
}

async fn complete_and_disjoint(lab: &Lab) -> Checked {
    for count in [None, Some(0), Some(1), Some(2), Some(100)] {
        let place = lab.table().await?;
        let rows = place.filled(count).await?;
        let reading = Reading::whole(&place.load().await?).await?;
        let case = format!("a table in {} partitions", reading.batch.partitions.len());
        same_rows(case, &rows, &reading.rows().await?)?;
    }
    Ok(())
}

async fn many_rows(lab: &Lab) -> Checked {
    lab.needs_rows()?;
    let place = lab.table().await?.self_filled();
    place.holds("a large table", &place.filled(Some(MANY_ROWS)).await?).await
}

async fn repeatable(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let rows = place.filled(None).await?;
    let reading = Reading::whole(&place.load().await?).await?;
    let mut first = Vec::new();
    for partition in reading.batch.partitions.iter().rev() {
        first.insert(0, reading.joined(&reading.partition(partition).await?)?);
    }
    same_rows("read last to first", &rows, &reading.joined(&first)?)?;
    let twice = reading.batch.partitions.iter().chain(&reading.batch.partitions);
    let again = try_join_all(twice.map(|partition| reading.partition(partition))).await;
    for ((number, first), again) in
        first.iter().enumerate().cycle().zip(again.during("reading again")?)
    {
        same_rows(format!("partition {number}, read again"), first, &reading.joined(&again)?)?;
    }
    Ok(())
}

async fn two_scans(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let rows = place.filled(Some(MANY_ROWS / 2)).await?;
    let table = place.load().await?;
    let (outer, mut read) = (Reading::whole(&table).await?, Vec::new());
    for (number, partition) in outer.batch.partitions.iter().enumerate() {
        let mut batches = outer.batch.reader.read_any(partition, Metrics::default()).await?;
        read.extend(batches.next().await.transpose()?);
        if number == 0 {
            let case = "a scan in the middle of another";
            same_rows(case, &rows, &Reading::whole(&table).await?.rows().await.during(case)?)?;
        }
        read.extend(batches.try_collect::<Vec<_>>().await?);
    }
    same_rows("a scan with another in its middle", &rows, &outer.joined(&read)?)
}

async fn serializable(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let rows = place.filled(None).await?;
    let (mut reading, table) = (filtered(&place).await?, place.load().await?);
    // Later scans must not disturb what this one's partitions stand for.
    let other = ScanRequest { limit: Some(1), columns: Some(vec![]), ..Default::default() };
    let _other = Reading::of(&table, &other).await?;
    for partition in &mut reading.batch.partitions {
        *partition = Envelope::from_bytes(&partition.to_bytes()?)?;
    }
    let least = Lines::of(&eval::filter(&[first_is_not_null(&place)?], &rows)?);
    Lines::of(&reading.rows().await?).between(
        "partitions rebuilt from bytes",
        &least,
        &Lines::of(&rows),
    )
}

/// Requires that `bytes` hold none of the fixture's secrets.
pub(super) fn keeps_secrets(lab: &Lab, case: &str, bytes: &[u8]) -> Checked {
    let text = String::from_utf8_lossy(bytes);
    match lab.claims.secrets.iter().position(|secret| text.contains(secret)) {
        Some(number) => {
            Err(broke(case, "no secret", format!("secret {} of Claims::secret", number + 1)))
        }
        None => Ok(()),
    }
}

async fn no_secrets(lab: &Lab) -> Checked {
    if lab.claims.secrets.is_empty() {
        return skip("the fixture names no secret");
    }
    let place = lab.table().await?;
    place.filled(None).await?;
    let reading = filtered(&place).await?;
    for partition in &reading.batch.partitions {
        keeps_secrets(lab, "a partition", &partition.to_bytes()?)?;
    }
    keeps_secrets(lab, "Table::name", place.load().await?.name().as_bytes())?;
    keeps_secrets(lab, "Scan::describe", reading.scan.describe().as_bytes())?;
    keeps_secrets(lab, "a verdict", format!("{:?}", reading.decisions).as_bytes())
}

async fn failed_read(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let rows = place.filled(Some(MANY_ROWS / 10)).await?;
    let reading = Reading::whole(&place.load().await?).await?;
    if !place.fixture.inject(Fault::ReadFails).await? {
        return skip("the fixture cannot make a read fail");
    }
    match reading.partitions().await {
        Ok(read) => {
            same_rows("a scan that ended with no error", &rows, &reading.joined(&read.concat())?)
        }
        Err(error) => keeps_secrets(lab, "an error", error.to_string().as_bytes()),
    }
}

async fn another_process(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    place.filled(None).await?;
    let (elsewhere, reading) = (place.elsewhere()?, filtered(&place).await?);
    let here = reading.partitions().await?;
    // The worker has nothing but the partition to learn the snapshot from.
    if lab.has(Claim::Snapshot) && lab.needs_rows().is_ok() {
        let next = place.sampler.enough();
        place.fill(&place.sampler.rows(next..next + 10)?).await?;
    }
    for (number, (partition, here)) in reading.batch.partitions.iter().zip(here).enumerate() {
        let case = format!("partition {number}, in another process");
        let there = elsewhere.read(partition).await.during(&case)?;
        same_rows(case, &reading.joined(&here)?, &reading.joined(&there)?)?;
    }
    Ok(())
}

async fn snapshot(lab: &Lab) -> Checked {
    lab.needs_rows()?;
    let place = lab.table().await?;
    let rows = place.filled(Some(60)).await?;
    let table = place.load().await?;
    // Some systems take their snapshot at the first read.
    same_rows("the first scan", &rows, &table.scan().collect().await?)?;
    let planned = Reading::whole(&table).await?;
    let mut next = 60;
    let mut write = async || {
        next += 10;
        place.fill(&place.sampler.rows(next - 10..next)?).await
    };
    let mut read = Vec::new();
    for partition in &planned.batch.partitions {
        write().await?;
        let mut batches = planned.batch.reader.read_any(partition, Metrics::default()).await?;
        read.extend(batches.next().await.transpose()?);
        write().await?;
        read.extend(batches.try_collect::<Vec<_>>().await?);
    }
    same_rows("a scan with writes between its reads", &rows, &planned.joined(&read)?)?;
    same_rows(
        "a later scan in that transaction",
        &rows,
        &Reading::whole(&table).await?.rows().await?,
    )?;
    place.holds("a new transaction", &place.sampler.rows(0..next)?).await
}

async fn snapshot_of_changed_rows(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |Scenario { place, job, before, .. }| {
        let table = place.load().await?;
        table.scan().collect().await?;
        let planned = Reading::whole(&table).await?;
        job.run().await?;
        same_rows("a scan that was planned before the write", &before, &planned.rows().await?)?;
        same_rows("a later scan", &before, &Reading::whole(&table).await?.rows().await?)
    })
    .await
}

async fn snapshot_across_tables(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let (first, second) = (lab.table().await?, lab.table().await?);
    let rows = second.filled(Some(10)).await?;
    let transaction = lab.catalog().await?.begin(&Context::default()).await?;
    transaction.table(&first.name).await?.scan().collect().await?;
    second.fill(&second.sampler.rows(10..20)?).await?;
    let seen = transaction.table(&second.name).await?.scan().collect().await?;
    same_rows("a table that was written after the transaction had read another", &rows, &seen)
}

async fn snapshot_under_writes(lab: &Lab) -> Checked {
    const ROWS_A_WRITE: usize = 12;
    lab.needs_rows()?;
    let place = lab.table().await?.self_filled();
    let mut all = place.filled(Some(60)).await?;
    all = both(&all, &place.sampler.rows(60..60 + 15 * ROWS_A_WRITE)?)?;
    let committed = Cell::new(60);
    let writer = async {
        while committed.get() < all.num_rows() {
            place.fill(&all.slice(committed.get(), ROWS_A_WRITE)).await?;
            committed.set(committed.get() + ROWS_A_WRITE);
            tokio::task::yield_now().await;
        }
        Checked::Ok(())
    };
    let reader = async {
        while committed.get() < all.num_rows() {
            let at_least = committed.get();
            let seen: RecordBatch = place.rows().await?;
            let whole_writes =
                seen.num_rows().next_multiple_of(ROWS_A_WRITE).clamp(at_least, all.num_rows());
            same_rows("a scan beside a writer", &all.slice(0, whole_writes), &seen)?;
            tokio::task::yield_now().await;
        }
        Ok(())
    };
    futures::try_join!(writer, reader).map(drop)
}
