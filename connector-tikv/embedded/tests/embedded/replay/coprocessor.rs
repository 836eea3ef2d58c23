//! The plans that TiDB sent, on the recorded snapshot.

use connector_tikv_format::codec::{Datum, Decimal};
use connector_tikv_wire::coprocessor::{REQUEST_TYPE_CHECKSUM, Request, Response};
use connector_tikv_wire::dag::{DAGRequest, EncodeType, ExecType, Expr, ExprType, SelectResponse};
use prost::Message;

use super::{decode, recorded, records};
use crate::client::start;

/// The MySQL type of each output column.
fn output_types(plan: &DAGRequest) -> Vec<i32> {
    let mut types = Vec::new();
    let declared = |node: &Expr| node.field_type.as_ref().unwrap().tp;
    for executor in &plan.executors {
        let table = executor.tbl_scan.iter().flat_map(|scan| &scan.columns);
        let index = executor.idx_scan.iter().flat_map(|scan| &scan.columns);
        types.extend(table.chain(index).map(|column| column.tp));
        if let Some(projection) = &executor.projection {
            types = projection.exprs.iter().map(declared).collect();
        }
        if let Some(aggregation) = &executor.aggregation {
            assert!(aggregation.agg_func.iter().all(|node| node.tp() != ExprType::Avg));
            types =
                aggregation.agg_func.iter().chain(&aggregation.group_by).map(declared).collect();
        }
    }
    plan.output_offsets.iter().map(|&offset| types[offset as usize]).collect()
}

/// A chunk's columns, with decimals as text and anything else as its bytes.
fn chunk_columns(mut bytes: &[u8], types: &[i32]) -> Vec<Vec<String>> {
    let mut take = |length: usize| bytes.split_off(..length).unwrap();
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |n, &byte| n << 8 | usize::from(byte));
    let mut columns = Vec::new();
    for &mysql_type in types {
        let (rows, nulls) = (number(take(4)), number(take(4)));
        let bitmap = if nulls > 0 { take(rows.div_ceil(8)) } else { &[] };
        let widths: Vec<usize> = match mysql_type {
            4 => vec![4; rows],
            246 => vec![40; rows],
            ..15 => vec![8; rows],
            _ => {
                let offsets: Vec<_> = take(8 * (rows + 1)).chunks(8).map(number).collect();
                offsets.windows(2).map(|pair| pair[1] - pair[0]).collect()
            }
        };
        let values = widths.into_iter().enumerate().map(|(row, width)| match take(width) {
            _ if nulls > 0 && bitmap[row / 8] & (1 << (row % 8)) == 0 => "NULL".to_owned(),
            value if mysql_type == 246 => {
                trimmed(Decimal::from_chunk(value.try_into().unwrap()).unwrap())
            }
            value => hex::encode(value),
        });
        columns.push(values.collect());
    }
    assert!(bytes.is_empty());
    columns
}

fn trimmed(decimal: Decimal) -> String {
    let text = decimal.to_string();
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

fn datum_text(datum: Datum<'_>) -> String {
    match datum {
        Datum::Decimal(decimal) => trimmed(decimal),
        Datum::Int(value) | Datum::Duration(value) => value.to_string(),
        Datum::UInt(value) => value.to_string(),
        other => format!("{other:?}"),
    }
}

/// The rows of each chunk.
fn chunks(page: &SelectResponse, plan: &DAGRequest) -> Vec<Vec<Vec<String>>> {
    let types = output_types(plan);
    let is_grouped =
        plan.executors.iter().any(|executor| executor.tp() == ExecType::TypeAggregation);
    let rows = |mut bytes: &[u8]| {
        let mut rows: Vec<Vec<String>> = Vec::new();
        if page.encode_type() == EncodeType::TypeChunk {
            let columns = chunk_columns(bytes, &types);
            let count = columns.first().map_or(0, Vec::len);
            rows.extend((0..count).map(|row| columns.iter().map(|c| c[row].clone()).collect()));
        } else {
            while !bytes.is_empty() {
                rows.push(
                    types.iter().map(|_| datum_text(Datum::decode(&mut bytes).unwrap())).collect(),
                );
            }
        }
        if is_grouped {
            rows.sort();
        }
        rows
    };
    page.chunks.iter().map(|chunk| rows(&chunk.rows_data)).collect()
}

/// Everything in a reply that a client may rely on.
fn summary(reply: Response, plan: &DAGRequest) -> String {
    let page = SelectResponse::decode(reply.data).unwrap();
    let warnings: Vec<_> = page.warnings.iter().map(|warning| warning.code).collect();
    let errors = (reply.region_error, reply.locked, reply.other_error.is_empty());
    let outcome = (page.error.as_ref().map(|error| error.code), warnings, page.warning_count);
    format!("{:?}", (errors, outcome, reply.range, page.encode_type(), chunks(&page, plan)))
}

#[tokio::test]
async fn plans_get_the_recorded_rows() {
    let (cluster, client) = start().await;
    cluster.load_snapshot(recorded("snapshot.txt.gz")).unwrap();
    let start_ts = client.now().await;
    let (mut replayed, mut wrong) = (0, Vec::new());
    for record in records("coprocessor.jsonl") {
        let title = record["sql"].as_str().or(record["note"].as_str()).unwrap();
        let request = Request { start_ts, ..decode(&record["request_wire"]) };
        let theirs: Response = decode(&record["reply_wire"]);
        let ours = client.send(&request.ranges[0].start, request.clone()).await.unwrap();
        if ours.other_error.starts_with("unsupported") && theirs.other_error.is_empty() {
            println!("skipped, {}: {title}", ours.other_error);
            continue;
        }
        let (ours, theirs) = match request.tp {
            REQUEST_TYPE_CHECKSUM => (hex::encode(ours.data), hex::encode(theirs.data)),
            _ => {
                let plan = DAGRequest::decode(request.data).unwrap();
                (summary(ours, &plan), summary(theirs, &plan))
            }
        };
        if ours != theirs {
            wrong.push(format!("{title}\n   got {ours}\n   not {theirs}"));
        }
        replayed += 1;
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(replayed, 199);
}
