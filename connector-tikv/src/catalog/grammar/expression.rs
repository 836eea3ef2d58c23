//! The expressions in TiDB's definitions, of defaults, generated columns, CHECK constraints and
//! partitions, as the SDK's.
//!
//! TiDB stores them as it prints them, so only that one spelling of each form is read. What the SDK
//! would compute differently is refused.

use connector_sdk::arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use connector_sdk::eval::{self, Builtin, Takes};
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

    /// The text of a JSON array or object, which is parsed as it is stored.
    fn json(&mut self, is_object: bool) -> Result<Unbound> {
        self.expect("(")?;
        let mut parts = vec![lit(if is_object { "{" } else { "[" })];
        while !self.tokens.eat(")") {
            if parts.len() > 1 {
                self.expect(",")?;
                parts.push(lit(if is_object && parts.len() % 4 == 2 { ":" } else { "," }));
            }
            let is_nested = self.tokens.at("json_array") || self.tokens.at("json_object");
            let value = self.expression()?;
            parts.push(match self.type_of(&value)? {
                _ if is_nested => value,
                DataType::Null => lit("null"),
                DataType::Boolean => self.choice(vec![(value, lit("true"))], lit("false"))?,
                number if number.is_numeric() => self.converted(value, &DataType::Utf8View)?,
                _ => call("json_quote", [self.converted(value, &DataType::Utf8View)?])?,
            });
        }
        parts.push(lit(if is_object { "}" } else { "]" }));
        call("concat", parts)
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

    /// A call, after its opening parenthesis.
    fn function(&mut self, name: &str) -> Result<Unbound> {
        match name {
            "cast" => return self.cast(),
            // This is how a TIMESTAMP with a fraction is partitioned.
            "floor" if self.tokens.eat("unix_timestamp (") => {
                let instant = self.arguments()?;
                return self.expect(")").and_then(|()| call(eval::EPOCH_SECONDS, instant));
            }
            "date_add" | "date_sub" => return self.shifted(name == "date_sub"),
            "extract" => {
                let part = self.tokens.name().sdk()?.to_lowercase();
                self.expect("FROM")?;
                let size = self.function(&part)?;
                return match &size {
                    Expr::Call(_, times)
                        if let [time] = &times[..]
                            && matches!(self.type_of(time)?, DataType::Duration(_)) =>
                    {
                        call(eval::SIGNED_AS, [size.clone(), time.clone()])
                    }
                    _ => Ok(size),
                };
            }
            _ => {}
        }
        let arguments = if self.tokens.eat(")") { Vec::new() } else { self.arguments()? };
        match (name, &arguments[..]) {
            ("uuid_to_bin", [Expr::Column(source), ..]) if source == Volatile::Uuid.name() => {
                Ok(col(Volatile::UuidBytes.name()))
            }
            ("if", [when, then, otherwise]) => {
                self.choice(vec![(when.clone(), then.clone())], otherwise.clone())
            }
            ("nullif", [value, other]) => {
                let null = self.word("null")?;
                self.choice(vec![(value.clone().eq(other.clone()), null)], value.clone())
            }
            ("isnull", [value]) => Ok(value.clone().is_null()),
            ("mod", [left, right]) => Ok(left.clone() % right.clone()),
            ("trim", [text]) => call(
                "rtrim",
                [call("ltrim", [self.converted(text.clone(), &DataType::Utf8View)?])?],
            ),
            ("unix_timestamp", [instant]) if !self.has_fraction(instant)? => {
                call(eval::EPOCH_SECONDS, arguments)
            }
            ("instr" | "locate", _) if self.is_weighted(&arguments)? => {
                Err(Error::unsupported(format!("{name} under that collation is not supported")))
            }
            ("lower" | "lcase" | "upper" | "ucase", [text]) if self.is_gbk(text)? => {
                Err(Error::unsupported(format!("{name} of GBK text is not supported")))
            }
            ("greatest" | "least", [first, ..]) if self.type_of(first)?.is_string() => {
                Err(Error::unsupported(format!("{name} of text is not supported")))
            }
            ("date_format", [_, Expr::Literal(format)])
                if eval::WEEK_SPECIFIERS.iter().any(|week| format.to_string().contains(week)) =>
            {
                Err(Error::unsupported("date_format with weeks is not supported"))
            }
            _ => {
                let function = Builtin::named(name)?;
                let given = |(position, argument)| match function.takes(position) {
                    Takes::Text | Takes::Bytes if !self.type_of(&argument)?.is_binary() => {
                        self.converted(argument, &DataType::Utf8View)
                    }
                    _ => Ok(argument),
                };
                Ok(Expr::Call(
                    function,
                    arguments.into_iter().enumerate().map(given).collect::<Result<_>>()?,
                ))
            }
        }
    }

    fn arguments(&mut self) -> Result<Vec<Unbound>> {
        let mut arguments = vec![self.expression()?];
        while self.tokens.eat(",") {
            arguments.push(self.expression()?);
        }
        self.expect(")").map(|()| arguments)
    }

    fn cast(&mut self) -> Result<Unbound> {
        let value = self.expression()?;
        self.expect("AS")?;
        let name = self.tokens.name().sdk()?.to_lowercase();
        let sizes: Vec<u32> =
            if self.tokens.at("(") { self.tokens.list(Tokens::integer).sdk()? } else { Vec::new() };
        self.expect(")")?;
        let time = DataType::Timestamp(TimeUnit::Microsecond, None);
        match (name.as_str(), &sizes[..]) {
            ("signed", []) => self.converted(value, &DataType::Int64),
            ("unsigned", []) => self.converted(value, &DataType::UInt64),
            ("double", []) => self.converted(value, &DataType::Float64),
            ("decimal", &[digits @ 1..=65, scale]) if scale <= digits => {
                self.converted(value, &eval::decimal_type((digits - scale) as u8, scale as u8))
            }
            ("char", []) => call("concat", [self.converted(value, &DataType::Utf8View)?]),
            ("char", &[length]) => {
                call("left", [self.converted(value, &DataType::Utf8View)?, lit(i64::from(length))])
            }
            ("date", []) => call("date", [self.converted(value, &time)?]),
            ("datetime", []) => call(eval::ROUNDED, [self.converted(value, &time)?, lit(0_i64)]),
            _ => Err(Error::unsupported(format!("this cast to {name} is not supported"))),
        }
    }

    /// DATE_ADD or DATE_SUB.
    fn shifted(&mut self, is_back: bool) -> Result<Unbound> {
        let time = self.expression()?;
        self.expect(", INTERVAL")?;
        let amount = self.expression()?;
        let unit = self.tokens.name().sdk()?.to_lowercase();
        self.expect(")")?;
        let (months, seconds) = match unit.as_str() {
            _ if !self.type_of(&amount)?.is_signed_integer()
                || self.type_of(&time)?.is_string() =>
            {
                None
            }
            "year" => Some((12, 0)),
            "quarter" => Some((3, 0)),
            "month" => Some((1, 0)),
            "week" => Some((0, 7 * 86_400)),
            "day" => Some((0, 86_400)),
            "hour" => Some((0, 3600)),
            "minute" => Some((0, 60)),
            "second" => Some((0, 1)),
            _ => None,
        }
        .ok_or_else(|| Error::unsupported(format!("this interval of {unit} is not supported")))?;
        let stays_a_date = self.type_of(&time)? == DataType::Date32 && seconds % 86_400 == 0;
        let times = |size: i64| amount.clone() * lit(if is_back { -size } else { size });
        let shifted = call(eval::SHIFTED, [time, times(months), times(seconds)])?;
        if stays_a_date { call("date", [shifted]) } else { Ok(shifted) }
    }

    fn converted(&self, value: Unbound, to: &DataType) -> Result<Unbound> {
        let (bound, is_text) = (value.bind(self.columns)?, to.is_string() || to.is_binary());
        let from = bound.data_type()?;
        // Each of these gives its value with digits of its own, and not those of its type.
        let has_own_digits = [eval::QUOTIENT, "coalesce(", "least(", "greatest("];
        if is_text
            && from.is_decimal()
            && has_own_digits.iter().any(|it| bound.to_string().contains(it))
        {
            return Err(Error::unsupported(
                "the text of a quotient, or of a choice among decimals, is not supported",
            ));
        }
        if is_text
            && matches!(&bound, Expr::Column(it) if it.native_type().is_some_and(|it| it.starts_with("year")))
        {
            let digits = Expr::Cast(value.into(), DataType::Utf8View);
            return Ok(Expr::Cast(
                call("lpad", [digits, lit(4_i64), lit("0")])?.into(),
                to.clone(),
            ));
        }
        if is_text && from.is_temporal() && self.has_fraction(&value)? {
            return Err(Error::unsupported("the text of a time with a fraction is not supported"));
        }
        let is_bit =
            |field: &&FieldRef| field.native_type().is_some_and(|it| it.starts_with("bit"));
        if is_text && from == DataType::UInt64 && bound.columns().iter().any(is_bit) {
            return Err(Error::unsupported("the text of a BIT is not supported"));
        }
        let value = match is_json(&bound) {
            true if to.is_integer() => call("json_unquote", [call(eval::JSON_ROUNDED, [value])?])?,
            true if !is_text => call("json_unquote", [value])?,
            _ => value,
        };
        Ok(Expr::Cast(value.into(), to.clone()))
    }

    /// A quotient as it is shown, which is also what a column of floats gets.
    fn rounded(&self, value: Unbound) -> Result<Unbound> {
        let has_quotient = |part: &Unbound| {
            let part = part.bind(self.columns)?;
            Ok::<_, Error>(
                part.data_type()?.is_decimal() && part.to_string().contains(eval::QUOTIENT),
            )
        };
        match &value {
            _ if !has_quotient(&value)? => Ok(value),
            Expr::Call(function, sides)
                if function.name() == eval::QUOTIENT
                    && let [left, right] = &sides[..]
                    && !has_quotient(left)?
                    && !has_quotient(right)? =>
            {
                Ok(left.clone() / right.clone())
            }
            _ => Err(Error::unsupported(
                "a float made from arithmetic on a quotient is not supported",
            )),
        }
    }

    fn is_gbk(&self, text: &Unbound) -> Result<bool> {
        let text = text.bind(self.columns)?;
        Ok(text
            .columns()
            .iter()
            .any(|it| it.collation().is_some_and(|name| name.starts_with("gb"))))
    }

    /// MySQL takes any number but zero for true.
    fn truth(&self, value: Unbound) -> Result<Unbound> {
        Ok(if self.type_of(&value)? == DataType::Boolean {
            value
        } else {
            value.not_eq(lit(0_i64))
        })
    }

    fn type_of(&self, value: &Unbound) -> Result<DataType> {
        value.bind(self.columns)?.data_type()
    }

    fn has_fraction(&self, time: &Unbound) -> Result<bool> {
        let time = time.bind(self.columns)?;
        let has_digits =
            time.columns().iter().any(|column| column.fraction_digits().unwrap_or(0) > 0);
        Ok(has_digits && time.data_type()? != DataType::Date32)
    }

    fn is_weighted(&self, texts: &[Unbound]) -> Result<bool> {
        let all = call("concat", texts)?.bind(self.columns)?;
        Ok(all.collation()?.is_some_and(|collation| !collation.is_binary()))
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
