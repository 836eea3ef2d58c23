//! Columns, comparisons, logic, casts and choices.

use connector_sdk::arrow::datatypes::{DataType, FieldRef};
use connector_sdk::expr::{Comparison, Expr};
use connector_sdk::{FieldExt, Scalar, Value, Zone, eval};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::codec::number;
use connector_tikv_format::schema::{Collation, SortKey, TypeCode, Weights};
use connector_tikv_wire::dag::{self, ExprType, ScalarFuncSig as Sig};

use super::node::*;
use super::{Pushed, Translator};

/// Protobuf decoders refuse messages that nest much deeper.
const MAX_DEPTH: usize = 40;
/// It sorts just where [`Weights::FATAL`] does: after the character before that, and whatever follows.
const BESIDE_FATAL: &str = "\u{2cea0}\u{10ffff}";

impl Translator<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Pushed {
        let pushed = self.node(expr)?;
        if depth(&pushed) > MAX_DEPTH {
            return Err(format!("it is more than {MAX_DEPTH} operators deep"));
        }
        Ok(pushed)
    }

    #[recursive::recursive]
    pub(super) fn node(&mut self, expr: &Expr) -> Pushed {
        use Sig::*;
        let class = |operand: &Expr| Class::of(&type_of(operand)?);
        let (sig, children) = match expr {
            Expr::Column(field) => return self.column(field),
            Expr::Literal(value) => return literal(value),
            Expr::Cast(value, to) => return self.cast(value, to),
            Expr::Arithmetic(op, left, right) => {
                self.arithmetic(*op, left, right, &type_of(expr)?)?
            }
            Expr::Call(function, arguments) => {
                self.call(function.name(), arguments, &type_of(expr)?)?
            }
            Expr::Compare(op, left, right) => {
                let sig = class(left)?.pick(match op {
                    Comparison::Eq => [EQInt, EQReal, EQDecimal, EQString, EQTime, EQDuration],
                    Comparison::NotEq => [NEInt, NEReal, NEDecimal, NEString, NETime, NEDuration],
                    Comparison::Lt => [LTInt, LTReal, LTDecimal, LTString, LTTime, LTDuration],
                    Comparison::LtEq => [LEInt, LEReal, LEDecimal, LEString, LETime, LEDuration],
                    Comparison::Gt => [GTInt, GTReal, GTDecimal, GTString, GTTime, GTDuration],
                    Comparison::GtEq => [GEInt, GEReal, GEDecimal, GEString, GETime, GEDuration],
                    Comparison::NullSafeEq => [
                        NullEQInt,
                        NullEQReal,
                        NullEQDecimal,
                        NullEQString,
                        NullEQTime,
                        NullEQDuration,
                    ],
                });
                let collation = collation_of(expr)?;
                (sig, vec![self.compared(left, collation)?, self.compared(right, collation)?])
            }
            Expr::In(_, list) if list.is_empty() => return Err("the list is empty".into()),
            Expr::In(value, list) => {
                let collation = collation_of(expr)?;
                let items = list
                    .iter()
                    .map(|item| check_weighable(item, collation).and_then(|()| literal(item)));
                let items = [self.compared(value, collation)].into_iter().chain(items);
                (
                    class(value)?.pick([InInt, InReal, InDecimal, InString, InTime, InDuration]),
                    items.collect::<Pushed<_>>()?,
                )
            }
            Expr::Like(text, pattern) => return self.like(text, pattern),
            Expr::IsNull(value) if let Some(document) = self.json(value)? => {
                (JsonIsNull, vec![document])
            }
            Expr::IsNull(value) => {
                let sigs = [
                    IntIsNull,
                    RealIsNull,
                    DecimalIsNull,
                    StringIsNull,
                    TimeIsNull,
                    DurationIsNull,
                ];
                (class(value)?.pick(sigs), vec![self.node(value)?])
            }
            Expr::Not(value) => (UnaryNotInt, vec![self.node(value)?]),
            Expr::And(..) => return self.chain(LogicalAnd, &expr.terms()),
            Expr::Or(..) => return self.chain(LogicalOr, &expr.terms()),
            Expr::Case(..) => {
                let operands = expr.operands();
                if operands.iter().skip(1).any(|operand| super::arithmetic::may_overflow(operand)) {
                    return Err(
                        "TiKV computes the branches that are not taken, and one may overflow"
                            .into(),
                    );
                }
                let sigs = [
                    CaseWhenInt,
                    CaseWhenReal,
                    CaseWhenDecimal,
                    CaseWhenString,
                    CaseWhenTime,
                    CaseWhenDuration,
                ];
                (
                    class(expr)?.pick(sigs),
                    operands.into_iter().map(|it| self.node(it)).collect::<Pushed<_>>()?,
                )
            }
            _ => return Err("the connector does not know this kind of expression".into()),
        };
        // TiKV takes a comparison's collation from the function's own type.
        Ok(function(sig, children, field_type(&type_of(expr)?, collation_of(expr)?)?))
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
            plain_type(&DataType::Boolean)?,
        ))
    }

    fn column(&mut self, field: &FieldRef) -> Pushed {
        let stored = &self.info(field.name())?.field_type;
        if stored.code == TypeCode::JSON || (stored.has_members() && field.members().is_some()) {
            return Err(format!("TiKV is not asked for the text of {}", stored.code.name(false)));
        }
        // Under a collation that we lack, only COUNT and IS NULL get this far, and compare nothing.
        let collation = collation_of(&Expr::Column(field.clone())).unwrap_or(Collation::BINARY);
        self.reference(field, field_type(field.data_type(), collation)?)
    }

    /// `value`, if it is a JSON column.
    pub(super) fn json(&mut self, value: &Expr) -> Pushed<Option<dag::Expr>> {
        match value {
            Expr::Column(field) if self.info(field.name())?.field_type.code == TypeCode::JSON => {
                let json = dag::FieldType {
                    tp: TypeCode::JSON.0.into(),
                    ..plain_type(field.data_type())?
                };
                self.reference(field, json).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn reference(&mut self, field: &FieldRef, field_type: dag::FieldType) -> Pushed {
        let column = self.info(field.name())?;
        if column.is_virtual() {
            return Err(format!("TiKV does not compute virtual column {}", column.name));
        }
        column.convertible_type().map_err(|error| error.to_string())?;
        if column.field_type.code.has_date() && self.table.settings().zero_dates == ZeroDates::Null
        {
            return Err("TiKV does not take a zero date for NULL".into());
        }
        let mut offset = Vec::new();
        number::encode_i64(self.offset_of(column) as i64, &mut offset);
        Ok(leaf(ExprType::ColumnRef, offset, field_type))
    }

    fn cast(&mut self, value: &Expr, to: &DataType) -> Pushed {
        let from = type_of(value)?;
        let is_exact = eval::is_lossless(&from, to);
        let sig = match (Class::of(&from)?, Class::of(to)?) {
            _ if value.encoding().is_some() && to.is_binary() => None,
            // Within a class TiKV works by value, so a widening is left out.
            (Class::String, Class::String) if is_exact || to.is_binary() => {
                return self.node(value);
            }
            (Class::Time, Class::Time) if is_exact || is_utc_clock(&from, to) => {
                return self.node(value);
            }
            (Class::Decimal, Class::Decimal) if is_exact => return self.node(value),
            (Class::Int, Class::Int) | (Class::Real, Class::Real)
                if is_exact || from == DataType::Boolean =>
            {
                return Ok(dag::Expr { field_type: Some(plain_type(to)?), ..self.node(value)? });
            }
            (Class::Int, Class::Decimal) if is_exact => return self.decimal(value),
            (Class::Int, _) if *to == DataType::Float64 => Some(Sig::CastIntAsReal),
            (Class::Decimal, _) if *to == DataType::Float64 => Some(Sig::CastDecimalAsReal),
            _ => None,
        };
        let sig = sig.ok_or_else(|| format!("TiKV's cast from {from} to {to} differs"))?;
        Ok(function(sig, vec![self.node(value)?], plain_type(to)?))
    }

    /// A value that TiKV will compare under `collation`.
    pub(super) fn compared(&mut self, value: &Expr, collation: Collation) -> Pushed {
        let pushed = self.node(value)?;
        let Some(SortKey::Weighted(weights)) = collation.sort_key else { return Ok(pushed) };
        self.check_text(value, &["utf8mb4", "utf8", "ascii", "gbk"])?;
        constants(value)
            .into_iter()
            .try_for_each(|constant| check_weighable(constant, collation))?;
        if weights != Weights::Unicode0900 || value.columns().is_empty() {
            return Ok(pushed);
        }
        // Any row may hold the character, so it is taken out before it is weighed.
        let (fatal, beside) =
            (literal(&Weights::FATAL.to_string().into())?, literal(&BESIDE_FATAL.into())?);
        Ok(function(
            Sig::Replace,
            vec![pushed, fatal, beside],
            field_type(&DataType::Utf8View, collation)?,
        ))
    }

    /// TiKV reads text as UTF-8 without checking, and `latin1` may hold any bytes.
    pub(super) fn check_text(&self, value: &Expr, charsets: &[&str]) -> Pushed<()> {
        for field in value.columns().into_iter().filter(|field| field.data_type().is_string()) {
            let charset = self.info(field.name())?.field_type.charset.to_lowercase();
            if !charsets.contains(&charset.as_str()) {
                return Err(format!("TiKV is not asked to take apart text in {charset}"));
            }
        }
        Ok(())
    }

    /// A collation that compares bytes is sent as `utf8mb4_bin`, under which `_` is a character.
    fn like(&mut self, text: &Expr, pattern: &str) -> Pushed {
        self.check_text(text, &["utf8mb4", "utf8", "ascii"])?;
        let collation = match collation_of(text)? {
            general @ Collation { sort_key: Some(SortKey::Weighted(Weights::General)), .. } => {
                general
            }
            Collation { sort_key: Some(SortKey::Weighted(_)), name, .. } => {
                return Err(format!("TiKV's LIKE differs under {name}"));
            }
            _ => Collation::DEFAULT,
        };
        let as_text = field_type(&DataType::Utf8View, collation)?;
        let [text, pattern] = [self.node(text)?, literal(&pattern.into())?]
            .map(|side| dag::Expr { field_type: Some(as_text.clone()), ..side });
        let escape = literal(&i64::from(b'\\').into())?;
        Ok(function(
            Sig::LikeSig,
            vec![text, pattern, escape],
            field_type(&DataType::Boolean, collation)?,
        ))
    }
}

/// Whether the cast gives what UTC's clocks show, which is how TiKV holds an instant.
fn is_utc_clock(from: &DataType, to: &DataType) -> bool {
    matches!((from, to), (DataType::Timestamp(..), DataType::Timestamp(_, None)))
        && matches!(Zone::of(from), Ok(None))
}

fn check_weighable(constant: &Scalar, collation: Collation) -> Pushed<()> {
    match (constant.value(), collation.sort_key) {
        (Value::Text(text), Some(key @ SortKey::Weighted(weights)))
            if key.is_fatal_for(text.as_bytes()) || !weights.has_all(text) =>
        {
            Err(format!(
                "TiKV has no weight for a character of {constant} under {}",
                collation.name
            ))
        }
        _ => Ok(()),
    }
}

#[recursive::recursive]
fn constants(value: &Expr) -> Vec<&Scalar> {
    match value {
        Expr::Literal(constant) => vec![constant],
        _ => value.operands().into_iter().flat_map(constants).collect(),
    }
}

#[recursive::recursive]
fn depth(expr: &dag::Expr) -> usize {
    1 + expr.children.iter().map(depth).max().unwrap_or(0)
}
