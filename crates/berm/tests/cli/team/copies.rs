//! What stays on this machine of a state that lives in a backend.

use super::shared_state::{Kind, SharedState, initialised};
use crate::folder::{APPLY, Folder, Ran};

const SECRET: &str =
    "resource \"terraform_data\" \"a\" { input = join(\"\", [\"sword\", \"fish\"]) }\n";

fn files_with_the_secret(folder: &Folder) -> Vec<String> {
    let mut names = Vec::new();
    for path in folder.files() {
        if String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains("swordfish") {
            names.push(path.file_name().unwrap().display().to_string());
        }
    }
    names
}

#[test]
fn no_run_that_ends_well_leaves_a_copy() {
    let folder = SharedState::new(Kind::Http).checkout(SECRET);
    for line in [
        APPLY,
        "taint terraform_data.a",
        APPLY,
        "state mv terraform_data.a terraform_data.b",
        APPLY,
    ] {
        folder.succeed(line);
        assert_eq!(files_with_the_secret(&folder), [""; 0], "{line}");
    }
    folder.succeed("state history").says("BERM_STATE_HISTORY=1");
}

#[test]
fn a_history_is_kept_on_request_and_still_opens_afterwards() {
    let folder = SharedState::new(Kind::Http).checkout(SECRET);
    Ran::of(folder.berm(APPLY).env("BERM_STATE_HISTORY", "maybe"))
        .exited(1)
        .says("must be 1 or 0");
    Ran::of(folder.berm(APPLY).env("BERM_STATE_HISTORY", "1")).exited(0);
    folder
        .succeed("destroy -auto-approve")
        .says("Copies of the state are on this machine");
    assert_eq!(files_with_the_secret(&folder).len(), 1);
    folder.succeed("state restore 1");
    folder.succeed("state list").says("terraform_data.a");
}

#[test]
fn a_move_to_a_backend_keeps_the_way_back_and_names_it() {
    let folder = initialised(SECRET);
    for line in [APPLY, "taint terraform_data.a", APPLY] {
        folder.succeed(line);
    }
    let state = folder.read("terraform.tfstate");
    folder.write("backend.tf", SharedState::new(Kind::Http).block());
    folder
        .succeed("init -migrate-state")
        .says("terraform.tfstate.backup")
        .says("terraform.tfstate.1")
        .says(".terraform.tfstate.history");
    assert!(!folder.path("terraform.tfstate").exists());
    assert_eq!(folder.read("terraform.tfstate.backup"), state);
    folder.succeed("plan -detailed-exitcode");
}

#[test]
fn a_move_to_a_backend_leaves_alone_what_a_link_leads_to() {
    let folder = initialised(SECRET);
    folder.succeed(APPLY);
    let state = folder.read("terraform.tfstate");
    folder.write("volume/state", &state);
    std::fs::remove_file(folder.path("terraform.tfstate")).unwrap();
    std::os::unix::fs::symlink("volume/state", folder.path("terraform.tfstate")).unwrap();
    folder.write("backend.tf", SharedState::new(Kind::Http).block());
    folder.succeed("init -migrate-state").says("volume/state");
    assert!(!folder.path("terraform.tfstate").is_symlink());
    assert_eq!(folder.read("volume/state"), state);
}
