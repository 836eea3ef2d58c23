//! The partition that a row belongs in.

use std::collections::HashMap;
use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, RecordBatch};
use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::expr::Expr;
use connector_sdk::{Error, Result, Scalar, Value, eval};
use connector_tikv_format::codec::flag;
use connector_tikv_format::schema::{ColumnInfo, PartitionInfo, SortKey, TypeCode};
use connector_tikv_format::{KeyColumn, raw};

use crate::catalog::{Definition, parse_expression};
use crate::error::FromFormat;

pub(crate) struct Placer {
    /// The columns that decide.
    pub columns: Vec<ColumnInfo>,
    pub rule: Rule,
    /// The partition of the rows that no list has.
    pub default: Option<usize>,
    count: usize,
    new_collations: bool,
}

/// A partition is known by its place. Values of columns are in the form that they have in keys.
pub(crate) enum Rule {
    /// With each partition's upper bound.
    Range(Expr, Vec<i128>),
    RangeColumns(Vec<Vec<u8>>),
    List(Expr, HashMap<Option<i128>, usize>),
    ListColumns(HashMap<Vec<Vec<u8>>, usize>),
    Hash(Expr),
    Key,
}

impl Placer {
    /// `None` for a table with no partitions. `schema` has its columns.
    pub fn of(table: &Definition, schema: &Schema) -> Result<Option<Self>> {
        let Some(info) = table.info.partitioning() else { return Ok(None) };
        let refusal = |error: Error| error.context("its partitions cannot be told apart");
        Self::new(table, info, schema).map(Some).map_err(refusal)
    }

    /// The partitioning expression, if there is one, and the columns that decide.
    pub fn inputs<'a>(
        table: &'a Definition,
        info: &PartitionInfo,
        schema: &Schema,
    ) -> Result<(Option<Expr>, Vec<&'a ColumnInfo>)> {
        let expr = info.columns.is_empty().then(|| parse_expression(&info.expr, schema, None));
        let expr = expr.transpose()?;
        let mut names: Vec<_> =
            expr.iter().flat_map(Expr::columns).map(|it| it.name().as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names.extend(info.columns.iter().map(|name| name.as_str()));
        let columns = names.into_iter().map(|name| table.column(name)).collect::<Result<_>>()?;
        Ok((expr, columns))
    }

    fn new(table: &Definition, info: &PartitionInfo, schema: &Schema) -> Result<Self> {
        let (expr, columns) = Self::inputs(table, info, schema)?;
        let is_default =
            |member: &Vec<String>| matches!(&member[..], [it] if is_word(it, "default"));
        let mut placer = Self {
            columns: columns.into_iter().cloned().collect(),
            rule: Rule::Key,
            default: (info.definitions.iter())
                .position(|it| it.in_values.is_empty() || it.in_values.iter().any(is_default))
                .filter(|_| info.kind == PartitionInfo::LIST),
            count: info.definitions.len(),
            new_collations: table.new_collations,
        };
        let bounds = info.definitions.iter().map(|partition| &partition.less_than[..]);
        let members = info.definitions.iter().enumerate().flat_map(|(place, partition)| {
            partition.in_values.iter().filter(|it| !is_default(it)).map(move |it| (it, place))
        });
        placer.rule = match (info.kind, expr) {
            _ if placer.count == 0 => return Err(Error::internal("there are none")),
            (PartitionInfo::RANGE, None) => {
                let bounds = bounds.map(|texts| Ok(placer.keys_of(texts)?.concat()));
                Rule::RangeColumns(bounds.collect::<Result<_>>()?)
            }
            (PartitionInfo::RANGE, Some(expr)) => {
                let bound = |texts: &[String]| match texts {
                    [text] if is_word(text, "maxvalue") => Ok(i128::MAX),
                    _ => integer(texts)?.ok_or_else(|| Error::invalid("a bound is NULL")),
                };
                Rule::Range(expr, bounds.map(bound).collect::<Result<_>>()?)
            }
            (PartitionInfo::LIST, None | Some(Expr::Column(_))) => {
                let members = members.map(|(texts, place)| Ok((placer.keys_of(texts)?, place)));
                Rule::ListColumns(members.collect::<Result<_>>()?)
            }
            (PartitionInfo::LIST, Some(expr)) => {
                let members = members.map(|(texts, place)| Ok((integer(texts)?, place)));
                Rule::List(expr, members.collect::<Result<_>>()?)
            }
            (PartitionInfo::HASH, Some(expr)) => Rule::Hash(expr),
            (PartitionInfo::KEY, None) => Rule::Key,
            (kind, _) => return Err(Error::unsupported(format!("their kind is {kind}"))),
        };
        let listed = info
            .definitions
            .iter()
            .flat_map(|it| &it.in_values)
            .filter(|it| !is_default(it))
            .count();
        let is_sound = match &placer.rule {
            Rule::Range(_, bounds) => bounds.is_sorted_by(|a, b| a < b),
            Rule::RangeColumns(bounds) => bounds.is_sorted(),
            Rule::List(_, members) => members.len() == listed,
            Rule::ListColumns(members) => members.len() == listed,
            Rule::Hash(_) | Rule::Key => true,
        };
        if is_sound {
            Ok(placer)
        } else {
            Err(Error::invalid("their bounds do not ascend, or a value is in two"))
        }
    }

    /// Each row's partition, if any takes it. `rows` has [`Placer::columns`], in their order.
    pub fn places(&self, rows: &RecordBatch) -> Result<Vec<Option<usize>>> {
        let within = |place: usize| (place < self.count).then_some(place);
        Ok(match &self.rule {
            Rule::Range(expr, bounds) => (numbers(expr, rows)?.into_iter())
                .map(|number| within(bounds.partition_point(|bound| Some(*bound) <= number)))
                .collect(),
            Rule::RangeColumns(bounds) => (self.keys(rows)?.iter().map(|keys| keys.concat()))
                .map(|key| within(bounds.partition_point(|bound| *bound <= key)))
                .collect(),
            Rule::List(expr, members) => (numbers(expr, rows)?.iter())
                .map(|number| members.get(number).copied().or(self.default))
                .collect(),
            Rule::ListColumns(members) => (self.keys(rows)?.iter())
                .map(|keys| members.get(keys).copied().or(self.default))
                .collect(),
            // TiDB takes an unsigned number for the signed one with its bits.
            Rule::Hash(expr) => (numbers(expr, rows)?.into_iter())
                .map(
                    |it| Some((it.unwrap_or(0) as i64 % self.count as i64).unsigned_abs() as usize),
                )
                .collect(),
            Rule::Key => {
                let mut hashers = vec![crc32fast::Hasher::new(); rows.num_rows()];
                for (column, values) in self.columns.iter().zip(rows.columns()) {
                    hash(
                        column,
                        column.field_type.sort_key(self.new_collations).sdk()?,
                        values,
                        &mut hashers,
                    );
                }
                hashers.into_iter().map(|it| Some(it.finalize() as usize % self.count)).collect()
            }
        })
    }

    fn keys(&self, rows: &RecordBatch) -> Result<Vec<Vec<Vec<u8>>>> {
        let mut keys = vec![Vec::new(); rows.num_rows()];
        for (column, values) in self.columns.iter().zip(rows.columns()) {
            keys.iter_mut().zip(self.encode(column, values)?).for_each(|(row, key)| row.push(key));
        }
        Ok(keys)
    }

    /// A bound or a member. What follows MAXVALUE does not count.
    fn keys_of(&self, texts: &[String]) -> Result<Vec<Vec<u8>>> {
        let mut keys = Vec::new();
        for (text, column) in texts.iter().zip(&self.columns) {
            if is_word(text, "maxvalue") {
                return Ok([keys, vec![vec![flag::MAX]]].concat());
            }
            let value = constant(text)?.cast(&column.field_type.arrow_type())?;
            keys.extend(self.encode(column, value.array())?);
        }
        Ok(keys)
    }

    fn encode(&self, column: &ColumnInfo, values: &ArrayRef) -> Result<Vec<Vec<u8>>> {
        let encoder = KeyColumn::new(column, None, self.new_collations).sdk()?;
        let values = raw::from_arrow(&column.field_type, values).sdk()?;
        let key = |row| {
            let mut key = Vec::new();
            encoder.append(&values, row, &mut key).sdk().map(|()| key)
        };
        (0..values.len()).map(key).collect()
    }
}

