//! How fast TPC-H rows go between TiDB's formats and Arrow, in rows a second on one core.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a benchmark has no caller to report to")]

mod chunks;
mod tables;

use std::hint::black_box;

use connector_tikv_format::{ChunkDecoder, RowDecoder, Rows, TableEncoder, ZeroDates};
use criterion::{Criterion, Throughput};

use tables::{ROWS, Sample};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let lineitem = Sample::lineitem();
    let orders = Sample::orders();
    // The columns that TPC-H's Q6 reads.
    let narrow = lineitem.select(&["l_quantity", "l_extendedprice", "l_discount", "l_shipdate"]);
    let all = [lineitem.all_columns(), orders.all_columns()];
    let reads = [
        ("lineitem", &lineitem, all[0].as_slice()),
        ("lineitem_4_columns", &lineitem, narrow.as_slice()),
        ("orders", &orders, all[1].as_slice()),
    ];
    chunk_decoding(&mut criterion, &reads);
    row_decoding(&mut criterion, &reads);
    row_encoding(&mut criterion, &[&lineitem, &orders]);
    criterion.final_summary();
}

/// A name, a table, and the offsets of the columns to read.
type Read<'a> = (&'a str, &'a Sample, &'a [usize]);

fn chunk_decoding(criterion: &mut Criterion, reads: &[Read<'_>]) {
    let mut group = criterion.benchmark_group("chunk_decoding");
    group.throughput(Throughput::Elements(ROWS as u64));
    for &(name, sample, offsets) in reads {
        let arrays = sample.arrays(offsets);
        let reply = chunks::encode(&arrays);
        let columns = arrays.iter().map(|array| (name.to_owned(), array.data_type().clone()));
        let decoder = ChunkDecoder::new(columns, ZeroDates::Error).unwrap();
        let decode = || decoder.decode(black_box(&reply).iter().map(Vec::as_slice)).unwrap();
        assert_eq!(decode(), arrays);
        group.bench_function(name, |bencher| bencher.iter(decode));
    }
    group.finish();
}

fn row_decoding(criterion: &mut Criterion, reads: &[Read<'_>]) {
    let mut group = criterion.benchmark_group("row_decoding");
    group.throughput(Throughput::Elements(ROWS as u64));
    for &(name, sample, offsets) in reads {
        let table = &sample.table;
        let entries = TableEncoder::new(table, true)
            .unwrap()
            .encode(&rows_of(table, sample))
            .unwrap()
            .remove(0);
        let pairs: Vec<_> =
            (0..ROWS).map(|row| (entries.keys.value(row), entries.values.value(row))).collect();
        let ids: Vec<_> = offsets.iter().map(|&offset| table.columns[offset].id).collect();
        let decoder = RowDecoder::new(table, &ids, true, ZeroDates::Error).unwrap();
        let decode = || decoder.decode(black_box(&pairs).iter().copied()).unwrap();
        assert_eq!(decode(), sample.arrays(offsets));
        group.bench_function(name, |bencher| bencher.iter(decode));
    }
    group.finish();
}

fn row_encoding(criterion: &mut Criterion, samples: &[&Sample]) {
    let mut group = criterion.benchmark_group("row_encoding");
    group.throughput(Throughput::Elements(ROWS as u64));
    for sample in samples {
        for (suffix, table) in [("", &sample.table), ("_2_indexes", &sample.indexed_table)] {
            let (encoder, rows) = (TableEncoder::new(table, true).unwrap(), rows_of(table, sample));
            group.bench_function(format!("{}{suffix}", table.name), |bencher| {
                bencher.iter(|| encoder.encode(black_box(&rows)).unwrap());
            });
        }
    }
    group.finish();
}

fn rows_of(table: &connector_tikv_format::schema::TableInfo, sample: &Sample) -> Rows {
    let partitions = vec![table.id; sample.columns[0].len()];
    Rows { columns: sample.columns.clone(), partitions, row_ids: Vec::new() }
}
