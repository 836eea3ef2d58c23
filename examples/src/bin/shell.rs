//! The whole SQL shell, with a connector of your own beside TiKV.

use connector_sdk::{FixedCatalog, Result, TableName};

fn main() -> Result<std::process::ExitCode> {
    let planets = connector_examples::planets::table()?;
    let catalog = FixedCatalog::default().with(TableName::new("sun", "planets"), planets);
    Ok(connector_sql::main(|session| session.register("space", std::sync::Arc::new(catalog))))
}
