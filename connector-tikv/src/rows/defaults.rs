//! The values of a column that a row leaves out.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::{Error, Result, Scalar, Zone, eval};
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::{ColumnDefault, ColumnInfo, TypeCode};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::limits::time_step;
use crate::catalog::{Volatile, parse_expression};
use crate::error::FromFormat;

/// The time of a statement, and the zone on whose clocks it reads times.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Clock {
    pub zone: Arc<str>,
    micros: i64,
}

impl Clock {
    pub fn now(zone: Arc<str>) -> Self {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { zone, micros: since.as_micros() as i64 }
    }

    /// `CURRENT_TIMESTAMP`, cut to the column's precision.
    pub fn time_for(&self, column: &ColumnInfo, rows: usize) -> ArrayRef {
        self.time(time_step(&column.field_type), rows)
    }

    fn time(&self, step: i64, rows: usize) -> ArrayRef {
        let times = TimestampMicrosecondArray::from_value(self.micros - self.micros % step, rows);
        Arc::new(times.with_timezone(self.zone.clone()))
    }
}

/// The default, if it is the same for every row. It is not yet of the column's type.
pub(crate) fn constant(column: &ColumnInfo) -> Result<Option<Scalar>> {
    let field_type = &column.field_type;
    Ok(Some(match column.current_default().sdk()? {
        ColumnDefault::Missing if field_type.code == TypeCode::ENUM => 1_u64.into(),
        ColumnDefault::Constant(Datum::Null) => Scalar::null(&DataType::Null),
        ColumnDefault::Constant(Datum::Int(number)) => number.into(),
        ColumnDefault::Constant(Datum::UInt(number)) if !field_type.code.has_date() => {
            number.into()
        }
        ColumnDefault::Constant(_) => {
            let text = Scalar::from(column.default_text().unwrap_or_default());
            // A TIMESTAMP's is stored in UTC.
            if field_type.code.has_date() { text.cast(&field_type.arrow_type())? } else { text }
        }
        _ => return Ok(None),
    }))
}

/// The default of each of so many rows, not yet of the column's type.
pub(crate) fn values(column: &ColumnInfo, clock: &Clock, rows: usize) -> Result<ArrayRef> {
    if let Some(constant) = constant(column)? {
        return constant.repeat(rows);
    }
    let sql = match column.current_default().sdk()? {
        ColumnDefault::CurrentTimestamp => return Ok(clock.time_for(column, rows)),
        ColumnDefault::Expression(sql) => sql,
        _ => return Err(Error::invalid("it has no default, and was not given")),
    };
    let sources = |rows| {
        let each = Volatile::ALL.map(|source| Ok((source.name(), volatile(source, clock, rows)?)));
        Ok::<_, Error>(RecordBatch::try_from_iter(each.into_iter().collect::<Result<Vec<_>>>()?)?)
    };
    let sources = sources(rows)?;
    let expr = parse_expression(&sql, sources.schema_ref() as &Schema, None);
    let refusal =
        |error| Error::unsupported(format!("its default {sql} cannot be computed: {error}"));
    eval::evaluate(&expr.map_err(refusal)?, &sources)
}

fn volatile(source: Volatile, clock: &Clock, rows: usize) -> Result<ArrayRef> {
    let uuids = || (0..rows).map(|_| Uuid::new_v4());
    Ok(match source {
        Volatile::Now => clock.time(1_000_000, rows),
        Volatile::Today => {
            let days = Zone::named(&clock.zone)?.clock(clock.micros).div_euclid(86_400_000_000);
            Arc::new(Date32Array::from_value(days as i32, rows))
        }
        Volatile::Random => {
            Arc::new(Float64Array::from_iter_values((0..rows).map(|_| fastrand::f64())))
        }
        Volatile::Uuid => {
            Arc::new(StringViewArray::from_iter_values(uuids().map(|it| it.to_string())))
        }
        Volatile::UuidBytes => Arc::new(BinaryViewArray::from_iter_values(uuids())),
    })
}
