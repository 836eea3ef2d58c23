//! Building the scan, the stages and the output that a request describes.

use connector_tikv_wire::dag::{ColumnInfo, DAGRequest, ExecType, Executor};

use super::expression::{Scope, Warnings};
use super::halt::{Eval, Halt};
use super::output::Output;
use super::scan::{IndexScan, Scan, TableScan};
use super::stages::{Aggregation, Limit, Projection, Selection, Stage, TopN};
use super::value::{Slot, Type, Zone};

const DEFAULT_DIVISION_DIGITS: u8 = 4;

/// The first executor.
pub struct Source {
    pub scan: Box<dyn Scan>,
    /// The row that it fills.
    pub row: Vec<Slot>,
    pub descending: bool,
    /// Whether a range that spans one prefix is taken to mean that very key.
    pub reads_points: bool,
}

pub struct Plan {
    pub source: Source,
    pub stages: Vec<Box<dyn Stage>>,
    pub output: Output,
    pub warnings: Warnings,
}

impl Plan {
    pub fn new(request: &DAGRequest, page_size: Option<u64>) -> Eval<Self> {
        let (first, rest) =
            request.executors.split_first().ok_or_else(|| Halt::refused("no executors"))?;
        let division_digits = request.div_precision_increment.map(|digits| digits as u8);
        let mut scope = Scope {
            columns: Vec::new(),
            zone: Zone::of(request),
            division_digits: division_digits.unwrap_or(DEFAULT_DIVISION_DIGITS),
            warnings: Warnings::default(),
        };
        let source = source(first, &mut scope)?;
        let mut stages = Vec::new();
        for executor in rest {
            stages.extend(stage(executor, &mut scope, page_size)?);
        }
        let output = Output::new(request, &scope.columns)?;
        Ok(Self { source, stages, output, warnings: scope.warnings })
    }
}

fn source(executor: &Executor, scope: &mut Scope) -> Eval<Source> {
    let types = |columns: &[ColumnInfo]| -> Eval<Vec<Type>> {
        columns.iter().map(|column| Type::of_column(column, scope.zone)).collect()
    };
    let (scan, descending, reads_points): (Box<dyn Scan>, _, _) = match kind(executor)? {
        ExecType::TypeTableScan => {
            let plan = body(&executor.tbl_scan)?;
            scope.columns = types(&plan.columns)?;
            let has_int_handle = plan.primary_column_ids.is_empty();
            (Box::new(TableScan::new(plan, &scope.columns)), plan.desc, has_int_handle)
        }
        ExecType::TypeIndexScan => {
            let plan = body(&executor.idx_scan)?;
            scope.columns = types(&plan.columns)?;
            (Box::new(IndexScan::new(plan, &scope.columns)?), plan.desc, plan.unique)
        }
        other => return Err(Halt::refused(format!("the first executor is {other:?}, not a scan"))),
    };
    Ok(Source { scan, row: vec![Slot::default(); scope.columns.len()], descending, reads_points })
}

fn stage(
    executor: &Executor,
    scope: &mut Scope,
    page_size: Option<u64>,
) -> Eval<Option<Box<dyn Stage>>> {
    Ok(Some(match kind(executor)? {
        ExecType::TypeSelection => Box::new(Selection::new(body(&executor.selection)?, scope)?),
        ExecType::TypeProjection => Box::new(Projection::new(body(&executor.projection)?, scope)?),
        kind @ (ExecType::TypeAggregation | ExecType::TypeStreamAgg) => {
            let streamed = kind == ExecType::TypeStreamAgg;
            Box::new(Aggregation::new(body(&executor.aggregation)?, streamed, scope)?)
        }
        ExecType::TypeTopN => {
            let plan = body(&executor.top_n)?;
            let top_n = TopN::new(plan, scope)?;
            // With more rows than a page holds, TiKV lets them all through, unsorted.
            if page_size.is_some_and(|page_size| plan.limit > page_size) {
                return Ok(None);
            }
            Box::new(top_n)
        }
        ExecType::TypeLimit => Box::new(Limit { remaining: body(&executor.limit)?.limit }),
        scan => return Err(Halt::refused(format!("{scan:?} is not the first executor"))),
    }))
}

fn kind(executor: &Executor) -> Eval<ExecType> {
    let unsupported = |_| Halt::refused(format!("unsupported executor type {}", executor.tp));
    executor.tp.try_into().map_err(unsupported)
}

fn body<T>(field: &Option<T>) -> Eval<&T> {
    field.as_ref().ok_or_else(|| Halt::refused("an executor lacks the field that its type names"))
}
