//! The checks of the `sql` suite, which need the engine.

use std::sync::Arc;

use async_trait::async_trait;
use connector_engine::Session;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::expr::col;
use connector_sdk::write::Mode;
use connector_sdk::{
    Catalog, Context, ErrorKind, FieldExt, FixedCatalog, Result, TableName, Transaction, eval,
    table_from_fn,
};

use crate::Claim;
use crate::data::{after, both, same_rows, values};
use crate::lab::{Lab, Place};
use crate::outcome::{Checked, During, broke, refused, skip};
use crate::suites::scenario::OLD;

/// A catalog around a connector that opens just a table.
struct Reopening(Place);

#[async_trait]
impl Catalog for Reopening {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        FixedCatalog::default().with(self.0.name.clone(), self.0.load().await?).begin(context).await
    }
}

fn session(place: &Place) -> Session {
    let catalog = place.catalog.clone().unwrap_or_else(|| Arc::new(Reopening(place.clone())));
    Session::new("subject", catalog, &place.name.namespace)
}

/// Makes `rows` the table `given.given.given`, and gives the query that reads them.
fn offer(session: &mut Session, rows: &RecordBatch) -> &'static str {
    let rows = rows.clone();
    let table = table_from_fn(rows.schema(), move || [Ok(rows.clone())]);
    let catalog = FixedCatalog::default().with(TableName::new("given", "given"), table);
    session.register("given", Arc::new(catalog));
    "SELECT * FROM given.given.given"
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

async fn answer(session: &mut Session, sql: &str) -> Checked<RecordBatch> {
    session.query(sql).await.during(sql)?.ok_or_else(|| broke(sql, "rows", "none"))
}

pub(super) async fn queries(lab: &Lab) -> Checked {
    let place = lab.table_of(&lab.define(lab.columns())).await?;
    let (rows, t) = (place.filled(None).await?, quoted(&place.name.table));
    let (mut on, mut off) = (session(&place), session(&place));
    off.query("SET pushdown = off").await?;
    for session in [&mut on, &mut off] {
        let sql = format!("SELECT * FROM {t}");
        same_rows(&sql, &rows, &answer(session, &sql).await?)?;
    }
    let mut queries = vec![
        format!("SELECT COUNT(*) FROM {t}"),
        format!("SELECT COUNT(*) FROM (SELECT * FROM {t} LIMIT 7 OFFSET 2) few"),
        format!("SELECT COUNT(*) FROM {t} WHERE 1 = 0"),
    ];
    let fields =
        place.schema.fields().iter().filter(|field| values::is_comparable(field.data_type()));
    for (number, field) in fields.enumerate() {
        let c = quoted(field.name());
        let constant = match field.data_type() {
            number if number.is_numeric() => "1",
            DataType::Date32 | DataType::Timestamp(_, None) => "'2000-02-29'",
            text if text.is_string() => "'a'",
            _ => &c,
        };
        // Under a collation, any of several values may stand for the same answer.
        let shown = if field.collation().is_some() { format!("{c} IS NULL") } else { c.clone() };
        queries.push(format!("SELECT COUNT({c}), COUNT(*) FROM {t} WHERE {c} >= {constant} OR {c} IS NULL GROUP BY {c}"));
        queries.push(match number % 3 {
            0 => format!(
                "SELECT COUNT(*) FROM {t} x JOIN {t} y ON x.{c} = y.{c} WHERE y.{c} <> {}",
                constant.replace(&c, "NULL")
            ),
            1 => format!("SELECT {shown} FROM {t} ORDER BY {c} DESC LIMIT 4"),
            _ => format!(
                "SELECT COUNT(DISTINCT {c}) FROM {t} WHERE {c} > (SELECT MIN({c}) FROM {t})"
            ),
        });
    }
    for sql in queries {
        same_rows(&sql, &answer(&mut off, &sql).await?, &answer(&mut on, &sql).await?)?;
    }
    Ok(())
}

pub(super) async fn insert(lab: &Lab) -> Checked {
    let place = lab.table_of(&lab.define(lab.columns())).await?;
    let (mut session, t) = (session(&place), quoted(&place.name.table));
    let rows = place.sampler.rows(0..place.sampler.enough())?;
    let sql = format!("INSERT INTO {t} {}", offer(&mut session, &rows));
    session.query(&sql).await.during(&sql)?;
    place.holds(&sql, &rows).await?;
    let sql = format!("INSERT INTO {t} SELECT * FROM {t}");
    match session.query(&sql).await {
        ended if place.primary_key.is_empty() => ended.during(&sql)?.map_or((), drop),
        ended => return refused(&sql, &[ErrorKind::Duplicate], ended),
    }
    if lab.has(Claim::Atomic) { place.holds(&sql, &both(&rows, &rows)?).await } else { Ok(()) }
}

