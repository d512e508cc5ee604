use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use berm_address::ResourceInstance;
use berm_value::Value;
use tempfile::TempDir;

use super::*;
use crate::disk::{RealDisk, STEPS_LEFT};
use crate::lock::Lock;
use crate::{Attributes, LockRequest, Object, Output, StateFile};

const FORMAT_1: &[u8] = include_bytes!("../../fixtures/format-1.journal");

fn folder() -> (TempDir, StateFile) {
    let folder = tempfile::tempdir().unwrap();
    let file = StateFile::new(folder.path().join("terraform.tfstate"));
    (folder, file)
}

fn address(name: &str) -> ResourceInstance {
    format!("thing_x.{name}").parse().unwrap()
}

fn set(name: &str, id: &str) -> Entry {
    let object = Object {
        attributes: Attributes::Json(format!("{{\"id\":\"{id}\"}}")),
        ..Object::default()
    };
    let provider = "provider[\"example.com/a/thing\"]".parse().unwrap();
    Entry::SetObject {
        address: address(name),
        deposed: None,
        provider,
        object: object.into(),
    }
}

fn create(name: &str) -> Entry {
    Entry::Intend {
        address: address(name),
        deposed: None,
        intent: Intent::Create,
    }
}

fn ids(state: &State) -> Vec<String> {
    state
        .objects()
        .map(|(slot, _, object)| format!("{slot}={}", object.attributes.string("id").unwrap()))
        .collect()
}

fn begin(file: &StateFile) -> Result<Writer> {
    let disk = RealDisk::shared();
    Writer::begin(crate::open::load(
        file.clone(),
        disk.clone(),
        Lock::attempt(&disk, &file.path, "test").unwrap(),
    )?)
}

/// Dropping the writer that this returns is a crash.
fn commit(file: &StateFile, entries: Vec<Entry>) -> Writer {
    let mut writer = begin(file).unwrap();
    writer.apply(entries).unwrap();
    writer.commit().unwrap();
    writer
}

