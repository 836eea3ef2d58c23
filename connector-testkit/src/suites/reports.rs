//! What a scan says of its rows before they are read.

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::eval::{self, RowKeys};
use connector_sdk::expr::{SortKey, col};
use connector_sdk::scan::ScanRequest;
use connector_sdk::{Result, Scalar};

use super::pushdown::{described, listed};
use crate::data::{Lines, values};
use crate::lab::{Lab, Place, Reading};
use crate::outcome::{Checked, During, broke, skip};

suite! { "reports":
    estimates [Read, Statistics] "An estimate is not zero where there are rows, and a filter or a limit never raises it",
    close_estimates [Read, Statistics, CloseEstimates] "The estimate of a whole table's rows is right within a factor of two",
    ordering [Read, Ordering] "The rows of each partition have the order that the scan reports",
    narrowed [Read] "A scan that a join's keys have narrowed keeps every row that has one of them, and adds none",
}

/// A whole scan, and then for each column a filter and a top-N in each direction.
fn requests(place: &Place) -> Result<Vec<ScanRequest>> {
    let mut requests =
        vec![ScanRequest::default(), ScanRequest { limit: Some(20), ..Default::default() }];
    for field in
        place.schema.fields().iter().filter(|field| values::is_comparable(field.data_type()))
    {
        let column = || col(field.name());
        let filters = vec![(!column().is_null()).bind(&place.schema)?];
        requests.push(ScanRequest { filters, ..Default::default() });
        for key in [column().asc(), column().desc()] {
            let order = vec![key.bind(&place.schema)?];
            requests.push(ScanRequest { order, limit: Some(20), ..Default::default() });
        }
    }
    Ok(requests)
}

async fn estimate(place: &Place, request: &ScanRequest) -> Checked<(Option<u64>, u64)> {
    let reading = Reading::of(&place.load().await?, request).await?;
    Ok((reading.scan.estimated_rows(), reading.rows().await?.num_rows() as u64))
}

async fn estimates(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    place.filled(None).await?;
    let whole = estimate(&place, &ScanRequest::default()).await?.0.unwrap_or(u64::MAX);
    for request in requests(&place)? {
        if let (Some(estimate), rows @ 1..) = estimate(&place, &request).await?
            && !(1..=whole).contains(&estimate)
        {
            let expected =
                format!("from 1 to {whole}, the whole table's estimate, for {rows} rows");
            return Err(broke(described(&request), expected, estimate));
        }
    }
    Ok(())
}

async fn close_estimates(lab: &Lab) -> Checked {
    for count in [10, 1000] {
        let place = lab.table().await?;
        place.filled(Some(count)).await?;
        let (estimate, rows) = estimate(&place, &ScanRequest::default()).await?;
        if !estimate.is_some_and(|estimate| (rows / 2..=rows * 2).contains(&estimate)) {
            return Err(broke("a whole table", format!("about {rows}"), format!("{estimate:?}")));
        }
    }
    Ok(())
}

/// Fills the table, and says whether any of a few scans of it reports an order.
pub(super) async fn reports_an_order(place: &Place) -> Checked<bool> {
    place.filled(None).await?;
    let table = place.load().await?;
    for request in requests(place)? {
        if !Reading::of(&table, &request).await?.scan.ordering().is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn ordering(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    if !reports_an_order(&place).await? {
        return Err(broke("Scan::ordering", "an order for a whole scan or a top-N", "none"));
    }
    let table = place.load().await?;
    for request in requests(&place)? {
        let reading = Reading::of(&table, &request).await?;
        in_order(&reading.scan.ordering(), &reading.partitions().await?)
            .during(described(&request))?;
    }
    Ok(())
}

async fn narrowed(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    place.filled(None).await?;
    let mut reading = Reading::whole(&place.load().await?).await?;
    let all = reading.rows().await?;
    let columns = all.schema_ref().fields().iter().zip(all.columns());
    let columns: Vec<_> =
        columns.filter(|(field, _)| reading.scan.narrows_by(field.name())).collect();
    if columns.is_empty() {
        return skip("its scans are not narrowed by a join's keys");
    }
    for ((field, values), step) in
        columns.into_iter().flat_map(|column| [(column, 7), (column, usize::MAX)])
    {
        let rows = (0..values.len()).rev().step_by(step).filter(|row| values.is_valid(*row));
        let keys = rows.map(|row| Scalar::at(values, row)).collect::<Result<Vec<_>>>()?;
        let filter = [col(field.name()).is_in(keys).bind(all.schema_ref())?];
        let Some(scan) = reading.scan.narrowed(&filter).await? else { continue };
        reading.batch = scan.batch().await?;
        let (least, most) = (Lines::of(&eval::filter(&filter, &all)?), Lines::of(&all));
        Lines::of(&reading.rows().await?).between(
            format!("narrowed by {}", filter[0]),
            &least,
            &most,
        )?;
    }
    Ok(())
}

/// Requires each partition to be in the order of as many of `keys` as its columns show.
pub(super) fn in_order(keys: &[SortKey], partitions: &[Vec<RecordBatch>]) -> Checked {
    for batches in partitions {
        let Some(schema) = batches.first().map(RecordBatch::schema) else { continue };
        let is_shown =
            |key: &&SortKey| key.expr.columns().iter().all(|f| schema.index_of(f.name()).is_ok());
        let shown: Vec<_> = keys.iter().take_while(is_shown).cloned().collect();
        if shown.is_empty() {
            continue;
        }
        let rows = concat_batches(&schema, batches)?;
        let sort_keys = RowKeys::new(shown)?.of(&rows)?;
        if let Some(row) =
            (1..rows.num_rows()).find(|row| sort_keys.row(row - 1) > sort_keys.row(*row))
        {
            let expected = format!("rows by {}, as Scan::ordering says", listed(keys));
            return Err(broke("a partition's order", expected, Lines::of(&rows.slice(row - 1, 2))));
        }
    }
    Ok(())
}
