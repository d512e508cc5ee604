//! What each backend promises to a team.

use super::shared_state::{Kind, SharedState, apply_until, fresh, held, initialised, release};
use crate::folder::{APPLY, Folder, Ran, wait_for};
use serde_json::Value;

/// Twenty resources, and then one that is held.
fn configuration() -> String {
    "resource \"terraform_data\" \"early\" { count = 20 }\n".to_owned()
        + &held("late", "terraform_data.early")
}

fn pulled(folder: &Folder) -> Value {
    serde_json::from_str(&folder.succeed("state pull").stdout).unwrap_or_default()
}

/// Returns when the backend has all that the held apply has recorded.
fn wait_for_upload(observer: &Folder) -> Value {
    wait_for(|| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        Some(pulled(observer)).filter(|state| state["resources"][1]["name"] == "late")
    })
}

fn two_applies_at_once(kind: Kind) {
    let place = SharedState::new(kind);
    let first = place.checkout(&configuration());
    let second = place.checkout(&configuration());
    let holder = apply_until(&first, &["late"]);
    for folder in [&second, &first] {
        assert!(
            !folder
                .fail(APPLY)
                .says("Another run holds the state lock")
                .text()
                .contains("hunter2")
        );
    }
    let waiter = second
        .berm("apply -auto-approve -lock-timeout=2m")
        .spawn()
        .unwrap();
    release(&first, "late");
    Ran::after(holder).exited(0).says("21 added");
    Ran::after(waiter).exited(0).says("0 added");
}

fn a_lost_machine_loses_no_work(kind: Kind) {
    let place = SharedState::new(kind);
    let lost = place.checkout(&configuration());
    let new = place.checkout(&configuration());
    let mut berm = apply_until(&lost, &["late"]);
    wait_for_upload(&new);
    berm.kill().unwrap();
    berm.wait().unwrap();
    drop(lost);
    assert_eq!(
        new.succeed("state list terraform_data.early")
            .stdout
            .lines()
            .count(),
        20
    );
    if kind != Kind::Postgres {
        let refusal = new.fail(APPLY).text();
        new.fail("force-unlock -force another-id");
        new.succeed(&format!(
            "force-unlock -force {}",
            &refusal.split_once("ID: ").unwrap().1[..36]
        ));
    }
    new.succeed("apply -auto-approve -lock-timeout=1m")
        .says("1 added, 0 changed, 1 destroyed");
}

fn a_short_outage_is_ridden_out(kind: Kind) {
    let place = SharedState::new(kind);
    let folder = place.checkout(&(held("a", "") + &held("b", "") + &held("c", "terraform_data.b")));
    let berm = apply_until(&folder, &["a", "b"]);
    place.relay.set_down(true);
    release(&folder, "a");
    wait_for(|| (place.relay.refused() >= 2).then_some(()));
    release(&folder, "b");
    wait_for(|| folder.path("c.began").exists().then_some(()));
    // By now it is the last upload that is tried again.
    let refused = place.relay.refused();
    wait_for(|| (place.relay.refused() >= refused + 2).then_some(()));
    place.relay.set_down(false);
    Ran::after(berm).exited(0).says("3 added");
    place
        .checkout(&folder.read("main.tf"))
        .succeed("plan -detailed-exitcode");
}

#[test]
fn the_results_of_a_failed_last_upload_can_be_pushed_from_elsewhere() {
    let place = SharedState::new(Kind::Postgres);
    let runner = place
        .checkout(&configuration())
        .with_variable("BERM_BACKEND_OUTAGE", "0".to_owned());
    runner.write("errored.tfstate", "never pushed");
    let berm = apply_until(&runner, &["late"]);
    place.relay.set_down(true);
    release(&runner, "late");
    Ran::after(berm)
        .exited(1)
        .says("berm state push errored.tfstate");
    assert!(
        runner
            .files()
            .iter()
            .any(|path| std::fs::read(path).unwrap() == b"never pushed")
    );

    place.relay.set_down(false);
    let other = place.checkout(&configuration());
    other.write("kept", runner.read("errored.tfstate"));
    other.succeed("state push -lock-timeout=1m kept");
    other.succeed("plan -detailed-exitcode");
}

#[test]
fn a_saved_plan_is_not_applied_to_another_backend() {
    let folder = SharedState::new(Kind::Http).checkout(&configuration());
    folder.succeed("plan -out=plan");
    let other = SharedState::new(Kind::Http);
    folder.succeed(&format!(
        "init -reconfigure -backend-config=address=http://127.0.0.1:{}/s",
        other.relay.port
    ));
    assert!(
        !folder
            .fail("apply plan")
            .says("Saved plan is for another state")
            .text()
            .contains("hunter2")
    );
}

fn an_outage_stops_new_work_and_loses_none(kind: Kind) {
    let place = SharedState::new(kind);
    let configuration = held("a", "") + &held("b", "") + &held("c", "terraform_data.b");
    let folder = place.checkout(&configuration);
    let other = place.checkout(&configuration);
    let folder = folder.with_variable("BERM_BACKEND_OUTAGE", "0".to_owned());
    let berm = apply_until(&folder, &["a", "b"]);
    place.relay.set_down(true);
    release(&folder, "a");
    wait_for(|| (place.relay.refused() >= 2).then_some(()));
    release(&folder, "b");
    Ran::after(berm).exited(1).says("Nothing is lost");
    assert!(!folder.path("c.began").exists());

    place.relay.set_down(false);
    folder
        .succeed("plan -lock-timeout=1m")
        .says("has now uploaded them")
        .says("1 to add, 0 to change, 0 to destroy");
    other.succeed(APPLY).says("1 added, 0 changed, 0 destroyed");
}

