//! The expressions in TiDB's definitions, of defaults, generated columns, CHECK constraints and
//! partitions, as the SDK's.
//!
//! TiDB stores them as it prints them, so only that one spelling of each form is read. What the SDK
//! would compute differently is refused.

mod calls;
mod conversions;

use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::eval::{self};
use connector_sdk::expr::{Arithmetic, Comparison, Expr, Unbound, call, col, lit};
use connector_sdk::{Collation, Error, FieldExt, Result, Scalar};

use super::lexer::Token;
use super::tokens::Tokens;
use crate::error::FromFormat;

/// Longer ones come first. Within a level, operators bind from left to right.
const OPERATORS: [&[&str]; 6] =
    [&["|"], &["&"], &["< <", "> >"], &["+", "-"], &["*", "/", "DIV", "%", "MOD"], &["^"]];
const COMPARISONS: [(&str, Comparison); 8] = [
    ("< = >", Comparison::NullSafeEq),
    ("< =", Comparison::LtEq),
    ("> =", Comparison::GtEq),
    ("< >", Comparison::NotEq),
    ("! =", Comparison::NotEq),
    ("=", Comparison::Eq),
    ("<", Comparison::Lt),
    (">", Comparison::Gt),
];

/// What only a default can read. It is a column of that name among the expression's `columns`.
#[derive(Clone, Copy)]
pub enum Volatile {
    Now,
    Today,
    Random,
    Uuid,
    UuidBytes,
}

impl Volatile {
    pub const ALL: [Self; 5] = [Self::Now, Self::Today, Self::Random, Self::Uuid, Self::UuidBytes];

    pub fn name(self) -> &'static str {
        ["now() ", "curdate() ", "rand() ", "uuid() ", "uuid_to_bin() "][self as usize]
    }

    fn called(word: &str) -> Option<Self> {
        Some(match word {
            "now" | "current_timestamp" => Self::Now,
            "curdate" | "current_date" => Self::Today,
            "rand" => Self::Random,
            "uuid" => Self::Uuid,
            _ => return None,
        })
    }
}

/// An expression of `columns`, converted as storing it in a column of type `to` would.
pub fn parse_expression(sql: &str, columns: &Schema, to: Option<&DataType>) -> Result<Expr> {
    let mut parser = Parser { tokens: Tokens::new(sql).sdk()?, columns };
    let parsed = parser.expression()?;
    if parser.tokens.peek().is_some() {
        return Err(parser.unknown());
    }
    match to {
        Some(to) if to.is_floating() => parser.converted(parser.rounded(parsed)?, to)?,
        Some(to) => parser.converted(parsed, to)?,
        None => parsed,
    }
    .bind(columns)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    columns: &'a Schema,
}

