//! From a chosen path to the requests that read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use connector_sdk::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use connector_sdk::expr::{Aggregation, Expr, Measure};
use connector_sdk::{Error, Result};
use connector_tikv_format::schema::{ColumnInfo, TypeCode};
use connector_tikv_format::{Form, RowDecoder};

use super::choice::Choice;
use super::method::Plain;
use super::path::Path;
use crate::catalog::TikvTable;
use crate::error::FromFormat;
use crate::rows::Generated;
use crate::scan::builder::Wanted;
use crate::scan::coprocessor::{Source, Steps, Translator, handle_as_stored, request};
use crate::scan::read::{Entries, Lookup, MOST_REGIONS_AT_ONCE, Method, Recipe, Request};

/// So few rows cost less to send whole than a request costs to build.
const FEW_ROWS: f64 = 256.0;

/// The stored columns that are fetched for the wanted ones, and the virtual ones computed from them.
#[derive(Clone)]
pub(super) struct Columns<'a> {
    pub stored: Vec<&'a ColumnInfo>,
    generated: Vec<Generated>,
}

impl<'a> Columns<'a> {
    pub fn of(wanted: &'a Wanted) -> Result<Self> {
        let table = &wanted.table;
        let mut waiting: Vec<_> = match &wanted.aggregation {
            Some(aggregation) => aggregation.inputs().flat_map(Expr::columns).cloned().collect(),
            None => wanted.output.fields().iter().rev().cloned().collect(),
        };
        // A generated column reads only those before it, so they are computed in the table's order.
        let (mut stored, mut generated) = (Vec::<&ColumnInfo>::new(), BTreeMap::new());
        while let Some(field) = waiting.pop() {
            let column = table.definition.column(field.name())?;
            if !column.is_virtual() {
                column.convertible_type().sdk()?;
                stored.extend(stored.iter().all(|known| known.id != column.id).then_some(column));
            } else if let std::collections::btree_map::Entry::Vacant(place) =
                generated.entry(column.offset)
            {
                waiting.extend(
                    place.insert(table.generated(column)?).expr.columns().into_iter().cloned(),
                );
            }
        }
        Ok(Self { stored, generated: generated.into_values().collect() })
    }
}

/// The part of the work that one request does.
#[derive(Default)]
struct Work<'a> {
    filters: &'a [Expr],
    top_n: &'a [connector_sdk::expr::SortKey],
    limit: Option<usize>,
    aggregation: Option<&'a Aggregation>,
    columns: &'a [&'a ColumnInfo],
    descending: bool,
}

pub(super) fn reading<'a>(
    wanted: &'a Wanted,
    choice: &Choice,
    columns: Columns<'a>,
    physical_ids: &[i64],
) -> Result<Recipe> {
    let recipe = |may_be_raw| by_method(wanted, choice, columns.clone(), physical_ids, may_be_raw);
    let cheapest = recipe(true)?;
    let fallback = (!cheapest.filters.is_empty()).then(|| recipe(false)).transpose()?;
    let fallback = fallback.filter(|it| matches!(it.method, Method::Coprocessor(_)));
    Ok(Recipe { fallback: fallback.map(Arc::new), ..cheapest })
}