/// KEY hashes a string's sort key, a BIT's bytes, and the text of anything else.
fn hash(
    column: &ColumnInfo,
    sort_key: SortKey,
    values: &ArrayRef,
    hashers: &mut [crc32fast::Hasher],
) {
    let field_type = &column.field_type;
    for (row, hasher) in hashers.iter_mut().enumerate() {
        match Value::shown_at(values, row) {
            Value::Null => hasher.update(&[0]),
            Value::Text(text) => hasher.update(&sort_key.of(text.as_bytes())),
            Value::Bytes(bytes) => hasher.update(bytes),
            Value::Integer(bits) if field_type.code == TypeCode::BIT => {
                let length = (field_type.length.clamp(1, 64) as usize).div_ceil(8);
                hasher.update(&(bits as u64).to_be_bytes()[8 - length..])
            }
            Value::Float(float) => hasher.update(float.to_string().as_bytes()),
            Value::Double(float) => hasher.update(float.to_string().as_bytes()),
            time @ (Value::Timestamp(_) | Value::Duration(_)) => {
                hasher.update(format!("{time:.*}", field_type.scale().into()).as_bytes())
            }
            other => hasher.update(other.to_string().as_bytes()),
        }
    }
}

/// A partitioning expression's value for each row. NULL is `None`.
pub(crate) fn numbers(expr: &Expr, rows: &RecordBatch) -> Result<Vec<Option<i128>>> {
    let numbers = eval::evaluate(expr, rows)?;
    (0..numbers.len()).map(|row| whole(Value::at(&numbers, row))).collect()
}

fn whole(value: Value) -> Result<Option<i128>> {
    match value {
        Value::Null => Ok(None),
        Value::Integer(number) => Ok(Some(number)),
        Value::Decimal(digits, 0) if let Some(number) = digits.to_i128() => Ok(Some(number)),
        other => Err(Error::invalid(format!("{other} is not an integer"))),
    }
}

fn is_word(text: &str, word: &str) -> bool {
    text.eq_ignore_ascii_case(word)
}

/// The value of an expression that reads no column.
pub(crate) fn constant(text: &str) -> Result<Scalar> {
    let no_columns = Arc::new(Schema::empty());
    let expr = parse_expression(text, &no_columns, None)?;
    Scalar::at(&eval::evaluate(&expr, &eval::batch_of(no_columns, Vec::new(), 1)?)?, 0)
}

fn integer(texts: &[String]) -> Result<Option<i128>> {
    let [text] = texts else { return Err(Error::invalid("expected one value")) };
    whole(constant(text)?.value())
}
