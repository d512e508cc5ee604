//! Two checkouts with one state.

use super::server::{Response, Server};
use super::{azure, gcs};
use crate::folder::{APPLY, Folder, Ran, wait_for};
use crate::team::shared_state::{apply_until, held, release};
use serde_json::json;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

struct SharedState {
    server: Server,
    kind: &'static str,
    arguments: String,
}

impl SharedState {
    fn azure() -> Self {
        Self::azure_at(azure::start())
    }

    fn azure_at(server: Server) -> Self {
        Self {
            kind: "azurerm",
            arguments: format!(
                "{}access_key = \"{}\"\n",
                azure::arguments(&server),
                azure::KEY
            ),
            server,
        }
    }

    fn gcs() -> Self {
        let server = gcs::start();
        Self {
            kind: "gcs",
            arguments: gcs::arguments(&server) + "access_token = \"hunter2\"\n",
            server,
        }
    }

    fn folder(&self, configuration: &str) -> Folder {
        self.server
            .folder(self.kind, &self.arguments, configuration)
    }

    fn checkout(&self, configuration: &str) -> Folder {
        let folder = self.folder(configuration);
        folder.succeed("init");
        folder
    }
}

fn peer(folder: &Folder, line: &str) -> Command {
    let mut command =
        folder.program(std::env::var("BERM_PEER").unwrap_or(env!("CARGO_BIN_EXE_berm").to_owned()));
    command
        .args(line.split(' '))
        .env("TF_CLI_ARGS", "-no-color");
    command
}

fn takes_turns(place: &SharedState) {
    let first = held("first", "");
    let mine = place.checkout(&first);
    let theirs = place.folder(&first);
    Ran::of(&mut peer(&theirs, "init")).exited(0);
    let applying = apply_until(&mine, &["first"]);
    Ran::of(&mut peer(&theirs, APPLY))
        .exited(1)
        .says("OperationTypeApply");
    release(&mine, "first");
    Ran::after(applying).exited(0);
    Ran::of(&mut peer(&theirs, "plan -detailed-exitcode")).exited(0);

    for folder in [&mine, &theirs] {
        folder.write("second.tf", held("second", ""));
    }
    theirs.write("second.hold", "");
    let applying = peer(&theirs, APPLY).spawn().unwrap();
    wait_for(|| theirs.path("second.began").exists().then_some(()));
    mine.fail(APPLY).says("OperationTypeApply");
    mine.fail("force-unlock -force 00000000-0000-0000-0000-000000000000");
    release(&theirs, "second");
    Ran::after(applying).exited(0);
    mine.succeed("plan -detailed-exitcode");

    // Each works in the folder that the other has initialised, and sees the other's workspaces.
    Ran::of(&mut peer(&mine, "workspace new blue")).exited(0);
    theirs.succeed("workspace new green");
    assert_eq!(
        theirs.succeed("workspace list").stdout,
        "  default\n  blue\n* green\n\n"
    );
    Ran::of(&mut peer(&mine, "workspace list"))
        .exited(0)
        .says("default * blue green");
    theirs.succeed("workspace delete blue");
    assert_eq!(
        theirs.succeed("workspace list").stdout,
        "  default\n* green\n\n"
    );
}

#[test]
fn azure_is_shared_in_turns() {
    takes_turns(&SharedState::azure());
}

#[test]
fn gcs_is_shared_in_turns() {
    takes_turns(&SharedState::gcs());
}

#[test]
fn the_next_run_in_a_folder_ends_the_lock_of_a_killed_one_and_loses_nothing() {
    for place in [SharedState::azure(), SharedState::gcs()] {
        let folder = place.checkout(&(held("first", "") + &held("second", "terraform_data.first")));
        let mut applying = apply_until(&folder, &["second"]);
        applying.kill().unwrap();
        applying.wait().unwrap();
        release(&folder, "second");
        place
            .checkout("")
            .fail("plan -destroy")
            .says("OperationTypeApply");
        folder
            .succeed(APPLY)
            .says("1 added, 0 changed, 1 destroyed");
    }
}

#[test]
fn a_missing_bucket_or_a_wrong_key_is_no_empty_state() {
    let azure = SharedState::azure();
    let gcs = SharedState::gcs();
    for (place, from, to, words) in [
        (&azure, "\"states\"", "\"other\"", "ContainerNotFound"),
        (&azure, azure::KEY, "d3Jvbmc=", "403"),
        (&gcs, "\"states\"", "\"other\"", "no such bucket"),
    ] {
        place
            .server
            .folder(place.kind, &place.arguments.replace(from, to), "")
            .fail("init")
            .says(words);
    }
}

