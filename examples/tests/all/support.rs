//! Answers as text.

use connector_sdk::Value;
use connector_sdk::scan::Query;

/// Values with spaces between them and rows with semicolons, or else the error.
pub async fn answer(query: Query) -> String {
    let batch = match query.collect().await {
        Ok(batch) => batch,
        Err(error) => return format!("{:?}: {error}", error.kind()),
    };
    let row = |row| {
        batch
            .columns()
            .iter()
            .map(|it| Value::at(it, row).to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    (0..batch.num_rows()).map(row).collect::<Vec<_>>().join("; ")
}
