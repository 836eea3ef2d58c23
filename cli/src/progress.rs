//! A write's progress, on standard error if that is a terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use connector_sdk::write::Progress;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A write of fewer rows is over before a bar could be read.
const WORTH_SHOWING: u64 = 10_000;

#[derive(Clone)]
pub(crate) struct Bar {
    bar: ProgressBar,
    /// Whether the style in use is the one with a total.
    has_total: Arc<AtomicBool>,
}

impl Default for Bar {
    fn default() -> Self {
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr())
            .with_style(style(false));
        Self { bar, has_total: Arc::default() }
    }
}

fn style(has_total: bool) -> ProgressStyle {
    let template = if has_total {
        "{msg:28} [{bar:30}] {human_pos}/{human_len}"
    } else {
        "{msg:28} {human_pos} rows"
    };
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}

impl Bar {
    pub fn show(&self, Progress { table, step, rows, total, .. }: Progress) {
        if total.unwrap_or(rows) < WORTH_SHOWING {
            return;
        }
        if self.bar.is_finished() {
            self.bar.reset();
        }
        if self.has_total.swap(total.is_some(), Relaxed) != total.is_some() {
            self.bar.set_style(style(total.is_some()));
        }
        self.bar.update(|state| {
            state.set_len(total.unwrap_or(rows));
            state.set_pos(rows);
        });
        self.bar.set_message(format!("{table}: {step}"));
    }

    pub fn clear(&self) {
        if !self.bar.message().is_empty() && !self.bar.is_finished() {
            self.bar.finish_and_clear();
        }
    }
}
