//! The connector under the engine.

#[cfg(feature = "sql")]
mod statements;

#[cfg(feature = "sql")]
use statements::*;

suite! { "sql":
    queries [Read] "A query gives the same answer with pushdown on and off",
    insert [Read, Append] "INSERT stores the rows of a query, of another catalog or of the table itself",
    other_writes [Read] "REPLACE, INSERT OVERWRITE, UPDATE and DELETE do their work, or are refused and change nothing",
    taken_keys [Read, Append, PrimaryKeys] "INSERT IGNORE, ON DUPLICATE KEY UPDATE and MERGE do their work, or are refused and change nothing",
    transaction [Read, Ddl, Append, JointWrites] "The writes between BEGIN and COMMIT become visible together",
    create_and_drop [Ddl] "CREATE TABLE and DROP TABLE work, with IF EXISTS and IF NOT EXISTS",
}

#[cfg(not(feature = "sql"))]
use {
    unbuilt as queries, unbuilt as insert, unbuilt as other_writes, unbuilt as taken_keys,
    unbuilt as transaction, unbuilt as create_and_drop,
};

#[cfg(not(feature = "sql"))]
async fn unbuilt(_lab: &crate::lab::Lab) -> crate::outcome::Checked {
    crate::outcome::skip("the testkit's feature `sql` is off")
}
