//! Runs the examples of a page of the manual, in order and in one folder.
//!
//! A block whose first line is `# NAME` is written to that file. In a `console` block, each `$ ` line is run and must
//! succeed. The lines below it must be in its output, in order; `...` stands for the lines that the page leaves out.

use super::neighbours::shell;
use crate::folder::{Folder, Ran};

fn run_examples(folder: Folder, page: &str) {
    let mut commands = 0;
    for (language, body) in page
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.split_once('\n'))
    {
        if let Some((name, _)) = body
            .strip_prefix("# ")
            .and_then(|body| body.split_once('\n'))
        {
            folder.write(name, body);
            continue;
        }
        if language != "console" {
            continue;
        }
        for example in format!("\n{body}").split("\n$ ").skip(1) {
            let (line, expected) = example.split_once('\n').unwrap_or((example, ""));
            let ran = Ran::of(&mut shell(&folder, &format!("({line}) 2>&1"))).exited(0);
            let mut rest = ran.stdout.as_str();
            for part in expected.split("...\n").map(|part| part.trim_matches('\n')) {
                let found = rest.split_once(part);
                rest = found
                    .unwrap_or_else(|| {
                        panic!(
                            "`{line}` does not print:\n{part}\n\nIt prints:\n{}",
                            ran.stdout
                        )
                    })
                    .1;
            }
            commands += 1;
        }
    }
    assert!(commands > 0);
}

#[test]
fn reading_plans() {
    run_examples(
        Folder::new(""),
        include_str!("../../../../../docs/guides/reading-plans.md"),
    );
}

/// Terraform 1.15.5 wrote the state.
#[test]
fn moving() {
    let folder = Folder::new("");
    folder.write(
        "terraform.tfstate",
        include_str!("../../fixtures/moving/terraform.tfstate"),
    );
    run_examples(
        folder,
        include_str!("../../../../../docs/getting-started/switching-from-terraform.md"),
    );
}

#[test]
fn encryption() {
    run_examples(
        Folder::new(""),
        include_str!("../../../../../docs/guides/encryption.md"),
    );
}

#[test]
fn testing_modules() {
    run_examples(
        Folder::new(""),
        include_str!("../../../../../docs/guides/testing-modules.md"),
    );
}

#[test]
fn integrations() {
    run_examples(
        Folder::new(""),
        include_str!("../../../../../docs/guides/integrations.md"),
    );
}
