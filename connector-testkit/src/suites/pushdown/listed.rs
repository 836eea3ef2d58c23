//! Requests that try one pushdown at a time, on every value of a column, whatever the seed.

use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::expr::{
    Aggregation, Comparison, Expr, Function, Measure, SortKey, Unbound, call, lit,
};
use connector_sdk::scan::ScanRequest;
use connector_sdk::{Result, Scalar};

use super::sample::Sample;
use crate::data::values::PATTERNS;

pub(super) const COMPARISONS: [Comparison; 7] = {
    use Comparison::*;
    [Eq, Lt, GtEq, NotEq, LtEq, Gt, NullSafeEq]
};

pub(super) const FUNCTIONS: [Function; 5] =
    [Function::Count, Function::Min, Function::Max, Function::Sum, Function::Average];

/// Leaves out a condition whose types do not go together.
fn filtering(schema: &Schema, conditions: Vec<Unbound>) -> Vec<ScanRequest> {
    let bound = conditions.iter().filter_map(|condition| condition.bind_filter(schema).ok());
    bound
        .map(|filter| ScanRequest { filters: filter.into_conjuncts(), ..Default::default() })
        .collect()
}

pub(super) fn filters(sample: &Sample, column: usize) -> Vec<ScanRequest> {
    let (c, constants) = (|| sample.column(column), sample.constants(column));
    let compare = |op, value: &Scalar| Expr::Compare(op, c().into(), lit(value.clone()).into());
    let mut all =
        vec![c().is_null(), !c().is_null(), c().eq(c()), c().lt(sample.column(0)), c(), !c()];
    // Every value meets equality and an order. Every operator meets a value and NULL, in each form.
    for (number, value) in constants.iter().enumerate() {
        all.extend(
            [
                Comparison::Eq,
                [Comparison::Lt, Comparison::GtEq, Comparison::LtEq, Comparison::Gt][number % 4],
            ]
            .map(|op| compare(op, value)),
        );
    }
    let at = |number: usize| &constants[number.min(constants.len() - 1)];
    let (low, middle, high, null) = (at(0), at(1), at(4), at(usize::MAX));
    for (op, value) in COMPARISONS.into_iter().flat_map(|op| [(op, middle), (op, null)]) {
        let flipped = Expr::Compare(op, lit(value.clone()).into(), c().into());
        all.extend([compare(op, value), !compare(op, value), flipped]);
    }
    for list in [vec![low], vec![high, low, high], vec![middle, null], constants.iter().collect()] {
        let listed = c().is_in(list.into_iter().cloned());
        all.extend([listed.clone(), !listed]);
    }
    for (a, b) in [(low, high), (high, low), (middle, middle)] {
        let (from, to) = (compare(Comparison::GtEq, a), compare(Comparison::LtEq, b));
        all.extend([from.clone().and(to.clone()), !from.clone().and(to.clone()), from.or(to)]);
    }
    all.extend([
        compare(Comparison::Eq, low).or(c().is_null()),
        !compare(Comparison::Gt, null).or(compare(Comparison::Eq, low)),
    ]);
    // Every name here is that of one of the SDK's functions.
    let called = |name, arguments: Vec<_>| call(name, arguments).unwrap_or_else(|_| c());
    let chosen = Expr::Case(vec![(compare(Comparison::Gt, low), c())], lit(null.clone()).into());
    all.extend(
        [chosen, called("coalesce", vec![c(), lit(low.clone())])]
            .map(|it| it.lt_eq(lit(middle.clone()))),
    );
    let data_type = sample.rows.column(column).data_type();
    if data_type.is_string() {
        all.extend(PATTERNS.iter().map(|pattern| c().like(*pattern)));
        all.extend(["a%", "%"].map(|pattern| !c().like(pattern)));
        all.extend(["length", "char_length"].map(|name| called(name, vec![c()]).eq(lit(2))));
        all.push(called("left", vec![c(), lit(1)]).eq(lit("a")));
        all.extend(["lower", "upper", "rtrim"].map(|name| called(name, vec![c()]).eq(c())));
    }
    if matches!(data_type, DataType::Date32 | DataType::Timestamp(..)) {
        all.extend(
            ["year", "month", "day", "hour"].map(|name| called(name, vec![c()]).gt(lit(12))),
        );
    }
    if data_type.is_numeric() {
        let two = || lit(2);
        let results =
            [c() + two(), two() - c(), c() * two(), c() / two(), c() % two(), two() / c()];
        all.extend(results.map(|result| result.gt(lit(0))));
    }
    filtering(sample.rows.schema_ref(), all)
}

/// Equality on the second column with a range of the first, as for a key of both.
pub(super) fn key_prefixes(sample: &Sample) -> Vec<ScanRequest> {
    let (id, first) = (|| sample.column(0), || sample.column(1));
    let mut all = Vec::new();
    for (row, op) in (0..sample.rows.num_rows()).step_by(3).zip(COMPARISONS.into_iter().cycle()) {
        let at = |column: usize| Scalar::at(sample.rows.column(column), row).ok().map(lit);
        if let (Some(id_value), Some(first_value)) = (at(0), at(1)) {
            let of_id = Expr::Compare(op, id().into(), id_value.into());
            all.extend(
                [first().eq(first_value.clone()), first().gt_eq(first_value)]
                    .map(|f| f.and(of_id.clone())),
            );
        }
    }
    filtering(sample.rows.schema_ref(), all)
}

