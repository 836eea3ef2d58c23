//! The five pushdowns, and the plan that comes of them.

use async_trait::async_trait;
use connector_sdk::arrow::datatypes::{Schema, SchemaRef};
use connector_sdk::expr::{Aggregation, Expr, Measure, SortKey};
use connector_sdk::scan::*;
use connector_sdk::{Error, Result, Table};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::key::table_id;
use connector_tikv_wire::dag;

use super::dag::{Steps, request};
use super::expr::{Pushed, Translator};
use super::ranges::key_ranges;
use super::reader::{Method, Partition, TikvReader};
use crate::catalog::TikvTable;
use crate::cluster::KeyRange;
use crate::error::FromFormat;

/// A top-N cannot be paged, so a region's answer must fit in one reply.
const LARGEST_TOP_N: usize = 50_000;
/// Sending a whole row as it is costs TiKV about as much as taking this many columns out of it.
const COLUMNS_WORTH_A_ROW: usize = 4;
/// With no statistics, a table's size is guessed from how many regions it has.
const ROWS_A_REGION: f64 = 200_000.0;
const SELECTIVITY: f64 = 0.3;

struct Builder {
    table: TikvTable,
    translator: Translator,
    filters: Vec<Expr>,
    steps: Steps,
    /// The columns to return: the table's, or an aggregate's.
    output: SchemaRef,
}

impl Reads for TikvTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        let translator = Translator::new(self.clone());
        Box::new(Builder {
            table: self.clone(),
            translator,
            filters: Vec::new(),
            steps: Steps::default(),
            output: self.schema(),
        })
    }
}

impl Builder {
    /// Translates an offer, and forgets the columns that it read if it is declined.
    fn attempt<T>(&mut self, translate: impl FnOnce(&mut Translator) -> Pushed<T>) -> Pushed<T> {
        let known = self.translator.columns.len();
        translate(&mut self.translator).inspect_err(|_| self.translator.columns.truncate(known))
    }
}

impl PushFilters for Builder {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        match self.attempt(|translator| translator.expr(filter)) {
            Ok(condition) => {
                self.steps.conditions.push(condition);
                self.filters.push(filter.clone());
                FilterVerdict::Exact
            }
            Err(reason) => FilterVerdict::Declined(reason),
        }
    }
}

// Each region answers for itself, so these three are never complete.

impl PushAggregate for Builder {
    fn push_aggregate(&mut self, aggregation: &Aggregation) -> Verdict {
        let translated = self.attempt(|translator| {
            let group_by = aggregation
                .groups
                .iter()
                .map(|group| translator.returned(group))
                .collect::<Pushed<Vec<_>>>()?;
            let agg_func = aggregation
                .measures
                .iter()
                .map(|measure| translator.measure(measure))
                .collect::<Pushed<Vec<_>>>()?;
            if group_by.is_empty() && agg_func.is_empty() {
                return Err("it computes nothing".into());
            }
            Ok((
                dag::Aggregation { group_by, agg_func, streamed: false },
                aggregation.schema().map_err(|error| error.to_string())?,
            ))
        });
        match translated {
            Ok((pushed, output)) => {
                (self.steps.aggregation, self.output) = (Some(pushed), output);
                Verdict::Partial
            }
            Err(reason) => Verdict::Declined(reason),
        }
    }
}

impl PushTopN for Builder {
    fn push_top_n(&mut self, keys: &[SortKey], limit: usize) -> Verdict {
        if limit > LARGEST_TOP_N {
            return Verdict::Declined(format!(
                "more than {LARGEST_TOP_N} rows may not fit in one reply"
            ));
        }
        match self.attempt(|translator| {
            keys.iter().map(|key| translator.sort_key(key)).collect::<Pushed<Vec<_>>>()
        }) {
            Ok(order) => {
                self.steps.order = order.concat();
                self.push_limit(limit)
            }
            Err(reason) => Verdict::Declined(reason),
        }
    }
}

impl PushLimit for Builder {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        self.steps.limit = Some(limit as u64);
        Verdict::Partial
    }
}

impl PushColumns for Builder {
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict {
        self.output = columns.clone();
        Verdict::Complete
    }
}

