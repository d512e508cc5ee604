//! What follows the manuals of Terraform 1.16 and 1.17.

use crate::folder::{APPLY, Folder};
use serde_json::{Value, json};

fn json_of(folder: &Folder, line: &str) -> Value {
    serde_json::from_str(&folder.succeed(line).stdout).unwrap()
}

#[test]
fn a_module_imports_in_each_of_its_instances() {
    let folder = Folder::new(
        "module \"m\" {\nsource = \"./m\"\nfor_each = toset([\"a\", \"b\"])\nid = each.key\n}",
    );
    let module = "variable \"id\" {}\nresource \"terraform_data\" \"it\" {}\nimport {\nto = terraform_data.it\nid = var.id\n}\n";
    folder.write("m/main.tf", module);
    folder.succeed("init");
    folder.succeed(APPLY).says("2 imported, 0 added");
    assert_eq!(
        json_of(
            &folder,
            "state show -json module.m[\"b\"].terraform_data.it"
        )["resource"]["values"]["id"],
        "b"
    );
    folder.write(
        "m/main.tf",
        module.replace("to = terraform_data.it", "to = terraform_data.other"),
    );
    folder.fail("validate").says("import target does not exist");
}

#[test]
fn with_destroy_false_no_object_is_ever_destroyed() {
    let folder = Folder::initialised(
        r#"variable "names" {
          type    = list(string)
          default = ["a", "b"]
        }
        resource "local_file" "kept" {
          count    = length(var.names)
          filename = var.names[count.index]
          content  = "x"
          lifecycle { destroy = false }
        }
        resource "terraform_data" "follower" {
          lifecycle { replace_triggered_by = [local_file.kept[0]] }
        }"#,
    );
    folder.succeed(APPLY);
    folder.succeed("plan -var names=[\"c\"] -out=saved");
    let plan = json_of(&folder, "show -json saved");
    let actions: Vec<_> = plan["resource_changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| &change["change"]["actions"])
        .collect();
    assert_eq!(
        json!(actions),
        json!([["create", "forget"], ["forget"], ["delete", "create"]])
    );
    folder.succeed("apply saved");
    assert_eq!(
        json_of(&folder, "state show -json local_file.kept[0]")["resource"]["values"]["filename"],
        "c"
    );
    folder.succeed("destroy -auto-approve -var names=[\"c\"]");
    assert_eq!(folder.succeed("state list").stdout, "");
    assert!(
        ["a", "b", "c"]
            .iter()
            .all(|name| folder.path(name).exists())
    );
}

#[test]
fn a_store_keeps_an_ephemeral_value_until_its_version_changes() {
    let folder = Folder::initialised("resource \"terraform_data\" \"plain\" {}");
    folder.succeed(APPLY);
    assert!(!folder.read("terraform.tfstate").contains("store"));
    folder.write(
        "store.tf",
        r#"variable "password" { ephemeral = true }
        variable "v" { default = null }
        variable "replace" { default = null }
        resource "terraform_data" "it" {
          store {
            input     = var.password
            sensitive = true
            version   = var.v
            replace   = var.replace
          }
        }
        output "kept" {
          value     = terraform_data.it.store.sensitive_output
          sensitive = true
        }"#,
    );
    folder
        .succeed("plan -var password=planned -var v=1 -out=saved")
        .says("1 to add, 0 to change");
    assert!(
        !String::from_utf8_lossy(&std::fs::read(folder.path("saved")).unwrap()).contains("planned")
    );
    for (line, summary, kept) in [
        ("apply -var password=first saved", "1 added", "first"),
        (
            "apply -auto-approve -var password=second -var v=1",
            "0 added, 0 changed",
            "first",
        ),
        (
            "apply -auto-approve -var password=second -var v=2",
            "0 added, 1 changed",
            "second",
        ),
        (
            "apply -auto-approve -var password=third",
            "0 added, 1 changed",
            "third",
        ),
        (
            "apply -auto-approve -var password=third",
            "0 added, 0 changed",
            "third",
        ),
        (
            "apply -auto-approve -var password=fourth -var replace=true",
            "1 added, 0 changed, 1 destroyed",
            "fourth",
        ),
    ] {
        assert!(
            !folder.succeed(line).says(summary).text().contains(kept),
            "{line}"
        );
        assert_eq!(folder.succeed("output -raw kept").stdout, kept);
    }
    assert!(!folder.succeed("show").text().contains("fourth"));
    folder.write("store.tf", "");
    folder
        .succeed(APPLY)
        .says("0 added, 0 changed, 1 destroyed");
}

#[test]
fn a_store_hides_its_copy_of_a_secret() {
    let folder = Folder::initialised(
        r#"variable "secret" { sensitive = true }
        resource "terraform_data" "whole" {
          store { input = var.secret }
        }
        resource "terraform_data" "part" {
          store { input = { password = var.secret } }
        }
        resource "terraform_data" "plain" {
          store { input = "visible" }
        }
        output "copies" { value = [terraform_data.whole.store.output, terraform_data.part.store.output] }"#,
    );
    for line in [
        "apply -auto-approve -var secret=hunter2",
        "show",
        "output",
        "plan -var secret=hunter3",
        "plan -destroy -var secret=hunter2",
    ] {
        let text = folder.succeed(line).text();
        assert!(!text.contains("hunter"), "{line}: {text}");
    }
    folder.succeed("show").says("visible");
    folder.succeed("plan -detailed-exitcode -var secret=hunter2");
}

#[test]
fn required_providers_take_constant_variables_and_a_saved_plan_keeps_them() {
    let configuration = r#"
        variable "name" {
          const   = true
          default = "absent"
        }
        locals { wanted = ">= 3" }
        terraform {
          required_version = "~> 1.17.0"
          required_providers {
            it = { source = "hashicorp/${var.name}", version = local.wanted }
          }
        }
        resource "null_resource" "a" { provider = it }"#;
    let folder = Folder::new(configuration);
    folder.fail("init").says("hashicorp/absent");
    folder.succeed("init -var name=null").says("hashicorp/null");
    folder.succeed("plan -var name=null -out=saved");
    folder.succeed("apply saved").says("1 added");
    folder.write("main.tf", configuration.replace("const   = true", ""));
    folder.fail("init -var name=null").says("const = true");
    folder.write("main.tf", configuration.replace("~> 1.17.0", ">= 1.18"));
    folder
        .fail("init -var name=null")
        .says("Unsupported Terraform Core version");
}

#[test]
fn tests_mock_and_override_ephemeral_resources() {
    let folder = Folder::new(
        r#"variable "expected" {}
        ephemeral "random_password" "it" {
          length = 8
          lifecycle {
            postcondition {
              condition     = self.result == var.expected
              error_message = "It is another."
            }
          }
        }"#,
    );
    folder.write(
        "main.tftest.hcl",
        r#"mock_provider "random" {
          mock_ephemeral "random_password" { defaults = { result = "mocked" } }
        }
        run "mocked" {
          variables { expected = "mocked" }
        }
        run "overridden" {
          variables { expected = "overridden" }
          override_ephemeral {
            target = ephemeral.random_password.it
            values = { result = "overridden" }
          }
        }
        run "wrong" {
          variables { expected = "other" }
        }"#,
    );
    folder.succeed("init");
    folder.fail("test").says("2 passed, 1 failed");
}
