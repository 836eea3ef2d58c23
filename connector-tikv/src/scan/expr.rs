//! The SDK's expressions as the coprocessor's, wherever the two mean exactly the same.

use connector_sdk::arrow::datatypes::{DataType, FieldRef};
use connector_sdk::expr::{Arithmetic, Comparison, Expr, Function, Measure, SortKey};
use connector_sdk::{Scalar, Value, eval};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::codec::{DateTime, Decimal, number};
use connector_tikv_format::schema::{Collation, ColumnInfo, TypeCode, flags};
use connector_tikv_wire::dag::{self, ExprType, ScalarFuncSig as Sig};

use crate::catalog::TikvTable;

/// The coprocessor's form, or the reason to decline.
pub(super) type Pushed<T = dag::Expr> = Result<T, String>;

/// TiKV's decimals have nine words of nine digits, with the point between two words.
const DECIMAL_WORDS: u8 = 9;
const MAX_DIGITS: u8 = 65;
const MAX_SCALE: u8 = 30;
/// Protobuf decoders refuse messages that nest much deeper.
const MAX_DEPTH: usize = 40;

/// The coprocessor has a function for each of these, and casts nothing by itself.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Int,
    Real,
    Decimal,
    String,
    Time,
}

impl Class {
    fn of(data_type: &DataType) -> Pushed<Self> {
        Ok(match data_type {
            DataType::Boolean => Self::Int,
            DataType::Float32 | DataType::Float64 => Self::Real,
            DataType::Date32 | DataType::Timestamp(_, None) => Self::Time,
            _ if data_type.is_integer() => Self::Int,
            _ if data_type.is_decimal() => Self::Decimal,
            _ if data_type.is_string() || data_type.is_binary() => Self::String,
            _ => return Err(format!("TiKV is not asked to compute with {data_type}")),
        })
    }

    /// One of a function's signatures, listed in the order of the variants.
    fn pick(self, signatures: [Sig; 5]) -> Sig {
        signatures[self as usize]
    }
}

/// Translates expressions, and gathers the columns that they read.
#[derive(Clone)]
pub(super) struct Translator {
    table: TikvTable,
    /// An expression refers to a column by its place here.
    pub columns: Vec<ColumnInfo>,
}

impl Translator {
    pub fn new(table: TikvTable) -> Self {
        Self { table, columns: Vec::new() }
    }

    pub fn offset_of(&mut self, column: &ColumnInfo) -> usize {
        self.columns.iter().position(|known| known.id == column.id).unwrap_or_else(|| {
            self.columns.push(column.clone());
            self.columns.len() - 1
        })
    }

    pub fn expr(&mut self, expr: &Expr) -> Pushed {
        let pushed = self.node(expr)?;
        if depth(&pushed) > MAX_DEPTH {
            return Err(format!("it is more than {MAX_DEPTH} operators deep"));
        }
        Ok(pushed)
    }

    #[recursive::recursive]
    fn node(&mut self, expr: &Expr) -> Pushed {
        use Sig::*;
        let class = |operand: &Expr| Class::of(&type_of(operand)?);
        let (sig, children) = match expr {
            Expr::Column(field) => return self.column(field),
            Expr::Literal(value) => return literal(value),
            Expr::Cast(value, to) if to.is_decimal() && eval::is_lossless(&type_of(value)?, to) => {
                return self.decimal(value);
            }
            Expr::Cast(_, to) => return Err(format!("TiKV's cast to {to} differs")),
            Expr::Arithmetic(op, left, right) => {
                self.arithmetic(*op, left, right, &type_of(expr)?)?
            }
            Expr::Compare(op, left, right) => {
                let sig = class(left)?.pick(match op {
                    Comparison::Eq => [EQInt, EQReal, EQDecimal, EQString, EQTime],
                    Comparison::NotEq => [NEInt, NEReal, NEDecimal, NEString, NETime],
                    Comparison::Lt => [LTInt, LTReal, LTDecimal, LTString, LTTime],
                    Comparison::LtEq => [LEInt, LEReal, LEDecimal, LEString, LETime],
                    Comparison::Gt => [GTInt, GTReal, GTDecimal, GTString, GTTime],
                    Comparison::GtEq => [GEInt, GEReal, GEDecimal, GEString, GETime],
                    Comparison::NullSafeEq => {
                        [NullEQInt, NullEQReal, NullEQDecimal, NullEQString, NullEQTime]
                    }
                });
                (sig, vec![self.compared(left)?, self.compared(right)?])
            }
            Expr::In(_, list) if list.is_empty() => return Err("the list is empty".into()),
            Expr::In(value, list) => {
                let items = [self.compared(value)].into_iter().chain(list.iter().map(literal));
                (
                    class(value)?.pick([InInt, InReal, InDecimal, InString, InTime]),
                    items.collect::<Pushed<_>>()?,
                )
            }
            Expr::Like(text, pattern) => return self.like(text, pattern),
            Expr::IsNull(value) => (
                class(value)?.pick([
                    IntIsNull,
                    RealIsNull,
                    DecimalIsNull,
                    StringIsNull,
                    TimeIsNull,
                ]),
                vec![self.compared(value)?],
            ),
            Expr::Not(value) => (UnaryNotInt, vec![self.node(value)?]),
            Expr::And(..) => return self.chain(LogicalAnd, &expr.terms()),
            Expr::Or(..) => return self.chain(LogicalOr, &expr.terms()),
            _ => return Err("the connector does not know this kind of expression".into()),
        };
        // TiKV takes a comparison's collation from the function's own type.
        Ok(function(sig, children, field_type(&type_of(expr)?, is_padded(expr)?)?))
    }

