//! Random statements leave the rows that a list in memory is left with. `SEEDS` runs more of them.

use std::collections::HashSet;

use connector_sdk::ErrorKind;
use fastrand::Rng;

use crate::support::{Fixture, text};

const LAYOUTS: [&str; 5] = [
    "PRIMARY KEY (id) CLUSTERED, UNIQUE KEY (u), UNIQUE KEY (s), KEY (n))",
    "PRIMARY KEY (id) NONCLUSTERED, UNIQUE KEY (u), UNIQUE KEY (s), KEY (n, s(1))) SHARD_ROW_ID_BITS = 2",
    "UNIQUE KEY (id), UNIQUE KEY (u), UNIQUE KEY (s), g INT AS (n * 2), KEY (g), KEY ((n + u)))",
    "PRIMARY KEY (id) CLUSTERED, KEY (u), KEY (s, n)) PARTITION BY HASH (id) PARTITIONS 3",
    "UNIQUE KEY (id) GLOBAL, UNIQUE KEY (u) GLOBAL, UNIQUE KEY (s) GLOBAL, KEY (n)) PARTITION BY HASH (n) PARTITIONS 3",
];

#[derive(Clone, Debug, PartialEq)]
struct Row {
    id: i32,
    u: Option<i32>,
    s: Option<String>,
    n: i32,
}

impl Row {
    fn random(rng: &mut Rng) -> Self {
        let s = format!(
            "{}{}",
            char::from(*rng.choice(b"abcdefgABCDEFG").unwrap()),
            ["", "x", "X "][rng.usize(..3)]
        );
        Self {
            id: rng.i32(1..30),
            u: Some(rng.i32(..).rem_euclid(40)).filter(|_| rng.bool()),
            s: Some(s).filter(|_| rng.bool()),
            n: rng.i32(0..9),
        }
    }

    fn cells(&self, quote: &str) -> [String; 4] {
        let u = self.u.map_or("NULL".into(), |u| u.to_string());
        let s = self.s.as_ref().map_or("NULL".into(), |s| format!("{quote}{s}{quote}"));
        [self.id.to_string(), u, s, self.n.to_string()]
    }
}

#[derive(Clone)]
struct Model {
    rows: Vec<Row>,
    /// How many of `id`, `u` and `s` are unique.
    keys: usize,
}

impl Model {
    fn keys(&self, row: &Row) -> Vec<String> {
        let s = row.s.as_ref().map(|s| format!("s{}", s.trim_end().to_lowercase()));
        let all = [Some(format!("i{}", row.id)), row.u.map(|u| format!("u{u}")), s];
        all.into_iter().take(self.keys).flatten().collect()
    }

    fn clash(&self, row: &Row) -> Option<usize> {
        self.keys(row)
            .iter()
            .find_map(|key| self.rows.iter().position(|it| self.keys(it).contains(key)))
    }

    fn is_unique(&self) -> bool {
        let mut seen = HashSet::new();
        self.rows.iter().flat_map(|row| self.keys(row)).all(|key| seen.insert(key))
    }

    /// Applies a random statement, even if that repeats a key, and gives it.
    fn step(&mut self, rng: &mut Rng) -> String {
        let new: Vec<_> = (0..rng.usize(1..5)).map(|_| Row::random(rng)).collect();
        let list = new
            .iter()
            .map(|row| format!("({})", row.cells("'").join(", ")))
            .collect::<Vec<_>>()
            .join(", ");
        let (into, bound, limit) =
            (format!("t (id, u, s, n) VALUES {list}"), rng.i32(0..9), rng.usize(1..4));
        self.rows.sort_by_key(|row| row.id);
        match rng.u8(..12) {
            0 => {
                self.rows.extend(new);
                format!("INSERT INTO {into}")
            }
            1..=2 => {
                new.into_iter().for_each(|row| {
                    if self.clash(&row).is_none() {
                        self.rows.push(row)
                    }
                });
                format!("INSERT IGNORE INTO {into}")
            }
            3..=4 => {
                for row in new {
                    while let Some(at) = self.clash(&row) {
                        self.rows.remove(at);
                    }
                    self.rows.push(row);
                }
                format!("REPLACE INTO {into}")
            }
            5..=6 => {
                for row in new {
                    match self.clash(&row) {
                        Some(at) => self.rows[at].n = (self.rows[at].n + row.n) % 9,
                        None => self.rows.push(row),
                    }
                }
                format!("INSERT INTO {into} ON DUPLICATE KEY UPDATE n = (n + VALUES(n)) % 9")
            }
            7 => {
                self.rows.retain(|row| row.n != bound);
                self.rows.extend(new);
                format!("INSERT OVERWRITE t (id, u, s, n) WHERE n = {bound} VALUES {list}")
            }
            8 => {
                let chosen = self.rows.iter_mut().rev().filter(|row| row.n >= bound).take(limit);
                chosen.for_each(|row| {
                    (row.id, row.n, row.u) = (row.id + 1, 8 - row.n, row.u.map(|u| u + 1))
                });
                format!(
                    "UPDATE t SET id = id + 1, n = 8 - n, u = u + 1 WHERE n >= {bound} ORDER BY id DESC LIMIT {limit}"
                )
            }
            9 => {
                let named: Vec<_> =
                    self.rows.iter().filter(|row| row.n < bound).filter_map(|row| row.u).collect();
                self.rows.retain(|row| !named.contains(&row.id));
                format!("DELETE FROM t WHERE id IN (SELECT u FROM t WHERE n < {bound})")
            }
            _ => self.merge(new, bound),
        }
    }

