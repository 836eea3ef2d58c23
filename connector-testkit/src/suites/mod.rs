//! The checks, suite by suite.

/// A suite's `checks()`. Each line is a function of the module, the claims that it needs, of which
/// the last is the one that it is about, and its contract.
macro_rules! suite {
    ($suite:literal: $($check:ident [$($needs:ident),*] $contract:literal,)*) => {
        pub(super) fn checks() -> Vec<crate::Check> {
            vec![$(crate::Check::new(
                $suite,
                stringify!($check),
                &[$(crate::Claim::$needs),*],
                $contract,
                |lab| Box::pin($check(lab)),
            )),*]
        }
    };
}

mod cancellation;
mod catalog;
mod changes;
mod claims;
mod ddl;
mod modes;
mod partitions;
mod pushdown;
mod reports;
mod rivals;
mod scenario;
mod sql;
mod streaming;
mod types;
mod writes;

use std::sync::Arc;

use futures::future::LocalBoxFuture;

use crate::Claim;
use crate::lab::Lab;
use crate::outcome::{Checked, skip};

/// More rows than a batch or a page usually has, in each of a few partitions.
const MANY_ROWS: usize = 27_000;

type Run = dyn for<'a> Fn(&'a Lab) -> LocalBoxFuture<'a, Checked> + Send + Sync;

/// One contract, and a way to see whether a connector keeps it.
#[derive(Clone)]
pub struct Check {
    suite: &'static str,
    name: &'static str,
    needs: &'static [Claim],
    contract: &'static str,
    run: Arc<Run>,
}

impl Check {
    fn new(
        suite: &'static str,
        name: &'static str,
        needs: &'static [Claim],
        contract: &'static str,
        run: impl for<'a> Fn(&'a Lab) -> LocalBoxFuture<'a, Checked> + Send + Sync + 'static,
    ) -> Self {
        Self { suite, name, needs, contract, run: Arc::new(run) }
    }

    /// `suite::check`.
    pub fn name(&self) -> String {
        format!("{}::{}", self.suite, self.name)
    }

    /// What a connector must do to pass.
    pub fn contract(&self) -> &'static str {
        self.contract
    }

    /// Whether passing shows that `claim` works.
    pub(crate) fn proves(&self, claim: Claim) -> bool {
        self.needs.last() == Some(&claim)
    }

    /// Whether failing shows that it does not.
    pub(crate) fn can_refute(&self, claim: Claim) -> bool {
        self.proves(claim) || (self.suite, self.name) == (claims::SUITE, claim.name())
    }

    pub(crate) async fn run(&self, lab: &Lab) -> Checked {
        match self.needs.iter().rfind(|claim| !lab.has(**claim)) {
            Some(claim) => skip(format!("{claim:?} is not claimed")),
            None => (self.run)(lab).await,
        }
    }
}

/// Every check that there is.
pub fn checks() -> Vec<Check> {
    let suites = [
        claims::checks,
        catalog::checks,
        ddl::checks,
        types::each_type,
        types::checks,
        partitions::checks,
        pushdown::checks,
        reports::checks,
        modes::checks,
        writes::checks,
        rivals::checks,
        changes::checks,
        streaming::checks,
        cancellation::checks,
        sql::checks,
    ];
    suites.into_iter().flat_map(|suite| suite()).collect()
}