fn by_method<'a>(
    wanted: &'a Wanted,
    choice: &Choice,
    mut columns: Columns<'a>,
    physical_ids: &[i64],
    may_be_raw: bool,
) -> Result<Recipe> {
    let (table, path) = (&wanted.table, &choice.path);
    let (descending, is_in_order) =
        (choice.descending == Some(true), choice.descending.is_some() || wanted.order.is_empty());
    let in_entries =
        if choice.looks_up() { path.columns_in_entries(false) } else { Default::default() };
    let (on_index, mut filters): (Vec<_>, Vec<_>) =
        choice.filters.iter().cloned().partition(|filter| {
            choice.looks_up()
                && !path.is_global()
                && filter.columns().iter().all(|field| in_entries.contains(field.name().as_str()))
        });
    let work = Work {
        filters: &filters,
        top_n: if is_in_order || wanted.limit.is_none() { &[] } else { &wanted.order },
        // Rows that are looked up come back in another order, so all of them are needed.
        limit: wanted.limit.filter(|_| !(choice.looks_up() && is_in_order)),
        aggregation: wanted.aggregation.as_ref(),
        columns: &columns.stored,
        descending: descending && !choice.looks_up(),
    };

    let by_points = choice.looks_up() || path.is_by_points();
    let is_plain = work.top_n.is_empty() && work.aggregation.is_none() && !choice.is_covering;
    let passing = if filters.is_empty() { 1.0 } else { choice.rows / choice.keys.max(1.0) };
    let each_row = Plain { returned: &columns.stored, filters: &filters, passing };
    let is_cheaper_raw = match by_points {
        true => filters.is_empty() && (choice.keys <= FEW_ROWS || each_row.is_cheaper_raw(table)),
        // A raw scan takes one range at a time.
        false => {
            choice.regions.iter().all(|ranges| ranges.len() == 1) && each_row.is_cheaper_raw(table)
        }
    };
    // Stores before 8.4 refuse a VECTOR column.
    let is_raw = (may_be_raw && is_plain && is_cheaper_raw)
        || columns.stored.iter().any(|column| column.field_type.code == TypeCode::VECTOR);
    let has_row_filters = !filters.is_empty();
    let method = if is_raw {
        for field in filters.iter().flat_map(Expr::columns) {
            let column = table.definition.column(field.name())?;
            let is_new = columns.stored.iter().all(|known| known.id != column.id);
            columns.stored.extend(is_new.then_some(column));
        }
        let (table, zero_dates) = (&table.definition, table.settings().zero_dates);
        let ids: Vec<_> = columns.stored.iter().map(|column| column.id).collect();
        let decoder = RowDecoder::new(&table.info, &ids, table.new_collations, zero_dates).sdk()?;
        Method::Raw { decoder, by_points }
    } else {
        let request = coprocessor(table, path, choice.is_covering, &work)?;
        filters.clear();
        Method::Coprocessor(request)
    };
    let fetched: Vec<_> = match wanted.aggregation {
        Some(_) => wanted.output.fields().to_vec(),
        None => columns.stored.iter().map(|column| table.shared_field(column)).collect(),
    };
    let names = |fields: &[FieldRef]| fields.iter().map(|it| it.name().clone()).collect::<Vec<_>>();
    let output = Some(names(wanted.output.fields())).filter(|output| *output != names(&fetched));

    let enough = wanted.limit.filter(|_| is_in_order);
    let lookup = choice.looks_up().then(|| {
        let limit = enough.filter(|_| !has_row_filters);
        Ok::<_, Error>(Lookup {
            entries: entries(
                table,
                path,
                Work { filters: &on_index, limit, descending, ..Default::default() },
                physical_ids,
            )?,
            has_common_handle: table.definition.info.is_common_handle,
            order: if choice.descending.is_some() {
                wanted.order_as_given.clone()
            } else {
                Vec::new()
            },
        })
    });
    // The host's merge keeps every run of an ordered scan open.
    let open = match choice.descending {
        Some(_) => choice.runs.len().max(1),
        None if by_points => 1,
        // It has several partitions open, whose pages are large.
        None => MOST_REGIONS_AT_ONCE,
    };
    Ok(Recipe {
        descending,
        regions_at_once: (2 * MOST_REGIONS_AT_ONCE / open).clamp(1, MOST_REGIONS_AT_ONCE),
        lookup: lookup.transpose()?,
        output,
        filters: filters
            .iter()
            .map(|filter| crate::scan::stored::as_fetched(table, filter))
            .collect(),
        generated: columns.generated,
        enough,
        likely: wanted.kept.filter(|_| is_in_order),
        ..plain(table, method, Schema::new(fetched).into())
    })
}

/// Gives as many rows, of no columns, as the path has keys, up to `limit`.
pub(super) fn counting(table: &TikvTable, path: &Path, limit: usize) -> Result<Recipe> {
    let request = coprocessor(
        table,
        path,
        path.index.is_some(),
        &Work { limit: Some(limit), ..Default::default() },
    )?;
    let method = Method::Coprocessor(Request { is_paged: false, ..request });
    Ok(Recipe { enough: Some(limit), ..plain(table, method, Arc::new(Schema::empty())) })
}

