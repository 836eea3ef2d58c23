//! What a table's expressions read, and the hidden columns that expression indexes are on.

use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::expr::Expr;
use connector_tikv_format::schema::{
    Collation, ColumnInfo, FieldType, Name, SchemaState, TableInfo, TypeCode, flags,
};
use connector_tikv_format::{Error, Result};

use super::lexer::{Token, tokenize};
use super::{check_mistakes, from_sdk, is_json, parse_expression, parse_type, unsupported};
use crate::catalog::{Settings, field_of};

/// The characters that fit in a key at four bytes each.
const LONGEST_TEXT: i64 = 768;

/// The columns that a stored expression names, each once.
pub(super) fn inputs<'a>(table: &'a TableInfo, sql: &str) -> Result<Vec<&'a ColumnInfo>> {
    let mut columns = Vec::<&ColumnInfo>::new();
    for (token, _) in tokenize(sql)? {
        let Token::Name(name) = token else { continue };
        let missing = || Error::invalid(format_args!("column `{name}` of {sql} does not exist"));
        let column = table.column(&name).ok_or_else(missing)?;
        columns.extend(columns.iter().all(|known| known.id != column.id).then_some(column));
    }
    Ok(columns)
}

pub(super) fn bind(table: &TableInfo, sql: &str) -> Result<Expr> {
    let fields = table.public_columns().map(|column| field_of(column, true, &Settings::default()));
    parse_expression(sql, &Schema::new(fields.collect::<Vec<_>>()), None).map_err(from_sdk)
}

/// Checks what each generated column reads, and notes it.
pub(super) fn link(table: &mut TableInfo) -> Result<()> {
    for at in 0..table.columns.len() {
        let column = &table.columns[at];
        if !column.is_generated() {
            continue;
        }
        let linked = inputs(table, &column.generated_expr_string).and_then(|inputs| {
            check_mistakes([
                (
                    inputs.iter().any(|it| it.is_generated() && it.offset >= at),
                    "it can read only the generated columns before it",
                ),
                (
                    inputs.iter().any(|it| it.is_auto_increment()),
                    "it cannot read an AUTO_INCREMENT column",
                ),
                (
                    column.is_virtual() && column.is_in_primary_key(),
                    "a virtual column cannot be in the primary key",
                ),
            ])?;
            Ok(inputs.iter().map(|it| (it.name.lower.clone(), serde_json::json!({}))).collect())
        });
        let names = linked.map_err(|error| error.in_column(&column.name))?;
        table.columns[at].dependences = Some(serde_json::Value::Object(names));
    }
    Ok(())
}

/// Adds the column that stands for part number `part` of an index, and gives its offset.
pub(super) fn add_hidden(
    table: &mut TableInfo,
    index: &Name,
    part: usize,
    sql: &str,
) -> Result<usize> {
    let field_type = match sql.strip_suffix(" array)").and_then(|cast| cast.rsplit_once(" as ")) {
        Some((_, element)) => array_of(element)?,
        None => result_type(&bind(table, sql)?)?,
    };
    table.max_col_id += 1;
    table.columns.push(ColumnInfo {
        id: table.max_col_id,
        name: Name::new(format!("_V$_{index}_{part}")),
        offset: table.columns.len(),
        generated_expr_string: sql.into(),
        field_type,
        state: SchemaState::PUBLIC,
        hidden: true,
        version: ColumnInfo::CURRENT_VERSION,
        ..ColumnInfo::default()
    });
    Ok(table.columns.len() - 1)
}

fn array_of(element: &str) -> Result<FieldType> {
    let mut field_type = match element.trim_end_matches(" integer").trim_end_matches(" int") {
        "signed" => parse_type("bigint")?,
        "unsigned" => parse_type("bigint unsigned")?,
        other => parse_type(other)?,
    };
    match field_type.code {
        TypeCode::BIGINT | TypeCode::DOUBLE => field_type.flags |= flags::BINARY,
        TypeCode::CHAR => field_type.code = TypeCode::VAR_STRING,
        _ => return Err(unsupported(format_args!("a multi-valued index of {element}"))),
    }
    Ok(FieldType { array: true, ..field_type })
}

fn result_type(value: &Expr) -> Result<FieldType> {
    check_mistakes([
        (matches!(value, Expr::Column(_)), "an expression index cannot be on a plain column"),
        (is_json(value), "an expression index cannot be on JSON"),
    ])?;
    let string = |collation| {
        FieldType { length: LONGEST_TEXT, ..FieldType::new(TypeCode::VAR_STRING) }
            .with_collation(collation)
    };
    match value.data_type().map_err(from_sdk)? {
        text if text.is_string() => {
            let collation =
                value.collation().map_err(from_sdk)?.and_then(|it| Collation::by_name(it.name()));
            Ok(string(collation.unwrap_or(Collation::DEFAULT)))
        }
        bytes if bytes.is_binary() => Ok(string(Collation::BINARY)),
        whole if whole.is_unsigned_integer() => parse_type("bigint unsigned"),
        whole if whole.is_integer() || whole == DataType::Boolean => parse_type("bigint"),
        float if float.is_floating() => parse_type("double"),
        DataType::Decimal128(digits, scale) | DataType::Decimal256(digits, scale) => {
            parse_type(&format!("decimal({},{})", digits.min(65), scale.min(30)))
        }
        DataType::Date32 => parse_type("date"),
        DataType::Timestamp(_, None) => parse_type("datetime(6)"),
        other => Err(unsupported(format_args!("an index on an expression of type {other}"))),
    }
}
