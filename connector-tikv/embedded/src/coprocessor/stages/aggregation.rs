//! Grouping. With no input there is no output, even without GROUP BY, and DISTINCT is ignored.

use std::cmp::Ordering;
use std::collections::HashMap;

use connector_tikv_format::schema::{SortKey, TypeCode};
use connector_tikv_wire::dag::{self, ExprType};

use super::{Flow, Pipeline, Stage};
use crate::coprocessor::expression::{Expression, Operator, Scope};
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::{Class, Number, Slot, Type, Value};

#[derive(Clone, Copy)]
enum Function {
    Count,
    Sum,
    /// Two columns: the count, and then the sum.
    Average,
    /// MIN or MAX: a value is kept if it compares so with the one before.
    Extreme(Ordering, SortKey),
    First,
}

#[derive(Clone, Default)]
struct Accumulator {
    count: u64,
    value: Slot,
}

struct Aggregate {
    function: Function,
    input: Expression,
}

impl Aggregate {
    /// Adds the types of its output to `types`.
    fn new(node: &dag::Expr, scope: &Scope, types: &mut Vec<Type>) -> Eval<Self> {
        let child =
            node.children.first().ok_or_else(|| Halt::crash("an aggregate with no child"))?;
        let (mut input, input_type) = scope.compile(child)?;
        let extreme = |wanted| match input_type.class {
            Class::Enum => Err(Halt::refused("unsupported MIN or MAX of an ENUM")),
            _ => Ok(Function::Extreme(wanted, scope.declared_type(node)?.order()?)),
        };
        let function = match node.tp() {
            ExprType::Count => Function::Count,
            ExprType::Sum => Function::Sum,
            ExprType::Avg => Function::Average,
            ExprType::Min => extreme(Ordering::Less)?,
            ExprType::Max => extreme(Ordering::Greater)?,
            ExprType::First => Function::First,
            _ => return Err(Halt::refused(format!("unsupported aggregate {}", node.tp))),
        };
        if matches!(function, Function::Count | Function::Average) {
            types.push(Type::unsigned_bigint()?);
        }
        let class = match (function, input_type.class) {
            (Function::Count, _) => return Ok(Self { function, input }),
            (Function::Extreme(..) | Function::First, class) => class,
            (_, Class::Int) if input_type.code == TypeCode::BIT => {
                input = Expression::ToReal(input.into());
                Class::Real
            }
            (_, Class::Int | Class::Decimal) => Class::Decimal,
            (_, Class::Real) => Class::Real,
            (_, class) => return Err(Halt::refused(format!("unsupported sum of {class:?}"))),
        };
        let declared = scope.declared_type(node)?;
        if declared.class != class {
            let reason = format!("{:?} gives {class:?}, not {:?}", node.tp(), declared.class);
            return Err(Halt::refused(reason));
        }
        types.push(declared);
        Ok(Self { function, input })
    }

    #[inline]
    fn update(&self, row: &[Slot], state: &mut Accumulator) -> Eval<()> {
        let value = self.input.evaluate(row)?;
        if value.is_null() && !matches!(self.function, Function::First) {
            return Ok(());
        }
        state.count += 1;
        match self.function {
            Function::Count => {}
            _ if state.count == 1 => state.value.set(value),
            Function::First => {}
            Function::Extreme(wanted, strings) => {
                if value.compare(&state.value.get(), strings) == wanted {
                    state.value.set(value);
                }
            }
            Function::Sum | Function::Average => {
                let sum = match (state.value.get(), value) {
                    // 128 bits hold the sum of any number of 64-bit integers that memory does.
                    (Value::Int(sum), Value::Int(value)) => Value::Int(sum + value),
                    (Value::Real(sum), Value::Real(value)) => Value::Real(sum + value),
                    (sum, value) => Operator::Plus.apply(sum, value, false)?,
                };
                state.value.set(sum);
            }
        }
        Ok(())
    }

