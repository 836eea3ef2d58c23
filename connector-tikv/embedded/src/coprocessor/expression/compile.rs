//! Checking a plan's expressions. Nothing is cast or inferred: every node must say what it is.

use connector_tikv_format::codec::{Decimal, number};
use connector_tikv_format::schema::{SortKey, Weights};
use connector_tikv_wire::dag::{Expr, ExprType};

use super::signature::{self, Function};
use super::{Expression, Operator, Warnings};
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::{Class, Slot, Type, Value, Zone};

/// What an expression can refer to.
pub struct Scope {
    /// The types of the input row.
    pub columns: Vec<Type>,
    pub zone: Option<Zone>,
    /// How many fraction digits a division adds.
    pub division_digits: u8,
    pub warnings: Warnings,
}

impl Scope {
    /// An expression and its type. A bare column has its input's type, whatever it declares.
    pub fn compile(&self, node: &Expr) -> Eval<(Expression, Type)> {
        match ExprType::try_from(node.tp) {
            Ok(ExprType::ColumnRef) => {
                let offset = number::decode_i64(&mut &node.val[..]).map_err(Halt::refused)?;
                let column = usize::try_from(offset).ok().and_then(|at| self.columns.get(at));
                let column = column.ok_or_else(|| Halt::refused(format!("no column {offset}")))?;
                Ok((Expression::Column(offset as usize), column.clone()))
            }
            Ok(ExprType::ScalarFunc) => self.call(node),
            Ok(kind) => {
                let declared = self.declared_type(node)?;
                let value = literal(kind, &node.val, &declared).map_err(Halt::refused)?;
                Ok((Expression::Constant(Slot::new(value)), declared))
            }
            Err(_) => Err(Halt::refused(format!("unsupported expression type {}", node.tp))),
        }
    }

    pub fn declared_type(&self, node: &Expr) -> Eval<Type> {
        let field = node.field_type.as_ref();
        Type::new(field.ok_or_else(|| Halt::refused("an expression has no field type"))?, self.zone)
    }

    /// A function's argument, which is taken to be of the type that it declares.
    fn argument(&self, node: &Expr, class: Class) -> Eval<(Expression, Type)> {
        let declared = self.declared_type(node)?;
        let (expression, actual) = self.compile(node)?;
        let fits = |found| {
            found == class || (found == Class::Enum && matches!(class, Class::Int | Class::String))
        };
        if !fits(declared.class) {
            return Err(Halt::refused(format!("expected {class:?}, not {:?}", declared.class)));
        }
        if !fits(actual.class) {
            return Err(Halt::crash(format!("a {:?} column declared {class:?}", actual.class)));
        }
        let expression = match (class, actual.class) {
            (Class::String, Class::Enum) => Expression::EnumName(expression.into(), actual),
            _ => with_sign(expression, actual.unsigned, &declared),
        };
        Ok((expression, declared))
    }

    fn call(&self, node: &Expr) -> Eval<(Expression, Type)> {
        let (function, class) = signature::look_up(node.sig())
            .ok_or_else(|| Halt::refused(format!("unsupported function signature {}", node.sig)))?;
        let result = self.declared_type(node)?;
        if result.class != function.result(class) {
            return Err(Halt::refused(format!(
                "{:?} does not give {:?}",
                node.sig(),
                result.class
            )));
        }
        let (mut arguments, mut types) = (Vec::new(), Vec::new());
        for (index, child) in node.children.iter().enumerate() {
            let class = function.argument(class, index, node.children.len());
            let (argument, declared) = self.argument(child, class)?;
            // These pass an integer's bits through, so their own type decides its sign.
            arguments.push(match function {
                Function::Case | Function::Coalesce if class == result.class => {
                    with_sign(argument, declared.unsigned, &result)
                }
                _ => argument,
            });
            types.push(declared);
        }
        Ok((self.apply(function, class, arguments, &types, &result)?, result))
    }

