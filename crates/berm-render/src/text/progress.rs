//! The lines that tell how a plan or an apply is going.

use std::collections::BTreeMap;
use std::time::Duration;

use berm_plan::{Event, Operation, RefreshEvent};
use berm_state::Slot;
use berm_value::Str;

use super::refresh::{REMINDER, RefreshProgress, throttled};
use crate::style::{BOLD, paint};

/// A reminder shortens an id to this many characters.
const MAX_ID: usize = 80;

pub(crate) type Id = Option<(Str, String)>;

/// Turns events into lines. `now` is the time since any fixed moment, such as the start of the run.
#[derive(Default)]
pub struct Progress {
    running: Running,
    refresh: RefreshProgress,
}

impl Progress {
    /// The line for an event, with its line end, or nothing.
    pub fn event(&mut self, event: &Event, now: Duration) -> String {
        self.running.note(event, now);
        self.refresh.note(event, now);
        let message = match event {
            Event::Refresh(RefreshEvent::Throttled { limit, per_second }) => {
                throttled(limit, *per_second)
            }
            Event::Refresh(_) | Event::ListStarted { .. } | Event::Listed(_) => {
                return String::new();
            }
            Event::Step(step) => format!("{step}..."),
            Event::Started {
                slot,
                operation,
                id,
            } => format!("{slot}: {}...{}", words(*operation).0, id_suffix(id)),
            Event::Finished {
                operation: Operation::Refresh | Operation::PrepareImport,
                ..
            }
            | Event::Failed { .. }
            | Event::ProvisionerFinished { .. } => return String::new(),
            Event::Finished {
                slot,
                operation: Operation::Import,
                id,
                ..
            } => {
                format!("{slot}: Import complete{}", id_suffix(id))
            }
            Event::Finished {
                slot,
                operation,
                id,
                elapsed,
            } => {
                format!(
                    "{}: {} complete after {}{}",
                    slot.address,
                    words(*operation).1,
                    duration(*elapsed),
                    id_suffix(id)
                )
            }
            Event::Action {
                action,
                trigger,
                stage,
            } => super::actions::stage_line(action, trigger.as_ref(), stage),
            Event::ProvisionerStarted { slot, provisioner } => {
                format!("{}: Provisioning with '{provisioner}'...", slot.address)
            }
            Event::ProvisionerLine { line, .. } if line.trim().is_empty() => return String::new(),
            Event::ProvisionerLine {
                slot,
                provisioner,
                line,
            } => {
                return format!(
                    "{} {}\n",
                    paint(BOLD, format_args!("{} ({provisioner}):", slot.address)),
                    line.trim_end()
                );
            }
        };
        paint(BOLD, message) + "\n"
    }

    /// A "Still creating..." line for each operation that has run for another ten seconds. Call it about once a second.
    pub fn tick(&mut self, now: Duration) -> String {
        let line = |Due {
                        slot,
                        operation,
                        id,
                        elapsed,
                    }| {
            let id = id
                .map(|(key, value): (Str, String)| format!("{key}={}, ", shortened(&value)))
                .unwrap_or_default();
            let doing = words(operation).0.to_lowercase();
            let seconds = Duration::as_secs(&elapsed);
            paint(
                BOLD,
                format_args!(
                    "{slot}: Still {doing}... [{id}{:02}m{:02}s elapsed]",
                    seconds / 60,
                    seconds % 60
                ),
            ) + "\n"
        };
        let refresh = self
            .refresh
            .due(now)
            .map(|message| paint(BOLD, message) + "\n");
        self.running
            .due(now)
            .into_iter()
            .map(line)
            .chain(refresh)
            .collect()
    }
}

/// The operations under way, each with the times of its start and of its next reminder.
#[derive(Default)]
pub(crate) struct Running(BTreeMap<Slot, (Operation, Id, Duration, Duration)>);

pub(crate) struct Due {
    pub slot: Slot,
    pub operation: Operation,
    pub id: Id,
    pub elapsed: Duration,
}

impl Running {
    pub fn note(&mut self, event: &Event, now: Duration) {
        match event {
            Event::Started {
                operation: Operation::Refresh | Operation::PrepareImport,
                ..
            } => {}
            Event::Started {
                slot,
                operation,
                id,
            } => {
                self.0
                    .insert(slot.clone(), (*operation, id.clone(), now, now + REMINDER));
            }
            Event::Finished { slot, .. } | Event::Failed { slot, .. } => drop(self.0.remove(slot)),
            _ => {}
        }
    }

    pub fn due(&mut self, now: Duration) -> Vec<Due> {
        let due = self
            .0
            .iter_mut()
            .filter(|(_, (.., next))| *next <= now)
            .map(|(slot, (operation, id, start, next))| {
                while *next <= now {
                    *next += REMINDER;
                }
                Due {
                    slot: slot.clone(),
                    operation: *operation,
                    id: id.clone(),
                    elapsed: now.saturating_sub(*start),
                }
            });
        due.collect()
    }
}

/// What an operation is called while it runs, and when it is over.
pub(crate) fn words(operation: Operation) -> (&'static str, &'static str) {
    match operation {
        Operation::Refresh => ("Refreshing state", "Refresh"),
        Operation::Read => ("Reading", "Read"),
        Operation::PrepareImport => ("Preparing import", "Preparation"),
        Operation::Import => ("Importing", "Import"),
        Operation::Create => ("Creating", "Creation"),
        Operation::Update => ("Modifying", "Modifications"),
        Operation::Delete => ("Destroying", "Destruction"),
        Operation::Open => ("Opening", "Opening"),
        Operation::Renew => ("Renewing", "Renewal"),
        Operation::Close => ("Closing", "Closing"),
    }
}

pub(crate) fn id_suffix(id: &Id) -> String {
    id.as_ref()
        .map(|(key, value)| format!(" [{key}={value}]"))
        .unwrap_or_default()
}

fn shortened(id: &str) -> String {
    let length = id.chars().count();
    if length <= MAX_ID {
        return id.to_owned();
    }
    let kept = (MAX_ID - 3) / 2;
    id.chars()
        .take(kept)
        .chain("...".chars())
        .chain(id.chars().skip(length - kept))
        .collect()
}

fn duration(elapsed: Duration) -> String {
    let seconds = (elapsed + Duration::from_millis(500)).as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}
