//! Checks as the tests of a program, each on a thread and a runtime of its own.

mod support_table;
pub(crate) mod worker;

use std::process::ExitCode;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use connector_sdk::{Error, Result};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use libtest_mimic::{Arguments, Completion, Trial};
use parking_lot::Mutex;

pub use worker::serve_if_worker;

use crate::lab::Lab;
use crate::outcome::{Checked, During, Stop, broke};
use crate::{Check, Claims, Fixture, Outcome, checks};

/// Planning SQL recurses, and an unoptimised build takes much stack for each level.
const STACK_BYTES: usize = 32 << 20;
const CLEANUP_PATIENCE: Duration = Duration::from_secs(60);

type Start = dyn Fn() -> LocalBoxFuture<'static, Result<Arc<dyn Fixture>>> + Send + Sync;

/// A named way to start fixtures. [`conformance!`](crate::conformance) makes these.
#[derive(Clone)]
pub struct Subject {
    pub(crate) name: String,
    pub(crate) start: Arc<Start>,
}

impl Subject {
    /// Each call of `start` must give a fixture that shares no table with any other.
    pub fn new<F: Fixture, S>(name: &str, start: impl Fn() -> S + Send + Sync + 'static) -> Self
    where
        S: Future<Output = Result<F>> + 'static,
    {
        let start = move || start().map(|started| Ok(Arc::new(started?) as _)).boxed_local();
        Self { name: name.into(), start: Arc::new(start) }
    }

    /// Runs one check, and waits for it. A panic or a hang in the connector is a failure.
    pub fn check(&self, check: &Check) -> Outcome {
        self.check_noting(check, Arc::default())
    }

    fn check_noting(&self, check: &Check, claims: Arc<Mutex<Option<Claims>>>) -> Outcome {
        let (subject, own) = (self.clone(), check.clone());
        let ended = Settings::from_environment().map_err(Stop::from).and_then(|settings| {
            on_own_thread(settings.timeout + 2 * CLEANUP_PATIENCE, async move || {
                let started = within(settings.timeout, Lab::start(subject, settings)).await;
                let lab = started.during("starting the fixture")?;
                *claims.lock() = Some(lab.claims.clone());
                let checked = within(settings.timeout, own.run(&lab)).await;
                let stopped = within(CLEANUP_PATIENCE, lab.stop()).await.during("cleaning up");
                if matches!(checked, Err(Stop::Fail(_))) { checked } else { stopped.and(checked) }
            })
        });
        match ended {
            Ok(()) => Outcome::Passed,
            Err(Stop::Skip(reason)) => Outcome::Skipped(reason),
            Err(Stop::Fail(mut failure)) => {
                if failure.contract.is_empty() {
                    failure.contract = check.contract().into();
                }
                Outcome::Failed(*failure)
            }
        }
    }
}

/// What the environment may change.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub seed: u64,
    pub queries: usize,
    pub timeout: Duration,
}

impl Settings {
    fn from_environment() -> Result<Self> {
        let number = |name: &str, default: u32| match std::env::var(name) {
            Ok(text) => text.parse::<u32>().map_err(|_| {
                Error::invalid(format!("{name} must be a number up to {}, not '{text}'", u32::MAX))
            }),
            Err(_) => Ok(default),
        };
        Ok(Self {
            seed: number("TESTKIT_SEED", 0)?.into(),
            queries: number("TESTKIT_QUERIES", 600)? as usize,
            timeout: Duration::from_secs(number("TESTKIT_TIMEOUT", 300)?.into()),
        })
    }
}

fn hung(limit: Duration) -> Stop {
    broke("", format!("an end within {limit:?} (TESTKIT_TIMEOUT)"), "a call that never returned")
}

async fn within<T>(limit: Duration, work: impl Future<Output = Checked<T>>) -> Checked<T> {
    let work = std::panic::AssertUnwindSafe(work).catch_unwind();
    tokio::time::timeout(limit, work).await.map_err(|_| hung(limit))?.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(broke("", "no panic", format!("a panic: {text}")))
    })
}

/// The outer limit is for a connector that blocks its thread, where no timer can interrupt it.
fn on_own_thread(limit: Duration, work: impl AsyncFnOnce() -> Checked + Send + 'static) -> Checked {
    let runtime = runtime()?;
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let ended = runtime.block_on(work());
        runtime.shutdown_timeout(Duration::from_secs(1));
        let _ = sender.send(ended);
    });
    thread.map_err(Error::from)?;
    receiver.recv_timeout(limit).map_err(|_| hung(limit))?
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    Ok(builder.worker_threads(4).thread_stack_size(STACK_BYTES).enable_all().build()?)
}

/// Runs every check of each subject, with the arguments and the output of Rust's own test harness.
pub fn run(subjects: &[Subject]) -> ExitCode {
    serve_if_worker(subjects);
    let (mut trials, mut runs) = (Vec::new(), Vec::new());
    for subject in subjects {
        let run = support_table::Run::new(&subject.name);
        for check in checks() {
            let (subject, run) = (subject.clone(), run.clone());
            let name = format!("{}::{}", subject.name, check.name());
            trials.push(Trial::ignorable_test(name, move || {
                let outcome = subject.check_noting(&check, run.claims.clone());
                run.outcomes.lock().push((check, outcome.clone()));
                match outcome {
                    Outcome::Passed => Ok(Completion::Completed),
                    Outcome::Skipped(reason) => Ok(Completion::ignored_with(reason)),
                    Outcome::Failed(failure) => Err(failure.into()),
                }
            }));
        }
        runs.push(run);
    }
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials);
    if let Some(path) = std::env::var_os("TESTKIT_TABLE")
        && let Err(error) = support_table::update(path.as_ref(), &runs)
    {
        eprintln!("cannot write the support table to {}: {error}", path.display());
        return ExitCode::FAILURE;
    }
    conclusion.exit_code()
}
