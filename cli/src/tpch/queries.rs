//! TPC-H's queries and their published answers at scale factor 1, both from the `tpchgen` crate.

use connector_engine::cell_text;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::{Error, Result};
use tpchgen::q_and_a::{answers_sf1, queries};

/// For each query, the specification's validation parameters and how many rows it returns.
const PARAMETERS: [(&str, Option<u32>); 22] = [
    ("90", None),
    ("15,BRASS,EUROPE", Some(100)),
    ("BUILDING,1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA,1994-01-01", None),
    ("1994-01-01,0.06,24", None),
    ("FRANCE,GERMANY", None),
    ("BRAZIL,AMERICA,ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY,0.0001", None),
    ("MAIL,SHIP,1994-01-01", None),
    ("special,requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9", None),
    ("Brand#23,MED BOX", None),
    ("300", Some(100)),
    ("Brand#12,Brand#23,Brand#34,1,10,20", None),
    ("forest,1994-01-01,CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13,31,23,29,30,18,17", None),
];

/// The text of query `number`, from 1 to 22.
pub fn query(number: usize) -> Result<String> {
    let template = queries::query(number as i32).zip(PARAMETERS.get(number.wrapping_sub(1)));
    let (template, (parameters, limit)) =
        template.ok_or_else(|| Error::invalid(format!("TPC-H has no query {number}")))?;
    let mut sql = template.replace(" day (3)", " day").replace("revenue:s", "revenue0");
    if number == 13 {
        // TiDB does not let a subquery's alias name its columns.
        sql = sql
            .replace(" (c_custkey, c_count)", "")
            .replace("count(o_orderkey)", "count(o_orderkey) as c_count");
    }
    // From the last, so that `:1` does not match the start of `:10`.
    for (position, value) in parameters.split(',').enumerate().collect::<Vec<_>>().into_iter().rev()
    {
        sql = sql.replace(&format!(":{}", position + 1), value);
    }
    // Query 15 makes a view, reads it and drops it. The specification allows WITH in its place.
    let sql = match sql.split(';').map(str::trim).collect::<Vec<_>>()[..] {
        [view, query, _, _] => format!(
            "{}) {query}",
            view.replacen("create view", "with", 1).replacen(") as", ") as (", 1)
        ),
        _ => sql.trim().trim_end_matches(';').into(),
    };
    Ok(limit.map_or(sql.clone(), |limit| format!("{sql}\nlimit {limit}")))
}

pub(crate) fn cells(answer: &RecordBatch) -> Vec<Vec<String>> {
    let row = |row| {
        let columns = answer.schema_ref().fields().iter().zip(answer.columns());
        columns.map(|(field, values)| cell_text(field, values, row).unwrap_or_default()).collect()
    };
    (0..answer.num_rows()).map(row).collect()
}

/// Fails unless `answer` is the published one, which is rounded to two digits after the point.
pub(crate) fn check_published(number: usize, answer: &[Vec<String>]) -> Result<()> {
    let published = answers_sf1::answer(number as i32).unwrap_or_default().trim().lines().skip(1);
    let published: Vec<Vec<_>> =
        published.map(|line| line.split('|').map(str::trim).collect()).collect();
    let agrees = |column: usize, ours: &str, theirs: &str| match (
        number,
        column,
        ours.parse::<f64>(),
        theirs.parse::<f64>(),
    ) {
        // The crate's copy of this answer lacks the last two digits of each key.
        (11, 0, Ok(ours), Ok(theirs)) => (ours / 100.0).floor() == theirs,
        // This one is published 3 cents below the exact value, within the specification's margin.
        (17, _, Ok(ours), Ok(theirs)) => (ours - theirs).abs() < 0.04,
        (.., Ok(ours), Ok(theirs)) => (ours - theirs).abs() <= 0.005_01,
        _ => ours.trim() == theirs,
    };
    let differs = |(ours, theirs): &(&Vec<String>, &Vec<&str>)| {
        ours.len() != theirs.len()
            || !(0..ours.len()).all(|column| agrees(column, &ours[column], theirs[column]))
    };
    let wrong = |what: String| {
        Err(Error::internal(format!("query {number} differs from the published answer: {what}")))
    };
    match answer.iter().zip(&published).find(differs) {
        Some((ours, theirs)) => wrong(format!("{ours:?}, not {theirs:?}")),
        None if answer.len() != published.len() => {
            wrong(format!("{} rows, not {}", answer.len(), published.len()))
        }
        None => Ok(()),
    }
}
