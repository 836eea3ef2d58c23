//! The results, as a Markdown table.

use crate::measure::{Measured, Run};
use crate::protocol::Contender;

pub fn heading() {
    println!(
        "Medians, in seconds. A ratio is to the workload's first line; TiDB's is to its commit point.\n"
    );
    println!(
        "| Workload | By | Runs | Time | Commit point | Ratio | Client CPU | TiKV CPU | TiDB CPU | Peak MiB |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
}

pub fn workload(name: &str, all: &[Measured]) {
    let Some(ours) = all.first() else { return };
    for Measured { contender, runs, memory } in all {
        let of = |figure: fn(&Run) -> f64| median(runs, figure);
        let (seconds, committed) = (of(|run| run.seconds), of(|run| run.committed));
        let base = match contender {
            Contender::Tidb => median(&ours.runs, |run| run.committed),
            _ => median(&ours.runs, |run| run.seconds),
        };
        let cells = [
            format!("{seconds:.3}"),
            if committed < seconds { format!("{committed:.3}") } else { String::new() },
            format!("{:.2}", seconds / base),
            shown(of(|run| run.cpu.client), 2),
            shown(of(|run| run.cpu.tikv), 2),
            shown(of(|run| run.cpu.tidb), 2),
            shown(*memory, 0),
        ];
        println!("| {name} | {} | {} | {} |", contender.name(), runs.len(), cells.join(" | "));
    }
}

/// Nothing was seen of a server on another machine.
fn shown(figure: f64, digits: usize) -> String {
    if figure > 0.0 { format!("{figure:.digits$}") } else { String::new() }
}

fn median(runs: &[Run], figure: fn(&Run) -> f64) -> f64 {
    let mut figures: Vec<_> = runs.iter().map(figure).collect();
    figures.sort_by(f64::total_cmp);
    let at = |place: usize| figures.get(place).copied().unwrap_or_default();
    at(figures.len() / 2).midpoint(at(figures.len().saturating_sub(1) / 2))
}
