//! TiDB's SQL port, for DDL.

use std::time::Duration;

use connector_sdk::{Error, ErrorKind, Result, Secret};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder};
use tokio::time::timeout;

use crate::error::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// DDL waits its turn behind other jobs.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(600);

/// The error says nothing of the text, which may hold a password.
pub(super) fn parse_url(url: &Secret) -> Result<Opts> {
    let options = Opts::from_url(url.expose());
    let options = options.map_err(|_| {
        Error::invalid("TiDB's address must look like mysql://user:password@host:port")
    })?;
    Ok(OptsBuilder::from_opts(options).prefer_socket(false).into())
}

pub(super) async fn execute(url: &Secret, statement: &str) -> Result<()> {
    let options = parse_url(url)?;
    let place = format!("TiDB at {}:{}", options.ip_or_hostname(), options.tcp_port());
    let mut connection = match timeout(CONNECT_TIMEOUT, Conn::new(options)).await {
        Ok(connected) => {
            connected.map_err(|error| failure(error, Error::unavailable).context(&place))?
        }
        Err(_) => {
            return Err(Error::unavailable(format!(
                "{place} did not answer in {CONNECT_TIMEOUT:?}"
            )));
        }
    };
    let unknown = |cause: String| {
        Error::new(
            ErrorKind::OutcomeUnknown,
            format!("the statement may or may not have run: {cause}"),
        )
    };
    // A prepared statement is always a single one, whatever the server allows otherwise.
    let ran = match timeout(STATEMENT_TIMEOUT, connection.exec_drop(statement, ())).await {
        Ok(ran) => ran.map_err(|error| failure(error, unknown)),
        Err(_) => Err(unknown(format!("no answer in {STATEMENT_TIMEOUT:?}"))),
    };
    let _ = timeout(CONNECT_TIMEOUT, connection.disconnect()).await;
    ran.map_err(|error| error.context(place))
}

fn failure(error: mysql_async::Error, lost: impl Fn(String) -> Error) -> Error {
    let mysql_async::Error::Server(refusal) = error else { return lost(root_cause(&error)) };
    let kind = match refusal.code {
        1007 | 1050 => ErrorKind::AlreadyExists,
        1008 | 1049 | 1051 | 1146 => ErrorKind::NotFound,
        1044 | 1045 | 1142 => ErrorKind::Denied,
        _ => ErrorKind::Invalid,
    };
    Error::new(kind, refusal.message)
}
