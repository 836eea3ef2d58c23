//! The tables and files that a query names, as DataFusion's providers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use connector_sdk::scan::Metrics;
use connector_sdk::{Access, Result, Zone};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{LogicalPlanBuilder, TableSource, cast, ident};

use crate::error::Convert;
use crate::files::Retyped;
use crate::scan::Source;
use crate::sql::Name;
use crate::{Session, files};

#[derive(Default)]
pub(super) struct Loaded {
    pub sources: HashMap<TableReference, Arc<dyn TableSource>>,
    /// How the tables spell each column, by its name in lower case.
    pub spellings: HashMap<String, String>,
    /// The hidden columns that each table was loaded with.
    pub hidden: HashMap<Name, Vec<String>>,
    pub metrics: Metrics,
}

impl Loaded {
    pub async fn add_file(
        &mut self,
        session: &Session,
        path: TableReference,
        retyped: &Retyped,
    ) -> Result<()> {
        let (provider, columns) = files::open(path.table(), &session.state, retyped).await?;
        self.add(session, path, provider, &columns)
    }

    /// `named` has the names that the query uses as columns.
    pub async fn add_table(
        &mut self,
        session: &mut Session,
        name: TableReference,
        named: &HashSet<String>,
    ) -> Result<()> {
        let mut table = session.load(&name.to_vec(), Access::Read).await?.table;
        if let Some(wider) = table.with_hidden_columns() {
            let (all, shown) = (wider.schema(), table.schema().fields().len());
            let hidden: Vec<_> =
                all.fields().iter().skip(shown).map(|field| field.name().to_lowercase()).collect();
            if hidden.iter().any(|column| named.contains(column)) {
                self.hidden.insert(name.to_vec(), hidden);
                table = wider;
            }
        }
        let source = Source::new(table.clone(), session.pushdown, self.metrics.clone());
        self.add(session, name, Arc::new(source), &table.schema())
    }

    fn add(
        &mut self,
        session: &Session,
        name: TableReference,
        provider: Arc<dyn TableProvider>,
        columns: &SchemaRef,
    ) -> Result<()> {
        let spelt = columns
            .fields()
            .iter()
            .map(|field| (field.name().to_lowercase(), field.name().clone()));
        self.spellings.extend(spelt);
        self.sources.insert(name.clone(), provider_as_source(in_zone(session, name, provider)?));
        Ok(())
    }
}

/// The provider, with its instants shown in the session's zone whatever their own.
fn in_zone(
    session: &Session,
    name: TableReference,
    provider: Arc<dyn TableProvider>,
) -> Result<Arc<dyn TableProvider>> {
    let (schema, wanted) = (provider.schema(), session.zone.as_ref().map(Zone::name));
    let relabelled = |data_type: &DataType| match data_type {
        DataType::Timestamp(unit, Some(_))
            if !Zone::of(data_type).is_ok_and(|own| own.as_ref().map(Zone::name) == wanted) =>
        {
            Some(session.instant_type(*unit))
        }
        _ => None,
    };
    if schema.fields().iter().all(|field| relabelled(field.data_type()).is_none()) {
        return Ok(provider);
    }
    let columns = schema.fields().iter().map(|field| match relabelled(field.data_type()) {
        Some(to) => cast(ident(field.name()), to).alias(field.name()),
        None => ident(field.name()),
    });
    let scan = LogicalPlanBuilder::scan(name, provider_as_source(provider), None).convert()?;
    Ok(Arc::new(ViewTable::new(
        scan.project(columns).and_then(LogicalPlanBuilder::build).convert()?,
        None,
    )))
}
