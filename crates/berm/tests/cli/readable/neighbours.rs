//! The programs that run berm or read what it writes.

use crate::folder::{Folder, Ran};
use std::process::Command;

/// A shell that finds berm, Terragrunt and Conftest, with none of the caller's settings for them, such as telemetry.
pub fn shell(folder: &Folder, line: &str) -> Command {
    let neighbours = std::path::Path::new(concat!(env!("BERM_TEST_TOOLS"), "/neighbours/bin"));
    assert!(
        neighbours.join("terragrunt").exists(),
        "Terragrunt is not installed; run `cargo xtask test`"
    );
    let own = std::path::Path::new(env!("CARGO_BIN_EXE_berm"))
        .parent()
        .unwrap();
    let mut shell = folder.program("sh");
    let is_setting = |name: &String| {
        ["TG_", "TERRAGRUNT_", "OTEL_", "CONFTEST_"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    for name in std::env::vars().map(|(name, _)| name).filter(is_setting) {
        shell.env_remove(name);
    }
    shell
        .env(
            "PATH",
            format!("{}:{}:/usr/bin:/bin", own.display(), neighbours.display()),
        )
        .env("HOME", folder.path("home"));
    shell.envs([
        ("TG_TF_PATH", "berm"),
        ("TG_NON_INTERACTIVE", "true"),
        ("TG_NO_COLOR", "true"),
    ]);
    shell.envs([
        ("TG_TELEMETRY_TRACE_EXPORTER", "none"),
        ("TG_TELEMETRY_METRIC_EXPORTER", "none"),
    ]);
    shell.args(["-c", line]);
    shell
}

#[test]
fn terragrunt_takes_a_stack_through_its_life() {
    let folder = Folder::new("");
    let module = r#"
        variable "name" { type = string }
        resource "random_pet" "it" { prefix = var.name }
        output "name" { value = random_pet.it.id }"#;
    folder.write("module/main.tf", module);
    let unit = |rest: &str| {
        let state = r#"remote_state {
              backend  = "local"
              generate = { path = "backend.tf", if_exists = "overwrite" }
              config   = { path = "${get_terragrunt_dir()}/state.json" }
            }"#;
        format!(
            "terraform {{ source = \"../../module\" }}\nterraform_version_constraint = \">= 1.5\"\n{state}\n{rest}\n"
        )
    };
    folder.write(
        "live/first/terragrunt.hcl",
        unit(r#"inputs = { name = "first" }"#),
    );
    let second = r#"dependency "first" {
          config_path  = "../first"
          mock_outputs = { name = "mock" }
        }
        inputs = { name = dependency.first.outputs.name }"#;
    folder.write("live/second/terragrunt.hcl", unit(second));
    let run = |place: &str, line: &str| {
        Ran::of(&mut shell(
            &folder,
            &format!("cd {place} && terragrunt {line}"),
        ))
    };
    run("live/first", "init").exited(0);
    run("live/second", "plan -detailed-exitcode")
        .exited(2)
        .says(r#"prefix = "mock""#)
        .says("Plan: 1 to add");
    run("live", "run --all apply")
        .exited(0)
        .says("Apply complete! Resources: 1 added");
    let [first, second] =
        ["live/first", "live/second"].map(|unit| run(unit, "output -raw name").exited(0).stdout);
    assert!(
        first.starts_with("first-") && second.starts_with(&first),
        "{first} {second}"
    );
    run("live", "run --all -- plan -detailed-exitcode")
        .exited(0)
        .says("No changes.");
    run("live", "run --all destroy")
        .exited(0)
        .says("Destroy complete! Resources: 1 destroyed.");
    assert!(!folder.read("live/second/state.json").contains("random_pet"));
}

#[test]
fn conftest_passes_and_refuses_plans() {
    let folder = Folder::initialised(
        "variable \"port\" {}\nresource \"terraform_data\" \"rule\" { input = var.port }",
    );
    let policy = r#"package main
        deny contains change.address if {
          some change in input.resource_changes
          "create" in change.change.actions
          change.change.after.input == "22"
        }"#;
    folder.write("policy/ports.rego", policy);
    let judge = |port: u16| {
        folder.succeed(&format!("plan -var port={port} -out=plan"));
        Ran::of(&mut shell(
            &folder,
            "berm show -json plan > plan.json && conftest test --no-color plan.json",
        ))
    };
    judge(443).exited(0).says("1 passed");
    judge(22)
        .exited(1)
        .says("FAIL - plan.json - main - terraform_data.rule");
}

#[test]
fn the_version_is_told_as_each_caller_expects() {
    let folder = Folder::new("");
    let own = folder.succeed("version").stdout;
    assert!(own.starts_with(concat!(
        "berm v",
        env!("CARGO_PKG_VERSION"),
        ", compatible with Terraform v1.15.5\non "
    )));
    for line in ["-version", "--version", "-v", "-chdir=. -version"] {
        assert_eq!(
            folder.succeed(line).stdout,
            format!("berm v1.15.5-compatible\n{own}")
        );
    }
    let json = folder
        .succeed("version -json")
        .says(r#""terraform_version": "1.15.5""#)
        .says(r#""format_version": "1.0""#)
        .stdout;
    assert_eq!(folder.succeed("-version -json").stdout, json);
    for (name, first) in [
        ("terraform", "Terraform v1.15.5"),
        ("terraform1.15.5", "Terraform v1.15.5"),
        ("tofu", "OpenTofu v1.11.5"),
    ] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_berm"), folder.path(name)).unwrap();
        let run = |words: &[&str]| {
            Ran::of(folder.program(folder.path(name)).args(words))
                .exited(0)
                .stdout
        };
        assert_eq!(
            [run(&["version"]), run(&["-version"])],
            [(); 2].map(|()| format!("{first}\n{own}"))
        );
        assert_eq!(run(&["version", "-json"]), json);
    }
}
