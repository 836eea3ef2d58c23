//! A partition for each row group. Filters rule row groups out by their statistics.

use std::sync::Arc;

use connector_sdk::arrow::array::{Array, ArrayRef, RecordBatch};
use connector_sdk::arrow::datatypes::{FieldRef, SchemaRef};
use connector_sdk::eval::RowKeys;
use connector_sdk::expr::Expr;
use connector_sdk::scan::*;
use connector_sdk::{BatchStream, Error, FieldExt, Payload, Result, async_trait};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use serde::{Deserialize, Serialize};

use super::{Folder, Snapshot};

const BATCH_ROWS: usize = 8192;

struct Builder {
    table: Snapshot,
    filters: Vec<Expr>,
    columns: SchemaRef,
}

impl Reads for Snapshot {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(Builder { table: self.clone(), filters: Vec::new(), columns: self.schema.clone() })
    }
}

/// Statistics leave NaN out, and know of no collation.
fn has_statistics(field: &FieldRef) -> bool {
    let data_type = field.data_type();
    !data_type.is_floating() && !data_type.is_nested() && field.collation().is_none()
}

impl PushFilters for Builder {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        if !filter.columns().into_iter().any(has_statistics) {
            return FilterVerdict::Declined("its columns have no statistics".into());
        }
        self.filters.push(filter.clone());
        FilterVerdict::Inexact
    }
}

impl PushColumns for Builder {
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict {
        self.columns = columns.clone();
        Verdict::Complete
    }
}

#[async_trait]
impl ScanBuilder for Builder {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        Some(self)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        Some(self)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        Ok(Box::new(tokio::task::spawn_blocking(move || self.plan()).await??))
    }
}

impl Builder {
    fn plan(&self) -> Result<RowGroups> {
        let (mut partitions, mut rows, mut all) = (Vec::new(), 0, 0);
        for file in self.table.files() {
            let footer = self.table.folder.footer(file)?;
            let columns =
                self.find(self.columns.fields(), &footer).map_err(|it| it.context(file))?;
            let mut passes = vec![true; footer.metadata().num_row_groups()];
            for field in self.filters.iter().flat_map(Expr::columns).filter(|it| has_statistics(it))
            {
                self.rule_out(field, &footer, &mut passes).map_err(|it| it.context(file))?;
            }
            all += passes.len();
            for row_group in (0..passes.len()).filter(|number| passes[*number]) {
                rows += footer.metadata().row_group(row_group).num_rows() as u64;
                partitions.push(RowGroup {
                    file: file.clone(),
                    row_group,
                    columns: columns.clone(),
                });
            }
        }
        Ok(RowGroups { batch: Batch::new(self.table.folder.clone(), partitions)?, rows, all })
    }

    /// Where the file has each of `fields`.
    fn find(&self, fields: &[FieldRef], footer: &ArrowReaderMetadata) -> Result<Vec<usize>> {
        let position = |wanted: &FieldRef| match footer.schema().fields().find(wanted.name()) {
            Some((position, found)) if found.data_type() == wanted.data_type() => Ok(position),
            _ => Err(Error::invalid(format!(
                "it has no column {} of {}",
                wanted.name(),
                wanted.data_type()
            ))),
        };
        fields.iter().map(position).collect()
    }

    fn rule_out(
        &self,
        field: &FieldRef,
        footer: &ArrowReaderMetadata,
        passes: &mut [bool],
    ) -> Result<()> {
        self.find(std::slice::from_ref(field), footer)?;
        let order = RowKeys::new(vec![Expr::Column(field.clone()).asc()])?;
        let key = |values: &ArrayRef, row: usize| {
            let value = RecordBatch::try_from_iter([(field.name(), values.slice(row, 1))]).ok()?;
            order.of(&value).ok().filter(|_| values.is_valid(row)).map(|keys| keys.row(0).owned())
        };
        let ranges =
            KeyRanges::of(field.name(), &self.filters, |constant| key(constant.array(), 0));
        let groups = footer.metadata().row_groups();
        let statistics =
            StatisticsConverter::try_new(field.name(), footer.schema(), footer.parquet_schema());
        let statistics =
            statistics.map_err(Error::invalid)?.with_missing_null_counts_as_zero(false);
        let least = statistics.row_group_mins(groups).map_err(Error::invalid)?;
        let greatest = statistics.row_group_maxes(groups).map_err(Error::invalid)?;
        let nulls = statistics.row_group_null_counts(groups).map_err(Error::invalid)?;
        for (number, (passes, nulls)) in passes.iter_mut().zip(&nulls).enumerate() {
            // Old writers ordered bytes as if they were signed.
            let chunk =
                statistics.parquet_column_index().and_then(|at| groups[number].columns().get(at));
            let is_sound =
                chunk.and_then(|it| it.statistics()).is_some_and(|it| !it.is_min_max_deprecated());
            if let (true, Some(least), Some(greatest)) =
                (is_sound, key(&least, number), key(&greatest, number))
            {
                *passes &=
                    ranges.overlaps(least, greatest) || (ranges.has_null() && nulls != Some(0));
            }
        }
        Ok(())
    }
}

struct RowGroups {
    batch: Batch,
    rows: u64,
    /// How many there are, ruled out or not.
    all: usize,
}

#[async_trait]
impl Scan for RowGroups {
    async fn batch(&self) -> Result<Batch> {
        Ok(self.batch.clone())
    }

    fn describe(&self) -> String {
        format!("row groups: {} of {}", self.batch.partitions.len(), self.all)
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.rows)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct RowGroup {
    file: String,
    row_group: usize,
    columns: Vec<usize>,
}

impl Payload for RowGroup {
    const KIND: &'static str = "parquet_folder.row_group";
}

#[async_trait]
impl Reader for Folder {
    type Partition = RowGroup;

    async fn read(&self, partition: RowGroup, metrics: Metrics) -> Result<BatchStream> {
        let RowGroup { file, row_group, columns } = partition;
        let opened = tokio::fs::File::open(self.0.join(&file)).await;
        let opened = opened.map_err(|error| Error::from(error).context(&file))?;
        let failed = Arc::new(move |error| Error::invalid(error).context(&file));
        let reader = ParquetRecordBatchStreamBuilder::new(opened).await.map_err(&*failed)?;
        let wanted = ProjectionMask::roots(reader.parquet_schema(), columns);
        let reader = reader.with_row_groups(vec![row_group]).with_projection(wanted);
        let batches = reader.with_batch_size(BATCH_ROWS).build().map_err(&*failed)?;
        let counted = batches.inspect_ok(move |batch| metrics.add("rows", batch.num_rows() as u64));
        Ok(counted.map_err(move |error| failed(error)).boxed())
    }
}
