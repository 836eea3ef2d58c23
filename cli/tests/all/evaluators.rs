//! Seeded random queries over edge values. Each must get one answer from DataFusion (pushdown off),
//! from the SDK's evaluator (the memory connector) and from TiKV's coprocessor.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::support::{Cells, Fixture, rows, rows_unpushed};

const ROWS: usize = 120;

/// A column's name, its type, values to store, and further constants to compare it with.
type Column = (&'static str, &'static str, &'static [&'static str], &'static [&'static str]);

#[rustfmt::skip]
const COLUMNS: [Column; 11] = [
    ("i", "INT", &["0", "1", "-1", "7", "2147483647", "-2147483648"], &["0.5", "3000000000", "'7'", "1e0"]),
    ("u", "BIGINT UNSIGNED", &["0", "1", "9223372036854775807", "9223372036854775808", "18446744073709551615"], &["-1", "0.5"]),
    ("b", "BIGINT", &["0", "-3", "9223372036854775807", "-9223372036854775808"], &["18446744073709551615", "-2.5"]),
    ("d", "DECIMAL(12,2)", &["0", "0.01", "-0.01", "7", "1.5", "9999999999.99"], &["0.005", "1e0", "100000000000"]),
    ("w", "DECIMAL(45,10)", &["0", "1.5", "-99999999999999999999999999999999999.9999999999", "0.0000000001"], &["7", "0.00000000005"]),
    ("x", "DOUBLE", &["0e0", "0.1", "-1.5", "7", "1e100"], &["-0e0", "1"]),
    ("f", "FLOAT", &["0", "0.1", "1.5", "-7"], &["1.5e0", "16777217"]),
    ("day", "DATE", &["'1000-01-01'", "'1969-12-31'", "'2024-02-29'", "'9999-12-31'"], &["'2024-02-29 00:00:01'", "20240229"]),
    ("at", "DATETIME(6)", &["'1969-12-31 23:59:59.999999'", "'2024-02-29 00:00:00.000001'", "'2024-02-29 12:00:00.5'"], &["'2024-02-29'"]),
    ("s", "VARCHAR(9) COLLATE utf8mb4_bin", &["''", "'a'", "'a '", "'A'", "'a\\t'", "'ab'", "'5%x'", "'数据'"], &["' '", "'b'"]),
    ("v", "VARBINARY(9)", &["''", "'a'", "'a '", "x'00'", "x'ff'"], &["'b'"]),
];

/// The same rows go into a table of each kind of key.
const KEYS: [(&str, &str); 4] = [
    ("by_int", ", PRIMARY KEY (id)"),
    ("by_unsigned", ", PRIMARY KEY (big)"),
    ("by_pair", ", PRIMARY KEY (k, name, id)"),
    ("by_nothing", ""),
];

