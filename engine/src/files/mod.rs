//! Files as tables, and results as files. A file's extension names its format.

mod csv;
mod records;
mod text;

use std::collections::{HashMap, HashSet};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use connector_sdk::arrow::datatypes::{DataType, SchemaRef};
use connector_sdk::scan::{Metrics, Pushdown};
use connector_sdk::{Error, Result};
use datafusion::catalog::TableProvider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::ident;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::{ParquetReadOptions, SessionContext};
use futures::TryStreamExt;
use url::Url;

pub use text::{TextFormat, TextWriter, cell_text};

use crate::Rows;
use crate::error::Convert;
use crate::scan::Source;

/// Columns of CSV files that are read as a given type whatever they look like, by their `FILE_COLUMN`.
pub(crate) type Retyped = HashMap<String, DataType>;

fn extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A provider whose columns are in lower case, and those columns as the file spells them.
pub(crate) async fn open(
    path: &str,
    state: &SessionState,
    retyped: &Retyped,
) -> Result<(Arc<dyn TableProvider>, SchemaRef)> {
    let opened = async {
        std::fs::metadata(path).map_err(Error::not_found)?;
        let table = match extension(path).as_str() {
            "parquet" => return open_parquet(path, state).await,
            "csv" => csv::open(path, b',', retyped).await?,
            "tsv" => csv::open(path, b'\t', retyped).await?,
            _ => return Err(Error::unsupported("only .parquet, .csv and .tsv files can be read")),
        };
        Ok((
            Arc::new(Source::new(table.clone(), Pushdown::On, Metrics::default())) as _,
            table.schema(),
        ))
    };
    opened.await.map_err(|error| error.context(path))
}

async fn open_parquet(
    path: &str,
    state: &SessionState,
) -> Result<(Arc<dyn TableProvider>, SchemaRef)> {
    // As a URL, or brackets in the name would be a pattern that other files match.
    let whole = std::fs::canonicalize(path).map_err(Error::not_found)?;
    let url =
        if whole.is_dir() { Url::from_directory_path(whole) } else { Url::from_file_path(whole) };
    let path = url.map_err(|()| Error::invalid("it is not a local path"))?.to_string();
    let options = ParquetReadOptions { file_extension: "", ..Default::default() };
    let file = SessionContext::new_with_state(state.clone())
        .read_parquet(path, options)
        .await
        .convert()?;
    let schema = file.schema().inner().clone();
    if schema.fields().is_empty() {
        return Err(Error::invalid("it is not a Parquet file with columns"));
    }
    let lowered =
        schema.fields().iter().map(|field| ident(field.name()).alias(field.name().to_lowercase()));
    Ok((file.select(lowered.collect::<Vec<_>>()).convert()?.into_view(), schema))
}

/// Writes `rows` to a file, and counts them. The file is replaced whole, or left as it was.
pub(crate) async fn write(path: &str, mut rows: Rows) -> Result<u64> {
    let failed =
        |error: &dyn std::fmt::Display| Error::invalid(format!("cannot write {path}: {error}"));
    let text_format = match extension(path).as_str() {
        "parquet" => None,
        "csv" => Some(TextFormat::Csv),
        "json" | "jsonl" => Some(TextFormat::Json),
        _ => {
            return Err(Error::unsupported(format!(
                "{path}: only .parquet, .csv and .json files can be written"
            )));
        }
    };
    // A link is written through, and a file that was private stays so.
    let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
    let create = |path: &Path| std::fs::File::create_new(path);
    let draft = tempfile::Builder::new()
        .make_in(folder.unwrap_or(Path::new(".")), create)
        .map_err(|e| failed(&e))?;
    if let Ok(old) = target.metadata() {
        draft.as_file().set_permissions(old.permissions()).map_err(|e| failed(&e))?;
    }
    let mut file = BufWriter::new(draft.as_file());
    let mut count = 0;
    if let Some(format) = text_format {
        let mut writer =
            TextWriter::new(format, &rows.schema, &mut file).map_err(|e| failed(&e))?;
        while let Some(batch) = rows.batches.try_next().await? {
            count += batch.num_rows() as u64;
            writer.write(&batch).map_err(|e| failed(&e))?;
        }
    } else {
        let names = rows.schema.fields().iter().map(|field| field.name().to_lowercase());
        if names.collect::<HashSet<_>>().len() < rows.schema.fields().len() {
            return Err(failed(&"two columns have one name; rename one with AS"));
        }
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = ArrowWriter::try_new(&mut file, rows.schema, Some(properties))
            .map_err(|e| failed(&e))?;
        while let Some(batch) = rows.batches.try_next().await? {
            count += batch.num_rows() as u64;
            writer.write(&batch).map_err(|e| failed(&e))?;
        }
        writer.close().map_err(|e| failed(&e))?;
    }
    file.flush().and_then(|()| draft.as_file().sync_all()).map_err(|e| failed(&e))?;
    drop(file);
    draft.persist(&target).map_err(|e| failed(&e))?;
    Ok(count)
}
