//! Random queries of a table.

use fastrand::Rng;

use super::kinds::Family::{self, *};
use super::pick;
use super::tables::{Column, Table};

pub struct Query {
    pub sql: String,
    /// Whether the order of the rows is part of the answer.
    pub is_ordered: bool,
    /// For each of the first columns, the one whose collation says which texts may stand for it.
    pub compared_as: Vec<Column>,
}

pub struct Writer<'a> {
    pub rng: &'a mut Rng,
    pub table: &'a Table,
    /// The key that this query leans towards.
    key: Vec<usize>,
}

impl<'a> Writer<'a> {
    pub fn new(rng: &'a mut Rng, table: &'a Table) -> Self {
        let key = if table.keys.is_empty() { vec![0] } else { pick(rng, &table.keys).clone() };
        Self { rng, table, key }
    }

    pub fn query(&mut self, others: &[Table]) -> Query {
        let from = format!("FROM {} t WHERE {}", self.table.name, self.filter());
        let list = |columns: &[&Column]| {
            columns.iter().map(|column| format!("t.{}", column.name)).collect::<Vec<_>>().join(", ")
        };
        let plain = |sql| Query { sql, is_ordered: false, compared_as: Vec::new() };
        let (a, b) = (self.column(), self.column());
        match self.rng.u8(..12) {
            0 => plain(format!("SELECT * {from}")),
            1 | 2 => plain(format!("SELECT {}, t.{} {from}", list(&[a]), self.any_column().name)),
            3 => plain(format!("SELECT COUNT(*), {} {from}", self.measure())),
            4 => Query {
                compared_as: vec![a.clone()],
                ..plain(format!("SELECT {}(t.{}) {from}", pick(self.rng, &["MIN", "MAX"]), a.name))
            },
            5 => Query {
                sql: format!(
                    "SELECT {}, {} {from} GROUP BY 1, 2 ORDER BY 1, 2 DESC",
                    list(&[a, b]),
                    self.measure()
                ),
                is_ordered: true,
                compared_as: vec![a.clone(), b.clone()],
            },
            6 => Query {
                compared_as: vec![a.clone()],
                ..plain(format!("SELECT DISTINCT t.{} {from}", a.name))
            },
            7 => plain(format!(
                "SELECT COUNT(*) FROM (SELECT t.{} {from} LIMIT {}) part",
                self.any_column().name,
                self.rng.u8(..40)
            )),
            8 => {
                let other = pick(self.rng, others);
                let matching: Vec<_> =
                    other.columns.iter().filter(|column| can_join(a, column)).collect();
                let Some(key) = self.rng.choice(matching) else { return self.query(others) };
                let (filter, name, column) =
                    (Writer::new(self.rng, other).filter(), &other.name, &key.name);
                let (side, ours) =
                    (format!("(SELECT t.{column} k FROM {name} t WHERE {filter})"), list(&[a]));
                plain(match self.rng.u8(..4) {
                    0 => format!("SELECT {} {from} AND {ours} IN {side}", list(&[a, b])),
                    1 => format!(
                        "SELECT o.k, {} FROM {side} o LEFT JOIN {} t ON {ours} = o.k",
                        list(&[b]),
                        self.table.name
                    ),
                    _ => format!(
                        "SELECT o.k, {} {}",
                        list(&[b]),
                        from.replacen(
                            " WHERE",
                            &format!(" JOIN {side} o ON {ours} = o.k WHERE"),
                            1
                        )
                    ),
                })
            }
            _ => self.ordered(&from),
        }
    }