    fn merge(&mut self, mut new: Vec<Row>, bound: i32) -> String {
        new.sort_by_key(|row| row.id);
        new.dedup_by_key(|row| row.id);
        let select = |row: &Row| {
            let [id, u, s, n] = row.cells("'");
            format!("SELECT {id} AS id, {u} AS u, {s} AS s, {n} AS n")
        };
        let source = new.iter().map(select).collect::<Vec<_>>().join(" UNION ALL ");
        self.rows.retain_mut(|row| {
            match new.iter().position(|it| it.id == row.id).map(|at| new.remove(at)) {
                Some(given) => {
                    (row.s, row.n) = (given.s, given.n);
                    given.n >= bound
                }
                None => {
                    row.u = row.u.filter(|_| row.n != bound);
                    true
                }
            }
        });
        self.rows.extend(new);
        format!(
            "MERGE INTO t USING ({source}) x ON t.id = x.id WHEN MATCHED AND x.n < {bound} THEN DELETE
             WHEN MATCHED THEN UPDATE SET s = x.s, n = x.n WHEN NOT MATCHED THEN INSERT *
             WHEN NOT MATCHED BY SOURCE AND t.n = {bound} THEN UPDATE SET u = DEFAULT"
        )
    }
}

#[tokio::test]
async fn random_statements_leave_the_models_rows() {
    let seeds = std::env::var("SEEDS").map_or(LAYOUTS.len(), |seeds| seeds.parse().unwrap());
    for (seed, layout) in LAYOUTS.iter().cycle().take(seeds).enumerate() {
        let (mut fixture, mut rng) = (Fixture::tikv().await, Rng::with_seed(seed as u64));
        // TiKV 8.1 predates global indexes, and crashes when TiDB reads one.
        let layout = if fixture.tidb().await.is_some() && layout.contains("GLOBAL") {
            LAYOUTS[3]
        } else {
            layout
        };
        let (session, mut refused) = (&mut fixture.session, 0);
        let columns = "id INT NOT NULL, u INT, s VARCHAR(4) COLLATE utf8mb4_general_ci, n INT";
        session.query(&format!("CREATE TABLE t ({columns}, {layout}")).await.unwrap();
        let mut model =
            Model { rows: Vec::new(), keys: if layout.contains("UNIQUE") { 3 } else { 1 } };
        for _ in 0..60 {
            let mut next = model.clone();
            let sql = next.step(&mut rng);
            let ended = session.query(&sql).await.map(drop);
            let expected = if next.is_unique() { Ok(()) } else { Err(ErrorKind::Duplicate) };
            assert_eq!(
                ended.clone().map_err(|it| it.kind()),
                expected,
                "seed {seed}: {sql}: {ended:?}"
            );
            if next.is_unique() {
                model = next
            } else {
                refused += 1
            }
            model.rows.sort_by_key(|row| row.id);
            let lines: Vec<_> = model.rows.iter().map(|row| row.cells("").join(" ")).collect();
            let stored = text(session, "SELECT id, u, s, n FROM t ORDER BY id").await;
            assert_eq!(stored, lines.join("\n"), "seed {seed}: {sql}");
            session.query("CHECK TABLE t").await.unwrap();
        }
        assert!(refused < 40 && !model.rows.is_empty());
        fixture.check_tables().await;
        fixture.close().await;
    }
}