fn pick(options: &[&'static str]) -> BoxedStrategy<String> {
    select(options.to_vec()).prop_map(String::from).boxed()
}

fn comparable() -> BoxedStrategy<(String, Vec<&'static str>)> {
    let columns = COLUMNS
        .iter()
        .map(|(name, _, stored, more)| (name.to_string(), [*stored, *more, &["NULL"]].concat()));
    let keys = [
        ("id", vec!["0", "5", "-60", "59", "60", "2.5", "NULL"]),
        (
            "big",
            vec![
                "0",
                "9223372036854775807",
                "9223372036854775808",
                "9223372036854775810",
                "-1",
                "18446744073709551615",
            ],
        ),
        ("k", vec!["0", "1", "2", "3"]),
        ("name", vec!["'n0'", "'n1 '", "'n2'", "'n'", "''"]),
    ];
    let computed =
        ["i + 1", "d * 2 - i", "d * d", "i * d", "w + d", "x + f", "i / 2", "i % 3", "k - id"]
            .map(|expr| (expr, vec!["0", "1", "2.25", "-7"]));
    let others = keys
        .iter()
        .chain(&keys)
        .cloned()
        .chain(computed)
        .map(|(name, values)| (name.to_string(), values));
    select(columns.chain(others).collect::<Vec<_>>()).boxed()
}

fn condition() -> BoxedStrategy<String> {
    let op = || pick(&["=", "=", "<>", "<", "<=", ">", ">=", "<=>"]);
    let numbers = || pick(&["i", "u", "b", "d", "x", "f", "id"]);
    let with_constants = comparable().prop_flat_map(move |(value, constants)| {
        (op(), pick(&constants), pick(&constants), 0..7).prop_map(
            move |(op, a, b, form)| match form {
                0 => format!("{value} IN ({a}, {b})"),
                1 => format!("{value} BETWEEN {a} AND {b}"),
                2 => format!("{a} {op} {value}"),
                3 => format!("({value}) IS NULL"),
                _ => format!("{value} {op} {a}"),
            },
        )
    });
    let leaf = prop_oneof![
        8 => with_constants,
        1 => (numbers(), op(), numbers()).prop_map(|(a, op, b)| format!("{a} {op} {b}")),
        1 => (op(), pick(&["day OP at", "s OP name"])).prop_map(|(op, pair)| pair.replace("OP", &op)),
        1 => pick(&["'a'", "'a%'", "'a_'", "'_'", "'__'", "'%\\%%'", "'% '", "''"]).prop_map(|pattern| format!("s LIKE {pattern}")),
        1 => pick(&["i IN (0, 1, 7, -1, 5)", "s IN ('a', 'b', 'ab', '', 'A ')", "d NOT IN (0, 7, 1.5, 0.01)", "id IN (1, 2, 3, 50, -60)", "x IN (0, 7, 0.1, 3)"]),
    ];
    let joined = leaf.prop_recursive(2, 4, 2, |inner| {
        prop_oneof![
            3 => (inner.clone(), pick(&["AND", "AND", "OR"]), inner.clone()).prop_map(|(a, op, b)| format!("({a}) {op} ({b})")),
            1 => inner.prop_map(|a| format!("NOT ({a})")),
        ]
    });
    joined.boxed()
}

fn query() -> BoxedStrategy<String> {
    let names: Vec<_> = COLUMNS.iter().map(|column| column.0).collect();
    let column = || pick(&names);
    let measure = || {
        prop_oneof![
            (pick(&["MIN", "MAX", "COUNT"]), column())
                .prop_map(|(function, column)| format!("{function}({column})")),
            (pick(&["SUM", "AVG"]), pick(&["i", "u", "b", "d", "w", "d * (1 - d)", "i + 1"]))
                .prop_map(|(function, value)| format!("{function}({value})")),
            column().prop_map(|column| format!("COUNT(DISTINCT {column})")),
            pick(&["COUNT(*)"]),
        ]
    };
    let direction = pick(&["", "DESC", "NULLS LAST", "DESC NULLS FIRST"]);
    let shape = prop_oneof![
        (column(), column())
            .prop_map(|(a, b)| format!("SELECT id, {a}, {b} FROM_WHERE ORDER BY id")),
        (measure(), measure()).prop_map(|(a, b)| format!("SELECT {a}, {b} FROM_WHERE")),
        (column(), pick(&["k", "s", "day"]), measure()).prop_map(|(a, b, m)| format!(
            "SELECT {a}, {b}, {m} FROM_WHERE GROUP BY 1, 2 ORDER BY 1, 2"
        )),
        (column(), measure()).prop_map(|(a, m)| format!(
            "SELECT {a}, {m} FROM_WHERE GROUP BY 1 ORDER BY 1 DESC LIMIT 3"
        )),
        column().prop_map(|a| format!("SELECT DISTINCT {a} FROM_WHERE ORDER BY 1")),
        (column(), direction, 0..9).prop_map(|(a, way, n)| format!(
            "SELECT id FROM_WHERE ORDER BY {a} {way}, id LIMIT {n} OFFSET 1"
        )),
        (0..50).prop_map(|n| format!("SELECT COUNT(*) FROM (SELECT 1 FROM_WHERE LIMIT {n}) some")),
    ];
    let table = select(KEYS.map(|(name, _)| name).to_vec());
    let filter = prop_oneof![1 => pick(&["TRUE"]), 6 => condition()];
    (shape, table, filter)
        .prop_map(|(shape, table, filter)| {
            shape.replace("FROM_WHERE", &format!("FROM {table} WHERE {filter}"))
        })
        .boxed()
}

fn setup(runner: &mut TestRunner) -> String {
    let definitions: Vec<_> =
        COLUMNS.iter().map(|(name, sql_type, ..)| format!("{name} {sql_type}")).collect();
    let row = |row: usize| {
        let values = COLUMNS
            .iter()
            .map(|(_, _, stored, _)| draw(&pick(&[*stored, &["NULL"]].concat()), runner));
        let (id, big) = (row as i64 - 60, (1 << 63) - 60 + row as u64);
        format!(
            "({id}, {big}, {}, 'n{}', {})",
            row % 4,
            row % 3,
            values.collect::<Vec<_>>().join(", ")
        )
    };
    let rows: Vec<_> = (0..ROWS).map(row).collect();
    let keyed = "id INT NOT NULL, big BIGINT UNSIGNED NOT NULL, k INT NOT NULL, name VARCHAR(4) COLLATE utf8mb4_bin NOT NULL";
    let table = |(name, key): (&str, &str)| {
        format!(
            "CREATE TABLE {name} ({keyed}, {}{key}); INSERT INTO {name} VALUES {};",
            definitions.join(", "),
            rows.join(", ")
        )
    };
    KEYS.map(table).concat()
}

fn draw(strategy: &BoxedStrategy<String>, runner: &mut TestRunner) -> String {
    strategy.new_tree(runner).unwrap().current()
}

/// Either of `'a'` and `'a '` may stand for both.
fn unpadded(cells: Cells) -> Cells {
    cells
        .into_iter()
        .map(|row| row.into_iter().map(|cell| Some(cell?.trim_end_matches(' ').into())).collect())
        .collect()
}

#[tokio::test]
async fn three_evaluators_give_one_answer() {
    let cases = 300;
    let mut runner = TestRunner::deterministic();
    let mut fixtures = [Fixture::tikv().await, Fixture::memory(1), Fixture::memory(3)];
    let setup = setup(&mut runner);
    for fixture in &mut fixtures {
        fixture.session.query(&setup).await.unwrap();
    }
    let (strategy, mut with_rows) = (query(), 0);
    for _ in 0..cases {
        let sql = draw(&strategy, &mut runner);
        let expected = rows_unpushed(&mut fixtures[0].session, &sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"))
            .1;
        with_rows += usize::from(!expected.is_empty());
        for (number, fixture) in fixtures.iter_mut().enumerate() {
            let pushed = rows(&mut fixture.session, &sql)
                .await
                .unwrap_or_else(|error| panic!("{sql} on {number}: {error}"))
                .1;
            assert_eq!(unpadded(pushed), unpadded(expected.clone()), "on fixture {number}: {sql}");
        }
    }
    assert!(with_rows > cases / 2);
    for fixture in fixtures {
        fixture.close().await;
    }
}