    fn results<'a>(&self, state: &'a Accumulator) -> impl Iterator<Item = Value<'a>> {
        let (count, value) = (Value::Int(state.count.into()), state.value.get());
        let sum =
            if let Value::Int(sum) = value { Value::Decimal(Number::new(sum, 0)) } else { value };
        let results = match self.function {
            Function::Count => [Some(count), None],
            Function::Sum => [Some(sum), None],
            Function::Average => [Some(count), Some(sum)],
            Function::Extreme(..) | Function::First => [Some(value), None],
        };
        results.into_iter().flatten()
    }
}

struct Group {
    keys: Vec<Slot>,
    states: Vec<Accumulator>,
}

pub struct Aggregation {
    aggregates: Vec<Aggregate>,
    keys: Vec<(Expression, SortKey)>,
    /// A streamed aggregation trusts its input to be sorted: it starts a group at every change.
    streamed: bool,
    groups: Vec<Group>,
    positions: HashMap<Vec<u8>, usize>,
    identity: Vec<u8>,
    /// The identity and position of the previous row's group, which is often this row's too.
    previous: (Vec<u8>, usize),
    output_width: usize,
}

impl Aggregation {
    /// Leaves the output's types in `scope`: the aggregates, and then the keys.
    pub fn new(plan: &dag::Aggregation, streamed: bool, scope: &mut Scope) -> Eval<Self> {
        let mut types = Vec::new();
        let aggregates = plan.agg_func.iter().map(|node| Aggregate::new(node, scope, &mut types));
        let aggregates = aggregates.collect::<Eval<_>>()?;
        let mut keys = Vec::new();
        for node in &plan.group_by {
            let (key, of_type) = scope.compile(node)?;
            keys.push((key, of_type.order()?));
            types.push(of_type);
        }
        if types.is_empty() {
            return Err(Halt::refused("an aggregation has neither functions nor groups"));
        }
        scope.columns = types;
        Ok(Self {
            aggregates,
            keys,
            streamed,
            groups: Vec::new(),
            positions: HashMap::new(),
            identity: Vec::new(),
            previous: (Vec::new(), 0),
            output_width: scope.columns.len(),
        })
    }

    fn group_of(&mut self, row: &[Slot]) -> Eval<usize> {
        self.identity.clear();
        for (key, strings) in &self.keys {
            key.evaluate(row)?.append_identity(*strings, &mut self.identity);
        }
        if self.groups.is_empty() || self.identity != self.previous.0 {
            self.previous.1 = match self.positions.get(&self.identity) {
                Some(&position) => position,
                None => self.add_group(row)?,
            };
            std::mem::swap(&mut self.identity, &mut self.previous.0);
        }
        Ok(self.previous.1)
    }

    fn add_group(&mut self, row: &[Slot]) -> Eval<usize> {
        let position = self.groups.len();
        let keys = self.keys.iter().map(|(key, _)| key.evaluate(row).map(Slot::new));
        let states = vec![Accumulator::default(); self.aggregates.len()];
        self.groups.push(Group { keys: keys.collect::<Eval<_>>()?, states });
        if !self.streamed {
            self.positions.insert(self.identity.clone(), position);
        }
        Ok(position)
    }
}

impl Stage for Aggregation {
    fn push(&mut self, row: &[Slot], _: Pipeline<'_>) -> Eval<Flow> {
        let group = self.group_of(row)?;
        for (aggregate, state) in self.aggregates.iter().zip(&mut self.groups[group].states) {
            aggregate.update(row, state)?;
        }
        Ok(Flow::More)
    }

    fn held_rows(&self) -> Option<usize> {
        Some(self.groups.len())
    }

    fn flush(&mut self, mut next: Pipeline<'_>) -> Eval<Flow> {
        let mut row = vec![Slot::default(); self.output_width];
        for group in &self.groups {
            let states = self.aggregates.iter().zip(&group.states);
            let results = states.flat_map(|(aggregate, state)| aggregate.results(state));
            let values = results.chain(group.keys.iter().map(Slot::get));
            row.iter_mut().zip(values).for_each(|(slot, value)| slot.set(value));
            if next.push(&row)? == Flow::Done {
                return Ok(Flow::Done);
            }
        }
        Ok(Flow::More)
    }
}
