//! Functions that choose one of their arguments.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::kernels::{cmp, zip::zip};
use arrow::compute::{is_not_null, is_null, nullif};
use arrow::datatypes::DataType;

use super::Takes::Any;
use super::{Body, Builtin, function};
use crate::eval::{self, Operand};
use crate::{Error, Result};

pub(super) const ALL: &[Builtin] = &[
    function(
        &["coalesce", "ifnull"],
        1..=usize::MAX,
        &[Any],
        Body::Whole(|types, _| common_type(types), coalesce),
    ),
    function(
        &["greatest"],
        2..=usize::MAX,
        &[Any],
        Body::Whole(compared_type, |arguments, to| extreme(arguments, to, true)),
    ),
    function(
        &["least"],
        2..=usize::MAX,
        &[Any],
        Body::Whole(compared_type, |arguments, to| extreme(arguments, to, false)),
    ),
];

/// The type of a value that may be any of `types`: the widest, or text if they are of several kinds.
pub fn common_type(types: &[DataType]) -> Result<DataType> {
    let has = |kind: fn(&DataType) -> bool| types.iter().any(kind);
    let (text, time) = (has(DataType::is_string), has(DataType::is_temporal));
    let number = has(|data_type| data_type.is_numeric() || *data_type == DataType::Boolean);
    match [text, time, number].into_iter().filter(|kind| *kind).count() {
        _ if has(DataType::is_binary) => Ok(DataType::BinaryView),
        2.. => Ok(DataType::Utf8View),
        _ => compared_type(types, None),
    }
}

fn compared_type(types: &[DataType], _second: Option<i64>) -> Result<DataType> {
    if types.iter().any(DataType::is_string)
        && !types.iter().all(|data_type| data_type.is_string() || data_type.is_null())
    {
        return Err(Error::unsupported(
            "text cannot be mixed with other types here; CAST one of them",
        ));
    }
    eval::comparison_type(&types.iter().cloned().map(Operand::Varying).collect::<Vec<_>>())
}

/// Folds the arguments from the left, keeping the value so far where `keeps` says.
fn choose(
    arguments: &[ArrayRef],
    to: &DataType,
    keeps: impl Fn(&ArrayRef, &ArrayRef) -> Result<BooleanArray>,
) -> Result<ArrayRef> {
    arguments[1..].iter().try_fold(eval::cast(&arguments[0], to)?, |kept, next| {
        let next = eval::cast(next, to)?;
        Ok(if to.is_null() { kept } else { zip(&keeps(&kept, &next)?, &kept, &next)? })
    })
}

fn coalesce(arguments: &[ArrayRef], to: &DataType) -> Result<ArrayRef> {
    choose(arguments, to, |kept, _| Ok(is_not_null(kept)?))
}

fn extreme(arguments: &[ArrayRef], to: &DataType, greatest: bool) -> Result<ArrayRef> {
    let beats = if greatest { cmp::gt_eq } else { cmp::lt_eq };
    let best = choose(arguments, to, |kept, next| Ok(beats(kept, next)?))?;
    arguments.iter().try_fold(best, |best, argument| Ok(nullif(&best, &is_null(argument)?)?))
}
