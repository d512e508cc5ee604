//! Adds what a journal holds to the state that was read from the file.
//!
//! Terraform may have moved the file on in the meantime, so this is a merge. An object takes its last value in the
//! journal if the file has one of its earlier values. Otherwise both sides changed it, and the file wins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use berm_address::{ProviderConfig, ResourceInstance};
use serde_json::value::RawValue;

use super::change::{Change, digest};
use super::frame;
use crate::format::{read, write};
use crate::{Disk, Encryption, FormatError, Intent, Result, Slot, State, StateError, disk};

/// What a journal that was left behind had to tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    /// How many objects and outputs the state file lacked.
    pub replayed: usize,
    /// Whether the journal's writer is still at work.
    pub live: bool,
    /// Whether they have now reached the backend.
    pub uploaded: bool,
    /// Creates that were asked for and never answered.
    pub in_doubt: Vec<ResourceInstance>,
    /// Objects and outputs that another tool has also changed since. The state file's version was taken.
    pub conflicts: Vec<String>,
    /// Where the next write keeps the journal, because of those conflicts.
    pub kept_at: Option<PathBuf>,
    /// Whether the journal has objects or outputs, be they replayed or not.
    pub has_values: bool,
    /// Whether a write of the state file was cut off, so that only berm can read it.
    pub is_torn: bool,
    /// A history of a remote state that is in the clear, although none is asked for.
    pub unwanted_history: Option<PathBuf>,
}

impl Recovery {
    /// What the user must hear, as the summary and detail of each warning.
    pub fn warnings(&self) -> Vec<(&'static str, String)> {
        let mut warnings = Vec::new();
        if self.uploaded {
            let detail = format!(
                "An earlier run ended before {} of its results reached the backend. berm has now uploaded them.",
                self.replayed
            );
            warnings.push(("Results recovered from the journal", detail));
        } else if self.replayed > 0 && !self.live {
            let detail = format!(
                "An earlier run ended before it could save {} of its results to the state file. berm reads them from \
                 the journal beside it, and the next command that writes the state saves them. Terraform does not see \
                 them until then.",
                self.replayed
            );
            warnings.push(("Results recovered from the journal", detail));
        }
        if self.is_torn && !self.live {
            let detail = "An earlier run was cut off while it wrote the state file. berm reads the rest from the \
                          .pending file beside it, and the next command that writes the state completes it. Do not run \
                          Terraform until then.";
            warnings.push(("The state file is half written", detail.to_owned()));
        }
        if let Some(folder) = &self.unwanted_history {
            let detail = format!(
                "{} holds earlier states from the backend, with their secrets. Nothing is added to it. Delete the \
                 folder, or set BERM_STATE_HISTORY=1 to go on keeping a history.",
                folder.display()
            );
            warnings.push(("Copies of the state are on this machine", detail));
        }
        if !self.in_doubt.is_empty() {
            let quoted = |address: &ResourceInstance| address.to_string().replace('\'', r"'\''");
            let commands: Vec<_> = self
                .in_doubt
                .iter()
                .map(|address| format!("  berm import '{}' ID", quoted(address)))
                .collect();
            let advice = "An earlier run was cut off while it created these objects, so they may exist although the \
                          state does not hold them. Import each one that exists, or an apply will create it again:";
            warnings.push((
                "Objects in doubt",
                format!("{advice}\n\n{}", commands.join("\n")),
            ));
        }
        if let Some(path) = &self.kept_at {
            let detail = format!(
                "An earlier run was cut off, and something else has changed the state file since. Both changed the \
                 following, for which berm takes the state file's word:\n\n  {}\n\nThe earlier run's versions may still \
                 exist. They are in the journal, which the next write keeps as {}.",
                self.conflicts.join("\n  "),
                path.display()
            );
            warnings.push(("Recovered results conflict with the state", detail));
        }
        warnings
    }
}

/// The digests that one object or output has had, and its last value.
struct DigestTrail<T> {
    earlier: Vec<Option<String>>,
    last: Option<T>,
}

pub fn recover(
    disk: &dyn Disk,
    path: &Path,
    encryption: &Encryption,
    state: &mut State,
) -> Result<Recovery> {
    // Asked before the read, or a writer that ends in between would leave its calls in doubt.
    let live = disk.is_locked(path);
    let Some(bytes) = disk::optional(disk.read(path)).map_err(StateError::io("read", path))? else {
        return Ok(Recovery::default());
    };
    let damaged = |cause| StateError::DamagedJournal {
        path: path.to_owned(),
        cause,
    };
    let mut changes = frame::decode(&bytes, encryption).map_err(damaged)?;

    // A merge would put the objects of one state into another.
    if is_of_another_lineage(state, &changes) {
        return Err(StateError::ForeignJournal {
            path: path.to_owned(),
        });
    }
    let has_values = changes
        .iter()
        .any(|change| matches!(change, Change::Object { .. } | Change::Output { .. }));
    // From the whole journal: no state file holds a doubt, however new it is.
    let unanswered = unanswered_creates(&changes);
    let held = held_by(state, &changes);
    let mut recovery =
        merge(changes.split_off(held), state).map_err(|error| damaged(error.to_string()))?;
    recovery.live = live;
    recovery.has_values = has_values;
    // A live writer may still hear the answers.
    if !live {
        recovery.in_doubt = unanswered;
    }
    // Named by its content, so that it replaces no journal that an earlier conflict has kept.
    if !recovery.conflicts.is_empty() {
        recovery.kept_at = Some(disk::with_suffix(
            path,
            &format!(".{:08x}", crc32fast::hash(&bytes)),
        ));
    }
    Ok(recovery)
}

