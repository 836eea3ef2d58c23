//! What a table's definition demands of its rows. No I/O.
//!
//! | Module | Job |
//! |---|---|
//! | `cast`, `limits` | Make a value what its column stores, as MySQL's strict mode does |
//! | `defaults` | The values of columns that are left out |
//! | `generated` | Generated columns, and the hidden ones of expression indexes |
//! | `placement` | The partition that a row belongs in |
//! | `rules` | All of these together, for whole rows |
//! | `batches` | Picking rows out of batches |

pub(crate) mod batches;
pub(crate) mod cast;
pub(crate) mod defaults;
mod generated;
mod limits;
mod placement;
mod rules;

pub(crate) use generated::Generated;
pub(crate) use placement::{Placer, Rule, constant, numbers};
pub(crate) use rules::{Rules, UNNUMBERED};
