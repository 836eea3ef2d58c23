//! Trying again, for a bounded time.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Error, ErrorKind, Result};

const FIRST_WAIT: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// The waits between the tries of one request. They double from 2 ms to half a second, unless the
/// error [asks for longer](Error::retry_after).
///
/// ```
/// # use connector_sdk::{Error, Retry};
/// # #[tokio::main] async fn main() -> connector_sdk::Result<()> {
/// let mut answers = [Err(Error::unavailable("too many requests")), Ok(7)].into_iter();
/// let ask = || std::future::ready(answers.next().unwrap());
/// assert_eq!(Retry::new(std::time::Duration::from_secs(30)).run(ask).await?, 7);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Retry {
    budget: Duration,
    first_failure: Option<Instant>,
    wait: Duration,
}

impl Retry {
    /// Gives up `budget` after the first failure.
    pub fn new(budget: Duration) -> Self {
        Self { budget, first_failure: None, wait: FIRST_WAIT }
    }

    /// Calls `attempt` until it gives anything but an `Unavailable` error. It must be safe to
    /// repeat, and have a deadline of its own.
    pub async fn run<T, F>(mut self, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            match attempt().await {
                Err(cause) if cause.kind() == ErrorKind::Unavailable => self.wait(cause).await?,
                ended => return ended,
            }
        }
    }

    /// For loops of your own: gives `cause` back if there is no time for another try.
    pub fn check(&mut self, cause: Error) -> Result<()> {
        let spent = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let asked = cause.asked_wait();
        if spent.saturating_add(asked) >= self.budget {
            let more =
                if asked.is_zero() { String::new() } else { format!(", told to wait {asked:?}") };
            return Err(Error::new(cause.kind(), format!("{cause} (tried for {spent:.1?}{more})")));
        }
        tracing::debug!(%cause, "trying again");
        Ok(())
    }

    /// Like [`Retry::check`], and then waits.
    pub async fn wait(&mut self, cause: Error) -> Result<()> {
        let asked = cause.asked_wait();
        self.check(cause)?;
        // Jitter keeps rivals from meeting again.
        tokio::time::sleep(self.wait.mul_f64(0.5 + fastrand::f64() / 2.0).max(asked)).await;
        self.wait = LONGEST_WAIT.min(self.wait * 2);
        Ok(())
    }
}