#[async_trait]
impl ScanBuilder for Builder {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        Some(self)
    }

    fn aggregate(&mut self) -> Option<&mut dyn PushAggregate> {
        Some(self)
    }

    fn top_n(&mut self) -> Option<&mut dyn PushTopN> {
        Some(self)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(self)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        Some(self)
    }

    async fn build(mut self: Box<Self>) -> Result<Box<dyn Scan>> {
        let table = self.table.clone();
        let outputs =
            self.outputs().map_err(|error| error.context(format!("table {}", table.definition)))?;
        let ranges = key_ranges(&table.definition, &self.filters);
        let is_narrowed = ranges != key_ranges(&table.definition, &[]);
        let range_count = is_narrowed.then_some(ranges.len());
        let mut regions = Vec::new();
        // A request names one physical table, and a region may hold several.
        for ranges in ranges.chunk_by(|a, b| table_id(&a.start) == table_id(&b.start)) {
            regions.extend(table.transaction.cluster().by_region(ranges.to_vec()).await?);
        }
        Ok(Box::new(TikvScan { builder: *self, outputs, regions, range_count }))
    }
}

impl Builder {
    /// For each column of `output`, its place in the answer of the request's last step.
    fn outputs(&mut self) -> Result<Vec<u32>> {
        if self.output.fields().is_empty() {
            // Rows with no columns are only a number.
            let count = self.translator.measure(&Measure::count_rows()).map_err(Error::internal)?;
            self.steps.aggregation =
                Some(dag::Aggregation { agg_func: vec![count], ..Default::default() });
        }
        if let Some(dag::Aggregation { group_by, agg_func, .. }) = &self.steps.aggregation {
            // TiKV puts the groups after the measures.
            let (groups, measures) = (group_by.len() as u32, agg_func.len() as u32);
            return Ok((measures..measures + groups).chain(0..measures).collect());
        }
        let offset = |name: &String| {
            let column = self.table.definition.column(name)?;
            column.convertible_type().sdk()?;
            Ok(self.translator.offset_of(column) as u32)
        };
        self.output.fields().iter().map(|field| field.name()).map(offset).collect()
    }
}

struct TikvScan {
    builder: Builder,
    outputs: Vec<u32>,
    /// The ranges to read, region by region.
    regions: Vec<Vec<KeyRange>>,
    /// How many ranges the filters left, if they narrowed the scan at all.
    range_count: Option<usize>,
}

impl TikvScan {
    /// A raw row brings every column over the network, so it must also be mostly wanted.
    fn reads_raw_rows(&self) -> bool {
        let Builder { steps, output, table, .. } = &self.builder;
        let wanted = output.fields().len();
        let has_steps =
            !steps.conditions.is_empty() || steps.limit.is_some() || steps.aggregation.is_some();
        !has_steps && wanted > COLUMNS_WORTH_A_ROW && wanted * 2 >= table.schema().fields().len()
    }

    fn partition(&self, ranges: &[KeyRange]) -> Result<Partition> {
        let Builder { table, translator, steps, output, .. } = &self.builder;
        let definition = &table.definition;
        let method = if self.reads_raw_rows() {
            Method::Raw(definition.clone())
        } else {
            let physical_id = ranges
                .first()
                .and_then(|range| table_id(&range.start))
                .unwrap_or(definition.info.id);
            Method::Coprocessor {
                request: request(
                    definition,
                    physical_id,
                    &translator.columns,
                    steps,
                    &self.outputs,
                )?,
                paged: steps.order.is_empty(),
                int_handles: !definition.info.is_common_handle,
            }
        };
        Ok(Partition {
            table: definition.to_string(),
            ts: table.transaction.start_ts(),
            ranges: ranges.to_vec(),
            method,
            columns: Schema::clone(output),
            enough: steps.limit.filter(|_| steps.order.is_empty()),
            zero_dates_as_null: table.zero_dates == ZeroDates::Null,
        })
    }
}

#[async_trait]
impl Scan for TikvScan {
    async fn batch(&self) -> Result<Batch> {
        let partitions =
            self.regions.iter().map(|ranges| self.partition(ranges)).collect::<Result<Vec<_>>>()?;
        Batch::new(TikvReader(self.builder.table.transaction.cluster().clone()), partitions)
    }

    fn describe(&self) -> String {
        let method = if self.reads_raw_rows() { "raw rows" } else { "coprocessor" };
        let ranges = self.range_count.map_or("all".into(), |count| count.to_string());
        format!("{method}, key ranges: {ranges}, regions: {}", self.regions.len())
    }

    fn estimated_rows(&self) -> Option<u64> {
        let (steps, regions) = (&self.builder.steps, self.regions.len() as f64);
        let a_region = match &steps.aggregation {
            Some(aggregation)
                if aggregation.group_by.is_empty() && !self.builder.output.fields().is_empty() =>
            {
                1.0
            }
            grouped => {
                ROWS_A_REGION
                    * SELECTIVITY.powi(
                        (steps.conditions.len() + usize::from(grouped.is_some())).min(3) as i32,
                    )
            }
        };
        Some((regions * steps.limit.map_or(a_region, |limit| a_region.min(limit as f64))) as u64)
    }
}
