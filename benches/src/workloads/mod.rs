//! What is measured.

mod breadth;
mod targets;

use std::path::Path;

use crate::Result;
use crate::protocol::{Contender, Job};

#[derive(Default)]
pub struct Workload {
    pub name: String,
    /// The others are compared with the first.
    pub contenders: Vec<Contender>,
    /// The TPC-H tables that it reads.
    pub tables: Vec<&'static str>,
    /// Scripts that are not timed.
    pub before: String,
    pub before_each: String,
    pub after: String,
    /// The ids at which table `t` is to have regions start.
    pub splits: Option<Vec<i64>>,
    pub jobs: Vec<Job>,
    /// Queries of table `t`, which all contenders must leave the same.
    pub written: Option<Vec<String>>,
}

impl Workload {
    fn new(name: impl Into<String>, contenders: &[Contender], jobs: Vec<Job>) -> Self {
        Self { name: name.into(), contenders: contenders.into(), jobs, ..Self::default() }
    }
}

fn query(sql: impl Into<String>) -> Job {
    Job::Query { sql: sql.into() }
}

/// The nth key of `orders`, which has eight of every thirty-two.
fn order_key(nth: i64) -> i64 {
    nth / 8 * 32 + nth % 8
}

/// Files that workloads need go into `folder`.
pub fn all(scale: f64, folder: &Path) -> Result<Vec<Workload>> {
    Ok(targets::all(scale, folder)?.into_iter().chain(breadth::all(scale)).collect())
}