#[test]
fn azure_keeps_a_snapshot_for_each_run_that_writes() {
    let mut place = SharedState::azure();
    place.arguments += "snapshot = true\n";
    let folder = place.checkout("resource \"terraform_data\" \"a\" { count = 3 }");
    for line in [APPLY, "plan", "destroy -auto-approve"] {
        folder.succeed(line);
    }
    assert_eq!(azure::snapshots_of(&azure::key(&place.server)), 2);
}

#[test]
fn gcs_sends_the_customers_key_with_the_state() {
    let mut place = SharedState::gcs();
    let without_key = place.folder("");
    place.arguments += &format!("encryption_key = \"{}=\"\n", "A".repeat(43));
    let folder = place.checkout("output \"a\" { value = 1 }");
    folder.succeed(APPLY);
    Ran::of(&mut peer(&folder, "output a")).exited(0).says("1");
    without_key.fail("init").says("encrypted with another key");
}

#[test]
fn azure_repeats_a_write_or_a_lease_whose_answer_is_lost() {
    let is_lost = AtomicBool::new(true);
    let place = SharedState::azure_at(Server::start(move |request| {
        let answer = azure::answer(request);
        if request.method == "PUT" && is_lost.fetch_not(Ordering::SeqCst) {
            return Response::json(503, json!({}));
        }
        answer
    }));
    let configuration = "resource \"terraform_data\" \"a\" {}";
    place.checkout(configuration).succeed(APPLY);
    place
        .checkout(configuration)
        .succeed("plan -detailed-exitcode");
}

#[test]
fn azure_writes_nothing_over_a_state_that_has_changed() {
    let place = SharedState::azure();
    let mine = place.checkout(&held("first", ""));
    mine.write("first.hold", "");
    let theirs = place.checkout("output \"who\" { value = \"them\" }");
    theirs.succeed(APPLY);
    let applying = mine
        .berm("apply -auto-approve -lock=false")
        .spawn()
        .unwrap();
    wait_for(|| mine.path("first.began").exists().then_some(()));
    theirs.write("main.tf", "output \"who\" { value = \"them again\" }");
    theirs.succeed("apply -auto-approve -lock=false");
    release(&mine, "first");
    Ran::after(applying).exited(1);
    theirs.succeed("output who").says("them again");
}

#[test]
fn azure_takes_no_other_page_for_a_listing() {
    let place = SharedState::azure_at(Server::start(|request| {
        let mut answer = azure::answer(request);
        if request.field("comp") == "list" {
            answer.body = "<html><body>Sign in</body></html>".into();
        }
        answer
    }));
    place.checkout("").fail("workspace list").says("no listing");
}

#[test]
fn azure_keeps_a_state_of_more_than_one_block() {
    let place = SharedState::azure();
    let folder = place.checkout("output \"a\" { value = file(\"large\") }");
    let large = "a".repeat(5 << 20);
    folder.write("large", &large);
    folder.succeed(APPLY);
    assert!(place.checkout("").succeed("output -raw a").stdout == large);
}

#[test]
fn gcs_signs_in_again_when_its_token_is_refused() {
    let bucket = Mutex::new(gcs::Bucket::default());
    let tokens = Mutex::new(vec!["fresh", "stale"]);
    let server = Server::start(move |request| {
        if request.path().starts_with("/computeMetadata/") {
            let token = tokens.lock().unwrap().pop();
            let answer =
                json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 });
            return Response::json(200, answer).with("metadata-flavor", "Google");
        }
        if request.header("authorization") != "Bearer fresh" {
            return Response::json(401, json!({}));
        }
        bucket.lock().unwrap().answer(request)
    });
    server
        .folder("gcs", &gcs::arguments(&server), "")
        .succeed("init");
}

#[test]
fn gcs_asks_again_for_a_token_after_a_passing_fault() {
    let is_down = AtomicBool::new(true);
    let server = Server::start(move |request| {
        if request.path() != "/token" {
            return gcs::Bucket::default().answer(request);
        }
        if is_down.swap(false, Ordering::SeqCst) {
            return Response::json(503, json!({}));
        }
        Response::json(200, json!({ "access_token": "a", "token_type": "Bearer" }))
    });
    let arguments = gcs::arguments(&server) + "credentials = \"person\"";
    let folder = server.folder("gcs", &arguments, "");
    let person = json!({
        "type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
        "token_uri": "https://oauth.berm.test/token",
    });
    folder.write("person", person.to_string());
    folder.succeed("init");
}
