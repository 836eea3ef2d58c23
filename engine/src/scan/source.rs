//! The table provider: a table, and the work that has been moved into its scan.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::Table;
use connector_sdk::scan::{Decision, Metrics, Negotiated, Pushdown, ScanRequest, negotiate};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, SortExpr, TableType, ident};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::ExecutionPlan;

use super::ScanExec;
use crate::error::Convert;

#[derive(Clone)]
pub(crate) struct Source {
    pub(super) table: Arc<dyn Table>,
    pub(super) pushdown: Pushdown,
    pub(super) metrics: Metrics,
    pub(super) request: ScanRequest,
    /// The request's order as the plan has it, with each column named by its position.
    pub(super) order: Vec<SortExpr>,
    /// Work that the SDK has no words for, and so was never offered.
    pub(super) withheld: Vec<Decision>,
    /// The columns as the SDK names them: the table's, or those of an aggregate that it took.
    pub(super) columns: SchemaRef,
    /// The same columns as the plan names them.
    schema: SchemaRef,
}

impl Source {
    pub fn new(table: Arc<dyn Table>, pushdown: Pushdown, metrics: Metrics) -> Self {
        let columns = table.schema();
        let schema = renamed(&columns, |_, field| field.name().to_lowercase());
        Self {
            table,
            pushdown,
            metrics,
            request: ScanRequest::default(),
            order: Vec::new(),
            withheld: Vec::new(),
            columns,
            schema,
        }
    }

    pub(super) fn negotiate(&self) -> Result<Negotiated> {
        negotiate(self.table.as_ref(), &self.request, self.pushdown).convert()
    }

    /// The request's order, in terms of the columns that the scan returns.
    fn physical_order(
        &self,
        state: &dyn Session,
        returned: &SchemaRef,
    ) -> Result<Vec<PhysicalSortExpr>> {
        let returned = DFSchema::try_from(returned.clone())?;
        let named = |expr: Expr| match &expr {
            Expr::Column(column)
                if let Some(field) =
                    column.name.parse().ok().and_then(|at: usize| self.schema.fields().get(at)) =>
            {
                Ok(Transformed::yes(ident(field.name())))
            }
            _ => Ok(Transformed::no(expr)),
        };
        let physical = |key: &SortExpr| {
            let expr = state
                .create_physical_expr(key.expr.clone().transform_up(named)?.data, &returned)?;
            Ok(PhysicalSortExpr::new(
                expr,
                SortOptions { descending: !key.asc, nulls_first: key.nulls_first },
            ))
        };
        self.order.iter().map(physical).collect()
    }

    /// The source, now that it returns an aggregate's `columns`.
    pub(super) fn returning(self, columns: SchemaRef) -> Self {
        Self { schema: renamed(&columns, |position, _| format!("${position}")), columns, ..self }
    }
}

fn renamed(schema: &Schema, name: impl Fn(usize, &Field) -> String) -> SchemaRef {
    let fields = schema.fields().iter().enumerate();
    let fields =
        fields.map(|(position, field)| field.as_ref().clone().with_name(name(position, field)));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source")
            .field("table", &self.table.name())
            .field("request", &self.request)
            .finish()
    }
}

#[async_trait]
impl TableProvider for Source {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let wanted =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let mut source = self.clone();
        source.request.columns =
            Some(wanted.iter().map(|column| self.columns.field(*column).name().clone()).collect());
        let mut negotiated = source.negotiate()?;
        let columns = negotiated.decisions.iter().position(|decision| decision.kind == "columns");
        let at = columns.unwrap_or(negotiated.decisions.len());
        negotiated.decisions.splice(at..at, source.withheld);
        let schema = Arc::new(self.schema.project(&wanted)?);
        let order = self.physical_order(state, &schema).unwrap_or_default();
        let streams = state.config().target_partitions();
        Ok(Arc::new(ScanExec::plan(self, negotiated, schema, order, streams).await?))
    }
}