impl Parser<'_> {
    #[recursive::recursive]
    fn expression(&mut self) -> Result<Unbound> {
        self.joined("OR", Unbound::or, |parser| {
            parser.joined("XOR", Unbound::not_eq, |parser| {
                parser.joined("AND", Unbound::and, Self::negation)
            })
        })
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Unbound, Unbound) -> Unbound,
        term: fn(&mut Self) -> Result<Unbound>,
    ) -> Result<Unbound> {
        let mut left = term(self)?;
        while self.tokens.eat(word) {
            let right = term(self)?;
            left = join(self.truth(left)?, self.truth(right)?);
        }
        Ok(left)
    }

    #[recursive::recursive]
    fn negation(&mut self) -> Result<Unbound> {
        if self.tokens.eat("NOT") {
            let negated = self.negation()?;
            return Ok(!self.truth(negated)?);
        }
        let mut left = self.test()?;
        loop {
            left = if let Some((_, op)) =
                COMPARISONS.iter().find(|(symbols, _)| self.tokens.eat(symbols))
            {
                Expr::Compare(*op, left.into(), self.test()?.into())
            } else if self.tokens.eat("IS") {
                let negated = self.tokens.eat("NOT");
                let test = match ["NULL", "TRUE", "FALSE"]
                    .into_iter()
                    .find(|word| self.tokens.eat(word))
                {
                    Some("NULL") => left.is_null(),
                    Some(word) => self.truth(left)?.null_safe_eq(lit(word == "TRUE")),
                    None => return Err(self.unknown()),
                };
                if negated { !test } else { test }
            } else {
                return Ok(left);
            };
        }
    }

    /// A value, or BETWEEN, IN or LIKE on one.
    fn test(&mut self) -> Result<Unbound> {
        let value = self.operation(0)?;
        let negated = self.tokens.eat("NOT");
        let test = if self.tokens.eat("BETWEEN") {
            let above = value.clone().gt_eq(self.operation(0)?);
            self.expect("AND")?;
            above.and(value.lt_eq(self.operation(0)?))
        } else if self.tokens.eat("IN (") {
            let matches = self.arguments()?.into_iter().map(|item| value.clone().eq(item));
            matches.reduce(Unbound::or).ok_or_else(|| self.unknown())?
        } else if self.tokens.eat("LIKE") {
            let Expr::Literal(pattern) = self.operand()? else { return Err(self.unknown()) };
            self.converted(value, &DataType::Utf8View)?.like(pattern.value().to_string())
        } else {
            return if negated { Err(self.unknown()) } else { Ok(value) };
        };
        Ok(if negated { !test } else { test })
    }

    fn operation(&mut self, level: usize) -> Result<Unbound> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand() };
        let mut left = self.operation(level + 1)?;
        while let Some(operator) = operators.iter().find(|operator| self.tokens.eat(operator)) {
            let right = self.operation(level + 1)?;
            let is_exact =
                |side| self.type_of(side).is_ok_and(|it| eval::exact_digits(&it).is_some());
            left = match *operator {
                "+" => left + right,
                "-" => left - right,
                "*" => left * right,
                "/" if is_exact(&left) && is_exact(&right) => call(eval::QUOTIENT, [left, right])?,
                "/" => left / right,
                "%" | "MOD" => left % right,
                "DIV" => Expr::Arithmetic(Arithmetic::IntegerDivide, left.into(), right.into()),
                bits => call(&bits.replace(' ', ""), [left, right])?,
            };
        }
        Ok(left)
    }

    #[recursive::recursive]
    fn operand(&mut self) -> Result<Unbound> {
        let Some(token) = self.tokens.eat_with(|token| Some(token.clone())) else {
            return Err(self.unknown());
        };
        Ok(match token {
            Token::Symbol('(') => {
                let inner = self.expression()?;
                self.expect(")").map(|()| inner)?
            }
            Token::Symbol('+') => self.operand()?,
            Token::Symbol('-') if let Some(Token::Number(digits)) = self.tokens.peek().cloned() => {
                self.operand()?;
                number(&format!("-{digits}"))?
            }
            Token::Symbol('-') => {
                let value = self.operand()?;
                let is_unsigned = self.type_of(&value)?.is_unsigned_integer();
                (if is_unsigned { Expr::Cast(value.into(), DataType::Int64) } else { value })
                    * lit(-1_i64)
            }
            Token::Symbol('!') => {
                let value = self.operand()?;
                !self.truth(value)?
            }
            Token::Number(digits) => number(&digits)?,
            Token::Text(text) => lit(text),
            Token::Bytes(bytes) => lit(&bytes[..]),
            Token::Name(name) => col(name),
            Token::Word(word) => self.word(&word.to_lowercase())?,
            Token::Symbol(symbol) => {
                return Err(Error::unsupported(format!("operator {symbol} is not supported")));
            }
        })
    }

    fn word(&mut self, word: &str) -> Result<Unbound> {
        Ok(match word {
            "null" => Expr::Literal(Scalar::null(&DataType::Null)),
            "true" | "false" => lit(word == "true"),
            "case" => self.case()?,
            _ if let Some(source) = Volatile::called(word).filter(|_| self.is_default()) => {
                self.tokens.eat("( )");
                col(source.name())
            }
            "json_array" | "json_object" if self.is_default() => {
                self.json(word == "json_object")?
            }
            _ if self.tokens.eat("(") => self.function(word)?,
            "_utf8mb4" | "_utf8" | "_ascii" => self.operand()?,
            "_binary" => Expr::Cast(self.operand()?.into(), DataType::BinaryView),
            "date" if matches!(self.tokens.peek(), Some(Token::Text(_))) => {
                Expr::Cast(self.operand()?.into(), DataType::Date32)
            }
            name => col(name),
        })
    }

    /// No column of a table has a name that ends in a space.
    fn is_default(&self) -> bool {
        self.columns.index_of(Volatile::Now.name()).is_ok()
    }

    fn case(&mut self) -> Result<Unbound> {
        let compared = if self.tokens.at("WHEN") { None } else { Some(self.expression()?) };
        let mut branches = Vec::new();
        while self.tokens.eat("WHEN") {
            let when = self.expression()?;
            self.expect("THEN")?;
            branches.push((
                compared.iter().fold(when, |when, value| value.clone().eq(when)),
                self.expression()?,
            ));
        }
        let otherwise =
            if self.tokens.eat("ELSE") { self.expression()? } else { self.word("null")? };
        self.expect("END")?;
        self.choice(branches, otherwise)
    }

    fn choice(&self, branches: Vec<(Unbound, Unbound)>, otherwise: Unbound) -> Result<Unbound> {
        let results = branches.iter().map(|(_, then)| then).chain([&otherwise]);
        let to = eval::common_type(
            &results.map(|result| self.type_of(result)).collect::<Result<Vec<_>>>()?,
        )?;
        let result = |value: Unbound| {
            if self.type_of(&value)? == to { Ok(value) } else { self.converted(value, &to) }
        };
        let branches =
            branches.into_iter().map(|(when, then)| Ok((self.truth(when)?, result(then)?)));
        Ok(Expr::Case(branches.collect::<Result<_>>()?, result(otherwise)?.into()))
    }

    fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.tokens.eat(phrase) { Ok(()) } else { Err(self.unknown()) }
    }

    fn unknown(&self) -> Error {
        Error::unsupported(format!("what comes {} is not supported", self.tokens.place()))
    }
}

/// Whether a value is JSON, and not just text.
pub fn is_json(value: &Expr) -> bool {
    match value {
        Expr::Column(field) => field.collation() == Some(Collation::JSON),
        Expr::Call(function, _) => function.name() == eval::JSON_EXTRACT,
        _ => false,
    }
}

fn number(text: &str) -> Result<Unbound> {
    Ok(match (text.parse::<i64>(), text.parse::<u64>(), text.parse::<f64>()) {
        (Ok(signed), ..) => lit(signed),
        (_, Ok(unsigned), _) => lit(unsigned),
        (.., Ok(double)) if text.contains(['e', 'E']) => lit(double),
        _ => lit(Scalar::decimal(text)?),
    })
}