    fn apply(
        &self,
        function: Function,
        class: Class,
        arguments: Vec<Expression>,
        types: &[Type],
        result: &Type,
    ) -> Eval<Expression> {
        // The collation is the function's own, not its arguments'.
        let strings =
            || if class == Class::String { result.collation() } else { Ok(SortKey::Bytes) };
        let compares =
            matches!(function, Function::Compare(_) | Function::NullEqual | Function::In);
        let arguments = match strings() {
            Ok(key @ SortKey::Weighted(Weights::Unicode0900)) if compares => {
                arguments.into_iter().map(|side| Expression::Weighed(side.into(), key)).collect()
            }
            _ => arguments,
        };
        let one = |arguments| exactly::<1>(arguments).map(|boxed| *boxed).map(|[a]| Box::new(a));
        Ok(match function {
            Function::Compare(test) => Expression::Compare(exactly(arguments)?, test, strings()?),
            Function::NullEqual => Expression::NullEqual(exactly(arguments)?, strings()?),
            Function::In => membership(arguments, strings()?)?,
            Function::IsNull => Expression::IsNull(one(arguments)?),
            Function::And => Expression::Logic { sides: exactly(arguments)?, decided_by: false },
            Function::Or => Expression::Logic { sides: exactly(arguments)?, decided_by: true },
            Function::Not => Expression::Not(one(arguments)?),
            Function::Arithmetic(operator) => {
                let (sides, unsigned) = (exactly(arguments)?, types.iter().any(|of| of.unsigned));
                with_sign(Expression::Arithmetic { sides, operator, unsigned }, unsigned, result)
            }
            Function::MultiplyUnsigned => {
                let bits = Type::unsigned_bigint()?;
                let sides = arguments.into_iter().map(|side| with_sign(side, false, &bits));
                let (sides, operator) = (exactly(sides.collect())?, Operator::Multiply);
                with_sign(Expression::Arithmetic { sides, operator, unsigned: true }, true, result)
            }
            Function::Divide => Expression::Divide {
                sides: exactly(arguments)?,
                extra_digits: self.division_digits,
                warnings: self.warnings.clone(),
            },
            Function::Negate => with_sign(Expression::Negate(one(arguments)?), false, result),
            Function::ToReal => Expression::ToReal(one(arguments)?),
            Function::ToDecimal => Expression::IntToDecimal(one(arguments)?, result.clone()),
            Function::Case => Expression::Case(arguments),
            Function::Coalesce => Expression::Coalesce(arguments),
            Function::Like => {
                let utf8 = match types {
                    [text, pattern, _] if text.is_utf8() == pattern.is_utf8() => text.is_utf8(),
                    _ => result.is_utf8(),
                };
                Expression::Like { arguments: exactly(arguments)?, utf8, strings: strings()? }
            }
            Function::Plain(plain) if plain.arity.contains(&arguments.len()) => {
                Expression::Plain(plain, arguments, Default::default())
            }
            Function::Plain(_) => return Err(Halt::refused("wrong number of arguments")),
        })
    }
}

/// TiKV passes integers around as bare bits, so a wrong flag silently changes a value.
fn with_sign(expression: Expression, is_unsigned: bool, declared: &Type) -> Expression {
    if declared.class != Class::Int || declared.unsigned == is_unsigned {
        return expression;
    }
    Expression::Reinterpret(expression.into(), declared.clone())
}

fn exactly<const N: usize>(arguments: Vec<Expression>) -> Eval<Box<[Expression; N]>> {
    arguments.try_into().map_err(|_| Halt::refused(format!("expected {N} arguments")))
}

fn membership(arguments: Vec<Expression>, strings: SortKey) -> Eval<Expression> {
    let mut arguments = arguments.into_iter();
    let needle = arguments.next().ok_or_else(|| Halt::refused("IN has no arguments"))?.into();
    let (mut constants, mut others) = (Vec::new(), Vec::new());
    for candidate in arguments {
        match candidate {
            Expression::Constant(slot) => constants.push(slot),
            other => others.push(other),
        }
    }
    constants.sort_by(|a, b| a.get().compare(&b.get(), strings));
    Ok(Expression::In { needle, constants, others, strings })
}

fn literal<'a>(
    kind: ExprType,
    mut bytes: &'a [u8],
    declared: &Type,
) -> connector_tikv_format::Result<Value<'a>> {
    let input = &mut bytes;
    Ok(match (kind, declared.class) {
        (ExprType::Null, _) => Value::Null,
        (ExprType::Int64, Class::Int) | (ExprType::MysqlDuration, Class::Duration) => {
            declared.integer(number::decode_i64(input)?.cast_unsigned())
        }
        (ExprType::Uint64, Class::Int) | (ExprType::MysqlEnum, Class::Enum) => {
            declared.integer(number::decode_u64(input)?)
        }
        (ExprType::Float32 | ExprType::Float64, Class::Real) => {
            let value = number::decode_f64(input)?;
            if value.is_nan() { Value::Null } else { Value::Real(value) }
        }
        (ExprType::MysqlDecimal, Class::Decimal) => Value::Decimal(Decimal::decode(input)?.into()),
        (ExprType::MysqlTime, Class::Time) => {
            Value::Int(declared.zone.local(number::decode_u64(input)?).into())
        }
        (ExprType::String | ExprType::Bytes, Class::String) => Value::Bytes(bytes),
        (_, class) => {
            let reason = format!("unsupported expression {kind:?} of type {class:?}");
            return Err(connector_tikv_format::Error::unsupported(reason));
        }
    })
}