fn plain(table: &TikvTable, method: Method, fetched: SchemaRef) -> Recipe {
    Recipe {
        table: table.definition.to_string(),
        ts: table.transaction.snapshot().ts,
        replica: table.settings().replica,
        zero_dates: table.settings().zero_dates,
        descending: false,
        regions_at_once: MOST_REGIONS_AT_ONCE,
        lookup: None,
        fallback: None,
        method,
        fetched,
        filters: Vec::new(),
        generated: Vec::new(),
        output: None,
        enough: None,
        likely: None,
    }
}

fn index_source(path: &Path) -> Option<Source> {
    Some(Source::Index { id: path.index?.id, by_points: path.is_by_points() })
}

fn steps(translator: &mut Translator, work: &Work) -> Result<Steps> {
    let conditions =
        work.filters.iter().map(|filter| translator.expr(filter)).collect::<Result<_, _>>();
    Ok(Steps {
        conditions: conditions.map_err(Error::internal)?,
        order: translator.order(work.top_n).map_err(Error::internal)?,
        limit: work.limit.map(|limit| limit as u64),
        ..Steps::default()
    })
}

/// The request that does `work` on the rows, or if `on_index` on the entries of the path's index.
fn coprocessor(table: &TikvTable, path: &Path, on_index: bool, work: &Work) -> Result<Request> {
    let source = index_source(path).filter(|_| on_index);
    let in_entries = path.key.iter().chain(&path.handle).filter(|_| on_index);
    let mut translator =
        Translator::new(table, in_entries.map(|(column, _)| (*column).clone()).collect());
    let mut steps = steps(&mut translator, work)?;
    // Rows with no columns are only a number.
    let count = Aggregation { groups: Vec::new(), measures: vec![Measure::count_rows()] };
    let form = |column: &&ColumnInfo| match Form::of(&column.field_type) {
        Form::Plain(_) => table.field(column).data_type().clone().into(),
        other => other,
    };
    let mut forms: Vec<_> = work.columns.iter().map(form).collect();
    if let Some(aggregation) = work.aggregation.or(work.columns.is_empty().then_some(&count)) {
        let (step, results) = translator.aggregation(aggregation).map_err(Error::internal)?;
        // TiKV puts the groups after the measures.
        let (groups, measures) = (step.group_by.len() as u32, step.agg_func.len() as u32);
        steps.outputs = (measures..measures + groups).chain(0..measures).collect();
        steps.aggregation = Some(step);
        forms = if work.aggregation.is_some() { results } else { Vec::new() };
    } else {
        steps.outputs =
            work.columns.iter().map(|column| translator.offset_of(column) as u32).collect();
    }
    Ok(Request {
        is_paged: steps.order.is_empty(),
        scans_int_handles: source.is_none() && !table.definition.info.is_common_handle,
        dag: request(
            &table.definition,
            source.unwrap_or(Source::Rows),
            work.descending,
            &translator.columns,
            steps,
        )?,
        forms,
    })
}

/// How the handles are read from the path's index.
fn entries(table: &TikvTable, path: &Path, work: Work, physical_ids: &[i64]) -> Result<Entries> {
    let Some(source) = index_source(path).filter(|_| !path.is_global()) else {
        return Ok(Entries::Global {
            columns: path.key.len(),
            by_points: path.is_by_points(),
            partitions: physical_ids.to_vec(),
        });
    };
    let handle: Vec<_> = path.handle.iter().map(|(column, _)| handle_as_stored(column)).collect();
    let indexed = path.key.iter().map(|(column, _)| (*column).clone());
    let mut translator = Translator::new(table, indexed.chain(handle.clone()).collect());
    let outputs = (path.key.len() as u32..translator.columns.len() as u32).collect();
    let steps = Steps { outputs, ..steps(&mut translator, &work)? };
    let request = Request {
        dag: request(&table.definition, source, work.descending, &translator.columns, steps)?,
        forms: handle.iter().map(|column| Form::of(&column.field_type)).collect(),
        is_paged: true,
        scans_int_handles: false,
    };
    Ok(Entries::Local { request, handle })
}
