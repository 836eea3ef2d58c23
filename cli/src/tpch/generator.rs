//! TPC-H's tables as a read-only connector, generated as they are read.

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatchReader;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::scan::{Batch, Metrics, Reader, Reads, Scan, ScanBuilder};
use connector_sdk::{BatchStream, Catalog, FixedCatalog, Payload, Result, Table, TableName};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tpchgen::generators::*;
use tpchgen_arrow::*;

/// The tables' names, the smallest first.
pub const TABLES: [&str; 8] =
    ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"];

/// The tables, in database `tpch`. Their rows are generated as they are read.
pub fn catalog(scale: f64) -> Arc<dyn Catalog> {
    let cores = connector_sdk::cores() as i32;
    macro_rules! table {
        ($arrow:ident, $generator:ident, $parts:expr) => {
            Generated {
                schema: $arrow::schema_ref(),
                generate: |scale, part, parts| {
                    Box::new($arrow::new($generator::new(scale, part, parts)))
                },
                scale,
                parts: $parts,
            }
        };
    }
    let tables = [
        table!(RegionArrow, RegionGenerator, 1),
        table!(NationArrow, NationGenerator, 1),
        table!(SupplierArrow, SupplierGenerator, 1),
        table!(CustomerArrow, CustomerGenerator, cores),
        table!(PartArrow, PartGenerator, cores),
        table!(PartSuppArrow, PartSuppGenerator, cores),
        table!(OrderArrow, OrderGenerator, cores),
        table!(LineItemArrow, LineItemGenerator, cores),
    ];
    let add = |catalog: FixedCatalog, (name, table)| {
        catalog.with(TableName::new("tpch", name), Arc::new(table))
    };
    Arc::new(TABLES.into_iter().zip(tables).fold(FixedCatalog::default(), add))
}

#[derive(Clone)]
struct Generated {
    schema: SchemaRef,
    generate: fn(f64, i32, i32) -> Box<dyn RecordBatchReader + Send>,
    scale: f64,
    parts: i32,
}

#[derive(Serialize, Deserialize)]
struct Part(i32);

impl Payload for Part {
    const KIND: &'static str = "tpch.part";
}

impl Table for Generated {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }
}

impl Reads for Generated {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl ScanBuilder for Generated {
    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        let parts = (1..=self.parts).map(Part);
        Ok(Box::new(Batch::new(*self, parts)?))
    }
}

#[async_trait]
impl Reader for Generated {
    type Partition = Part;

    async fn read(&self, Part(part): Part, _metrics: Metrics) -> Result<BatchStream> {
        Ok(stream::iter((self.generate)(self.scale, part, self.parts))
            .map(|batch| Ok(batch?))
            .boxed())
    }
}
