//! The coprocessor's request: a table scan, and the steps that follow it.

use bytes::Bytes;
use connector_sdk::Result;
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::{ColumnInfo, FieldType, HandleKind, ROW_ID_COLUMN, TypeCode};
use connector_tikv_wire::dag::{self, EncodeType, ExecType, Executor};
use prost::Message;

use crate::catalog::Definition;
use crate::error::FromFormat;

/// Truncation and overflow stay errors, as they are for the SDK.
const IN_SELECT: u64 = 1 << 5;

/// What follows the scan, in this order.
#[derive(Clone, Default)]
pub(super) struct Steps {
    pub conditions: Vec<dag::Expr>,
    pub order: Vec<dag::ByItem>,
    pub limit: Option<u64>,
    pub aggregation: Option<dag::Aggregation>,
}

/// A request that reads `columns` of one partition, and returns the last step's `outputs`.
pub(super) fn request(
    table: &Definition,
    physical_id: i64,
    columns: &[ColumnInfo],
    steps: &Steps,
    outputs: &[u32],
) -> Result<Bytes> {
    let step = |kind: ExecType| Executor { tp: kind as i32, ..Default::default() };
    let Steps { conditions, order, limit, aggregation } = steps.clone();
    let mut executors = vec![Executor {
        tbl_scan: Some(scan(table, physical_id, columns)?),
        ..step(ExecType::TypeTableScan)
    }];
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
        output_offsets: outputs.to_vec(),
        encode_type: Some(EncodeType::TypeChunk as i32),
        time_zone_offset: Some(0),
        flags: Some(IN_SELECT),
        ..Default::default()
    };
    Ok(request.encode_to_vec().into())
}

fn scan(table: &Definition, table_id: i64, columns: &[ColumnInfo]) -> Result<dag::TableScan> {
    let handle = table.info.handle_kind().sdk()?;
    let parts = table.info.handle_columns().sdk()?;
    let describe = |column: &ColumnInfo| {
        let mut default = Vec::new();
        match column.origin_default_datum().sdk()? {
            Datum::Null => {}
            datum => datum.encode_value(&mut default).sdk()?,
        }
        let is_handle = matches!(handle, HandleKind::Int(key) if key.id == column.id);
        Ok(dag::ColumnInfo {
            default_val: default.into(),
            ..column_info(table, column.id, &column.field_type, is_handle)
        })
    };
    let mut scan = dag::TableScan {
        table_id,
        columns: columns.iter().map(describe).collect::<Result<_>>()?,
        ..Default::default()
    };
    if let HandleKind::Common(_) = handle {
        scan.primary_column_ids = parts.iter().map(|(column, _)| column.id).collect();
        scan.primary_prefix_column_ids = parts
            .iter()
            .filter(|(_, prefix)| prefix.is_some())
            .map(|(column, _)| column.id)
            .collect();
    }
    // Rows can be counted only if some column is read. One from the key costs least.
    if scan.columns.is_empty() {
        scan.columns.push(match (handle, parts.first()) {
            (HandleKind::Common(_), Some((column, _))) => {
                column_info(table, column.id, &column.field_type, false)
            }
            _ => column_info(table, ROW_ID_COLUMN, &FieldType::new(TypeCode::BIGINT), true),
        });
    }
    Ok(scan)
}

fn column_info(
    table: &Definition,
    column_id: i64,
    field_type: &FieldType,
    pk_handle: bool,
) -> dag::ColumnInfo {
    dag::ColumnInfo {
        column_id,
        tp: field_type.code.0.into(),
        collation: field_type.wire_collation(table.new_collations),
        column_len: i32::try_from(field_type.length).unwrap_or(-1),
        decimal: field_type.decimals,
        flag: field_type.flags.cast_signed(),
        elems: field_type.elements.clone(),
        default_val: Bytes::new(),
        pk_handle,
    }
}
