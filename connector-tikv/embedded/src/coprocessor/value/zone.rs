//! The request's time zone. Only fixed offsets are known.

use connector_tikv_format::codec::DateTime;
use connector_tikv_wire::dag::DAGRequest;

const DAY_SECONDS: u64 = 24 * 60 * 60;

#[derive(Clone, Copy)]
pub struct Zone {
    offset_micros: i64,
}

impl Zone {
    pub const UTC: Self = Self { offset_micros: 0 };

    /// A name wins over an offset.
    pub fn of(request: &DAGRequest) -> Option<Self> {
        let seconds = request.time_zone_offset();
        match request.time_zone_name() {
            "" if seconds.unsigned_abs() < DAY_SECONDS => {
                Some(Self { offset_micros: seconds * 1_000_000 })
            }
            "UTC" => Some(Self::UTC),
            _ => None,
        }
    }

    /// Moves a packed time from UTC into this zone.
    #[inline]
    pub fn local(self, packed: u64) -> u64 {
        shift(packed, self.offset_micros)
    }

    /// Moves a packed time from this zone into UTC.
    pub fn utc(self, packed: u64) -> u64 {
        shift(packed, -self.offset_micros)
    }
}

/// A zero date stays as it is.
#[inline]
fn shift(packed: u64, micros: i64) -> u64 {
    if micros == 0 {
        return packed;
    }
    let instant = DateTime::from_packed(packed).to_micros();
    instant.and_then(|at| DateTime::from_micros(at + micros)).map_or(packed, DateTime::to_packed)
}