pub(super) async fn other_writes(lab: &Lab) -> Checked {
    for kind in [Claim::Replace, Claim::Overwrite, Claim::RowChanges] {
        let place = lab.table().await?;
        let (mut session, t) = (session(&place), quoted(&place.name.table));
        let old = place.filled(Some(OLD)).await?;
        let new =
            if lab.has(kind) { place.sampler.version(OLD / 2..2 * OLD, 1)? } else { old.clone() };
        let given = offer(&mut session, &new);
        let last = place.schema.field(place.schema.fields().len() - 1).name();
        let (sql, expected) = match kind {
            Claim::Replace => (
                format!("REPLACE INTO {t} {given}"),
                both(&old.slice(0, old.num_rows() / 2), &new)?,
            ),
            Claim::Overwrite => (format!("INSERT OVERWRITE {t} {given}"), new),
            _ => {
                let (c, stays) = (quoted(last), (!col(last).is_null()).bind(&place.schema)?);
                let sql = format!("UPDATE {t} SET {c} = {c}; DELETE FROM {t} WHERE {c} IS NULL");
                (sql, eval::filter(&[stays], &old)?)
            }
        };
        let ended = session.query(&sql).await;
        if lab.has(kind) {
            ended.during(&sql)?;
            place.holds(&sql, &expected).await?;
        } else {
            refused(&sql, &[ErrorKind::Unsupported], ended)?;
            place.holds(&sql, &old).await?;
        }
    }
    Ok(())
}

pub(super) async fn taken_keys(lab: &Lab) -> Checked {
    for mode in [Some(Mode::Ignore), Some(Mode::OnDuplicate(Vec::new())), None] {
        let place = lab.table().await?;
        let (mut session, t) = (session(&place), quoted(&place.name.table));
        let (old, table) = (place.filled(Some(OLD)).await?, place.load().await?);
        let (new, half) = (place.sampler.version(OLD / 2..2 * OLD, 1)?, old.num_rows() / 2);
        let (given, mut expected) = (offer(&mut session, &new), both(&old.slice(0, half), &new)?);
        let each = |names: Vec<String>, form: &str, between| {
            names
                .iter()
                .map(|name| form.replace('?', &quoted(name)))
                .collect::<Vec<_>>()
                .join(between)
        };
        let sql = match mode {
            Some(Mode::Ignore) => {
                let taken = old.num_rows() - half;
                expected = both(&old, &new.slice(taken, new.num_rows() - taken))?;
                format!("INSERT IGNORE INTO {t} {given}")
            }
            Some(_) => {
                let all = place.schema.fields().iter().map(|field| field.name().clone()).collect();
                format!(
                    "INSERT INTO {t} {given} ON DUPLICATE KEY UPDATE {}",
                    each(all, "? = VALUES(?)", ", ")
                )
            }
            None => format!(
                "MERGE INTO {t} t USING ({given}) s ON {} WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
                each(table.primary_key(), "t.? = s.?", " AND ")
            ),
        };
        let is_offered = match &mode {
            Some(mode) => table.batch_writes().is_some_and(|writes| writes.offers(mode)),
            None => lab.has(Claim::RowChanges),
        };
        let ended = session.query(&sql).await;
        if is_offered {
            ended.during(&sql)?;
        } else {
            refused(&sql, &[ErrorKind::Unsupported], ended)?;
        }
        place.holds(&sql, if is_offered { &expected } else { &old }).await?;
    }
    Ok(())
}

pub(super) async fn transaction(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    let places = [lab.table().await?, lab.table().await?];
    let (mut session, rows) = (session(&places[0]), places[0].sampler.rows(0..OLD)?);
    let (given, none) = (offer(&mut session, &rows), after(&rows, OLD));
    let inserts =
        places.each_ref().map(|at| format!("INSERT INTO {} {given};", quoted(&at.name.table)));
    let open = format!("BEGIN; {}", inserts.concat());
    for (sql, expected) in [(&*open, &none), ("ROLLBACK", &none), (&open, &none), ("COMMIT", &rows)]
    {
        session.query(sql).await.during(sql)?;
        for place in &places {
            place.holds(format!("after {sql}"), expected).await?;
        }
    }
    Ok(())
}

pub(super) async fn create_and_drop(lab: &Lab) -> Checked {
    lab.needs_definitions()?;
    if !lab.has_type(&DataType::Int64) {
        return skip("Int64 is not claimed");
    }
    let name = lab.new_name("t").await?;
    let mut session = Session::new("subject", lab.catalog().await?, &name.namespace);
    let (t, key) =
        (quoted(&name.table), if lab.has(Claim::PrimaryKeys) { "PRIMARY KEY" } else { "" });
    let statements = [
        (format!("DROP TABLE IF EXISTS {t}"), None),
        (format!("CREATE TABLE {t} (n BIGINT {key})"), None),
        (format!("CREATE TABLE {t} (n BIGINT {key})"), Some(ErrorKind::AlreadyExists)),
        (format!("CREATE TABLE IF NOT EXISTS {t} (other BIGINT {key})"), None),
        (format!("DESCRIBE {t}"), None),
        (format!("DROP TABLE {t}"), None),
        (format!("DROP TABLE {t}"), Some(ErrorKind::NotFound)),
    ];
    for (sql, error) in statements {
        match (session.query(&sql).await, error) {
            (ended, Some(kind)) => refused(&sql, &[kind], ended)?,
            (ended, None) => drop(ended.during(&sql)?),
        }
    }
    Ok(())
}
