//! A local state that several people and tools share, and paths that name no plain file.

use super::shared_state::{apply_until, held, release};
use crate::folder::{APPLY, Folder, Ran, wait_for};
use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::process::Stdio;

const STATE: &str = "terraform.tfstate";
const ONE: &str = "resource \"terraform_data\" \"a\" {}\noutput \"o\" { value = \"x\" }\n";

fn applied() -> Folder {
    let folder = Folder::initialised(ONE);
    folder.succeed(APPLY);
    folder
}

/// Waits as Terraform does: it opens the file once, and tries a record lock on that descriptor.
struct Waiter(File);

impl Waiter {
    fn on(folder: &Folder) -> Self {
        Self(
            OpenOptions::new()
                .read(true)
                .write(true)
                .open(folder.path(STATE))
                .unwrap(),
        )
    }

    fn try_lock(&self) -> bool {
        // SAFETY: zero is valid in each field, the descriptor is open, and `range` outlives the call.
        unsafe {
            let mut range: libc::flock = std::mem::zeroed();
            range.l_type = libc::F_WRLCK as libc::c_short;
            libc::fcntl(self.0.as_raw_fd(), libc::F_SETLK, &raw mut range) == 0
        }
    }

    fn read(&mut self) -> String {
        let mut text = String::new();
        self.0.rewind().unwrap();
        self.0.read_to_string(&mut text).unwrap();
        text
    }
}

#[test]
fn a_waiter_gets_the_lock_only_at_the_end_and_then_sees_the_newest_state() {
    for folder in [Folder::initialised(ONE), applied()] {
        folder.write(
            "more.tf",
            held("first", "") + &held("second", "terraform_data.first"),
        );
        folder.write("second.hold", "");
        let berm = apply_until(&folder, &["first"]);
        let mut waiter = Waiter::on(&folder);
        let own_kind = folder
            .berm("apply -auto-approve -lock-timeout=2m")
            .spawn()
            .unwrap();
        release(&folder, "first");
        wait_for(|| folder.read(STATE).contains("\"second\"").then_some(()));
        assert!(!waiter.try_lock());
        release(&folder, "second");
        Ran::after(berm).exited(0);
        Ran::after(own_kind)
            .exited(0)
            .says("0 added, 0 changed, 0 destroyed");
        assert!(waiter.try_lock());
        assert_eq!(waiter.read(), folder.read(STATE));
    }
}

#[test]
fn the_file_that_was_made_only_to_be_locked_stays_for_a_waiter() {
    let folder = Folder::initialised(ONE);
    let mut berm = folder.berm("apply").stdin(Stdio::piped()).spawn().unwrap();
    wait_for(|| {
        folder
            .path(".terraform.tfstate.lock.info")
            .exists()
            .then_some(())
    });
    let waiter = Waiter::on(&folder);
    berm.stdin.take().unwrap().write_all(b"no\n").unwrap();
    Ran::after(berm).exited(1);
    assert_eq!(waiter.0.metadata().unwrap().nlink(), 1);
    drop(waiter);
    folder.succeed(APPLY).says("1 added");
}

#[test]
fn a_write_keeps_the_mode_and_the_links_and_shares_its_side_files_only_with_writers() {
    for (mode, of_journal) in [(0o660, 0o660), (0o644, 0o600)] {
        let folder = applied();
        folder.write("more.tf", held("b", ""));
        let kept = [STATE, "terraform.tfstate.backup", "plan"];
        kept[1..]
            .iter()
            .for_each(|name| folder.write(name, "former"));
        kept.iter().for_each(|name| folder.set_mode(name, mode));
        std::fs::hard_link(folder.path(STATE), folder.path("link")).unwrap();
        let mode_of = |name| folder.path(name).metadata().unwrap().mode() & 0o777;

        folder.succeed("plan -out=plan");
        let berm = apply_until(&folder, &["b"]);
        assert_eq!(mode_of("terraform.tfstate.journal"), of_journal);
        release(&folder, "b");
        Ran::after(berm).exited(0);
        assert_eq!(kept.map(mode_of), [mode; 3]);
        assert_eq!(folder.read("link"), folder.read(STATE));
        assert!(
            folder
                .read("terraform.tfstate.backup")
                .contains("terraform_data")
        );
    }
}