/// Whether the journal belongs to another state.
///
/// An absent state has the empty lineage, which a journal names only if its run began with no state.
fn is_of_another_lineage(state: &State, changes: &[Change]) -> bool {
    let mut lineages = Vec::new();
    for change in changes {
        match change {
            Change::Saved { lineage, .. } | Change::Uploaded { lineage, .. } => {
                lineages.push(lineage)
            }
            Change::Lineage { from, to, .. } => lineages.extend([from, to]),
            _ => {}
        }
    }
    // An older berm named no lineage before its first snapshot.
    !lineages.is_empty() && !lineages.contains(&&state.lineage)
}

/// How many changes the stored state is known to have had. Replaying those would undo what others have done since.
fn held_by(state: &State, changes: &[Change]) -> usize {
    let has_had = |lineage: &str, serial: u64| lineage == state.lineage && serial <= state.serial;
    let held = changes
        .iter()
        .enumerate()
        .filter_map(|(position, change)| match change {
            Change::Saved { lineage, serial } if has_had(lineage, *serial) => Some(position),
            Change::Uploaded {
                lineage,
                serial,
                changes,
            } if has_had(lineage, *serial) => Some(position.min(*changes)),
            _ => None,
        });
    held.max().unwrap_or(0)
}

fn unanswered_creates(changes: &[Change]) -> Vec<ResourceInstance> {
    let mut open = BTreeMap::new();
    for change in changes {
        match change {
            Change::Intent { slot, intent } => drop(open.insert(slot, *intent)),
            Change::Settled { slot } => drop(open.remove(slot)),
            _ => {}
        }
    }
    open.into_iter()
        // The next refresh shows what became of an update or a delete.
        .filter(|(_, intent)| *intent == Intent::Create)
        .map(|(slot, _)| slot.address.clone())
        .collect()
}

fn merge(changes: Vec<Change>, state: &mut State) -> std::result::Result<Recovery, FormatError> {
    let stored = state.clone();
    let mut objects = BTreeMap::new();
    let mut outputs = BTreeMap::new();
    for change in changes {
        match change {
            Change::Object {
                slot,
                before,
                after,
            } => extend(&mut objects, slot, before, after),
            Change::Output {
                name,
                before,
                after,
            } => extend(&mut outputs, name, before, after),
            Change::Checks(results) => state.check_results = results,
            Change::Lineage { from, to, serial } if from == state.lineage => {
                state.lineage = to;
                state.serial = state.serial.max(serial);
            }
            // A new lineage for a state that has another by now was taken already, or overruled.
            Change::Lineage { .. } | Change::Intent { .. } | Change::Settled { .. } => {}
            Change::Saved { .. } | Change::Uploaded { .. } => {}
        }
    }
    let mut recovery = Recovery::default();
    for (slot, history) in objects {
        merge_object(&slot, history, state, &mut recovery)?;
    }
    for (name, history) in outputs {
        merge_output(name, history, state, &mut recovery)?;
    }
    // A saved plan knows its state by the serial, so other content needs another.
    if !state.same_content(&stored) {
        state.serial = state.serial.max(stored.serial.saturating_add(1));
    }
    Ok(recovery)
}

fn merge_object(
    slot: &Slot,
    history: DigestTrail<(ProviderConfig, Box<RawValue>)>,
    state: &mut State,
    recovery: &mut Recovery,
) -> std::result::Result<(), FormatError> {
    let deposed = slot.deposed.as_ref();
    let found = state.object(&slot.address, deposed);
    let found = found.map(|object| write::object(object)).transpose()?;
    let last = history.last.as_ref().map(|(_, json)| json.get());
    if !recovery.accepts(slot, found.as_deref(), &history.earlier, last) {
        return Ok(());
    }
    if let Some((provider, json)) = &history.last {
        state.set_object(&slot.address, deposed, provider, read::object(json.get())?);
    } else {
        state.remove_object(&slot.address, deposed);
    }
    Ok(())
}

fn merge_output(
    name: String,
    history: DigestTrail<Box<RawValue>>,
    state: &mut State,
    recovery: &mut Recovery,
) -> std::result::Result<(), FormatError> {
    let found = state.outputs.get(&name).map(write::output).transpose()?;
    let last = history.last.as_ref().map(|json| json.get());
    let address = format!("output.{name}");
    if !recovery.accepts(&address, found.as_deref(), &history.earlier, last) {
        return Ok(());
    }
    match last {
        Some(json) => state.outputs.insert(name, read::output(json)?),
        None => state.outputs.remove(&name),
    };
    Ok(())
}

fn extend<K: Ord, T>(
    all: &mut BTreeMap<K, DigestTrail<T>>,
    key: K,
    before: Option<String>,
    after: Option<T>,
) {
    let history = all.entry(key).or_insert(DigestTrail {
        earlier: Vec::new(),
        last: None,
    });
    history.earlier.push(before);
    history.last = after;
}

impl Recovery {
    /// Whether the journal's last value is to be taken. Counts it, or notes the conflict.
    fn accepts(
        &mut self,
        name: &dyn std::fmt::Display,
        found: Option<&str>,
        earlier: &[Option<String>],
        last: Option<&str>,
    ) -> bool {
        let found = found.map(digest);
        // The file has this value already, so it is neither a replay nor a conflict.
        if found == last.map(digest) {
            return true;
        }
        // A value that the journal never had is someone else's later work, which must not be undone.
        let behind = earlier.contains(&found);
        if behind {
            self.replayed += 1;
        } else {
            self.conflicts.push(name.to_string());
        }
        behind
    }
}
