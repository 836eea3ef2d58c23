//! The kit catches each of many connectors that have one bug, in the check that should.
//!
//! Each is the memory connector behind a wrapper. With no bug the wrapper passes every check, and
//! so a failure is the bug's.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bugs;
mod catalog;
mod filters;
mod numbers;
mod reader;
mod scan;
mod write;

use std::process::ExitCode;

use connector_testkit::{Check, Outcome, Subject, checks, serve_if_worker};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use bugs::{ALSO, BUGS, Bug};

fn subject(bug: Bug, check: &str) -> Subject {
    match check {
        "partitions::another_process" => {
            Subject::new(&format!("{bug:?}"), move || async move { Ok(numbers::Numbers(bug)) })
        }
        _ => {
            let (is_trimmed, has_namespaces) =
                (check == "types::trimmed", check == "ddl::namespaces");
            let start = move || catalog::Broken::new(bug, is_trimmed, has_namespaces);
            Subject::new("wrapped", move || async move { Ok(start()) })
        }
    }
}

fn is_caught(bug: Bug, check: &Check, words: &str) -> Result<Completion, Failed> {
    match subject(bug, &check.name()).check(check) {
        Outcome::Failed(failure) => {
            let report = failure.to_string();
            if std::env::var_os("SHOW_REPORTS").is_some() {
                println!("{bug:?}\n{report}");
            }
            let is_about_it = report.replace(check.contract(), "").contains(words);
            if is_about_it {
                Ok(Completion::Completed)
            } else {
                Err(format!("no `{words}` in:\n{report}").into())
            }
        }
        Outcome::Skipped(reason) if !cfg!(feature = "sql") && check.name().starts_with("sql::") => {
            Ok(Completion::ignored_with(reason))
        }
        missed => Err(format!("{missed:?}").into()),
    }
}

fn main() -> ExitCode {
    serve_if_worker(
        &[Bug::Control, Bug::PartitionPointsIntoMemory]
            .map(|bug| subject(bug, "partitions::another_process")),
    );
    let mut trials = Vec::new();
    let cases: Vec<_> =
        BUGS.iter().copied().chain(ALSO.iter().map(|&(bug, name)| (bug, name, ""))).collect();
    for &(bug, name, words) in &cases {
        let check = checks().into_iter().find(|check| check.name() == name).expect(name);
        trials.push(Trial::ignorable_test(format!("{name}::catches::{bug:?}"), move || {
            is_caught(bug, &check, words)
        }));
    }
    for check in
        checks().into_iter().filter(|check| cases.iter().any(|(_, name, _)| *name == check.name()))
    {
        trials.push(Trial::ignorable_test(
            format!("{}::passes_with_no_bug", check.name()),
            move || match subject(Bug::Control, &check.name()).check(&check) {
                Outcome::Passed => Ok(Completion::Completed),
                Outcome::Skipped(reason)
                    if !cfg!(feature = "sql") && check.name().starts_with("sql::") =>
                {
                    Ok(Completion::ignored_with(reason))
                }
                Outcome::Failed(failure) => Err(failure.into()),
                skipped => Err(format!("{skipped:?}").into()),
            },
        ));
    }
    trials.push(Trial::test("a_failure_is_shrunk_and_explained", || {
        let check = checks().into_iter().find(|check| check.name() == "pushdown::combinations");
        let Outcome::Failed(failure) = subject(Bug::LimitBeforeFilter, "").check(&check.unwrap())
        else {
            return Err("it passed".into());
        };
        let wanted = include_str!("shrunk.txt");
        // Another seed finds another case.
        let is_default =
            ["TESTKIT_SEED", "TESTKIT_QUERIES"].iter().all(|it| std::env::var_os(it).is_none());
        if failure.to_string() == wanted || !is_default { Ok(()) } else { Err(failure.into()) }
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
