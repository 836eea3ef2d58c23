//! The commit protocol, stepped through with a fault at each step, for every kind of write.

use connector_sdk::write::{JointWrite, LocalHost};
use connector_sdk::{Context, ErrorKind};

use super::partitions::keeps_secrets;
use super::scenario::{self, Scenario};
use crate::data::Lines;
use crate::lab::{Lab, Trouble};
use crate::outcome::{Checked, During, broke, described, skip};
use crate::{Claim, Fault};

suite! { "writes":
    invisible_before_commit [Atomic] "Nothing of a write is visible before its commit",
    errors_surface [] "A write whose input or task fails ends with an error",
    failed_input [Atomic] "A write whose input fails changes nothing, and can be run again",
    failed_task [Atomic] "A write changes nothing if a task of any stage fails, and can be run again",
    lost_message [Atomic] "An abort undoes a task whose message it never got",
    no_leftovers [Atomic] "Once a write has committed or aborted, it holds nothing",
    unknown_outcome [Atomic] "When a commit's request or reply is lost, the write happens once or not at all, and only OutcomeUnknown leaves it open which",
    no_finish [Atomic] "A write stands even if what follows its commit never runs",
    retried_attempts [Retries] "A commit publishes only the attempts whose messages it gets",
    rival_attempts [Retries] "Two attempts at one task may run at once, and only the chosen one counts",
    late_attempts [Retries] "An attempt that runs after the commit changes nothing",
    no_secrets [] "Specs, messages and receipts hold no secret",
    another_process [OtherProcesses] "Workers in other processes run a write's tasks as this one does",
    joint_commit [Append, JointWrites] "Writes to several tables become visible together, or abort together",
}

async fn invisible_before_commit(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |Scenario { place, job, before, after }| {
        let (mut write, mut stage) = (job.start(), 0);
        while write.step().await.is_some() {
            place.holds(format!("after the tasks of stage {stage}"), &before).await?;
            stage += 1;
        }
        write.end().await?;
        place.holds("after the commit", &after).await
    })
    .await
}

/// Runs the write with `trouble`, requires an error, and says whether its last stage was reached.
async fn fails(scenario: &Scenario, case: &str, trouble: Trouble) -> Checked<bool> {
    let (ended, seen) = scenario.job.clone().with(trouble).watch().await;
    match ended {
        Ok(_) => Err(broke(case, "an error", "success")),
        Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
            Err(broke(case, "an abort", described(&error)))
        }
        Err(_) => Ok(seen.reached_last_stage),
    }
}

async fn errors_surface(lab: &Lab) -> Checked {
    for (case, trouble) in
        [("a failed input", Trouble::InputFails), ("a failed task", Trouble::TaskFails(0))]
    {
        scenario::for_each(lab, async |scenario| {
            fails(&scenario, case, trouble.clone()).await.map(drop)
        })
        .await?;
    }
    Ok(())
}

/// Troubles each stage in turn, and calls `then` after each abort.
async fn abort_each_stage(
    scenario: &Scenario,
    (what, trouble): (&str, fn(usize) -> Trouble),
    then: impl AsyncFn(&str) -> Checked,
) -> Checked {
    for stage in 0..MOST_STAGES {
        let case = format!("after {what} in stage {stage}");
        let was_last = fails(scenario, &case, trouble(stage)).await?;
        then(&case).await?;
        if was_last {
            break;
        }
    }
    Ok(())
}

const MOST_STAGES: usize = 16;
const FAILED_TASK: (&str, fn(usize) -> Trouble) = ("a failed task", Trouble::TaskFails);
const LOST_MESSAGE: (&str, fn(usize) -> Trouble) = ("a lost message", Trouble::MessageLost);

async fn aborts(lab: &Lab, trouble: (&str, fn(usize) -> Trouble)) -> Checked {
    scenario::for_each(lab, async |scenario| {
        let is_unchanged = async |case: &str| scenario.place.holds(case, &scenario.before).await;
        abort_each_stage(&scenario, trouble, is_unchanged).await?;
        scenario.completes("the same write, run again", scenario.job.clone()).await
    })
    .await
}

async fn failed_input(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |scenario| {
        fails(&scenario, "a failed input", Trouble::InputFails).await?;
        scenario.place.holds("after the abort", &scenario.before).await?;
        scenario.completes("the same write, run again", scenario.job.clone()).await
    })
    .await
}

async fn failed_task(lab: &Lab) -> Checked {
    aborts(lab, FAILED_TASK).await
}

async fn lost_message(lab: &Lab) -> Checked {
    aborts(lab, LOST_MESSAGE).await
}

async fn no_leftovers(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |scenario| {
        let is_clean = async |case: &str| scenario.place.is_clean(case).await;
        is_clean("after the table was filled").await?;
        for trouble in [FAILED_TASK, LOST_MESSAGE] {
            abort_each_stage(&scenario, trouble, is_clean).await?;
        }
        scenario.job.clone().with(Trouble::Retried).run().await?;
        is_clean("after a commit").await
    })
    .await
}

