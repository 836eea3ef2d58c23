//! Seeded random tables, rows and queries. Each query must get the same answer with pushdown off,
//! and with it on by the cheapest path or by an index.
//!
//! `GENERATED_QUERIES` and `GENERATED_SEED` make a longer or another run. With `TIDB_URL`, TiDB makes
//! the tables, with all its types, partitions and alterations.

mod kinds;
mod queries;
mod tables;

use std::collections::BTreeMap;

use connector_engine::Session;
use connector_tikv_format::schema::SortKey;
use fastrand::Rng;
use mysql_async::prelude::Queryable;

use crate::support::{Cells, Fixture, loaded, rows, tidb};
use kinds::{Family, Kind};
use queries::{Query, Writer};
use tables::{Column, Table};

const TABLES_A_ROUND: usize = 4;
const ZONES: [&str; 4] = ["UTC", "UTC", "America/New_York", "+05:30"];
/// What a run of any length must have seen in its plans.
const PATHS: [&str; 7] = [
    "rows by key",
    "covering index",
    ", then",
    "in order",
    "in reverse",
    "narrowed",
    "pushed aggregate",
];

fn pick<'a, T>(rng: &mut Rng, options: &'a [T]) -> &'a T {
    &options[rng.usize(..options.len())]
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

#[derive(Default)]
struct Tally {
    compared: u64,
    with_rows: u64,
    /// Those that are an error with pushdown off, such as an overflow.
    failed: u64,
    paths: BTreeMap<&'static str, u64>,
    differences: Vec<String>,
}

impl Tally {
    async fn run(&mut self, session: &mut Session, rng: &mut Rng, tables: &[Table], count: u64) {
        let until = self.compared + count;
        while self.compared < until && self.failed <= until {
            let table = pick(rng, tables);
            let query = Writer::new(rng, table).query(tables);
            let (zone, path) = (pick(rng, &ZONES), pick(rng, &["cheapest", "index"]));
            let settings = format!("SET time_zone = '{zone}'; SET access_path = '{path}'");
            session.query(&format!("{settings}; SET pushdown = off")).await.unwrap();
            let expected = rows(session, &query.sql).await;
            session.query("SET pushdown = on").await.unwrap();
            let Ok((_, expected)) = expected else {
                self.failed += 1;
                continue;
            };
            self.compared += 1;
            self.with_rows += u64::from(!expected.is_empty());
            match rows(session, &query.sql).await {
                Ok((_, found)) if comparable(&query, &found) == comparable(&query, &expected) => {}
                // Which rows an expression is computed for depends on the plan.
                Err(error) if error.to_string().contains("out of range") => self.compared -= 1,
                found => self.differences.push(format!(
                    "{settings}; {};\n  on: {:.300}\n off: {:.300}",
                    query.sql,
                    format!("{:?}", found.map(|it| it.1)),
                    format!("{expected:?}")
                )),
            }
            if self.compared < 2000 || self.compared.is_multiple_of(20) {
                let plan = format!("{:?}", rows(session, &format!("EXPLAIN {}", query.sql)).await);
                PATHS
                    .into_iter()
                    .filter(|path| plan.contains(path))
                    .for_each(|path| *self.paths.entry(path).or_default() += 1);
            }
        }
    }

    fn check(self) {
        let Self { compared, with_rows, failed, paths, differences } = self;
        println!(
            "{compared} queries compared, {with_rows} with rows; {failed} more were errors; some plans had {paths:?}"
        );
        assert!(
            differences.is_empty(),
            "{} differ:\n{}",
            differences.len(),
            differences[..differences.len().min(20)].join("\n")
        );
        assert!(with_rows > compared / 2 && failed < compared / 5 && paths.len() == PATHS.len());
    }
}

/// The rows, with each text that only stands for its equals as its sort key.
fn comparable(query: &Query, cells: &Cells) -> Vec<Vec<Option<Vec<u8>>>> {
    let cell = |(place, text): (usize, &Option<String>)| {
        let key = query
            .compared_as
            .get(place)
            .and_then(|column| column.kind.sort_key())
            .unwrap_or(SortKey::Bytes);
        Some(key.of(text.as_ref()?.as_bytes()).into_owned())
    };
    let mut rows: Vec<Vec<_>> =
        cells.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect();
    if !query.is_ordered {
        rows.sort();
    }
    rows
}