pub(super) fn columns(sample: &Sample) -> Vec<ScanRequest> {
    let names: Vec<_> =
        sample.rows.schema_ref().fields().iter().map(|f| f.name().clone()).collect();
    let each = names.iter().map(|name| vec![name.clone()]);
    let every_other = |first| names.iter().skip(first).step_by(2).rev().cloned().collect();
    let lists = [vec![], every_other(0), every_other(1), names.clone()].into_iter().chain(each);
    lists.map(|list| ScanRequest { columns: Some(list), ..Default::default() }).collect()
}

pub(super) fn limits(sample: &Sample) -> Vec<ScanRequest> {
    let count = sample.rows.num_rows();
    let limits =
        [1, 0, 2, 7, count / 2, count.saturating_sub(1), count, count + 1, 1 << 32, usize::MAX];
    limits.map(|limit| ScanRequest { limit: Some(limit), ..Default::default() }).into()
}

pub(super) fn aggregation(
    schema: &Schema,
    groups: &[Unbound],
    measures: &[Measure<String>],
) -> Result<Aggregation> {
    let aggregation = Aggregation {
        groups: groups.iter().map(|group| group.bind(schema)).collect::<Result<_>>()?,
        measures: measures.iter().map(|measure| measure.bind(schema)).collect::<Result<_>>()?,
    };
    aggregation.schema().map(|_| aggregation)
}

fn aggregating(
    sample: &Sample,
    groups: &[Unbound],
    measures: &[Measure<String>],
) -> Option<ScanRequest> {
    let aggregation = aggregation(sample.rows.schema_ref(), groups, measures).ok()?;
    Some(ScanRequest { aggregation: Some(aggregation), ..Default::default() })
}

/// The functions that mean something for the column. Text can be summed, but only as numbers.
pub(super) fn functions(sample: &Sample, column: usize) -> &'static [Function] {
    if sample.rows.column(column).data_type().is_numeric() { &FUNCTIONS } else { &FUNCTIONS[..3] }
}

pub(super) fn aggregates(sample: &Sample, column: usize) -> Vec<ScanRequest> {
    let (c, count) = (sample.column(column), Measure::count_rows());
    let mut measures = vec![vec![count.clone()]];
    for function in functions(sample, column) {
        measures.push(vec![Measure::new(*function, c.clone())]);
        measures.push(vec![Measure { distinct: true, ..Measure::new(*function, c.clone()) }]);
    }
    measures.push(vec![
        Measure::new(Function::Max, c.clone()),
        count,
        Measure::new(Function::Min, sample.column(0)),
    ]);
    let mut all = vec![aggregating(sample, std::slice::from_ref(&c), &[])];
    for groups in [vec![], vec![c.clone()]] {
        all.extend(measures.iter().map(|measures| aggregating(sample, &groups, measures)));
    }
    all.push(aggregating(sample, &[c.is_null(), sample.column(0)], &measures[1]));
    all.into_iter().flatten().collect()
}

fn sorting(sample: &Sample, keys: &[SortKey<String>], limit: usize) -> Option<ScanRequest> {
    let order =
        keys.iter().map(|key| key.bind(sample.rows.schema_ref()).ok()).collect::<Option<_>>()?;
    Some(ScanRequest { order, limit: Some(limit), ..Default::default() })
}

pub(super) fn top_n(sample: &Sample, column: usize) -> Vec<ScanRequest> {
    let (count, mut all) = (sample.rows.num_rows(), Vec::new());
    for (descending, nulls_first) in [(false, true), (true, false), (false, false), (true, true)] {
        let key = SortKey { expr: sample.column(column), descending, nulls_first };
        all.extend(
            [1, count / 3, count + 1]
                .map(|limit| sorting(sample, std::slice::from_ref(&key), limit)),
        );
        all.extend(
            [sample.column(0).asc(), sample.column(0).desc()]
                .map(|then| sorting(sample, &[key.clone(), then], 2)),
        );
    }
    all.extend([0, usize::MAX].map(|limit| sorting(sample, &[sample.column(column).asc()], limit)));
    all.into_iter().flatten().collect()
}

/// A few requests with large answers, each with the kind of offer that it is about.
pub(super) fn large(sample: &Sample) -> Vec<(&'static str, ScanRequest)> {
    let (schema, count) = (sample.rows.schema_ref(), sample.rows.num_rows());
    let mut all = vec![
        ("limit", Some(ScanRequest { limit: Some(count / 2 + 1), ..Default::default() })),
        ("columns", Some(ScanRequest { columns: Some(vec![]), ..Default::default() })),
    ];
    for column in sample.comparable().into_iter().take(2) {
        let (c, stored) = (sample.column(column), sample.stored(column));
        let filters =
            stored.into_iter().take(1).map(|value| c.clone().not_eq(lit(value))).collect();
        all.push(("filter", filtering(schema, filters).pop()));
        all.push(("top-n", sorting(sample, &[c.clone().desc()], count / 3 + 1)));
        all.push(("aggregate", aggregating(sample, &[c], &[Measure::count_rows()])));
    }
    all.into_iter().filter_map(|(kind, request)| Some((kind, request?))).collect()
}