    /// Only the sort keys are returned, or else a last one that leaves no ties.
    fn ordered(&mut self, from: &str) -> Query {
        let start = self.rng.usize(..self.key.len()) * usize::from(self.rng.bool());
        let mut keys: Vec<_> = match self.rng.u8(..4) {
            0 => vec![self.column(), self.column()],
            _ => self.key[start..]
                .iter()
                .take(self.rng.usize(1..4))
                .map(|place| &self.table.columns[*place])
                .collect(),
        };
        let id = self
            .table
            .columns
            .iter()
            .find(|column| column.name == "id")
            .filter(|_| self.rng.bool());
        keys.extend(id);
        let way = *pick(self.rng, &["", "", " DESC", " DESC", " NULLS LAST"]);
        let order: Vec<_> = keys
            .iter()
            .map(|key| format!("t.{}{}", key.name, if self.rng.u8(..10) == 0 { "" } else { way }))
            .collect();
        let mut returned: Vec<_> = keys.iter().map(|key| format!("t.{}", key.name)).collect();
        returned.extend(id.map(|_| format!("t.{}", self.any_column().name)));
        let limit = if self.rng.u8(..3) == 0 {
            String::new()
        } else {
            format!("LIMIT {} OFFSET {}", self.rng.u8(..9), self.rng.u8(..2))
        };
        Query {
            sql: format!(
                "SELECT {} {from} ORDER BY {} {limit}",
                returned.join(", "),
                order.join(", ")
            ),
            is_ordered: true,
            compared_as: keys.into_iter().cloned().collect(),
        }
    }

