//! The examples give what they say.

#[test]
fn the_examples_run() {
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_connector-examples")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "city,sum(total)\nLima,40.00\nOslo,42.75\nSUM(square)\n385\n"
    );
}
