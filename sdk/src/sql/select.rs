//! The five pushdowns, as the clauses of one SELECT.

use arrow::datatypes::SchemaRef;

use super::writer::{Writer, Written};
use super::{Statement, Syntax};
use crate::expr::{Aggregation, Expr, SortKey};
use crate::scan::*;
use crate::{Error, Result};

/// A SELECT under negotiation. Return it from each accessor of your
/// [`ScanBuilder`](crate::scan::ScanBuilder), and read its statement as the one partition.
pub struct Select<S> {
    syntax: S,
    table: String,
    clauses: Clauses,
}

#[derive(Clone)]
struct Clauses {
    filters: Vec<Expr>,
    aggregation: Option<Aggregation>,
    order: Vec<SortKey>,
    limit: Option<usize>,
    columns: SchemaRef,
}

impl<S: Syntax> Select<S> {
    /// All rows and columns of the table whose name has these parts.
    pub fn new(syntax: S, table: &[&str], columns: SchemaRef) -> Self {
        let table = table.iter().map(|part| syntax.quote(part)).collect::<Vec<_>>().join(".");
        let clauses =
            Clauses { filters: vec![], aggregation: None, order: vec![], limit: None, columns };
        Self { syntax, table, clauses }
    }

    /// The statement that does all that was taken.
    pub fn statement(&self) -> Result<Statement> {
        self.write(&self.clauses).map_err(Error::internal)
    }

    /// The order of the statement's rows, for [`Scan::ordering`].
    pub fn ordering(&self) -> Vec<SortKey> {
        self.clauses.order.clone()
    }

    /// Takes a change if the statement can still be written.
    fn offer(&mut self, change: impl FnOnce(&mut Clauses)) -> Verdict {
        let mut changed = self.clauses.clone();
        change(&mut changed);
        match self.write(&changed) {
            Ok(_) => {
                self.clauses = changed;
                Verdict::Complete
            }
            Err(reason) => Verdict::Declined(reason),
        }
    }

    fn write(&self, clauses: &Clauses) -> Written<Statement> {
        let Clauses { filters, aggregation, order, limit, columns } = clauses;
        let mut writer = Writer::new(&self.syntax);
        let (schema, mut outputs) = match aggregation {
            Some(all @ Aggregation { groups, measures }) => {
                let mut outputs = each(groups, |group| writer.compared(group))?;
                outputs.extend(each(measures, |measure| writer.measure(measure))?);
                (all.schema().map_err(|error| error.to_string())?, outputs)
            }
            None => (columns.clone(), each(columns.fields(), |f| Ok(self.syntax.column(f)))?),
        };
        if outputs.is_empty() {
            outputs.push(if aggregation.is_some() { "COUNT(*)" } else { "1" }.into());
        }
        let conditions = writer.conditions(filters)?;
        let groups = aggregation.iter().flat_map(|all| 1..=all.groups.len());
        let keys = each(order, |SortKey { expr, descending, nulls_first }| {
            let place = |name| schema.index_of(name).map_err(|error| error.to_string());
            let key = match (aggregation, expr) {
                (None, _) if !expr.columns().is_empty() => writer.compared(expr)?,
                (Some(_), Expr::Column(field)) => (place(field.name())? + 1).to_string(),
                _ => return Err(format!("sorting by {expr} is not pushed")),
            };
            let direction = if *descending { "DESC" } else { "ASC" };
            Ok(format!("{key} {direction} NULLS {}", if *nulls_first { "FIRST" } else { "LAST" }))
        })?;

        let mut text = format!("SELECT {} FROM {}", outputs.join(", "), self.table);
        for (clause, parts) in [
            ("WHERE", conditions.join(" AND ")),
            ("GROUP BY", groups.map(|group| group.to_string()).collect::<Vec<_>>().join(", ")),
            ("ORDER BY", keys.join(", ")),
            ("LIMIT", limit.map_or(String::new(), |n| (n as u64).min(i64::MAX as u64).to_string())),
        ] {
            if !parts.is_empty() {
                text += &format!(" {clause} {parts}");
            }
        }
        Ok(Statement { text, parameters: writer.parameters, schema })
    }
}

fn each<T>(items: &[T], write: impl FnMut(&T) -> Written<String>) -> Written<Vec<String>> {
    items.iter().map(write).collect()
}

impl<S: Syntax> PushFilters for Select<S> {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        match self.offer(|clauses| clauses.filters.push(filter.clone())) {
            Verdict::Declined(reason) => FilterVerdict::Declined(reason),
            _ => FilterVerdict::Exact,
        }
    }
}

impl<S: Syntax> PushAggregate for Select<S> {
    fn push_aggregate(&mut self, aggregation: &Aggregation) -> Verdict {
        self.offer(|clauses| clauses.aggregation = Some(aggregation.clone()))
    }
}

impl<S: Syntax> PushTopN for Select<S> {
    fn push_top_n(&mut self, keys: &[SortKey], limit: usize) -> Verdict {
        self.offer(|clauses| (clauses.order, clauses.limit) = (keys.to_vec(), Some(limit)))
    }
}

impl<S: Syntax> PushLimit for Select<S> {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        self.offer(|clauses| clauses.limit = Some(limit))
    }
}

impl<S: Syntax> PushColumns for Select<S> {
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict {
        self.offer(|clauses| clauses.columns = columns.clone())
    }
}
