//! Setting a backend up, its workspaces, and moving from one to another.

use super::servers::EMULATOR;
use super::shared_state::{Kind, SharedState, fresh, initialised};
use crate::folder::APPLY;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

const NAMED: &str =
    "resource \"terraform_data\" \"a\" {}\noutput \"name\" { value = terraform.workspace }\n";

#[test]
fn each_workspace_has_a_state_of_its_own() {
    for kind in [Kind::DynamoDb, Kind::Postgres] {
        let place = SharedState::new(kind);
        let folder = place.checkout(NAMED);
        let other = place.checkout(NAMED);
        folder.succeed("workspace new blue");
        assert_eq!(
            other.succeed("workspace list").stdout,
            "* default\n  blue\n\n"
        );
        other.fail("workspace new blue").says("already exists");
        folder.succeed(APPLY).says("1 added");
        other.succeed(APPLY).says("1 added");
        assert_eq!(folder.succeed("output -raw name").stdout, "blue");
        assert_eq!(
            EMULATOR.get(&format!("env:/blue/{}", place.name)).status == 200,
            kind == Kind::DynamoDb
        );
        other.fail("workspace delete blue").says("still has 1");
        other.succeed("workspace delete -force blue");
        assert_eq!(other.succeed("workspace list").stdout, "* default\n\n");
        other.succeed("workspace new blue");
        other.succeed("plan").says("1 to add");
    }
    SharedState::new(Kind::Http)
        .checkout(NAMED)
        .fail("workspace new blue")
        .says("only the default workspace");
}

#[test]
fn keys_are_those_that_terraform_uses() {
    let mut place = SharedState::new(Kind::LockFile);
    place.arguments = place
        .arguments
        .replace(&place.name, &format!("./{}", place.name))
        + "workspace_key_prefix = \"\"\n";
    let folder = place.checkout(NAMED);
    assert!(
        place
            .relay
            .sent()
            .contains(&format!("GET /states/./{} ", place.name))
    );
    folder.succeed("workspace new blue");
    assert_eq!(EMULATOR.get(&format!("blue/{}", place.name)).status, 200);
    folder.succeed("workspace list").says("* blue");
    folder
        .succeed("init -reconfigure -backend-config=workspace_key_prefix=other")
        .says("had no state for it");
}

#[test]
fn every_workspace_moves_from_backend_to_backend_and_home() {
    let folder = initialised(NAMED);
    for line in [APPLY, "workspace new blue", APPLY] {
        folder.succeed(line);
    }
    for block in [
        SharedState::new(Kind::DynamoDb).block(),
        SharedState::new(Kind::Postgres).block(),
        String::new(),
    ] {
        folder.write("backend.tf", block);
        folder.fail("plan").says("Backend initialization required");
        folder.fail("init").says("-migrate-state");
        assert!(
            !folder.path("terraform.tfstate").exists()
                || !folder.path("terraform.tfstate.backup").exists()
        );
        folder.succeed("init -migrate-state");
        for name in ["default", "blue"] {
            folder.succeed(&format!("workspace select {name}"));
            folder.succeed("plan -detailed-exitcode");
        }
    }
}

#[test]
fn a_move_replaces_another_state_only_by_force() {
    let place = SharedState::new(Kind::Http);
    let folder = initialised("output \"whose\" { value = \"mine\" }");
    let other = place.checkout("output \"whose\" { value = \"theirs\" }");
    other.succeed(APPLY);
    folder.succeed(APPLY);
    folder.write("backend.tf", place.block());
    folder
        .fail("init -migrate-state")
        .says("holds another state");
    other.succeed("output whose").says("theirs");
    folder.succeed("init -force-copy");
    other.succeed("output whose").says("mine");

    place.relay.set_down(true);
    folder.write("backend.tf", SharedState::new(Kind::Http).block());
    folder.fail("init -migrate-state").says("-reconfigure");
    folder.succeed("init -reconfigure");
    folder.fail("output -json whose");
}

#[test]
fn the_empty_file_that_terraform_leaves_after_a_move_is_passed_over() {
    let place = SharedState::new(Kind::Http);
    place.checkout(NAMED).succeed(APPLY);
    let folder = fresh(&(place.block() + NAMED));
    folder.write("terraform.tfstate", "");
    let state = folder.path("terraform.tfstate");
    std::fs::set_permissions(&state, Permissions::from_mode(0o644)).unwrap();
    folder.write("terraform.tfstate.backup", "{}");
    folder.succeed("init");
    folder.write("main.tf", NAMED);
    folder.succeed("init -migrate-state");
    assert_eq!(
        state.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    folder.succeed("plan -detailed-exitcode");
}

#[test]
fn a_refused_move_leaves_a_blank_destination_alone() {
    let folder = initialised(NAMED);
    for line in [APPLY, "workspace new blue", APPLY] {
        folder.succeed(line);
    }
    folder.write("new/state", "");
    folder.write("new/state.backup", "earlier");
    // The default workspace is checked first, and passes.
    let other = folder.read("terraform.tfstate");
    folder.write("new/blue/terraform.tfstate", &other);
    folder.write(
        "backend.tf",
        "terraform {\nbackend \"local\" {\npath = \"new/state\"\nworkspace_dir = \"new\"\n}\n}\n",
    );
    folder
        .fail("init -migrate-state")
        .says("holds another state");
    assert_eq!(folder.read("new/state"), "");
    assert_eq!(folder.read("new/blue/terraform.tfstate"), other);

    folder.succeed("init -force-copy");
    assert_eq!(folder.read("new/state.backup"), "earlier");
    folder.succeed("workspace select default");
    folder.succeed("plan -detailed-exitcode");
}

#[test]
fn arguments_come_from_files_flags_and_variables() {
    let place = SharedState::new(Kind::LockFile);
    let block = "terraform {\nbackend \"s3\" { key = local.key }\n}\nvariable \"stage\" {}\n";
    let folder = fresh(&format!(
        "{block}locals {{ key = \"${{var.stage}}/{}\" }}\n{NAMED}",
        place.name
    ));
    folder.write(
        "shared.hcl",
        place
            .arguments
            .lines()
            .skip(2)
            .collect::<Vec<_>>()
            .join("\r\n"),
    );
    folder
        .fail("init -backend-config=shared.hcl")
        .says("var.stage needs a value");
    folder
        .fail("init -backend-config=shared.hcl -var stage=test")
        .says("needs the argument \"bucket\"");
    folder.succeed("init -backend-config=shared.hcl -backend-config=bucket=states -var stage=test");
    folder.succeed("plan -out=plan -var stage=test");
    folder.succeed("apply plan");
    assert_eq!(EMULATOR.get(&format!("test/{}", place.name)).status, 200);
    folder.succeed("state list").says("terraform_data.a");
    folder
        .fail("plan -var stage=live")
        .says("Backend initialization required");
}

#[test]
fn what_berm_lacks_is_refused_by_name() {
    fresh("terraform {\nbackend \"consul\" {}\n}")
        .fail("init")
        .says("no \"consul\" backend");
    fresh("terraform {\nbackend \"pg\" { colour = 1 }\n}")
        .fail("init")
        .says("no argument \"colour\"");
}