    /// As a balanced tree, so that a lookup of hundreds of keys by OR is not too deep to send.
    fn chain(&mut self, sig: Sig, terms: &[&Expr]) -> Pushed {
        if let [only] = terms {
            return self.node(only);
        }
        let (left, right) = terms.split_at(terms.len() / 2);
        Ok(function(
            sig,
            vec![self.chain(sig, left)?, self.chain(sig, right)?],
            field_type(&DataType::Boolean, false)?,
        ))
    }

    fn column(&mut self, field: &FieldRef) -> Pushed {
        let definition = self.table.definition.clone();
        let column = definition.column(field.name()).map_err(|error| error.to_string())?;
        column.convertible_type().map_err(|error| error.to_string())?;
        if column.field_type.code.has_date() && self.table.zero_dates == ZeroDates::Null {
            return Err("TiKV does not take a zero date for NULL".into());
        }
        let mut offset = Vec::new();
        number::encode_i64(self.offset_of(column) as i64, &mut offset);
        // Under a collation that we lack, only COUNT and IS NULL get this far, and compare nothing.
        let padded = is_padded(&Expr::Column(field.clone())).unwrap_or(false);
        Ok(leaf(ExprType::ColumnRef, offset, field_type(field.data_type(), padded)?))
    }

    /// A side of a comparison. Within a class TiKV compares by value, so widening is left out.
    fn compared(&mut self, side: &Expr) -> Pushed {
        match side {
            Expr::Cast(value, to)
                if eval::is_lossless(&type_of(value)?, to)
                    && Class::of(&type_of(value)?)? == Class::of(to)? =>
            {
                self.compared(value)
            }
            _ => self.node(side),
        }
    }

    /// An exact number, as a decimal.
    fn decimal(&mut self, value: &Expr) -> Pushed {
        let (pushed, from) = (self.node(value)?, type_of(value)?);
        match Class::of(&from)? {
            Class::Decimal => Ok(pushed),
            Class::Int => Ok(function(
                Sig::CastIntAsDecimal,
                vec![pushed],
                field_type(&eval::decimal_type(20, 0), false)?,
            )),
            _ => Err(format!("TiKV's cast from {from} differs")),
        }
    }

    fn arithmetic(
        &mut self,
        op: Arithmetic,
        left: &Expr,
        right: &Expr,
        to: &DataType,
    ) -> Pushed<(Sig, Vec<dag::Expr>)> {
        let [int, real, decimal] = match op {
            Arithmetic::Add => [Sig::PlusInt, Sig::PlusReal, Sig::PlusDecimal],
            Arithmetic::Subtract => [Sig::MinusInt, Sig::MinusReal, Sig::MinusDecimal],
            Arithmetic::Multiply => [Sig::MultiplyInt, Sig::MultiplyReal, Sig::MultiplyDecimal],
            _ => return Err(format!("{op} is not pushed")),
        };
        let (left_type, right_type) = (type_of(left)?, type_of(right)?);
        if to.is_decimal() {
            let digits = |data_type| eval::exact_digits(data_type).unwrap_or_default();
            let ((whole, scale), scales) =
                (digits(to), digits(&left_type).1 + digits(&right_type).1);
            let is_cut = op == Arithmetic::Multiply
                && (scales > scale || words(&left_type) + words(&right_type) > DECIMAL_WORDS);
            if is_cut || scale > MAX_SCALE || whole + scale > MAX_DIGITS {
                return Err("TiKV would cut the result's digits".into());
            }
            return Ok((decimal, vec![self.decimal(left)?, self.decimal(right)?]));
        }
        let sig = match to {
            DataType::Int64 => int,
            DataType::Float64 if left_type.is_floating() && right_type.is_floating() => real,
            _ => return Err(format!("{left_type} {op} {right_type} is not pushed")),
        };
        Ok((sig, vec![self.node(left)?, self.node(right)?]))
    }

