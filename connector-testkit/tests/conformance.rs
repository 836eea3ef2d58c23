//! The memory connector passes every check, with partial pushdowns and with complete ones.

use connector_sdk::{Opened, Result, async_trait};
use connector_testkit::Claim::*;
use connector_testkit::memory::{Memory, NO_CASE, Options};
use connector_testkit::{Claims, Fault, Fixture, conformance};

struct InMemory(Memory, Options);

#[async_trait]
impl Fixture for InMemory {
    fn claims(&self) -> Claims {
        Claims::tables_of(|_| true)
            .collation(NO_CASE.name())
            .with([Read, Filters, Columns, Limit, Aggregate, TopN, Statistics, Ordering])
            .with([Append, Upsert, Replace, Overwrite, OverwriteWhere, RowChanges, Streaming])
            .with([JointWrites, Retries, Ddl, Namespaces, PrimaryKeys, UniqueKeys])
            .with([Snapshot, Atomic, ExactlyOnce, CloseEstimates])
    }

    async fn open(&self) -> Result<Opened> {
        Ok(Opened::Catalog(self.0.catalog(self.1)))
    }

    async fn leftovers(&self) -> Result<Option<Vec<String>>> {
        Ok(Some(vec!["a staged batch".into(); self.0.staged_batches()]))
    }

    async fn inject(&self, fault: Fault) -> Result<bool> {
        self.0.inject(fault);
        Ok(true)
    }
}

conformance! {
    memory => InMemory(Memory::default(), Options::default()),
    memory_whole => InMemory(Memory::default(), Options { partitions: 1 }),
}
