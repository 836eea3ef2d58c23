//! What processes on this machine have used, as Linux tells it. Elsewhere it is all zero.

use std::fs;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// Linux reports CPU in hundredths of a second.
const TICKS_A_SECOND: f64 = 100.0;

/// Seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cpu {
    pub client: f64,
    pub tikv: f64,
    pub tidb: f64,
}

impl Add for Cpu {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            client: self.client + more.client,
            tikv: self.tikv + more.tikv,
            tidb: self.tidb + more.tidb,
        }
    }
}

impl Sub for Cpu {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        self + Self { client: -less.client, tikv: -less.tikv, tidb: -less.tidb }
    }
}

pub struct Servers {
    tikv: Vec<u32>,
    tidb: Vec<u32>,
}

impl Servers {
    /// Those that run on this machine, or else the one process of an embedded cluster.
    pub fn find(embedded: Option<u32>) -> Self {
        let named = |name: &str| {
            let all = fs::read_dir("/proc").into_iter().flatten().flatten();
            let all = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            all.filter(|pid| read(*pid, "comm").trim() == name).collect()
        };
        match embedded {
            Some(pid) => Self { tikv: vec![pid], tidb: Vec::new() },
            None => Self { tikv: named("tikv-server"), tidb: named("tidb-server") },
        }
    }

    /// So far, by them and by a `client` with its children.
    pub fn cpu(&self, client: Option<u32>) -> Cpu {
        let sum = |pids: &[u32]| pids.iter().map(|pid| cpu(*pid)).sum();
        let client = sum(&client.map(family).unwrap_or_default());
        Cpu { client, tikv: sum(&self.tikv), tidb: sum(&self.tidb) }
    }
}

fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let lists = lists.collect::<Vec<_>>().join(" ");
    let children = lists.split_whitespace().filter_map(|child| child.parse().ok());
    children.flat_map(family).chain([pid]).collect()
}

/// Its own, and that of the children that it has waited for.
fn cpu(pid: u32) -> f64 {
    let stat = read(pid, "stat");
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(11).take(4).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>()
        / TICKS_A_SECOND
}

/// The peak resident sets of a process and its live children, in MiB.
pub fn peak_memory(pid: u32) -> f64 {
    let kibibytes = |pid| {
        let status = read(pid, "status");
        status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<f64>().ok()
    };
    family(pid).into_iter().filter_map(kibibytes).sum::<f64>() / 1024.0
}
