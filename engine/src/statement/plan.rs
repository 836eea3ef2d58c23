//! Planning a query, for every statement that has one.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use connector_sdk::scan::Metrics;
use connector_sdk::{BatchStream, Error, FieldExt, Result, eval, expr as sdk};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{TableReference, plan_datafusion_err};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion::logical_expr::{
    AggregateUDF, Expr, HigherOrderUDF, JoinConstraint, LogicalPlan, Projection, ScalarUDF,
    TableSource, WindowUDF,
};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::physical_plan::{ExecutionPlan, execute_stream, execute_stream_partitioned};
use datafusion::sql::parser::Statement as DataFusionStatement;
use datafusion::sql::planner::SqlToRel;
use datafusion::sql::sqlparser::ast;
use futures::StreamExt;

use super::Analysis;
use super::tables::Loaded;
use crate::error::{Convert, refuse};
use crate::files::Retyped;
use crate::meaning::{Lineage, Types, stored_in};
use crate::scan::{narrow_probe_sides, push_down, share_rows, translate};
use crate::sql::{self, Now, Query, Rewriter};
use crate::{Session, functions};

/// A query whose tables are loaded and whose columns are known.
pub(super) struct Planned {
    state: SessionState,
    logical: LogicalPlan,
    /// The columns, under their headings.
    pub schema: SchemaRef,
    pub lineage: Vec<Lineage>,
    pub metrics: Metrics,
    /// Whether its only table is a file.
    pub reads_one_file: bool,
    analysis: Option<Analysis>,
}

impl Planned {
    pub async fn new(session: &mut Session, query: &Query, retyped: &Retyped) -> Result<Self> {
        let mut tree = query.tree.clone();
        sql::drop_dual(&mut tree);
        let paths = file_paths(&tree);
        let statement = |tree| DataFusionStatement::Statement(ast::Statement::Query(tree).into());
        let (state, named) = (session.state.clone(), sql::named_columns(&tree));
        let mut loaded = Loaded::default();
        for reference in state.resolve_table_references(&statement(tree.clone())).convert()? {
            match &reference {
                TableReference::Bare { table } if paths.contains(table.as_ref()) => {
                    loaded.add_file(session, reference, retyped).await?
                }
                _ => loaded.add_table(session, reference, &named).await?,
            }
        }
        let Loaded { sources, spellings, hidden, metrics } = loaded;
        let reads_one_file = paths.len() == 1 && sources.len() == 1;
        let tables = Tables { state: &state, sources };
        if !hidden.is_empty() {
            sql::hide_from_stars(&mut tree, &hidden)?;
        }
        let utc = state
            .execution_props()
            .query_execution_start_time
            .unwrap_or_default()
            .timestamp_micros();
        let now = Now { utc, local: session.zone.as_ref().map_or(utc, |zone| zone.clock(utc)) };
        let rewritten = Rewriter::rewrite(&mut tree, spellings.keys().cloned().collect(), now)?;
        let logical = SqlToRel::new(&tables).statement_to_plan(statement(tree)).convert()?;
        let is_reordered =
            rewritten.has_star_over_using && !shared_columns_lead(&logical).convert()?;
        refuse([(
            is_reordered,
            "SELECT * over USING, unless the shared columns come first in the left table,",
        )])?;
        let logical = state
            .analyzer()
            .execute_and_check(logical, state.config_options(), |_, _| {})
            .convert()?;
        let lineage = Lineage::of_plan(&logical);
        let schema = headed(logical.schema().as_arrow(), &query.headings, &spellings, &lineage);
        Ok(Self {
            state,
            logical,
            schema,
            lineage,
            metrics,
            reads_one_file,
            analysis: session.analysis.clone(),
        })
    }

    /// For rows whose last columns go into `targets`.
    pub fn stored_in(mut self, targets: &[FieldRef]) -> Result<Self> {
        self.logical = stored_in(self.logical, targets).convert()?;
        let fields = self.schema.fields().iter().zip(self.logical.schema().fields());
        let fields = fields.map(|(headed, planned)| {
            headed.as_ref().clone().with_data_type(planned.data_type().clone())
        });
        self.schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Ok(self)
    }

    /// The columns of a table that is to hold the rows. One that is another table's keeps its type.
    pub fn definitions(&self) -> Result<Vec<FieldRef>> {
        let columns =
            self.schema.fields().iter().zip(self.logical.schema().fields()).zip(&self.lineage);
        let defined = columns.map(|((headed, planned), lineage)| {
            let mut field = headed.as_ref().clone();
            if let Some(native) = planned.native_type() {
                field = field.with_native_type(native).with_nullable(planned.is_nullable());
            }
            if field.data_type().is_string()
                && !lineage.is_json()
                && let Some(collation) = lineage.collation().convert()?
            {
                field = field.with_collation(collation.name());
            }
            Ok(field.into())
        });
        defined.collect()
    }

    /// The condition of `SELECT … FROM table WHERE …`, over the table's `columns`.
    pub fn translate_filter(&self, columns: &Schema) -> Result<sdk::Expr> {
        match self.simplified()?.inputs().first() {
            Some(LogicalPlan::Filter(filter)) => {
                translate(&filter.predicate, filter.input.schema(), columns)
            }
            _ => Err(Error::unsupported("it must be a plain condition on the table's columns")),
        }
    }

