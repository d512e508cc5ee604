use super::commands::messages;
use crate::folder::{APPLY, Folder, Ran};
use serde_json::json;

#[test]
fn under_terraforms_name_the_lines_are_those_that_wrappers_match() {
    let configuration = |name: &str| {
        format!(
            "resource \"local_file\" \"f\" {{\n filename = \"f\"\n content = \"x\"\n}}\n\
             resource \"terraform_data\" \"{name}\" {{ triggers_replace = local_file.f.id }}\n"
        )
    };
    let folder = Folder::initialised(&configuration("old"));
    folder.succeed(APPLY);
    std::fs::remove_file(folder.path("f")).unwrap();
    folder.write(
        "main.tf",
        configuration("new") + "moved {\n from = terraform_data.old\n to = terraform_data.new\n}",
    );
    for (name, product) in [
        ("terraform", "Terraform"),
        ("tofu", "OpenTofu"),
        ("berm", "berm"),
    ] {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_berm"), folder.path(name)).unwrap();
        let run = |command| {
            Ran::of(folder.program(folder.path(name)).arg(command))
                .exited(0)
                .stdout
        };
        let text = run("init") + &run("plan");
        for line in [
            format!("\n{product} has been successfully initialized!\n"),
            format!("\nNote: Objects have changed outside of {product}\n"),
            "\nUnless you have made equivalent changes to your configuration".to_owned(),
            format!("\n{product} will perform the following actions:\n"),
            "  # terraform_data.new must be replaced\n  # (moved from terraform_data.old)\n"
                .to_owned(),
        ] {
            assert!(text.contains(&line), "{line:?} is not in:\n{text}");
        }
    }
}

#[test]
fn a_failed_check_warns_once_with_the_values_that_are_no_secret() {
    let folder = Folder::initialised(
        r#"variable "v" { default = { a = "x", l = [1, 2] } }
        variable "key" {
          default   = { inner = "hunter2" }
          sensitive = true
        }
        resource "terraform_data" "a" {}
        check "c" {
          assert {
            condition     = var.v.a == var.key.inner || length(var.v.l) > 3
            error_message = "no"
          }
        }"#,
    );
    let text = folder.succeed(APPLY).says("= var.v.a is \"x\"").text();
    assert_eq!(
        text.matches("Check block assertion failed").count(),
        1,
        "{text}"
    );
    let all = messages(&folder.succeed("plan -json").stdout);
    let warning = all
        .iter()
        .find(|message| message["type"] == "diagnostic")
        .unwrap();
    let expected = json!([
        { "traversal": "var.key.inner", "statement": "has a sensitive value" },
        { "traversal": "var.v.a", "statement": "is \"x\"" },
        { "traversal": "var.v.l", "statement": "is tuple with 2 elements" },
    ]);
    assert_eq!(warning["diagnostic"]["snippet"]["values"], expected);
}

#[test]
fn an_error_in_an_expression_gives_the_values_on_its_line() {
    let folder = Folder::initialised(
        r#"locals {
          names = ["a"]
          other = "elsewhere"
        }
        resource "terraform_data" "a" {
          count            = 2
          input            = local.names[count.index]
          triggers_replace = local.other
        }"#,
    );
    let ran = folder
        .fail("plan")
        .says("count.index is 1")
        .says("local.names is tuple with 1 element");
    assert!(!ran.stderr.contains("elsewhere"));
    for argument in ["count", "for_each"] {
        let block = format!("resource \"terraform_data\" \"a\" {{ {argument} = local.n }}");
        folder.write("main.tf", format!("locals {{ n = \"many\" }}\n{block}"));
        folder.fail("plan").says("local.n is \"many\"");
    }
}

#[test]
fn the_apply_of_a_saved_plan_streams_its_changes_first() {
    let folder = Folder::initialised("resource \"terraform_data\" \"a\" {}");
    folder.succeed("plan -out=saved");
    let all = messages(&folder.succeed("apply -json saved").stdout);
    let kinds: Vec<_> = all
        .iter()
        .map(|message| message["type"].as_str().unwrap())
        .collect();
    assert_eq!(
        kinds,
        [
            "version",
            "planned_change",
            "apply_start",
            "apply_complete",
            "change_summary",
            "outputs"
        ]
    );
}

#[test]
fn a_check_that_the_plan_cannot_decide_warns_unless_the_apply_follows_unasked() {
    let folder = Folder::initialised(
        r#"resource "terraform_data" "a" {}
        check "c" {
          assert {
            condition     = terraform_data.a.id != "x"
            error_message = "no"
          }
        }"#,
    );
    for (line, warnings) in [
        ("validate", 0),
        ("plan", 1),
        ("plan -refresh-only", 1),
        ("plan -destroy", 0),
        ("refresh", 1),
        ("apply -input=false", 1),
        (APPLY, 0),
        ("plan", 0),
    ] {
        let text = crate::folder::Ran::of(&mut folder.berm(line)).text();
        let warning = "Warning: Check block assertion known after apply";
        assert_eq!(text.matches(warning).count(), warnings, "{line}: {text}");
    }
}

#[test]
fn an_error_in_a_template_file_gives_its_variables_that_are_no_secret() {
    let folder = Folder::initialised(
        r#"locals { a = templatefile("t", { n = "abc", key = sensitive("hunter2"), far = 1 }) }"#,
    );
    folder.write("t", "${far}\n${n + 1} ${key}\n");
    let text = folder
        .fail("plan")
        .says("= key has a sensitive value = n is \"abc\"")
        .text();
    assert!(
        !text.contains("hunter2") && !text.contains("far is"),
        "{text}"
    );
}

#[test]
fn a_diagnostic_names_the_block_that_it_is_in() {
    let folder = Folder::initialised("resource \"terraform_data\" \"a\" {\n  input = 1 + \"x\"\n}");
    let block = "resource \"terraform_data\" \"a\"";
    folder.fail("validate").says(&format!("= in {block}"));
    let report: serde_json::Value =
        serde_json::from_str(&folder.fail("validate -json").stdout).unwrap();
    assert_eq!(report["diagnostics"][0]["snippet"]["context"], block);
}

#[test]
fn only_the_destroy_command_ends_its_stream_without_outputs() {
    let folder = Folder::initialised("output \"o\" { value = 1 }");
    for (command, last) in [("destroy", "change_summary"), ("apply -destroy", "outputs")] {
        folder.succeed(APPLY);
        let all = messages(
            &folder
                .succeed(&format!("{command} -auto-approve -json"))
                .stdout,
        );
        assert_eq!(all.last().unwrap()["type"], last);
    }
}