fn nothing_newer_is_overwritten(kind: Kind, field: &str, value: Value) {
    let place = SharedState::new(kind);
    let folder = place.checkout(&configuration());
    let other = place.checkout(&configuration());
    let berm = apply_until(&folder, &["late"]);
    let mut state = wait_for_upload(&other);
    state[field] = value.clone();
    other.write("other.tfstate", state.to_string());
    other.succeed("state push -force -lock=false other.tfstate");
    let pushed = pulled(&other);
    release(&folder, "late");
    Ran::after(berm).exited(1).says("does not overwrite it");
    assert_eq!((&pushed[field], &pulled(&other)), (&value, &pushed));
    match field {
        "serial" => folder
            .succeed(APPLY)
            .says("0 added, 0 changed, 0 destroyed"),
        _ => folder.fail(APPLY).says("another lineage"),
    };
}

fn another_configuration_reads_the_outputs(kind: Kind) {
    let place = SharedState::new(kind);
    place
        .checkout("output \"size\" { value = 42 }")
        .succeed(APPLY);
    let reader = initialised(&format!(
        "data \"terraform_remote_state\" \"other\" {{\nbackend = \"{}\"\nconfig = {{\n{}}}\n}}\n\
         output \"seen\" {{ value = data.terraform_remote_state.other.outputs.size }}",
        place.backend, place.arguments
    ));
    reader.succeed(APPLY).says("seen = 42");
}

macro_rules! on_each {
    ($($module:ident: $kind:ident),*) => {$(
        mod $module {
            use super::Kind;

            #[test]
            fn two_applies_at_once() {
                super::two_applies_at_once(Kind::$kind);
            }

            #[test]
            fn a_lost_machine_loses_no_work() {
                super::a_lost_machine_loses_no_work(Kind::$kind);
            }

            #[test]
            fn a_short_outage_is_ridden_out() {
                super::a_short_outage_is_ridden_out(Kind::$kind);
            }

            #[test]
            fn an_outage_stops_new_work_and_loses_none() {
                super::an_outage_stops_new_work_and_loses_none(Kind::$kind);
            }

            #[test]
            fn a_newer_serial_is_not_overwritten() {
                super::nothing_newer_is_overwritten(Kind::$kind, "serial", 100.into());
            }

            #[test]
            fn another_lineage_is_not_overwritten() {
                super::nothing_newer_is_overwritten(Kind::$kind, "lineage", "another".into());
            }

            #[test]
            fn another_configuration_reads_the_outputs() {
                super::another_configuration_reads_the_outputs(Kind::$kind);
            }
        }
    )*};
}

on_each!(lock_file: LockFile, dynamodb: DynamoDb, pg: Postgres, http: Http);

#[test]
fn an_old_journal_does_not_bring_back_what_others_have_destroyed() {
    let place = SharedState::new(Kind::Postgres);
    let folder = place.checkout(&configuration());
    let other = place.checkout(&configuration());
    let mut berm = apply_until(&folder, &["late"]);
    let serial = wait_for_upload(&other)["serial"].clone();
    let journal = folder
        .files()
        .into_iter()
        .find(|path| path.ends_with("state.journal"))
        .unwrap();
    wait_for(|| {
        std::fs::read_to_string(&journal)
            .unwrap()
            .contains(&format!("\"serial\":{serial},\"changes\""))
            .then_some(())
    });
    berm.kill().unwrap();
    berm.wait().unwrap();
    other
        .succeed("destroy -auto-approve -lock-timeout=1m")
        .says("21 destroyed");
    folder.succeed("plan").says("21 to add");
    assert!(!journal.exists());
}

#[test]
fn a_broken_connection_to_postgres_is_made_again_with_its_lock() {
    let place = SharedState::new(Kind::Postgres);
    let configuration = held("a", "") + &held("b", "terraform_data.a");
    let folder = place.checkout(&configuration);
    let other = place.checkout(&configuration);
    folder.write("b.hold", "");
    let berm = apply_until(&folder, &["a"]);
    place.relay.set_down(false);
    release(&folder, "a");
    wait_for(|| (pulled(&other)["resources"][1]["name"] == "b").then_some(()));
    other.fail("plan").says("holds the state lock");
    release(&folder, "b");
    Ran::after(berm).exited(0);
}

#[test]
fn a_copy_of_a_folder_does_not_take_over_its_lock() {
    let folder = SharedState::new(Kind::Http).checkout(&configuration());
    let copy = fresh("");
    let berm = apply_until(&folder, &["late"]);
    Ran::of(folder.program("cp").args(["-a", "."]).arg(copy.path(""))).exited(0);
    copy.fail("plan").says("holds the state lock");
    release(&folder, "late");
    Ran::after(berm).exited(0);
}
