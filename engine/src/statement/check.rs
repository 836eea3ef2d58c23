//! CHECK TABLE.

use connector_sdk::{Access, Checked, Error, ErrorKind, Result};

use super::show::text_rows;
use crate::sql::Name;
use crate::{Rows, Session};

/// What is wrong is an error, so that a script stops there.
pub(crate) async fn check(session: &mut Session, names: Vec<Name>) -> Result<Rows> {
    let (mut rows, mut problems) = (Vec::new(), Vec::new());
    for name in &names {
        let table = session.load(name, Access::Read).await?.table;
        let name = table.name();
        let checks = table
            .checks()
            .ok_or_else(|| Error::unsupported(format!("{name} cannot be checked")))?;
        for Checked { part, entries, problem } in checks.check().await? {
            problems.extend(problem.map(|problem| format!("{name}, {part}: {problem}")));
            rows.push([name.clone(), part, entries.to_string(), "OK".into()].map(Some));
        }
    }
    match problems.is_empty() {
        true => text_rows(["Table", "Part", "Entries", "Status"], rows),
        false => Err(Error::new(ErrorKind::Internal, problems.join("; "))),
    }
}