    /// Always as `utf8mb4_bin`, under which `_` is a character. Under `binary` it is a byte.
    fn like(&mut self, text: &Expr, pattern: &str) -> Pushed {
        is_padded(text)?;
        for field in text.columns() {
            // TiKV reads the bytes as UTF-8 without checking, and latin1 may hold any.
            let column =
                self.table.definition.column(field.name()).map_err(|error| error.to_string())?;
            let charset = column.field_type.charset.to_lowercase();
            if !["utf8mb4", "utf8", "ascii"].contains(&charset.as_str()) {
                return Err(format!("TiKV cannot match text in {charset} safely"));
            }
        }
        let as_text = field_type(&DataType::Utf8View, true)?;
        let [text, pattern] = [self.node(text)?, literal(&pattern.into())?]
            .map(|side| dag::Expr { field_type: Some(as_text.clone()), ..side });
        let escape = literal(&i64::from(b'\\').into())?;
        Ok(function(
            Sig::LikeSig,
            vec![text, pattern, escape],
            field_type(&DataType::Boolean, true)?,
        ))
    }

    /// A value that is grouped or ordered, and so must not be constant or of an unknown collation.
    fn key(&mut self, key: &Expr) -> Pushed {
        is_padded(key)?;
        if key.columns().is_empty() {
            return Err(format!("{key} is a constant"));
        }
        self.expr(key)
    }

    /// A value that comes back.
    pub fn returned(&mut self, value: &Expr) -> Pushed {
        match type_of(value)? {
            DataType::Boolean => Err("TiKV has no boolean type".into()),
            _ => self.key(value),
        }
    }

    pub fn sort_key(&mut self, key: &SortKey) -> Pushed<Vec<dag::ByItem>> {
        let mut items = Vec::new();
        // For TiKV NULL is the least value. The other order takes a key of its own.
        if key.nulls_first == key.descending {
            let is_null = self.key(&Expr::IsNull(key.expr.clone().into()))?;
            items.push(dag::ByItem { expr: Some(is_null), desc: key.nulls_first });
        }
        items.push(dag::ByItem { expr: Some(self.key(&key.expr)?), desc: key.descending });
        Ok(items)
    }

    pub fn measure(&mut self, measure: &Measure) -> Pushed {
        let result = measure.field().map_err(|error| error.to_string())?.data_type().clone();
        let argument = &measure.argument;
        let (kind, child, padded) = match measure.function {
            _ if measure.distinct => return Err("TiKV ignores DISTINCT".into()),
            Function::Count => (ExprType::Count, self.expr(argument)?, false),
            Function::Sum if result.is_floating() => {
                return Err("a sum of floats depends on the order of its terms".into());
            }
            Function::Sum if words(&result) > DECIMAL_WORDS => {
                return Err("the sum may have too many digits for TiKV".into());
            }
            Function::Sum => (ExprType::Sum, self.expr(argument)?, false),
            Function::Min => (ExprType::Min, self.returned(argument)?, is_padded(argument)?),
            Function::Max => (ExprType::Max, self.returned(argument)?, is_padded(argument)?),
            _ => return Err(format!("the connector does not know {measure}")),
        };
        Ok(dag::Expr {
            children: vec![child],
            ..leaf(kind, Vec::new(), field_type(&result, padded)?)
        })
    }
}

fn depth(expr: &dag::Expr) -> usize {
    1 + expr.children.iter().map(depth).max().unwrap_or(0)
}

fn type_of(expr: &Expr) -> Pushed<DataType> {
    expr.data_type().map_err(|error| error.to_string())
}

