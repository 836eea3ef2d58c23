//! The `connector-sql` program, as a user runs it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use crate::support::recording;

fn program(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_connector-sql"));
    command
        .args(arguments)
        .env_remove("TIDB_URL")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Whether it succeeded, and its standard output and error.
fn run(arguments: &[&str], input: &str) -> (bool, String, String) {
    let mut child = program(arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(arguments: &[&str]) -> Self {
        let mut process = program(&[&["serve"], arguments].concat()).spawn().unwrap();
        let address =
            BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn each_format_prints_only_results_on_standard_output() {
    let sql = "CREATE TABLE t (id INT PRIMARY KEY, s TEXT); INSERT INTO t VALUES (1, '数;'), (20, NULL); SELECT * FROM t ORDER BY id";
    let table = "+----+------+\n| id | s    |\n+----+------+\n|  1 | 数;  |\n| 20 | NULL |\n+----+------+\n";
    let formats = [
        ("table", table),
        ("csv", "id,s\n1,数;\n20,\\N\n"),
        ("json", "{\"id\":1,\"s\":\"数;\"}\n{\"id\":20,\"s\":null}\n"),
    ];
    for (format, expected) in formats {
        let (succeeded, out, err) = run(&["--format", format, "-e", sql], "");
        assert_eq!((succeeded, out.as_str()), (true, expected));
        assert!(err.starts_with("2 rows written"), "{err}");
    }
}

#[test]
fn the_first_error_stops_a_script() {
    let script =
        "\u{feff}SELECT 1 AS a; -- it's a comment; still\r\nSELECT * FROM missing;\r\nSELECT 2;";
    let expected =
        (false, "a\n1\n".to_string(), "error: table test.missing does not exist\n".to_string());
    assert_eq!(run(&["--format", "csv"], script), expected);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    assert_eq!(run(&["--format", "csv", "-f", file.path().to_str().unwrap()], ""), expected);
}

#[test]
fn a_script_goes_on_when_nobody_reads_its_output() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().display().to_string();
    let mut child = program(&["--data", &data]).spawn().unwrap();
    drop((child.stdout.take(), child.stderr.take()));
    let script = "CREATE TABLE t (n INT); INSERT INTO t VALUES (1); SELECT * FROM t; INSERT INTO t VALUES (2)";
    child.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(run(&["--data", &data, "--format", "csv"], "SELECT SUM(n) AS n FROM t").1, "n\n3\n");
}

#[test]
fn a_chain_of_operators_runs_up_to_its_limit_and_is_refused_past_it() {
    let chain = |terms: usize| {
        let terms: Vec<_> = (0..terms).map(|n| format!("a > {n}")).collect();
        format!(
            "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); SELECT a FROM t WHERE {}",
            terms.join(" OR ")
        )
    };
    assert_eq!(run(&["--format", "csv"], &chain(1001)).1, "a\n1\n");
    assert!(run(&[], &chain(50_000)).2.ends_with(
        "error: a statement can chain 1000 operators; IN and VALUES take longer lists\n"
    ));
}

#[test]
fn a_wrong_address_is_named() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap().to_string();
    let closed =
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for (address, cause) in [
        (silent.as_str(), "no answer"),
        (closed.as_str(), "refused"),
        ("no port", "is not a host:port"),
    ] {
        let (succeeded, out, err) = run(&["--pd", address, "-e", "SELECT 1"], "");
        assert!(!succeeded && out.is_empty() && err.lines().count() == 1, "{err}");
        assert!(err.contains(address) && err.contains(cause), "{err}");
    }
}

#[test]
fn a_data_folder_keeps_commits_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("db").display().to_string();
    let server = Server::start(&["--data", &data]);
    let script =
        "CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2); BEGIN; INSERT INTO t VALUES (3);";
    let (succeeded, _, err) = run(&["--pd", &server.address], script);
    assert!(!succeeded && err.contains("BEGIN had no COMMIT"), "{err}");
    drop(server);
    let (_, out, err) = run(
        &[
            "--data",
            &data,
            "--format",
            "csv",
            "-e",
            "INSERT INTO t VALUES (4); SELECT SUM(n) AS total FROM t",
        ],
        "",
    );
    assert_eq!(out, "total\n7\n", "{err}");
}

#[test]
fn a_damaged_data_folder_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (data, journal) = (folder.path().to_str().unwrap(), folder.path().join("journal.redb"));
    assert!(run(&["--data", data], "CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('precious')").0);
    let mut bytes = std::fs::read(&journal).unwrap();
    while let Some(at) = bytes.windows(8).position(|text| text == b"precious") {
        bytes[at] = b'P';
    }
    for damaged in [bytes, Vec::new()] {
        std::fs::write(&journal, damaged).unwrap();
        let (succeeded, out, err) = run(&["--data", data], "SHOW TABLES");
        assert!(!succeeded && out.is_empty() && err.contains(data), "{err}");
    }
}

#[test]
fn serve_loads_a_snapshot_whose_ddl_is_tidbs() {
    let server = Server::start(&["--load", recording("snapshot.txt.gz").to_str().unwrap()]);
    let script = "USE basic; INSERT INTO no_key VALUES (9, 'z'); SELECT COUNT(*) AS n FROM no_key; DROP TABLE no_key;";
    let (succeeded, out, err) = run(&["--pd", &server.address, "--format", "csv"], script);
    assert_eq!((succeeded, out.as_str()), (false, "n\n5\n"));
    assert!(err.contains("TiDB owns this cluster"), "{err}");
}

/// The demo fails if an answer changes with pushdown off.
#[test]
fn the_demo_loads_and_runs_all_queries_against_another_process() {
    let server = Server::start(&[]);
    let (succeeded, out, err) =
        run(&["--pd", &server.address, "demo", "--scale", "0.01", "--all"], "");
    assert!(succeeded, "{err}");
    assert!(out.starts_with("Loaded 86,805 rows"), "{out}");
    assert_eq!(out.matches("Pushdown saved").count(), 22);
    let (succeeded, _, err) = run(&["--pd", &server.address, "demo", "--scale", "0.02"], "");
    assert!(!succeeded && err.contains("holds another scale"), "{err}");
}

#[test]
fn a_job_reports_its_counts_and_then_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let job = [
        "--data",
        folder.path().to_str().unwrap(),
        "--format",
        "csv",
        "--job-id",
        "nightly",
        "--memory-limit",
        "64MiB",
    ];
    let script = "CREATE TABLE t (id INT PRIMARY KEY, n INT);
        INSERT INTO t VALUES (1, 1), (1, 1) ON DUPLICATE KEY UPDATE n = n + 1; SELECT n FROM t";
    for note in ["2 rows: 1 inserted, 1 updated", "Skipped: an earlier run"] {
        let (succeeded, printed, notes) = run(&job, script);
        assert!(succeeded && printed == "n\n2\n" && notes.contains(note), "{printed}{notes}");
    }
}