#[test]
fn pipes_and_links_are_written_through() {
    let folder = applied();
    Ran::of(folder.program("mkfifo").arg("pipe")).exited(0);
    std::os::unix::fs::symlink("target", folder.path("link")).unwrap();
    for (line, expected) in [
        ("taint -backup=NAME terraform_data.a", "\"serial\""),
        ("plan -out=NAME", "berm plan"),
    ] {
        let pipe = folder.path("pipe");
        let reader = std::thread::spawn(move || std::fs::read(pipe).unwrap());
        folder.succeed(&line.replace("NAME", "pipe"));
        assert!(
            folder
                .path("pipe")
                .metadata()
                .unwrap()
                .file_type()
                .is_fifo()
        );
        assert!(String::from_utf8_lossy(&reader.join().unwrap()).contains(expected));

        folder.succeed("untaint terraform_data.a");
        folder.succeed(&line.replace("NAME", "link"));
        assert!(folder.path("link").is_symlink());
        assert!(
            String::from_utf8_lossy(&std::fs::read(folder.path("target")).unwrap())
                .contains(expected)
        );
    }
}

#[test]
fn a_state_from_a_pipe_is_read_or_refused() {
    let folder = applied();
    let state = folder.read(STATE);
    let piped = |line: &str, content: &str| {
        let mut berm = folder.berm(line).stdin(Stdio::piped()).spawn().unwrap();
        berm.stdin
            .take()
            .unwrap()
            .write_all(content.as_bytes())
            .unwrap();
        Ran::after(berm)
    };
    for line in [
        "plan -state=/dev/stdin",
        "plan -lock=false -state=/dev/stdin",
    ] {
        piped(line, &state).exited(0).says("No changes");
        piped(line, "").exited(1).says("nothing came through it");
    }
    for line in ["state list -state=/dev/stdin", "show /dev/stdin"] {
        piped(line, &state).exited(0).says("terraform_data.a");
        piped(line, "").exited(1);
    }
    let ran = piped("destroy -auto-approve -state=/dev/stdin", &state)
        .exited(1)
        .says("cannot write one to it");
    assert!(!ran.stdout.contains("Destroying"));
}

#[test]
fn a_journal_is_not_merged_into_another_state_or_into_none() {
    let other = applied().read(STATE);
    let folder = applied();
    folder.write("more.tf", held("b", ""));
    let mut berm = apply_until(&folder, &["b"]);
    berm.kill().unwrap();
    berm.wait().unwrap();
    release(&folder, "b");
    std::fs::rename(folder.path(STATE), folder.path("own")).unwrap();
    folder.fail("plan").says("another lineage");
    folder.write(STATE, &other);
    folder.fail(APPLY).says("another lineage");
    assert_eq!(folder.read(STATE), other);
    std::fs::rename(folder.path("own"), folder.path(STATE)).unwrap();
    folder.succeed("state list").says("terraform_data.b");
}

#[test]
fn a_saved_plan_is_applied_only_to_its_own_state_and_from_any_checkout() {
    let configuration = format!("terraform {{\nbackend \"local\" {{}}\n}}\n{ONE}");
    let folder = Folder::new(&configuration);
    folder.succeed("init -backend-config=path=dev.tfstate");
    folder.succeed("plan -out=plan");
    folder
        .fail("apply -state=other.tfstate plan")
        .says("Saved plan is for another state");
    folder.succeed("init -reconfigure -backend-config=path=prod.tfstate");
    folder
        .fail("apply plan")
        .says("dev.tfstate")
        .says("prod.tfstate");
    assert!(!folder.path("prod.tfstate").exists());

    let checkout = Folder::new(&configuration);
    checkout.write("plan", std::fs::read(folder.path("plan")).unwrap());
    checkout.succeed("init -backend-config=path=./dev.tfstate");
    checkout.succeed("apply plan").says("1 added");
}

#[test]
fn output_that_cannot_be_written_is_an_error_and_a_closed_pipe_is_not() {
    let folder = applied();
    // With this limit, no byte fits in a file.
    let without_room = |line: &str| {
        let script = format!("ulimit -f 0; exec \"$0\" {line} >out");
        Ran::of(
            folder
                .program("sh")
                .args(["-c", &script, env!("CARGO_BIN_EXE_berm")]),
        )
    };
    for line in [
        "state pull",
        "state list",
        "output -raw o",
        "output -json",
        "show -json",
        "plan -lock=false -json",
    ] {
        without_room(line).exited(1).says("Cannot write the output");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(
            Ran::of(folder.berm(line).stdout(writer)).exited(0).stderr,
            ""
        );
    }
}

#[test]
fn a_history_that_cannot_be_written_is_reported() {
    let folder = Folder::initialised(ONE);
    folder.write(".terraform.tfstate.history", "an obstacle");
    folder.succeed(APPLY).says("The history was not updated");
}