    /// The values of `SELECT … FROM tables`, over the tables' `columns`.
    pub fn translate_values(&self, columns: &Schema) -> Result<Vec<sdk::Expr>> {
        let LogicalPlan::Projection(Projection { expr, input, .. }) = self.simplified()? else {
            return Err(Error::unsupported("its values must be plain expressions"));
        };
        expr.iter().map(|expr| translate(expr, input.schema(), columns)).collect()
    }

    fn simplified(&self) -> Result<LogicalPlan> {
        let simplify = Optimizer::with_rules(vec![Arc::new(SimplifyExpressions::new())]);
        simplify.optimize(self.logical.clone(), &self.state, |_, _| {}).convert()
    }

    pub async fn physical(&self) -> Result<Arc<dyn ExecutionPlan>> {
        let optimized = self
            .state
            .optimizer()
            .optimize(self.logical.clone(), &self.state, |_, _| {})
            .convert()?;
        // Columns that only a pushed filter read are no longer needed.
        let prune = Optimizer::with_rules(vec![Arc::new(OptimizeProjections::new())]);
        let pushed =
            prune.optimize(push_down(optimized).convert()?, &self.state, |_, _| {}).convert()?;
        let physical = self.state.query_planner().create_physical_plan(&pushed, &self.state).await;
        let physical = physical.and_then(narrow_probe_sides).convert()?;
        share_rows(&physical).convert()?;
        self.analysis.iter().for_each(|analysis| analysis.reading(&physical));
        Ok(physical)
    }

    /// The rows as one stream, in the query's order.
    pub async fn stream(&self) -> Result<BatchStream> {
        self.run(self.physical().await?)
    }

    pub fn run(&self, physical: Arc<dyn ExecutionPlan>) -> Result<BatchStream> {
        Ok(self.adopt(execute_stream(physical, self.state.task_ctx()).convert()?))
    }

    /// The rows as streams that run in parallel, for a write that is to stay under `memory` bytes.
    pub async fn streams(&self, memory: u64) -> Result<Vec<BatchStream>> {
        // Sorts and aggregates spill past their half. The rest is the write's own.
        let pool = FairSpillPool::new(usize::try_from(memory / 2).unwrap_or(usize::MAX));
        let runtime = RuntimeEnvBuilder::from_runtime_env(self.state.runtime_env())
            .with_memory_pool(Arc::new(pool));
        let context = TaskContext::from(&self.state).with_runtime(runtime.build_arc().convert()?);
        let streams =
            execute_stream_partitioned(self.physical().await?, context.into()).convert()?;
        Ok(streams.into_iter().map(|rows| self.adopt(rows)).collect())
    }

    fn adopt(&self, rows: datafusion::execution::SendableRecordBatchStream) -> BatchStream {
        let schema = self.schema.clone();
        let rows = rows.map(move |batch| {
            let batch = batch.convert()?;
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(values, field)| eval::cast(values, field.data_type()));
            eval::batch_of(schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
        });
        rows.boxed()
    }
}

/// Whether DataFusion's order of columns, which leaves the shared ones in place, is MySQL's.
fn shared_columns_lead(plan: &LogicalPlan) -> datafusion::error::Result<bool> {
    let mut lead = true;
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Join(join) = node
            && join.join_constraint == JoinConstraint::Using
        {
            let leading: Vec<_> = join
                .left
                .schema()
                .columns()
                .into_iter()
                .take(join.on.len())
                .map(Expr::Column)
                .collect();
            lead &= join.on.iter().all(|(shared, _)| leading.contains(shared));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(lead)
}

fn file_paths(query: &ast::Query) -> HashSet<String> {
    let mut paths = HashSet::new();
    let _ = ast::visit_relations(query, |name| {
        paths.extend(sql::file_path(name).map(String::from));
        ControlFlow::<()>::Continue(())
    });
    paths
}

/// Names the columns as the user typed them, or under a `*` as their tables spell them.
fn headed(
    planned: &Schema,
    headings: &[Option<String>],
    spellings: &HashMap<String, String>,
    lineage: &[Lineage],
) -> SchemaRef {
    let before: Vec<_> = headings.iter().map_while(Option::as_ref).collect();
    let after: Vec<_> = headings.iter().rev().map_while(Option::as_ref).collect();
    let fields =
        planned.fields().iter().zip(lineage).enumerate().map(|(position, (field, lineage))| {
            let typed = before
                .get(position)
                .or_else(|| after.get(planned.fields().len() - 1 - position))
                .copied();
            let name = typed.or_else(|| spellings.get(field.name())).unwrap_or(field.name());
            let field = match Field::new(name, field.data_type().clone(), true) {
                year if lineage.is_year => year.with_native_type("year"),
                json if lineage.is_json() => json.holding_json(),
                other => other,
            };
            lineage.fraction_digits.into_iter().fold(field, FieldExt::with_fraction_digits)
        });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// What DataFusion's planner may refer to.
struct Tables<'a> {
    state: &'a SessionState,
    sources: HashMap<TableReference, Arc<dyn TableSource>>,
}

impl ContextProvider for Tables<'_> {
    fn get_table_source(
        &self,
        name: TableReference,
    ) -> datafusion::error::Result<Arc<dyn TableSource>> {
        self.sources
            .get(&name)
            .cloned()
            .ok_or_else(|| plan_datafusion_err!("table {name} does not exist"))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.state.expr_planners()
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(Types))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        functions::scalar(name)
    }

    fn get_higher_order_meta(&self, _name: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.state.aggregate_functions().get(functions::borrowed(name)?).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.state.window_functions().get(functions::borrowed(name)?).cloned()
    }

    fn get_variable_type(&self, _names: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