async fn unknown_outcome(lab: &Lab) -> Checked {
    let mut untried = Vec::new();
    for fault in [Fault::CommitReplyLost, Fault::CommitRequestLost] {
        let checked = scenario::for_each(lab, async |Scenario { place, job, before, after }| {
            let mut write = job.start();
            write.until_commit().await;
            let is_injected = place.fixture.inject(fault).await?;
            match write.end().await {
                _ if !is_injected => skip("the fixture cannot lose a commit's request or reply"),
                Ok(_) => place.holds("after success", &after).await,
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    let has_happened =
                        !Lines::of(&place.rows().await?).without(&Lines::of(&before)).is_empty();
                    place
                        .holds("after OutcomeUnknown", if has_happened { &after } else { &before })
                        .await
                }
                Err(error) => place.holds(format!("after {}", described(&error)), &before).await,
            }
        });
        match checked.await.during(format!("{fault:?}")) {
            Err(crate::outcome::Stop::Skip(reason)) => untried.push(reason),
            checked => checked?,
        }
    }
    if let [reason, _] = &untried[..] { skip(reason) } else { Ok(()) }
}

async fn no_finish(lab: &Lab) -> Checked {
    let has_finish = std::cell::Cell::new(false);
    scenario::for_each(lab, async |Scenario { place, job, after, .. }| {
        let (ended, seen) = job.with(Trouble::NoFinish).watch().await;
        ended?;
        has_finish.set(has_finish.get() || seen.has_finish);
        place.holds("after the commit alone", &after).await
    })
    .await?;
    if has_finish.get() { Ok(()) } else { skip("nothing follows its commits") }
}

async fn succeeds(lab: &Lab, trouble: Trouble) -> Checked {
    scenario::for_each(lab, async |scenario| {
        scenario.completes("after the commit", scenario.job.clone().with(trouble.clone())).await
    })
    .await
}

async fn retried_attempts(lab: &Lab) -> Checked {
    succeeds(lab, Trouble::Retried).await
}

async fn rival_attempts(lab: &Lab) -> Checked {
    succeeds(lab, Trouble::Rivals).await
}

async fn late_attempts(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |Scenario { place, job, after, .. }| {
        let (ended, seen) = job.with(Trouble::Stragglers).watch().await;
        ended?;
        futures::future::join_all(seen.stragglers).await;
        place.holds("after the late attempts", &after).await
    })
    .await
}

async fn no_secrets(lab: &Lab) -> Checked {
    if lab.claims.secrets.is_empty() {
        return skip("the fixture names no secret");
    }
    scenario::for_each(lab, async |Scenario { job, .. }| {
        let (ended, seen) = job.watch().await;
        ended?;
        seen.envelopes
            .iter()
            .try_for_each(|sent| keeps_secrets(lab, sent.kind(), &sent.to_bytes()?))
    })
    .await
}

async fn another_process(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |scenario| {
        let trouble = Trouble::Elsewhere(scenario.place.elsewhere()?);
        scenario.completes("after the commit", scenario.job.clone().with(trouble)).await
    })
    .await
}

async fn joint_commit(lab: &Lab) -> Checked {
    let mut all = vec![Scenario::of(lab, Claim::Append).await?];
    if lab.shares_a_catalog() {
        all.push(Scenario::of(lab, Claim::Append).await?);
    }
    let holds = async |case: &str, is_after: bool| {
        for Scenario { place, before, after, .. } in &all {
            place.holds(case, if is_after { after } else { before }).await?;
        }
        Checked::Ok(())
    };
    let (host, no_offer) = (LocalHost::default(), || broke("", "joint writes", "no offer"));
    // Gives the writes with their tasks done, or the error of the last, which has `trouble`.
    let stage = async |trouble: Trouble| {
        let catalog = all[0].place.catalog.as_ref().ok_or_else(no_offer)?;
        let transaction = catalog.begin(&Context::default()).await?;
        let mut joint = Ok(JointWrite::new(transaction.joint_writes().ok_or_else(no_offer)?)?);
        for (number, Scenario { place, job, .. }) in all.iter().enumerate() {
            let trouble = if number + 1 == all.len() { trouble.clone() } else { Trouble::None };
            let job = job.clone().with(trouble).through(&transaction.table(&place.name).await?);
            let (write, rows) = job.plan(true).await?;
            joint = joint?.add(&host, write, rows).await.map(|(joint, _)| joint);
            holds(&format!("after the tasks of write {}", number + 1), false).await?;
        }
        Checked::Ok(joint)
    };
    stage(Trouble::None).await??.abort().await?;
    holds("after an abort", false).await?;
    if stage(Trouble::InputFails).await?.is_ok() {
        return Err(broke("a failed input", "an error", "success"));
    }
    holds("after the last write has failed", false).await?;
    stage(Trouble::None).await??.commit(&host).await?;
    holds("after the commit", true).await
}
