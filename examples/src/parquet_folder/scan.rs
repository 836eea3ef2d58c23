//! A partition for each row group. Filters rule row groups out by their statistics.

use connector_sdk::arrow::array::{Array, ArrayRef, RecordBatch};
use connector_sdk::arrow::datatypes::{FieldRef, SchemaRef};
use connector_sdk::eval::{self, RowKeys};
use connector_sdk::expr::Expr;
use connector_sdk::scan::*;
use connector_sdk::{BatchStream, Error, FieldExt, Payload, Result, async_trait, find_column};
use futures::StreamExt;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use serde::{Deserialize, Serialize};

use super::{DataFile, Folder, Snapshot};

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
        let schema = &self.table.schema;
        let filtered: Vec<_> = self.filters.iter().flat_map(Expr::columns).collect();
        for file in self.table.files() {
            let (_, footer) = self.table.folder.open(&file)?;
            let mut passes = vec![true; footer.metadata().num_row_groups()];
            if let Some(more) =
                footer.schema().fields().iter().find(|it| find_column(schema, it.name()).is_err())
            {
                let cause = format!("column {} is not in the first file", more.name());
                return Err(Error::invalid(cause).context(&file.name));
            }
            for field in schema.fields().iter().filter(|it| {
                filtered.iter().any(|used| used.name() == it.name()) && has_statistics(it)
            }) {
                self.rule_out(field, &footer, &mut passes).map_err(|it| it.context(&file.name))?;
            }
            all += passes.len();
            for row_group in (0..passes.len()).filter(|number| passes[*number]) {
                rows += footer.metadata().row_group(row_group).num_rows() as u64;
                partitions.push(RowGroup {
                    file: file.clone(),
                    row_group,
                    columns: self.columns.clone(),
                });
            }
        }
        Ok(RowGroups { batch: Batch::new(self.table.folder.clone(), partitions)?, rows, all })
    }

    fn rule_out(
        &self,
        field: &FieldRef,
        footer: &ArrowReaderMetadata,
        passes: &mut [bool],
    ) -> Result<()> {
        let found = footer.schema().field(position(field, footer)?);
        if found.data_type() != field.data_type() {
            return Ok(());
        }
        let order = RowKeys::new(vec![Expr::Column(field.clone()).asc()])?;
        let key = |values: &ArrayRef, row: usize| {
            let value = RecordBatch::try_from_iter([(field.name(), values.slice(row, 1))]).ok()?;
            order.of(&value).ok().filter(|_| values.is_valid(row)).map(|keys| keys.row(0).owned())
        };
        let ranges =
            KeyRanges::of(field.name(), &self.filters, |constant| key(constant.array(), 0));
        let groups = footer.metadata().row_groups();
        let statistics =
            StatisticsConverter::try_new(found.name(), footer.schema(), footer.parquet_schema());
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

/// Where the file has the column, in a type whose values are all the column's.
fn position(wanted: &FieldRef, footer: &ArrowReaderMetadata) -> Result<usize> {
    let (at, found) = find_column(footer.schema(), wanted.name())?;
    let (name, found, wanted) = (wanted.name(), found.data_type(), wanted.data_type());
    match eval::is_lossless(found, wanted) {
        true => Ok(at),
        false => {
            Err(Error::invalid(format!("column {name} is {found}, and in the first file {wanted}")))
        }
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
    file: DataFile,
    row_group: usize,
    columns: SchemaRef,
}

impl Payload for RowGroup {
    const KIND: &'static str = "parquet_folder.row_group";
}

#[async_trait]
impl Reader for Folder {
    type Partition = RowGroup;

    async fn read(&self, partition: RowGroup, metrics: Metrics) -> Result<BatchStream> {
        let RowGroup { file, row_group, columns } = partition;
        let (folder, name) = (self.clone(), file.name.clone());
        let (opened, footer) = tokio::task::spawn_blocking(move || folder.open(&file)).await??;
        let positions = columns.fields().iter().map(|field| position(field, &footer));
        let positions = positions.collect::<Result<Vec<_>>>().map_err(|it| it.context(&name))?;
        let wanted = ProjectionMask::roots(footer.parquet_schema(), positions);
        let opened = tokio::fs::File::from_std(opened);
        let reader = ParquetRecordBatchStreamBuilder::new_with_metadata(opened, footer);
        let reader = reader.with_row_groups(vec![row_group]).with_projection(wanted);
        let batches = reader.with_batch_size(BATCH_ROWS).build().map_err(Error::invalid)?;
        let convert = move |batch: RecordBatch| {
            metrics.add("rows", batch.num_rows() as u64);
            let values = columns.fields().iter().map(|field| {
                eval::cast(
                    batch.column(find_column(batch.schema_ref(), field.name())?.0),
                    field.data_type(),
                )
            });
            eval::batch_of(columns.clone(), values.collect::<Result<_>>()?, batch.num_rows())
        };
        Ok(batches
            .map(move |batch| convert(batch.map_err(|it| Error::invalid(it).context(&name))?))
            .boxed())
    }
}
