//! Follows `docs/writing-a-connector.md` in a crate of its own, and runs its tests after each step.
//!
//! A block whose first line is a comment with a path is that whole file. A `diff` block that begins
//! `+++ path` changes one.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const GUIDE: &str = include_str!("../../../docs/writing-a-connector.md");

fn patched(mut text: String, hunks: &str) -> String {
    for hunk in hunks.split("@@\n").filter(|hunk| !hunk.is_empty()) {
        let side = |without: char| -> String {
            let lines = hunk.lines().filter(|line| !line.starts_with(without));
            lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect()
        };
        assert_eq!(text.matches(&side('+')).count(), 1, "this does not apply:\n{hunk}");
        text = text.replace(&side('+'), &side('-'));
    }
    text
}

/// Applies a step's blocks, and says whether it had any.
fn follow(step: &str, files: &mut BTreeMap<String, String>) -> bool {
    let before = files.clone();
    for block in step.split("```").skip(1).step_by(2) {
        let [language, first, rest] = block.splitn(3, '\n').collect::<Vec<_>>()[..] else {
            continue;
        };
        let path = first.split_once(' ').map_or("", |(_, path)| path).to_owned();
        match language {
            "diff" => drop(files.insert(path.clone(), patched(files[&path].clone(), rest))),
            "rust" | "toml" => drop(files.insert(path, rest.into())),
            _ => {}
        }
    }
    *files != before
}

fn cargo(folder: &Path, arguments: &[&str]) -> (bool, String) {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("--offline").args(arguments).current_dir(folder);
    cargo.env("CARGO_TARGET_DIR", folder.join("target")).env("CARGO_PROFILE_DEV_DEBUG", "false");
    let output = cargo.env("TESTKIT_TABLE", "support.md").output().unwrap();
    (
        output.status.success(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    )
}

#[test]
fn each_step_of_the_guide_passes_the_testkit_with_no_datafusion() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guide");
    let save = |path: &str, text: &str| {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), text).unwrap();
    };
    save("Cargo.lock", &fs::read_to_string(workspace.join("Cargo.lock")).unwrap());
    save("support.md", "# Above\n\n| Claim | other |\n|---|---|\n| `Read` | no |\n\nBelow.\n");
    let manifest = |text: &str| {
        let local = [("connector-sdk", "sdk"), ("connector-testkit", "connector-testkit")];
        let local = local.iter().fold(text.to_owned(), |text, (name, inner)| {
            let path = workspace.join(inner);
            text.replace(
                &format!("{name} = {{ git = \"URL\""),
                &format!("{name} = {{ path = {path:?}"),
            )
        });
        local + "[workspace]\n[lints.rust]\nwarnings = \"deny\"\n"
    };

    let (mut files, mut passed) = (BTreeMap::new(), Vec::new());
    for step in GUIDE.replace("\r\n", "\n").split("\n## ") {
        if !follow(step, &mut files) {
            continue;
        }
        files.iter().for_each(|(path, text)| save(path, text));
        save("Cargo.toml", &manifest(&files["Cargo.toml"]));
        let (is_green, output) = cargo(&folder, &["test", "--test", "conformance"]);
        assert!(is_green, "step {}:\n{output}", step.lines().next().unwrap());
        passed.push(output.matches("... ok").count());
    }
    assert!(passed.len() >= 4 && passed.is_sorted_by(|a, b| a < b), "checks passed: {passed:?}");

    let (_, tree) = cargo(&folder, &["tree", "--edges", "all"]);
    assert!(tree.contains("connector-testkit") && !tree.contains("datafusion"), "{tree}");
    let table = fs::read_to_string(folder.join("support.md")).unwrap();
    let expected = "# Above\n\n| Claim | logs | other |\n|---|---|---|\n| `Read` | yes | no |\n";
    assert!(
        table.starts_with(expected) && table.ends_with("| Checks failed | 0 |  |\n\nBelow.\n"),
        "{table}"
    );

    // The mistake that the guide invites, and the report that it shows.
    let wrong = files["src/scan.rs"].replace("FilterVerdict::Inexact", "FilterVerdict::Exact");
    save("src/scan.rs", &wrong);
    let (is_green, output) =
        cargo(&folder, &["test", "--test", "conformance", "pushdown::filters"]);
    let report = GUIDE.split("```text\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert!(!is_green && output.contains(report), "{output}");
    assert!(fs::read_to_string(folder.join("support.md")).unwrap() == table);

    // Rust's own harness would find no check, and must not report success.
    save(
        "Cargo.toml",
        &manifest(&files["Cargo.toml"].replace("harness = false", "")).replace("deny", "allow"),
    );
    let (is_green, output) = cargo(&folder, &["test", "--test", "conformance"]);
    assert!(!is_green && output.contains("harness = false"), "{output}");
}