fn words(decimal: &DataType) -> u8 {
    eval::exact_digits(decimal).map_or(0, |(whole, scale)| whole.div_ceil(9) + scale.div_ceil(9))
}

/// Whether text is compared without its trailing spaces, or else by its bytes.
fn is_padded(expr: &Expr) -> Pushed<bool> {
    match expr.collation().map_err(|error| error.to_string())? {
        Some(collation) if !collation.is_binary() => {
            Err(format!("collation {} is not pushed", collation.name()))
        }
        collation => Ok(collation.is_some()),
    }
}

fn field_type(data_type: &DataType, padded: bool) -> Pushed<dag::FieldType> {
    let (whole, scale) = eval::exact_digits(data_type).unwrap_or_default();
    let (code, flen, decimal) = match (Class::of(data_type)?, data_type) {
        (Class::Int, _) => (TypeCode::BIGINT, 20, 0),
        (Class::Real, DataType::Float32) => (TypeCode::FLOAT, 12, -1),
        (Class::Real, _) => (TypeCode::DOUBLE, 22, -1),
        (Class::Decimal, _) => {
            (TypeCode::DECIMAL, (whole + scale).min(MAX_DIGITS).into(), scale.min(MAX_SCALE).into())
        }
        (Class::String, _) => (TypeCode::VAR_STRING, -1, -1),
        (Class::Time, DataType::Date32) => (TypeCode::DATE, 10, 0),
        (Class::Time, _) => (TypeCode::DATETIME, 26, 6),
    };
    let collation = if padded { Collation::DEFAULT } else { Collation::BINARY };
    Ok(dag::FieldType {
        tp: code.0.into(),
        flag: if data_type.is_unsigned_integer() { flags::UNSIGNED } else { 0 },
        flen,
        decimal,
        collate: collation.wire_id(true),
        charset: collation.charset.into(),
        elems: Vec::new(),
    })
}

fn leaf(kind: ExprType, value: Vec<u8>, field_type: dag::FieldType) -> dag::Expr {
    dag::Expr {
        tp: kind as i32,
        val: value.into(),
        field_type: Some(field_type),
        ..Default::default()
    }
}

fn function(sig: Sig, children: Vec<dag::Expr>, field_type: dag::FieldType) -> dag::Expr {
    dag::Expr { sig: sig as i32, children, ..leaf(ExprType::ScalarFunc, Vec::new(), field_type) }
}

fn literal(constant: &Scalar) -> Pushed {
    let beyond = || format!("TiKV has no value {constant}");
    let mut bytes = Vec::new();
    let mut float = |float: f64| {
        float.is_finite().then(|| number::encode_f64(float, &mut bytes)).ok_or_else(beyond)
    };
    let kind = match constant.value() {
        Value::Null => ExprType::Null,
        Value::Float(value) => float(value.into()).map(|()| ExprType::Float64)?,
        Value::Double(value) => float(value).map(|()| ExprType::Float64)?,
        Value::Boolean(truth) => return literal(&i64::from(truth).into()),
        Value::Integer(value) if constant.data_type().is_unsigned_integer() => {
            number::encode_u64(value as u64, &mut bytes);
            ExprType::Uint64
        }
        Value::Integer(value) => {
            number::encode_i64(value as i64, &mut bytes);
            ExprType::Int64
        }
        Value::Decimal(digits, scale) => {
            let decimal = Decimal::new(digits, u8::try_from(scale).map_err(|_| beyond())?);
            if decimal.precision > MAX_DIGITS || decimal.scale > MAX_SCALE {
                return Err(beyond());
            }
            decimal.encode(&mut bytes).map_err(|_| beyond())?;
            ExprType::MysqlDecimal
        }
        time @ (Value::Date(_) | Value::Timestamp(_)) => {
            let time = match time {
                Value::Date(days) => DateTime::from_days(days),
                Value::Timestamp(micros) => DateTime::from_micros(micros),
                _ => None,
            };
            number::encode_u64(time.ok_or_else(beyond)?.to_packed(), &mut bytes);
            ExprType::MysqlTime
        }
        Value::Text(text) => {
            bytes.extend(text.as_bytes());
            ExprType::String
        }
        Value::Bytes(value) => {
            bytes.extend(value);
            ExprType::Bytes
        }
        _ => return Err(beyond()),
    };
    Ok(leaf(kind, bytes, field_type(constant.data_type(), false)?))
}
