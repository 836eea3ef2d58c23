//! What ANALYZE left in TiDB's own tables. It only guides plans, so it is kept for a while, and a
//! failure to read it means that there is none.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::expr::{col, lit};
use connector_sdk::{Result, Scalar, TableExt, TableName, Transaction, Value};
use connector_tikv_format::KeyColumn;
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::ColumnInfo;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::histogram::{Bucket, Histogram};
use super::{AccessPath, System, TikvTable};

const KEPT_FOR: Duration = Duration::from_secs(60);

/// By table id.
#[derive(Default)]
pub(super) struct StatisticsCache(Mutex<HashMap<i64, Kept>>);

/// When they were read. `None` for a table that was never analyzed.
type Kept = (Instant, Option<Arc<Statistics>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Column(i64),
    Index(i64),
}

pub(crate) struct Statistics {
    pub rows: f64,
    /// How many rows were written since ANALYZE.
    pub changed: f64,
    analyzed: HashMap<Subject, Analyzed>,
}

struct Analyzed {
    distinct: f64,
    nulls: f64,
    histogram: OnceCell<Option<Histogram>>,
}

impl TikvTable {
    pub async fn statistics(&self) -> Option<Arc<Statistics>> {
        let (cache, id) = (&self.transaction.catalog.statistics.0, self.definition.info.id);
        if !self.transaction.is_beside_tidb() || System::owns_database(&self.definition.database) {
            return None;
        }
        if let Some((_, known)) =
            cache.lock().get(&id).filter(|(read, _)| read.elapsed() < KEPT_FOR)
        {
            return known.clone();
        }
        let statistics = or_none(self.read_statistics().await).map(Arc::new);
        let mut cache = cache.lock();
        cache.retain(|_, (read, _)| read.elapsed() < KEPT_FOR);
        cache.insert(id, (Instant::now(), statistics.clone()));
        statistics
    }

    async fn read_statistics(&self) -> Result<Option<Statistics>> {
        let (sizes, subjects) = tokio::try_join!(
            self.system_rows("stats_meta", None, &["count", "modify_count"]),
            self.system_rows(
                "stats_histograms",
                None,
                &["is_index", "hist_id", "distinct_count", "null_count"]
            ),
        )?;
        let mut analyzed = HashMap::new();
        for row in 0..subjects.num_rows() {
            let [is_index, id, distinct, nulls] =
                std::array::from_fn(|column| number(&subjects, column, row));
            // CREATE TABLE already leaves a row for each column, with no counts.
            if distinct + nulls > 0.0 {
                let subject = if is_index == 0.0 { Subject::Column } else { Subject::Index };
                analyzed.insert(
                    subject(id as i64),
                    Analyzed { distinct, nulls, histogram: OnceCell::new() },
                );
            }
        }
        Ok((sizes.num_rows() > 0 && !analyzed.is_empty()).then(|| Statistics {
            rows: number(&sizes, 0, 0),
            changed: number(&sizes, 1, 0),
            analyzed,
        }))
    }

    async fn read_histogram(
        &self,
        subject: Subject,
        analyzed: &Analyzed,
    ) -> Result<Option<Histogram>> {
        let (buckets, common) = tokio::try_join!(
            self.system_rows(
                "stats_buckets",
                Some(subject),
                &["lower_bound", "upper_bound", "count", "repeats"]
            ),
            self.system_rows("stats_top_n", Some(subject), &["value", "count"]),
        )?;
        let key = |column, row| match subject {
            Subject::Index(_) => Some(bytes(&buckets, column, row).to_vec()),
            Subject::Column(id) => {
                bound_key(self.definition.info.column_by_id(id)?, bytes(&buckets, column, row))
            }
        };
        let bucket = |row| {
            let (rows, at_upper) = (number(&buckets, 2, row), number(&buckets, 3, row));
            Some(Bucket { lower: key(0, row)?, upper: key(1, row)?, rows, at_upper })
        };
        let common = (0..common.num_rows())
            .map(|row| (bytes(&common, 0, row).to_vec(), number(&common, 1, row)));
        let buckets: Option<_> = (0..buckets.num_rows()).map(bucket).collect();
        Ok(buckets.and_then(|buckets| {
            Histogram::new(buckets, common.collect(), analyzed.distinct, analyzed.nulls)
        }))
    }

    /// This table's rows in one of TiDB's.
    async fn system_rows(
        &self,
        table: &str,
        subject: Option<Subject>,
        columns: &[&str],
    ) -> Result<RecordBatch> {
        let mut transaction = self.transaction.clone();
        transaction.settings.access_path = AccessPath::Index;
        let table = transaction.table(&TableName::new(System::DATABASE, table)).await?;
        let mut query = table.scan().filter(col("table_id").eq(lit(self.definition.info.id)));
        if let Some(Subject::Column(id) | Subject::Index(id)) = subject {
            let is_index = i64::from(matches!(subject, Some(Subject::Index(_))));
            query = query.filter(col("is_index").eq(lit(is_index)).and(col("hist_id").eq(lit(id))));
        }
        query.select(columns.iter().copied()).collect().await
    }
}

impl Statistics {
    pub fn distinct(&self, subject: Subject) -> Option<f64> {
        Some(self.analyzed.get(&subject)?.distinct)
    }

    pub async fn histogram(&self, table: &TikvTable, subject: Subject) -> Option<&Histogram> {
        let analyzed = self.analyzed.get(&subject)?;
        let read = || async { or_none(table.read_histogram(subject, analyzed).await) };
        analyzed.histogram.get_or_init(read).await.as_ref()
    }
}

fn or_none<T>(read: Result<Option<T>>) -> Option<T> {
    read.inspect_err(|error| tracing::debug!(%error, "could not read statistics")).ok().flatten()
}

/// A column's bounds are stored as text, or for a string as its sort key.
fn bound_key(column: &ColumnInfo, bound: &[u8]) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    if column.field_type.code.is_string() {
        Datum::Bytes(bound.into()).encode_key(&mut key).ok()?;
    } else if column.field_type.has_members() {
        return None;
    } else {
        let value = Scalar::from(str::from_utf8(bound).ok()?)
            .cast(&column.field_type.stored_type().arrow_type())
            .ok()?;
        KeyColumn::new(column, None, true).ok()?.append(value.array(), 0, &mut key).ok()?;
    }
    Some(key)
}

fn number(batch: &RecordBatch, column: usize, row: usize) -> f64 {
    if let Value::Integer(number) = Value::at(batch.column(column), row) {
        number as f64
    } else {
        0.0
    }
}

fn bytes(batch: &RecordBatch, column: usize, row: usize) -> &[u8] {
    if let Value::Bytes(bytes) = Value::at(batch.column(column), row) { bytes } else { &[] }
}
