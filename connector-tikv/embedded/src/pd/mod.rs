//! The placement driver: timestamps, the map of regions, and safe points.

pub mod calls;
mod clock;
mod regions;
mod safe_points;

pub use clock::{Clock, physical};
pub use regions::{Region, RegionInfo, Regions, TIFLASH_STORE, encode_key};
pub use safe_points::SafePoints;
