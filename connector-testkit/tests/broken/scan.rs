//! Bugs in what a scan takes, and in what it says of itself.

use std::sync::atomic::{AtomicBool, Ordering};

use connector_sdk::arrow::datatypes::{DataType, SchemaRef};
use connector_sdk::expr::{Aggregation, Comparison, Expr, Function, Measure, SortKey};
use connector_sdk::scan::*;
use connector_sdk::{Result, Scalar, Table, async_trait};

use crate::Bug::{self, *};
use crate::catalog::BrokenTable;
use crate::filters::{as_applied, not_null};
use crate::reader::BrokenReader;

/// The offers as they were taken. They reach the memory connector only in `build`.
#[derive(Clone)]
pub struct Builder {
    pub table: BrokenTable,
    pub bug: Bug,
    pub filters: Vec<Expr>,
    pub aggregation: Option<Aggregation>,
    order: Vec<SortKey>,
    pub limit: Option<usize>,
    pub columns: Option<SchemaRef>,
}

impl Reads for BrokenTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(Builder {
            table: self.clone(),
            bug: self.broken.bug,
            filters: Vec::new(),
            aggregation: None,
            order: Vec::new(),
            limit: None,
            columns: None,
        })
    }
}

impl Builder {
    /// Partial, unless there is one partition or this is the bug.
    fn verdict(&self, boastful: Bug) -> Verdict {
        let is_complete = self.bug == boastful || self.table.broken.has_one_partition();
        if is_complete { Verdict::Complete } else { Verdict::Partial }
    }
}

impl PushFilters for Builder {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        static IS_BUSY: AtomicBool = AtomicBool::new(false);
        match (self.bug, filter) {
            (VerdictsChange, _) if IS_BUSY.fetch_not(Ordering::Relaxed) => {
                return FilterVerdict::Declined("the server is busy".into());
            }
            (DeclinedFilterHalfApplied, Expr::Or(left, _)) => {
                self.filters.push(*left.clone());
                return FilterVerdict::Declined("its right side is not understood".into());
            }
            (InexactFilterLosesNulls, _) => {
                let columns = filter.columns().into_iter().cloned().map(Expr::Column);
                self.filters.extend(columns.map(|column| not_null(&column)));
                return FilterVerdict::Inexact;
            }
            (OnlyLastFilterKept, _) => self.filters.clear(),
            _ => {}
        }
        self.filters.push(as_applied(self.bug, &self.table.primary_key(), filter));
        FilterVerdict::Exact
    }
}

impl PushAggregate for Builder {
    fn push_aggregate(&mut self, aggregation: &Aggregation) -> Verdict {
        self.aggregation = Some(aggregation.clone());
        match self.bug {
            AggregateForgetsFilter => self.filters.clear(),
            NullGroupDropped => self.filters.extend(aggregation.groups.iter().map(not_null)),
            _ => {}
        }
        self.verdict(GroupsForEachPartitionAreComplete)
    }
}

impl PushTopN for Builder {
    fn push_top_n(&mut self, keys: &[SortKey], limit: usize) -> Verdict {
        (self.order, self.limit) = (keys.to_vec(), Some(limit));
        match self.bug {
            NullsAlwaysSmallest => {
                self.order.iter_mut().for_each(|key| key.nulls_first = !key.descending)
            }
            DescendingIgnored => self.order.iter_mut().for_each(|key| key.descending = false),
            OnlyFirstKeySorts => self.order.truncate(1),
            _ => {}
        }
        self.verdict(TopNForEachPartitionIsComplete)
    }
}

impl PushLimit for Builder {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        self.limit = match self.bug {
            LimitSharedAmongPartitions => Some(limit / 3),
            LimitZeroMeansAll => (limit > 0).then_some(limit),
            LimitCutTo32Bits => Some(limit as u32 as usize),
            _ => Some(limit),
        };
        self.verdict(LimitForEachPartitionIsComplete)
    }
}

impl PushColumns for Builder {
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict {
        self.columns = (self.bug != ColumnsNotLeftOut).then(|| columns.clone());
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
        (self.bug != TopNNotOffered).then_some(self)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(self)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        Some(self)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        let inner = self.scan_of(self.table.inner.as_ref()).await?;
        Ok(Box::new(BrokenScan(*self, inner)))
    }
}

impl Builder {
    /// Whether the reader, and not the memory connector, filters.
    pub fn filters_late(&self) -> bool {
        self.bug == LimitBeforeFilter && self.limit.is_some() && self.aggregation.is_none()
    }

    pub async fn scan_of(&self, table: &dyn Table) -> Result<Box<dyn Scan>> {
        let mut inner = table.reads().unwrap().scan_builder();
        for filter in self.filters.iter().filter(|_| !self.filters_late()) {
            let _ = inner.filters().unwrap().push_filter(filter);
        }
        if let Some(Aggregation { groups, measures }) = self.aggregation.clone() {
            let measures = measures.into_iter().map(|measure| self.as_computed(measure)).collect();
            let _ = inner.aggregate().unwrap().push_aggregate(&Aggregation { groups, measures });
        }
        if let Some(limit) = self.limit {
            let _ = inner.top_n().unwrap().push_top_n(&self.order, limit);
        }
        inner.build().await
    }

    fn as_computed(&self, measure: Measure) -> Measure {
        match (self.bug, measure.function) {
            (CountCountsNulls, Function::Count) if !measure.distinct => Measure::count_rows(),
            (DistinctIgnored, _) => Measure { distinct: false, ..measure },
            (SumPassesThroughDoubles, Function::Sum) => Measure {
                argument: Expr::Cast(measure.argument.into(), DataType::Float64),
                ..measure
            },
            _ => measure,
        }
    }
}

struct BrokenScan(Builder, Box<dyn Scan>);

#[async_trait]
impl Scan for BrokenScan {
    async fn batch(&self) -> Result<Batch> {
        BrokenReader::divide(self.0.clone(), self.1.batch().await?)
    }

    fn estimated_rows(&self) -> Option<u64> {
        match self.0.bug {
            UnknownCountEstimatedAsZero if !self.0.filters.is_empty() => Some(0),
            EstimateCountsOnePartition => Some(self.1.estimated_rows()? / 3),
            _ => self.1.estimated_rows(),
        }
    }

    fn narrows_by(&self, column: &str) -> bool {
        self.0.table.schema().fields()[0].name() == column
    }

    async fn narrowed(&self, filters: &[Expr]) -> Result<Option<Box<dyn Scan>>> {
        let mut builder = Box::new(self.0.clone());
        for filter in filters {
            builder.filters.extend(match (self.0.bug, filter) {
                (JoinKeysTakenForSorted, Expr::In(value, keys)) => {
                    let bound = |op, key: &Scalar| {
                        Expr::Compare(op, value.clone(), Expr::Literal(key.clone()).into())
                    };
                    vec![
                        bound(Comparison::GtEq, &keys[0]),
                        bound(Comparison::LtEq, &keys[keys.len() - 1]),
                    ]
                }
                _ => vec![filter.clone()],
            });
        }
        builder.build().await.map(Some)
    }

    fn ordering(&self) -> Vec<SortKey> {
        match self.0.bug {
            KeyOrderReportedButNotKept => {
                vec![Expr::Column(self.0.table.schema().fields()[0].clone()).asc()]
            }
            _ => self.1.ordering(),
        }
    }
}
