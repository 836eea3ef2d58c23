//! The example programs give what they say.

use std::process::Command;

fn output(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_application_with_no_engine_totals_orders() {
    assert_eq!(output(env!("CARGO_BIN_EXE_no_engine"), &[]), "Lima: 40.00\nOslo: 42.75\n");
}

#[test]
fn the_shell_joins_its_own_connector_with_tikv() {
    let sql = "CREATE TABLE visits (planet VARCHAR(9), rovers INT);
               INSERT INTO visits VALUES ('Mars', 6);
               SELECT moon, rovers FROM space.sun.planets JOIN visits ON planet = name";
    let printed = output(env!("CARGO_BIN_EXE_shell"), &["--format", "csv", "-e", sql]);
    assert_eq!(printed, "moon,rovers\nPhobos,6\n");
}