fn names(folder: &TempDir) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_session_excludes_others_across_snapshots_and_leaves_only_the_state() {
    let (folder, file) = folder();
    let request = LockRequest {
        operation: "test".into(),
        timeout: Duration::ZERO,
    };
    drop(crate::open(&file, Some(&request)).await.unwrap());
    assert!(names(&folder).is_empty());

    let mut writer = commit(&file, vec![set("a", "1"), create("b")]);
    writer.snapshot().unwrap();
    let journal = Journal::spawn(writer).unwrap();
    assert!(matches!(
        crate::open(&file, Some(&request)).await,
        Err(StateError::Locked {
            holder: Some(_),
            ..
        })
    ));
    assert!(matches!(
        Journal::begin(crate::open(&file, None).await.unwrap()),
        Err(StateError::Busy { .. })
    ));
    assert_eq!(
        crate::read(&file).unwrap().recovery.in_doubt,
        [],
        "a create in flight is not in doubt"
    );

    journal.record(vec![set("b", "2")]).await.unwrap();
    assert_eq!(
        ids(&crate::read(&file).unwrap().state),
        ["thing_x.a=1", "thing_x.b=2"]
    );
    assert_eq!(
        journal.finish().await.unwrap(),
        crate::read(&file).unwrap().state
    );
    assert!(matches!(
        journal.record(Vec::new()).await,
        Err(StateError::Closed)
    ));
    assert_eq!(
        names(&folder),
        [".terraform.tfstate.history", "terraform.tfstate"]
    );
    assert_eq!(
        file.path.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn the_serial_and_the_backup_move_only_with_a_change() {
    let (folder, file) = folder();
    let first = commit(&file, vec![set("a", "1")]).finish().unwrap();
    assert_eq!(
        commit(&file, vec![set("a", "2"), set("a", "1")])
            .finish()
            .unwrap(),
        first
    );
    assert_eq!(
        names(&folder),
        [".terraform.tfstate.history", "terraform.tfstate"]
    );
    let second = commit(&file, vec![set("a", "2")]).finish().unwrap();
    assert_eq!(
        (first.serial, second.serial, &second.lineage),
        (1, 2, &first.lineage)
    );
    assert_eq!(
        crate::decode_state(&std::fs::read(file.backup.as_ref().unwrap()).unwrap()).unwrap(),
        first
    );

    std::fs::write(&file.path, "").unwrap();
    assert!(matches!(
        crate::read(&file),
        Err(StateError::EmptyBesideBackup { .. })
    ));
}

#[test]
fn an_unanswered_create_is_named_until_it_is_imported_or_dismissed() {
    let (_folder, file) = folder();
    let failed = Entry::Settle {
        address: address("b"),
        deposed: None,
    };
    let entries = vec![
        create("a"),
        set("a", "1"),
        create("b"),
        failed,
        create("c"),
        set("d", "replaced"),
        create("d"),
    ];
    commit(&file, entries).finish().unwrap();
    let recovery = crate::read(&file).unwrap().recovery;
    assert_eq!(recovery.in_doubt, [address("c"), address("d")]);
    assert!(
        recovery.warnings()[0]
            .1
            .contains("berm import 'thing_x.c' ID")
    );

    let mut imported = ledger::Ledger::new(crate::read(&file).unwrap().state);
    imported.apply(set("c", "found")).unwrap();
    commit(&file, vec![Entry::Replace(imported.state)])
        .finish()
        .unwrap();
    assert_eq!(
        crate::read(&file).unwrap().recovery.in_doubt,
        [address("d")]
    );

    let journal = std::fs::read_to_string(file.journal_path()).unwrap();
    assert!(
        !journal.contains("found"),
        "a journal that stays for its doubts holds no values"
    );

    commit(
        &file,
        vec![Entry::Settle {
            address: address("d"),
            deposed: None,
        }],
    )
    .finish()
    .unwrap();
    assert!(!file.journal_path().exists());
}

#[test]
fn a_first_apply_that_is_cut_off_before_any_result_leaves_an_empty_state() {
    let (_folder, file) = folder();
    drop(commit(&file, vec![create("a")]));
    let loaded = crate::read(&file).unwrap();
    assert!(loaded.exists && loaded.state.is_empty());
}

#[test]
fn another_tools_work_is_merged_and_a_conflict_is_kept() {
    let (_elsewhere, other) = folder();
    let (_folder, file) = folder();
    let base = commit(&file, vec![set("a", "0"), set("b", "0")])
        .finish()
        .unwrap();
    drop(commit(
        &file,
        vec![set("a", "ours"), set("b", "ours"), set("c", "ours")],
    ));
    commit(
        &other,
        vec![Entry::Replace(base), set("b", "theirs"), set("d", "theirs")],
    )
    .finish()
    .unwrap();
    std::fs::copy(&other.path, &file.path).unwrap();

    let loaded = crate::read(&file).unwrap();
    assert_eq!(
        ids(&loaded.state),
        [
            "thing_x.a=ours",
            "thing_x.b=theirs",
            "thing_x.c=ours",
            "thing_x.d=theirs"
        ]
    );
    assert_eq!(loaded.recovery.conflicts, ["thing_x.b"]);
    let journal = std::fs::read(file.journal_path()).unwrap();
    assert_eq!(commit(&file, Vec::new()).finish().unwrap(), loaded.state);
    assert_eq!(
        std::fs::read(loaded.recovery.kept_at.unwrap()).unwrap(),
        journal
    );
}

#[test]
fn what_another_tool_destroyed_after_a_snapshot_stays_destroyed() {
    let (_folder, file) = folder();
    commit(&file, vec![set("a", "1")]).snapshot().unwrap();
    let mut state = crate::read(&file).unwrap().state;
    state.remove_instance(&address("a"));
    state.serial += 1;
    std::fs::write(&file.path, crate::encode_state(&state).unwrap()).unwrap();
    assert_eq!(crate::read(&file).unwrap().state, state);
}

#[test]
fn format_1_is_read_and_only_its_last_line_may_be_damaged() {
    let (_folder, file) = folder();
    let read = |bytes: &[u8]| {
        std::fs::write(file.journal_path(), bytes)
            .map(|()| crate::read(&file))
            .unwrap()
    };
    let whole = read(FORMAT_1).unwrap();
    assert_eq!(
        ids(&whole.state),
        ["thing_x.a=2", "thing_x.a (deposed object 0000000a)=1"]
    );
    assert_eq!(
        (
            whole.state.lineage.as_str(),
            &whole.state.outputs["o"].value
        ),
        ("fixture", &Value::string("x"))
    );
    assert_eq!(whole.recovery.in_doubt, [address("b")]);

    let last_line = FORMAT_1[..FORMAT_1.len() - 1]
        .iter()
        .rposition(|&byte| byte == b'\n')
        .unwrap()
        + 1;
    let without_last = read(&FORMAT_1[..last_line]).unwrap().state;
    assert_ne!(without_last, whole.state);
    for at in 0..FORMAT_1.len() {
        let cut = read(&FORMAT_1[..at]).unwrap();
        let mut damaged = FORMAT_1.to_vec();
        damaged[at] = 0;
        if at < last_line {
            assert!(
                matches!(read(&damaged), Err(StateError::DamagedJournal { .. })),
                "byte {at}"
            );
        } else {
            assert_eq!(
                (&cut.state, &read(&damaged).unwrap().state),
                (&without_last, &without_last),
                "byte {at}"
            );
        }
    }
    assert!(
        read(b"berm journal 2\n")
            .unwrap_err()
            .to_string()
            .contains("later version")
    );
}

fn random_entry(random: &mut fastrand::Rng) -> Entry {
    let name = *random.choice(&["a", "b", "c"]).unwrap();
    let key = "0000000a".parse().unwrap();
    let output = Output {
        value: Value::number(random.i64(0..3)),
        sensitive: random.bool(),
        hidden: random.bool(),
    };
    match random.u8(0..12) {
        0 | 1 => Entry::Depose {
            address: address(name),
            key,
        },
        2 => Entry::RemoveObject {
            address: address(name),
            deposed: random.bool().then_some(key),
        },
        3 => Entry::SetOutput {
            name: name.into(),
            output,
        },
        4 => Entry::RemoveOutput { name: name.into() },
        5 => Entry::Replace(State::default()),
        6 => create(name),
        _ => set(name, &random.u8(0..3).to_string()),
    }
}

/// Runs three sessions, some of which crash, until the disk fails. Gives the state that was last acknowledged and
/// the one that was being committed.
fn run_until_the_disk_fails(file: &StateFile, seed: u64, states: &mut [State; 2]) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = ledger::Ledger::new(State::default());
    for _ in 0..3 {
        let mut writer = begin(file)?;
        for _ in 0..3 {
            let entries = vec![random_entry(&mut random), random_entry(&mut random)];
            entries
                .iter()
                .for_each(|entry| model.apply(entry.clone()).unwrap());
            states[1] = model.state.clone();
            writer.apply(entries)?;
            writer.commit()?;
            states[0] = model.state.clone();
            if random.bool() {
                writer.snapshot()?;
            }
        }
        if random.bool() {
            writer.finish()?;
        }
    }
    Ok(())
}

#[test]
fn nothing_acknowledged_is_lost_whichever_step_fails() {
    for seed in 0..4 {
        for steps in 0.. {
            let (_folder, file) = folder();
            let mut states = [State::default(), State::default()];
            STEPS_LEFT.set(steps);
            let outcome = run_until_the_disk_fails(&file, seed, &mut states);
            STEPS_LEFT.set(usize::MAX);
            let loaded = crate::read(&file).unwrap();
            assert!(
                states.iter().any(|state| state.same_content(&loaded.state)),
                "seed {seed}, step {steps}"
            );
            assert!(
                loaded.recovery.conflicts.is_empty(),
                "seed {seed}, step {steps}"
            );
            assert!(
                begin(&file)
                    .unwrap()
                    .finish()
                    .unwrap()
                    .same_content(&loaded.state)
            );
            if outcome.is_ok() {
                break;
            }
        }
    }
}

#[test]
fn a_result_that_missed_the_disk_is_saved_when_there_is_room_again() {
    let (_folder, file) = folder();
    let mut writer = commit(&file, vec![create("a")]);
    STEPS_LEFT.set(0);
    writer.apply(vec![set("a", "1")]).unwrap();
    assert!(writer.commit().is_err());
    STEPS_LEFT.set(usize::MAX);
    writer.commit().unwrap();
    drop(writer);
    assert_eq!(ids(&crate::read(&file).unwrap().state), ["thing_x.a=1"]);
}

#[test]
fn the_history_keeps_one_snapshot_a_run_and_drops_the_oldest() {
    let (_folder, file) = folder();
    for run in 0..22 {
        let mut writer = commit(&file, vec![set("a", &run.to_string())]);
        writer.snapshot().unwrap();
        writer.apply(vec![set("b", &run.to_string())]).unwrap();
        writer.finish().unwrap();
    }
    let serials: Vec<_> = crate::History::of(&file)
        .list()
        .unwrap()
        .into_iter()
        .map(|snapshot| snapshot.unwrap().serial)
        .collect();
    assert_eq!(serials, Vec::from_iter((3..=22).rev().map(|run| 2 * run)));
    assert_eq!(
        ids(&crate::History::of(&file).state(6).unwrap().unwrap()),
        ["thing_x.a=2", "thing_x.b=2"]
    );
    assert_eq!(crate::History::of(&file).state(4).unwrap(), None);
}
