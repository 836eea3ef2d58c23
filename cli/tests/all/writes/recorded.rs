//! The keys and values that we store, against those that a real TiDB stored.

use std::collections::{BTreeMap, BTreeSet};

use connector_engine::Session;
use connector_sdk::write::Counts;
use connector_sdk::{ErrorKind, Result};
use connector_tikv_format::key::{self, meta};
use connector_tikv_format::schema::TableInfo;
use serde::Deserialize;

use super::stored::{Pairs, Stored, ids};
use crate::recorded::{records, same_rows};
use crate::support::{Cells, Fixture, loaded, rows};

#[derive(Deserialize)]
struct Write {
    sql: String,
    affected: Option<u64>,
    error: Option<(u32, String)>,
    #[serde(default)]
    changed: BTreeMap<String, Option<String>>,
    #[serde(default)]
    rows: Cells,
    definition: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Table {
    database: String,
    table: String,
    kind: String,
    #[serde(default)]
    create: String,
}

/// MySQL's one number for them.
fn affected(sql: &str, counts: Counts) -> u64 {
    let weight_of_update = if sql.contains("ON DUPLICATE") { 2 } else { 1 };
    let replaced = if sql.starts_with("REPLACE") { counts.unchanged } else { 0 };
    counts.inserted + counts.deleted + counts.updated * weight_of_update + replaced
}

/// The pairs as text, without what each cluster chooses for itself: the ids of tables, row ids and
/// the shards of AUTO_RANDOM.
fn comparable(pairs: &Pairs, table: &TableInfo) -> BTreeSet<String> {
    let number = |id: i64| format!("{:016x}", id.cast_unsigned() ^ 1 << 63);
    let mut handles = Vec::new();
    for (key, row) in pairs.iter().filter(|(key, _)| key.len() == 19 && &key[9..11] == b"_r") {
        let id = (u64::from_be_bytes(key[11..].try_into().unwrap()) ^ 1 << 63).cast_signed();
        if table.auto_random_column().is_some() {
            handles.push((number(id), format!("<id {}>", id & 0xffff)));
        } else if table.has_row_id() {
            let name = format!("<id of {}>", hex::encode(row));
            handles.extend([(number(id), name.clone()), (format!("{id:016x}"), name)]);
        }
    }
    let with_handle = |text: &str| {
        handles
            .iter()
            .find_map(|(bytes, name)| Some(format!("{}{name}", text.strip_suffix(bytes)?)))
    };
    let line = |(key, value): (&Vec<u8>, &Vec<u8>)| {
        // The handle ends the value of a unique entry, and otherwise the key.
        let (is_entry, key, value) = (key[10] == b'i', hex::encode(key), hex::encode(value));
        let line = match with_handle(&value).filter(|_| is_entry) {
            _ if !is_entry && table.has_row_id() => format!("{} = {value}", &key[..22]),
            Some(value) => format!("{key} = {value}"),
            None => format!("{} = {value}", with_handle(&key).unwrap_or(key)),
        };
        // A partition's id is in a global index too: in a key after the byte 126, and in a value.
        ids(table).into_iter().zip(0..).fold(line, |line, (id, at)| {
            let id = number(id);
            line.replace(&format!("74{id}5f"), &format!("74<{at}>5f"))
                .replace(&format!("7e{id}"), &format!("7e<{at}>"))
        })
    };
    pairs.iter().map(line).collect()
}

#[tokio::test]
async fn each_statement_changes_the_keys_that_tidb_changed() {
    let mut fixture = Fixture::embedded().await;
    let (stored, session) =
        (Stored::of(fixture.embedded.as_ref().unwrap()).await, &mut fixture.session);
    let (writes, mut expected, mut theirs) =
        (records::<Write>("writes.jsonl"), Pairs::new(), TableInfo::default());
    assert!(writes.len() >= 50);
    for Write { sql, affected: count, error, changed, rows: after, definition } in writes {
        if sql.starts_with("CREATE") {
            session.query("DROP TABLE IF EXISTS t").await.unwrap();
            expected.clear();
        }
        match (session.query(&sql).await, error) {
            (Ok(_), None) => {
                let counts = session.written().and_then(|written| written.counts);
                assert_eq!(Some(affected(&sql, counts.unwrap_or_default())), count, "{sql}");
            }
            (Err(ours), Some((1062, message))) => {
                assert_eq!((ours.kind(), ours.to_string()), (ErrorKind::Duplicate, message))
            }
            (Err(ours), Some(_)) => assert_eq!(ours.kind(), ErrorKind::Invalid, "{sql}: {ours}"),
            (ours, theirs) => panic!("{sql}: {ours:?}, and TiDB {theirs:?}"),
        }
        if let Some(json) = definition {
            theirs = TableInfo::from_json(json.to_string().as_bytes()).unwrap();
        }
        for (key, value) in changed {
            match value {
                Some(value) => {
                    expected.insert(hex::decode(key).unwrap(), hex::decode(value).unwrap())
                }
                None => expected.remove(&hex::decode(key).unwrap()),
            };
        }
        let ours = stored.table(&fixture.database, "t").await;
        assert_eq!(
            comparable(&stored.pairs(&ours).await, &ours),
            comparable(&expected, &theirs),
            "{sql}"
        );
        if ours.auto_random_column().is_none() {
            assert!(
                same_rows(rows(session, "SELECT * FROM t").await.unwrap().1, after, false),
                "{sql}"
            );
        }
        session.query("CHECK TABLE t").await.unwrap();
    }
    fixture.close().await;
}

/// Deletes the rows, checks that no key is left, and inserts them as an earlier snapshot has them.
async fn write_again(
    session: &mut Session,
    stored: &Stored,
    database: &str,
    table: &TableInfo,
) -> Result<()> {
    let name = format!("`{database}`.`{}`", table.name);
    let given = table.public_columns().filter(|column| !column.is_generated());
    let given: Vec<_> =
        given.map(|it| format!("`{}`", it.name.as_str().replace('`', "``"))).collect();
    let (given, order) =
        (given.join(", "), if table.has_row_id() { "ORDER BY _tidb_rowid" } else { "" });
    session.query(&format!("DROP TABLE IF EXISTS memory.test.kept; CHECK TABLE {name}")).await?;
    session
        .query(&format!("CREATE TABLE memory.test.kept AS SELECT {given} FROM {name} {order}"))
        .await?;
    session.query(&format!("DELETE FROM {name}")).await?;
    assert_eq!(stored.pairs(table).await, Pairs::new(), "{name}");
    // Counters start again, so that row ids come back and no id lies in a block that TiDB has cached.
    let database = stored.database_id(database).await;
    let counters = [meta::row_id_counter, meta::auto_increment_counter, meta::auto_random_counter];
    stored.change(counters.map(|counter| (counter(database, table.id), None))).await;
    session
        .query(&format!(
            "INSERT INTO {name} ({given}) SELECT * FROM memory.test.kept; CHECK TABLE {name}"
        ))
        .await
        .map(drop)
}

#[tokio::test]
async fn rows_that_are_deleted_and_inserted_again_are_tidbs_own_bytes() {
    let (mut same, mut others) = (0, Vec::new());
    for folder in ["", "old-collations/"] {
        let (cluster, mut session) = loaded(folder).await;
        session.register(
            "memory",
            connector_testkit::memory::Memory::default().catalog(Default::default()),
        );
        session.query("SET allow_auto_random_explicit_insert = on").await.unwrap();
        let stored = Stored::of(&cluster).await;
        let tables = records::<Table>(&format!("{folder}tables.jsonl"));
        for Table { database, table, .. } in tables.iter().filter(|it| it.kind == "BASE TABLE") {
            let info = stored.table(database, table).await;
            let tidbs = stored.pairs(&info).await;
            let written = write_again(&mut session, &stored, database, &info).await;
            let ours = stored.pairs(&info).await;
            let differing: Vec<_> =
                comparable(&tidbs, &info).difference(&comparable(&ours, &info)).cloned().collect();
            match written {
                Err(error) => others.push(format!("{database}.{table}: {error}")),
                Ok(()) if differing.is_empty() && ours.len() == tidbs.len() => same += 1,
                Ok(()) => {
                    let rows = differing.iter().filter(|it| it.contains(">5f72")).count();
                    others.push(format!(
                        "{database}.{table}: {rows} rows and {} entries differ",
                        differing.len() - rows
                    ))
                }
            }
        }
    }
    let expected = [
        // Rows in another format, or older than an ALTER, come back in today's.
        ("altered.added_columns", "and 0 entries differ"),
        ("altered.checksummed", "and 0 entries differ"),
        ("altered.moved", "SQL port"),
        ("altered.reshaped", "and 0 entries differ"),
        ("altered.row_formats", "and 0 entries differ"),
        ("special.adding_column", "being added"),
        ("special.adding_index", "being added"),
        ("special.cached", "cached"),
        ("special.child", "foreign key"),
        ("special.parent", "foreign key"),
        ("special.scratch", "temporary"),
        // Dates, bytes and `1.0` within JSON, which its text does not describe.
        ("types.documents", "and 0 entries differ"),
        // Only a lax mode stores these.
        ("types.invalid_enum", "does not fit"),
        ("types.zero_dates", "zero or invalid date"),
    ];
    let fits = |(found, (name, why)): (&String, (&str, &str))| {
        found.starts_with(name) && found.contains(why)
    };
    assert!(others.len() == expected.len() && others.iter().zip(expected).all(fits), "{others:#?}");
    assert!(same >= 75, "{same}");
}

#[tokio::test]
async fn tidbs_own_create_table_runs_as_it_is() {
    let (mut fixture, mut refused) = (Fixture::embedded().await, Vec::new());
    for Table { table, create, .. } in
        records::<Table>("tables.jsonl").into_iter().filter(|it| it.kind == "BASE TABLE")
    {
        if fixture.session.query(&create).await.is_err() {
            refused.push(table);
            continue;
        }
        let name = format!("`{}`", table.replace('`', "``"));
        let shown =
            rows(&mut fixture.session, &format!("SHOW CREATE TABLE {name}")).await.unwrap().1;
        assert_eq!(shown[0][1], Some(create.replace(" /* CACHED ON */", "")));
        fixture.session.query(&format!("DROP TABLE {name}")).await.unwrap();
    }
    assert_eq!(refused, ["child", "scratch", "sequenced"]);
    fixture.close().await;
}

#[tokio::test]
async fn check_table_names_each_kind_of_damage() {
    let mut fixture = Fixture::embedded().await;
    let (stored, session) =
        (Stored::of(fixture.embedded.as_ref().unwrap()).await, &mut fixture.session);
    let script = "CREATE TABLE t (id INT PRIMARY KEY, u INT, UNIQUE KEY by_u (u)); INSERT INTO t VALUES (1, 10), (2, 20)";
    session.query(script).await.unwrap();
    let table = stored.table(&fixture.database, "t").await;
    let pairs: Vec<_> = stored.pairs(&table).await.into_iter().collect();
    let [(entry, _), (_, other_entry), (row, _), (_, other_row)] =
        pairs.clone().try_into().unwrap();
    assert!(row.starts_with(&key::record_prefix(table.id)));
    for damage in [
        (entry.clone(), None),
        (row.clone(), None),
        (entry, Some(other_entry)),
        (row, Some(other_row)),
    ] {
        stored.change([damage]).await;
        let error = session.query("CHECK TABLE t").await.unwrap_err().to_string();
        assert!(error.contains(".t, index by_u: "), "{error}");
        stored.change(pairs.iter().map(|(key, value)| (key.clone(), Some(value.clone())))).await;
        session.query("CHECK TABLE t").await.unwrap();
    }
    fixture.close().await;
}

#[tokio::test]
async fn check_table_finds_a_row_that_belongs_in_no_partition() {
    let mut fixture = Fixture::embedded().await;
    let (stored, session) =
        (Stored::of(fixture.embedded.as_ref().unwrap()).await, &mut fixture.session);
    let script = "CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (10));
        INSERT INTO t VALUES (1)";
    session.query(script).await.unwrap();
    let table = stored.table(&fixture.database, "t").await;
    let row = stored.pairs(&table).await.into_values().next();
    stored.change([(key::record_key(ids(&table)[1], key::Handle::Int(50)), row)]).await;
    let error = session.query("CHECK TABLE t").await.unwrap_err().to_string();
    assert!(error.contains("50") && error.contains("partition"), "{error}");
    fixture.close().await;
}