    fn any_column(&mut self) -> &'a Column {
        pick(self.rng, &self.table.columns)
    }

    /// One that can be compared.
    fn column(&mut self) -> &'a Column {
        let column = if self.rng.bool() {
            &self.table.columns[*pick(self.rng, &self.key)]
        } else {
            self.any_column()
        };
        if column.kind.family == Opaque { self.column() } else { column }
    }

    fn constant(&mut self, column: &'a Column) -> &'a str {
        if self.rng.u8(..25) == 0 { "NULL" } else { pick(self.rng, &column.constants).as_str() }
    }

    fn measure(&mut self) -> String {
        let Column { name, kind, .. } = self.column();
        match (kind.family, self.rng.u8(..4)) {
            (Integer | Decimal, 0) => format!("SUM(t.{name})"),
            (Integer | Decimal, 1) if !kind.sql.contains("65") => format!("AVG(t.{name})"),
            (Integer | Decimal | Float | Date | Time, 2) => format!("MIN(t.{name}), MAX(t.{name})"),
            (_, 3) => format!("COUNT(DISTINCT t.{name})"),
            _ => format!("COUNT(t.{})", self.any_column().name),
        }
    }

    pub fn filter(&mut self) -> String {
        let key: Vec<_> = self.key.iter().map(|place| &self.table.columns[*place]).collect();
        match self.rng.u8(..10) {
            0 => "TRUE".into(),
            // Equalities on a key's first columns, and then anything on the next.
            1..=4 => {
                let fixed = self.rng.usize(..=key.len());
                let mut terms: Vec<_> =
                    key[..fixed].iter().map(|column| self.equality(column)).collect();
                terms.extend(key.get(fixed).map(|column| self.test(column)));
                terms.extend((self.rng.u8(..3) == 0).then(|| self.condition(1)));
                terms.join(" AND ")
            }
            5 if key.len() > 1 => {
                let mut row = |_| format!("({}, {})", self.constant(key[0]), self.constant(key[1]));
                format!(
                    "(t.{}, t.{}) IN ({})",
                    key[0].name,
                    key[1].name,
                    (0..6).map(&mut row).collect::<Vec<_>>().join(", ")
                )
            }
            _ => self.condition(2),
        }
    }

    fn condition(&mut self, depth: u8) -> String {
        let column = self.column();
        match self.rng.u8(..10) {
            0..=2 if depth > 0 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                pick(self.rng, &["AND", "OR"]),
                self.condition(depth - 1)
            ),
            3 if depth > 0 => format!("NOT ({})", self.condition(depth - 1)),
            4 | 5 => self.computed(column),
            6 => match self.column() {
                other if can_join(column, other) => {
                    format!("t.{} {} t.{}", column.name, self.operator(), other.name)
                }
                _ => format!("t.{} IS NOT NULL", self.any_column().name),
            },
            _ => self.test(column),
        }
    }

    fn operator(&mut self) -> &'static str {
        pick::<&str>(self.rng, &["=", "<>", "<", "<=", ">", ">=", "<=>"])
    }

    fn equality(&mut self, column: &'a Column) -> String {
        match self.rng.u8(..8) {
            0 => format!("t.{} IS NULL", column.name),
            1..=3 => format!(
                "t.{} IN ({})",
                column.name,
                (0..self.rng.u8(2..7))
                    .map(|_| self.constant(column))
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            _ => format!("t.{} = {}", column.name, self.constant(column)),
        }
    }

    fn test(&mut self, column: &'a Column) -> String {
        let (name, not) = (&column.name, pick(self.rng, &["", "", "NOT "]));
        let patterns = [
            "'a'", "'a%'", "'A%'", "'a %'", "'a_'", "'_'", "'%\\%%'", "'ab%'", "'a\\_%'", "'% '",
            "'s%'", "'中%'", "'%a%'",
        ];
        match (self.rng.u8(..8), column.kind.family) {
            (0 | 1, Text | Members) => format!("t.{name} {not}LIKE {}", pick(self.rng, &patterns)),
            (2, _) => format!("{not}({})", self.equality(column)),
            (3, _) => format!(
                "t.{name} {not}BETWEEN {} AND {}",
                self.constant(column),
                self.constant(column)
            ),
            (4, _) => format!("{} {} t.{name}", self.constant(column), self.operator()),
            _ => format!("t.{name} {} {}", self.operator(), self.constant(column)),
        }
    }

    /// A comparison of something that is computed from the column.
    fn computed(&mut self, column: &'a Column) -> String {
        const NUMBERS: &[&str] = &["0", "1", "2", "7", "-1", "2.5", "12", "29", "2020", "2024"];
        const TEXTS: &[&str] = &["''", "'a'", "'A'", "'ab'", "'b'", "'ac'", "'ß'"];
        let forms: &[(&str, &[&str])] = match column.kind.family {
            Integer => &[
                ("# + 1", NUMBERS),
                ("# % 3", NUMBERS),
                ("# % -1", NUMBERS),
                ("# DIV 2", NUMBERS),
                ("# / 2", NUMBERS),
                ("# * 1.5", NUMBERS),
                ("# * 1e0", NUMBERS),
                ("7 % #", NUMBERS),
            ],
            Decimal => &[
                ("# + 1", NUMBERS),
                ("1 - #", NUMBERS),
                ("# * 2", NUMBERS),
                ("# / 2", NUMBERS),
                ("# + 1e0", NUMBERS),
            ],
            Float => &[
                ("# + 1", NUMBERS),
                ("# / 2", NUMBERS),
                ("1 / #", NUMBERS),
                ("# % 2", NUMBERS),
                ("ABS(#)", NUMBERS),
            ],
            Date => &[
                ("YEAR(#)", NUMBERS),
                ("MONTH(#)", NUMBERS),
                ("DAY(#)", NUMBERS),
                ("HOUR(#)", NUMBERS),
                ("SECOND(#)", NUMBERS),
                ("MICROSECOND(#)", NUMBERS),
                ("DATEDIFF(#, '2020-01-01')", NUMBERS),
                ("DATE(#)", &["'2020-01-01'", "'2024-02-29'", "'2024-03-10'"]),
            ],
            Time => &[("HOUR(#)", NUMBERS), ("MINUTE(#)", NUMBERS), ("MICROSECOND(#)", NUMBERS)],
            Text => &[
                ("LENGTH(#)", NUMBERS),
                ("CHAR_LENGTH(#)", NUMBERS),
                ("LEFT(#, 1)", TEXTS),
                ("SUBSTRING(#, 2)", TEXTS),
                ("SUBSTRING(#, -2, 1)", TEXTS),
                ("CONCAT(#, 'c')", TEXTS),
                ("TRIM(#)", TEXTS),
                ("LOWER(#)", TEXTS),
            ],
            Members => &[("#", NUMBERS), ("# + 0", NUMBERS), ("CHAR_LENGTH(#)", NUMBERS)],
            Binary | Opaque => &[("LENGTH(#)", NUMBERS)],
        };
        let (value, constant) = match self.rng.u8(..6) {
            0 => (
                format!("COALESCE(#, {})", pick(self.rng, column.kind.stored)),
                self.constant(column),
            ),
            1 => (format!("CASE WHEN {} THEN # END", self.condition(0)), self.constant(column)),
            _ => {
                let (form, constants) = pick(self.rng, forms);
                (form.to_string(), *pick(self.rng, constants))
            }
        };
        format!(
            "{} {} {constant}",
            value.replace('#', &format!("t.{}", column.name)),
            self.operator()
        )
    }
}

fn can_join(a: &Column, b: &Column) -> bool {
    let class = |family: Family| if matches!(family, Decimal | Float) { Integer } else { family };
    class(a.kind.family) == class(b.kind.family)
}
