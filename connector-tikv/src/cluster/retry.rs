//! Waiting between tries, for a bounded time.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use connector_sdk::{Error, Result};
use tokio::time::Instant;

const FIRST_WAIT: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Retry {
    budget: Duration,
    first_failure: Option<Instant>,
    wait: Duration,
}

impl Retry {
    pub fn new(budget: Duration) -> Self {
        Self { budget, first_failure: None, wait: FIRST_WAIT }
    }

    /// Gives `cause` back if the time for retries has run out.
    pub fn check(&mut self, cause: Error) -> Result<()> {
        let spent = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        if spent >= self.budget {
            return Err(Error::new(cause.kind(), format!("{cause} (tried for {spent:.1?})")));
        }
        tracing::debug!(%cause, "trying again");
        Ok(())
    }

    /// Like [`Retry::check`], and then waits, longer each time.
    pub async fn wait(&mut self, cause: Error) -> Result<()> {
        self.check(cause)?;
        // Jitter keeps rivals from meeting again.
        tokio::time::sleep(self.wait / 2 + self.wait * (random() % 100) as u32 / 200).await;
        self.wait = LONGEST_WAIT.min(self.wait * 2);
        Ok(())
    }
}

pub(super) fn random() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
