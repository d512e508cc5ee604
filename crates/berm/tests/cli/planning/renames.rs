//! The `moved` blocks that a plan suggests. Pasted into the configuration, they must keep the objects.

use super::planned;
use crate::folder::Folder;

/// Applies `before`, and gives the folder with `after` in it and the blocks that its plan suggests.
fn suggestion(before: &str, after: &str) -> (Folder, String) {
    let folder = Folder::initialised(before);
    folder.succeed("apply -auto-approve");
    folder.write("main.tf", after);
    let ran = folder.succeed("plan");
    let text = ran.stdout + &ran.stderr;
    let blocks = text
        .split("moved {")
        .skip(1)
        .map(|rest| format!("moved {{{}}}\n", rest.split_once('}').unwrap().0));
    (folder, blocks.collect())
}

#[test]
fn a_renamed_resource_is_kept_by_the_suggested_blocks() {
    let config = |name: &str| {
        format!(
            r#"resource "terraform_data" "{name}" {{ {} }}"#,
            "count = 2"
        )
    };
    let with_other = |name: &str, input: &str| {
        format!(
            "{}\nresource \"terraform_data\" \"{name}_other\" {{ input = \"{input}\" }}",
            config(name)
        )
    };
    let (folder, blocks) = suggestion(&with_other("old", "a"), &with_other("new", "b"));
    folder.write("moved.tf", blocks);
    assert_eq!(
        planned(&folder, ""),
        ["create new_other", "delete old_other"]
    );
}

#[test]
fn a_shifted_list_is_kept_by_the_suggested_keys() {
    let config = |names: &str| {
        format!(
            "locals {{ names = {names} }}\nresource \"terraform_data\" \"user\" {{\n count = length(local.names)\n triggers_replace = local.names[count.index]\n}}"
        )
    };
    let (folder, blocks) = suggestion(
        &config(r#"["a", "b", "c", "d"]"#),
        &config(r#"["a", "c", "d"]"#),
    );
    folder.write("moved.tf", blocks);
    folder.write("main.tf", "resource \"terraform_data\" \"user\" {\n for_each = toset([\"a\", \"c\", \"d\"])\n triggers_replace = each.key\n}");
    assert_eq!(planned(&folder, ""), ["delete user[1]"]);
}

#[test]
fn no_block_is_suggested_for_what_is_replaced_with_its_parent() {
    let config = |edition: &str, names: &str| {
        format!(
            r#"
            locals {{ names = {names} }}
            resource "terraform_data" "parent" {{ triggers_replace = "{edition}" }}
            resource "terraform_data" "child" {{
              count            = length(local.names)
              input            = local.names[count.index]
              triggers_replace = terraform_data.parent.id
            }}"#
        )
    };
    let before = config("first", r#"["a", "b"]"#);
    let (_, blocks) = suggestion(&before, &config("first", r#"["b"]"#));
    assert!(
        blocks.contains("from = terraform_data.child[1]"),
        "{blocks}"
    );
    let (_, blocks) = suggestion(&before, &config("second", r#"["b"]"#));
    assert_eq!(blocks, "");
}

#[test]
fn no_block_is_suggested_for_a_renamed_child_of_a_replaced_parent() {
    let config = |edition: &str, name: &str| {
        format!(
            r#"
            resource "terraform_data" "parent" {{ triggers_replace = "{edition}" }}
            resource "terraform_data" "{name}" {{ triggers_replace = terraform_data.parent.id }}"#
        )
    };
    let before = config("first", "old");
    let (_, blocks) = suggestion(&before, &config("first", "new"));
    assert!(blocks.contains("from = terraform_data.old"), "{blocks}");
    let (_, blocks) = suggestion(&before, &config("second", "new"));
    assert_eq!(blocks, "");
}

#[test]
fn a_sensitive_value_never_becomes_a_key() {
    let config = |names: &str| {
        format!(
            "locals {{ names = {names} }}\nresource \"terraform_data\" \"user\" {{\n count = length(local.names)\n triggers_replace = sensitive(local.names[count.index])\n}}"
        )
    };
    let (_, blocks) = suggestion(&config(r#"["gone", "hunter2"]"#), &config(r#"["hunter2"]"#));
    assert!(
        blocks.contains("from = terraform_data.user[1]") && !blocks.contains("hunter2"),
        "{blocks}"
    );
}

#[test]
fn an_instance_that_keeps_its_position_gets_a_key_too() {
    let config = |users: &str| {
        let block = "resource \"terraform_data\" \"user\" {\n count = length(local.users)";
        format!("locals {{ users = {users} }}\n{block}\n input = local.users[count.index]\n}}")
    };
    let (_, blocks) = suggestion(
        &config(r#"["a", "b", "c"]"#),
        &config(r#"["changed", "c"]"#),
    );
    let sources: Vec<&str> = blocks
        .lines()
        .filter_map(|line| line.trim().strip_prefix("from = "))
        .collect();
    assert_eq!(
        sources,
        ["terraform_data.user[0]", "terraform_data.user[2]"]
    );
}
