//! The whole program, at a small scale and with no peers.

#![cfg(test)]

use std::process::Command;

#[test]
fn without_a_cluster_it_says_so_and_our_interfaces_agree_with_the_limits() {
    let workloads = ["scan", "bulk-indexed", "load-plain", "json-update"];
    let output = Command::new(env!("CARGO_BIN_EXE_connector-benches"))
        .args(["--scale", "0.01", "--runs", "1"])
        .args(workloads)
        .output()
        .unwrap();
    let (table, log) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(output.status.success(), "{log}");
    assert!(
        table.contains("These figures are not TiKV's") && log.contains("tispark is skipped"),
        "{log}"
    );
    for line in ["scan | rust", "bulk-indexed | limit", "load-plain | limit", "json-update | shell"]
    {
        assert!(table.contains(&format!("| {line} | 1 |")), "{line} is not in {table}");
    }
}
