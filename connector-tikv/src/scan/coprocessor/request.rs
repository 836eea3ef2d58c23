//! The coprocessor's request: a scan of rows or of an index, and the steps that follow it.

use bytes::Bytes;
use connector_sdk::Result;
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::{Collation, ColumnInfo, FieldType, TypeCode, flags};
use connector_tikv_wire::dag::{self, EncodeType, ExecType, Executor};
use prost::Message;

use crate::catalog::Definition;
use crate::error::FromFormat;

/// Truncation and overflow stay errors, as they are for the SDK.
const IN_SELECT: u64 = 1 << 5;

#[derive(Clone, Copy)]
pub(in crate::scan) enum Source {
    Rows,
    /// Its columns must be the index's and then the handle's, all of them.
    Index {
        id: i64,
        /// Whether each range is one whole key of a unique index.
        by_points: bool,
    },
}

/// What follows the scan, in this order.
#[derive(Default)]
pub(in crate::scan) struct Steps {
    pub conditions: Vec<dag::Expr>,
    pub order: Vec<dag::ByItem>,
    pub limit: Option<u64>,
    pub aggregation: Option<dag::Aggregation>,
    /// The places in the last step's answer that are returned.
    pub outputs: Vec<u32>,
}

pub(in crate::scan) fn request(
    table: &Definition,
    source: Source,
    descending: bool,
    columns: &[ColumnInfo],
    steps: Steps,
) -> Result<Bytes> {
    let step = |kind: ExecType| Executor { tp: kind as i32, ..Default::default() };
    let Steps { conditions, order, limit, aggregation, outputs } = steps;
    let mut executors = vec![scan(table, source, descending, columns)?];
    if !conditions.is_empty() {
        executors.push(Executor {
            selection: Some(dag::Selection { conditions }),
            ..step(ExecType::TypeSelection)
        });
    }
    executors.extend(limit.map(|limit| match order.is_empty() {
        true => Executor { limit: Some(dag::Limit { limit }), ..step(ExecType::TypeLimit) },
        false => Executor {
            top_n: Some(dag::TopN { order_by: order, limit }),
            ..step(ExecType::TypeTopN)
        },
    }));
    if aggregation.is_some() {
        executors.push(Executor { aggregation, ..step(ExecType::TypeAggregation) });
    }
    let request = dag::DAGRequest {
        executors,
        output_offsets: outputs,
        encode_type: Some(EncodeType::TypeChunk as i32),
        time_zone_offset: Some(0),
        flags: Some(IN_SELECT),
        collect_execution_summaries: Some(true),
        ..Default::default()
    };
    Ok(request.encode_to_vec().into())
}

/// A column of the handle, declared so that its values are just what the key has: a string's sort
/// key, and a date's packed number.
pub(in crate::scan) fn handle_as_stored(column: &ColumnInfo) -> ColumnInfo {
    let field_type = match column.field_type.stored_type() {
        time if time.code.has_date() => {
            FieldType { flags: flags::UNSIGNED, ..FieldType::new(TypeCode::BIGINT) }
        }
        string if string.code.is_string() => string.with_collation(Collation::BINARY),
        other => other,
    };
    ColumnInfo { id: column.id, name: column.name.clone(), field_type, ..Default::default() }
}

fn scan(
    table: &Definition,
    source: Source,
    desc: bool,
    columns: &[ColumnInfo],
) -> Result<Executor> {
    let (table_id, handle) = (table.info.id, table.handle()?);
    let (common, int) =
        if table.info.is_common_handle { (&handle[..], None) } else { (&[][..], handle.first()) };
    let is_int_handle = |column: &ColumnInfo| int.is_some_and(|(key, _)| key.id == column.id);
    let primary_column_ids = common.iter().map(|(column, _)| column.id).collect();
    let Source::Index { id: index_id, by_points: unique } = source else {
        let describe = |column: &ColumnInfo| {
            let mut default = Vec::new();
            match column.origin_default_datum().sdk()? {
                Datum::Null => {}
                datum => datum.encode_value(&mut default).sdk()?,
            }
            Ok(dag::ColumnInfo {
                default_val: default.into(),
                ..column_info(table, column, is_int_handle(column))
            })
        };
        // Rows can be counted only if some column is read. One from the key costs least.
        let read = columns
            .iter()
            .chain(handle.first().map(|(column, _)| *column).filter(|_| columns.is_empty()));
        let prefixes = common.iter().filter(|(_, prefix)| prefix.is_some());
        let scan = dag::TableScan {
            table_id,
            columns: read.map(describe).collect::<Result<_>>()?,
            desc,
            primary_column_ids,
            primary_prefix_column_ids: prefixes.map(|(column, _)| column.id).collect(),
        };
        return Ok(Executor {
            tp: ExecType::TypeTableScan as i32,
            tbl_scan: Some(scan),
            ..Default::default()
        });
    };
    // An index may list the integer key among its own columns too.
    let describe =
        |(place, column)| column_info(table, column, int.is_some() && place + 1 == columns.len());
    let columns = columns.iter().enumerate().map(describe).collect();
    let scan = dag::IndexScan { table_id, index_id, columns, desc, unique, primary_column_ids };
    Ok(Executor { tp: ExecType::TypeIndexScan as i32, idx_scan: Some(scan), ..Default::default() })
}

/// As its stored type. A SET would spoil the whole reply's encoding, and an ENUM or a BIT that TiKV
/// does not expect can crash it.
fn column_info(table: &Definition, column: &ColumnInfo, pk_handle: bool) -> dag::ColumnInfo {
    let field_type = column.field_type.stored_type();
    dag::ColumnInfo {
        column_id: column.id,
        tp: field_type.code.0.into(),
        collation: field_type.wire_collation(table.new_collations),
        column_len: i32::try_from(field_type.length).unwrap_or(-1),
        decimal: field_type.decimals,
        flag: field_type.flags.cast_signed(),
        pk_handle,
        ..Default::default()
    }
}
