//! Child processes that can ask on the terminal, survive its signals, and do not outlive berm.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::spawn::spawn;
use crate::warden::Warden;

/// Keeps Ctrl-C and a hang-up from ending the child, so that berm decides when it stops.
///
/// Only the foreground process group may read a terminal; any other is stopped when it tries. So with a terminal, the
/// child stays in berm's group and ignores those signals. Without one it gets its own group, which no signal to berm's
/// group reaches.
pub fn shield_from_signals(command: &mut Command) {
    if std::fs::File::open("/dev/tty").is_err() {
        command.process_group(0);
        return;
    }
    // SAFETY: the closure makes two system calls and does not allocate.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGINT, libc::SIGHUP] {
                if libc::signal(signal, libc::SIG_IGN) == libc::SIG_ERR {
                    return Err(io::Error::last_os_error());
                }
            }
            Ok(())
        });
    }
}

/// berm's standard input if it is a terminal, on which a child may ask. A pipe holds answers that are meant for berm.
pub fn terminal_input() -> Stdio {
    if io::stdin().is_terminal() {
        Stdio::inherit()
    } else {
        Stdio::null()
    }
}

/// Starts a child that is killed when berm dies. The calling thread must last as long as the child, and the warden must
/// be dropped before the child is reaped.
pub fn spawn_mortal(command: &mut Command) -> io::Result<(Child, Option<Warden>)> {
    #[cfg(target_os = "linux")]
    die_with_parent(command);
    let mut child = spawn(command)?;
    if cfg!(target_os = "linux") {
        return Ok((child, None));
    }
    match Warden::watch(&child) {
        Ok(warden) => Ok((child, Some(warden))),
        Err(error) => {
            kill_with_descendants(child.id());
            child.wait().ok();
            Err(error)
        }
    }
}

#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    let parent = std::process::id();
    // SAFETY: the closure makes two system calls and does not allocate.
    unsafe {
        command.pre_exec(move || {
            if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == -1 {
                return Err(io::Error::last_os_error());
            }
            // berm may have died before the signal was armed.
            if libc::getppid().unsigned_abs() == parent {
                Ok(())
            } else {
                Err(io::ErrorKind::BrokenPipe.into())
            }
        });
    }
}

/// Waits for the child to end. Its id stays its own until `Child::wait` reaps it.
pub fn wait_without_reaping(child: &Child) {
    loop {
        // SAFETY: `info` is plain data, for which zero is valid.
        let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
        // SAFETY: `info` outlives the call.
        if unsafe {
            libc::waitid(
                libc::P_PID,
                child.id(),
                &raw mut info,
                libc::WEXITED | libc::WNOWAIT,
            )
        } == -1
        {
            if io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
                return;
            }
        } else if info.si_code == libc::CLD_STOPPED {
            // macOS also reports a child that is only stopped, and at once for as long as it is.
            std::thread::sleep(Duration::from_millis(20));
        } else {
            return;
        }
    }
}

/// Kills a child, its descendants, and the group that it may lead. It must not be reaped yet, or the id could be
/// another's.
pub fn kill_with_descendants(child: u32) {
    let Ok(child) = libc::pid_t::try_from(child) else {
        return;
    };
    let mut found = vec![child];
    let mut unvisited = vec![child];
    while let Some(parent) = unvisited.pop() {
        // A stopped process starts no child and reaps none, so the ids of its children stay theirs.
        send(parent, libc::SIGSTOP);
        let children = children_of(parent);
        found.extend(&children);
        unvisited.extend(children);
    }
    for id in found.into_iter().rev() {
        send(id, libc::SIGKILL);
    }
    send(-child, libc::SIGKILL);
}

fn send(id: libc::pid_t, signal: libc::c_int) {
    // SAFETY: the call takes no pointers.
    unsafe { libc::kill(id, signal) };
}

/// Empty for a process that has ended.
#[cfg(target_os = "macos")]
fn children_of(parent: libc::pid_t) -> Vec<libc::pid_t> {
    let mut children: [libc::pid_t; 4096] = [0; 4096];
    let bytes = size_of_val(&children) as libc::c_int;
    // SAFETY: the call writes at most `bytes` bytes.
    let count = unsafe { libc::proc_listchildpids(parent, children.as_mut_ptr().cast(), bytes) };
    // A signal to the id 0 would go to berm's own group.
    children
        .into_iter()
        .take(usize::try_from(count).unwrap_or(0))
        .filter(|&id| id > 0)
        .collect()
}

/// Empty for a process that has ended, and on a system without Linux's `/proc`.
#[cfg(not(target_os = "macos"))]
fn children_of(parent: libc::pid_t) -> Vec<libc::pid_t> {
    let mut children = Vec::new();
    let Ok(threads) = std::fs::read_dir(format!("/proc/{parent}/task")) else {
        return children;
    };
    for thread in threads.flatten() {
        if let Ok(list) = std::fs::read_to_string(thread.path().join("children")) {
            children.extend(
                list.split_whitespace()
                    .filter_map(|id| id.parse::<libc::pid_t>().ok()),
            );
        }
    }
    children
}
