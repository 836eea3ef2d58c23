//! The function signatures that are supported.

use connector_tikv_wire::dag::ScalarFuncSig as Sig;

use super::functions::{self, Plain};
use super::{Comparison, Operator};
use crate::coprocessor::value::Class;

#[derive(Clone, Copy)]
pub enum Function {
    Compare(Comparison),
    NullEqual,
    In,
    IsNull,
    And,
    Or,
    Not,
    Arithmetic(Operator),
    MultiplyUnsigned,
    Divide,
    Negate,
    ToReal,
    ToDecimal,
    Case,
    Coalesce,
    Like,
    Plain(&'static Plain),
}

/// The order of the signatures in a row of [`SIGNATURES`].
const CLASSES: [Class; 7] = [
    Class::Int,
    Class::Real,
    Class::Decimal,
    Class::String,
    Class::Time,
    Class::Duration,
    Class::Json,
];

const fn compare(less: bool, equal: bool, greater: bool) -> Function {
    Function::Compare(Comparison([less, equal, greater]))
}

/// Each function's signatures, for as many of [`CLASSES`] as it takes.
#[rustfmt::skip]
const SIGNATURES: &[(Function, &[Sig])] = {
    use Sig::*;
    &[
        (compare(true, false, false), &[LTInt, LTReal, LTDecimal, LTString, LTTime, LTDuration]),
        (compare(true, true, false), &[LEInt, LEReal, LEDecimal, LEString, LETime, LEDuration]),
        (compare(false, false, true), &[GTInt, GTReal, GTDecimal, GTString, GTTime, GTDuration]),
        (compare(false, true, true), &[GEInt, GEReal, GEDecimal, GEString, GETime, GEDuration]),
        (compare(false, true, false), &[EQInt, EQReal, EQDecimal, EQString, EQTime, EQDuration]),
        (compare(true, false, true), &[NEInt, NEReal, NEDecimal, NEString, NETime, NEDuration]),
        (Function::NullEqual,
            &[NullEQInt, NullEQReal, NullEQDecimal, NullEQString, NullEQTime, NullEQDuration]),
        (Function::In, &[InInt, InReal, InDecimal, InString, InTime, InDuration]),
        (Function::Case, &[CaseWhenInt, CaseWhenReal, CaseWhenDecimal,
            CaseWhenString, CaseWhenTime, CaseWhenDuration]),
        (Function::Coalesce, &[CoalesceInt, CoalesceReal, CoalesceDecimal,
            CoalesceString, CoalesceTime, CoalesceDuration]),
        (Function::IsNull, &[IntIsNull, RealIsNull, DecimalIsNull,
            StringIsNull, TimeIsNull, DurationIsNull, JsonIsNull]),
        (Function::Arithmetic(Operator::Plus), &[PlusInt, PlusReal, PlusDecimal]),
        (Function::Arithmetic(Operator::Minus), &[MinusInt, MinusReal, MinusDecimal]),
        (Function::Arithmetic(Operator::Multiply), &[MultiplyInt, MultiplyReal, MultiplyDecimal]),
        (Function::Negate, &[UnaryMinusInt, UnaryMinusReal, UnaryMinusDecimal]),
        (Function::Not, &[UnaryNotInt, UnaryNotReal, UnaryNotDecimal]),
        (Function::ToReal, &[CastIntAsReal, CastRealAsReal, CastDecimalAsReal]),
    ]
};

/// A signature's function, and the class of its operands.
pub fn look_up(signature: Sig) -> Option<(Function, Class)> {
    match signature {
        Sig::LogicalAnd => Some((Function::And, Class::Int)),
        Sig::LogicalOr => Some((Function::Or, Class::Int)),
        Sig::MultiplyIntUnsigned => Some((Function::MultiplyUnsigned, Class::Int)),
        Sig::DivideDecimal => Some((Function::Divide, Class::Decimal)),
        Sig::CastIntAsDecimal => Some((Function::ToDecimal, Class::Int)),
        Sig::LikeSig => Some((Function::Like, Class::String)),
        _ if let Some(plain) = functions::look_up(signature) => {
            Some((Function::Plain(plain), plain.gives))
        }
        _ => SIGNATURES.iter().find_map(|&(function, signatures)| {
            let position = signatures.iter().position(|&listed| listed == signature)?;
            Some((function, CLASSES[position]))
        }),
    }
}

impl Function {
    /// The class of the argument at `index`, of `count` in all.
    pub fn argument(self, operands: Class, index: usize, count: usize) -> Class {
        match self {
            Self::Case if index.is_multiple_of(2) && index + 1 < count => Class::Int,
            Self::Like if index == 2 => Class::Int,
            Self::Plain(plain) => plain.takes[index.min(plain.takes.len() - 1)],
            _ => operands,
        }
    }

    pub fn result(self, operands: Class) -> Class {
        match self {
            Self::ToReal => Class::Real,
            Self::ToDecimal => Class::Decimal,
            Self::Arithmetic(_)
            | Self::Divide
            | Self::Negate
            | Self::Case
            | Self::Coalesce
            | Self::Plain(_) => operands,
            _ => Class::Int,
        }
    }
}