#[tokio::test(flavor = "multi_thread")]
async fn pushdown_changes_no_answer_on_random_tables() {
    let (count, mut rng) =
        (setting("GENERATED_QUERIES", 600), Rng::with_seed(setting("GENERATED_SEED", 1)));
    let (mut fixture, mut tidb, mut tally) =
        (Fixture::tikv().await, tidb().await, Tally::default());
    for round in 0.. {
        let (mut tables, mut definitions) = (Vec::new(), String::new());
        for number in 0..TABLES_A_ROUND {
            let name = format!("{}.t{round}_{number}", fixture.database);
            let (table, statements) = tables::table(&mut rng, &name, tidb.is_some());
            for statement in &statements {
                let done = match &mut tidb {
                    Some(tidb) => {
                        tidb.query_drop(statement).await.map_err(|error| error.to_string())
                    }
                    None => fixture
                        .session
                        .query(statement)
                        .await
                        .map(drop)
                        .map_err(|error| error.to_string()),
                };
                done.unwrap_or_else(|error| panic!("{error}: {statement:.300}\n{}", statements[0]));
                definitions
                    .extend(statement.contains(" TABLE ").then(|| format!("{statement};\n")));
            }
            tables.push(table);
        }
        let known = tally.differences.len();
        let left = count - tally.compared;
        tally
            .run(&mut fixture.session, &mut rng, &tables, left.min((count / 6).clamp(1, 500)))
            .await;
        if tally.differences.len() > known {
            println!("{definitions}{}", tally.differences[known..].join("\n"));
        }
        if tally.compared >= count || tally.differences.len() >= 20 || tally.failed > count {
            break;
        }
    }
    tally.check();
    fixture.close().await;
}

/// The snapshot has the types, partitions and alterations that only TiDB can make.
#[tokio::test(flavor = "multi_thread")]
async fn pushdown_changes_no_answer_on_the_recorded_tables() {
    let (cluster, mut session) = loaded("").await;
    let mut tables = Vec::new();
    for database in ["types", "layouts", "parts", "altered"] {
        for name in
            rows(&mut session, &format!("SHOW TABLES FROM {database}")).await.unwrap().1.concat()
        {
            tables.extend(recorded(&mut session, format!("{database}.`{}`", name.unwrap())).await);
        }
    }
    let (mut rng, mut tally) = (Rng::with_seed(setting("GENERATED_SEED", 1)), Tally::default());
    tally.run(&mut session, &mut rng, &tables, setting("GENERATED_QUERIES", 600)).await;
    tally.check();
    assert_eq!(cluster.counters().crashes, 0);
}

/// A table with its own values for constants. `None` if it has zero dates.
async fn recorded(session: &mut Session, name: String) -> Option<Table> {
    let values = rows(session, &format!("SELECT * FROM {name}")).await.ok()?.1;
    let mut table = Table { name, columns: Vec::new(), keys: Vec::new() };
    for (place, described) in
        rows(session, &format!("DESCRIBE {}", table.name)).await.unwrap().1.iter().enumerate()
    {
        let [name, sql_type] = [0, 1].map(|cell| described[cell].as_deref().unwrap());
        let mut column =
            Column::new(format!("`{}`", name.replace('`', "``")), Kind::like(sql_type));
        let own =
            values.iter().filter_map(|row| row[place].as_ref()).filter(|value| value.len() < 100);
        let own = own.map(|value| match column.kind.family {
            Family::Integer | Family::Decimal => value.clone(),
            Family::Binary => format!("x'{}'", &value[2..]),
            _ => format!("'{}'", value.replace('\\', "\\\\").replace('\'', "''")),
        });
        column.constants.truncate(3);
        column.constants.extend(own.collect::<Vec<_>>());
        if column.kind.family == Family::Text {
            // Its collation is not described, so a text stands for whatever it equals under any.
            column.kind =
                kinds::KINDS.iter().find(|kind| kind.sql.ends_with("unicode_ci")).unwrap();
        }
        table.keys.extend((column.kind.family != Family::Opaque).then(|| vec![place]));
        table.columns.push(column);
    }
    table.keys.push(table.keys.iter().take(4).flatten().copied().collect());
    Some(table)
}
