//! The files of a session that writes, and the order in which they become durable.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use berm_address::ResourceInstance;

use super::change::Change;
use super::frame;
use super::ledger::Ledger;
use super::rescue::rescue;
use crate::disk::in_place;
use crate::lock::Lock;
use crate::remote::{Arrival, RemoteLock, Uplink};
use crate::{
    Disk, DiskFile, Entry, History, Intent, Result, Session, State, StateError, StateFile, copies,
    disk, late,
};

pub struct Writer {
    ledger: Ledger,
    disk: Arc<dyn Disk>,
    file: StateFile,
    journal: Box<dyn DiskFile>,
    journal_path: PathBuf,
    /// How much of the journal is durable.
    length: u64,
    /// How many changes that is.
    committed: usize,
    /// What the state file holds, if there is one.
    saved: Option<State>,
    /// Whether it has yet to be stored under the present encryption.
    outdated: bool,
    /// The content that the backup has yet to get.
    former: Option<Vec<u8>>,
    /// The command, for the history.
    command: String,
    /// The state that the command began with.
    initial: State,
    /// This session's last snapshot, as it was stored.
    written: Option<Arc<[u8]>>,
    keeps_history: bool,
    lock: Option<Lock>,
    remote_lock: Option<RemoteLock>,
    uplink: Option<Uplink>,
}

/// Opens and locks the journal of a state, and says whether it had to be created.
fn open_journal(disk: &dyn Disk, file: &StateFile) -> Result<(Box<dyn DiskFile>, bool)> {
    let path = file.journal_path();
    let opened = disk
        .open_locked(&path)
        .map_err(StateError::io("open", &path))?;
    let Some((journal, is_new)) = opened else {
        return Err(StateError::Busy {
            path: file.path.clone(),
        });
    };
    if is_new {
        disk.share(&path, &file.path);
    }
    Ok((journal, is_new))
}

impl Writer {
    pub fn begin(session: Session) -> Result<Self> {
        if session.is_stream {
            return Err(StateError::NotAFile {
                path: session.file.path,
            });
        }
        let Session {
            disk,
            file,
            command,
            lock,
            remote_lock,
            stored,
            loaded,
            placeholder_lineage,
            ..
        } = session;
        let keeps_history = file.keeps_history()?;
        let journal_path = file.journal_path();
        // The journal's own lock keeps a second berm from writing, even under -lock=false.
        let (journal, is_new_journal) = open_journal(&*disk, &file)?;
        // A write of the state file that was cut off is completed before any other.
        if file.remote.is_none() {
            in_place::complete_pending(&*disk, &file.path)
                .map_err(StateError::io("write", &file.path))?;
        }
        let outdated = stored.as_ref().is_some_and(|stored| stored.outdated);
        let (saved, mut former) = stored.map(|stored| (stored.state, stored.bytes)).unzip();
        // The backup must not stay under an encryption that is being given up.
        if outdated {
            former = saved
                .as_ref()
                .map(|state| file.encryption.encode(state))
                .transpose()?;
        }
        let initial = loaded.state.clone();
        let ledger = Ledger::new(loaded.state);
        let uplink = file
            .remote
            .clone()
            .map(|remote| Uplink::new(remote, saved.as_ref()))
            .transpose()?;
        let mut writer = Self {
            ledger,
            disk,
            file,
            journal,
            journal_path,
            length: 0,
            committed: 0,
            outdated,
            saved,
            former,
            command,
            initial,
            written: None,
            keeps_history,
            remote_lock,
            uplink,
            lock,
        };
        writer.renew_copies()?;
        if writer.ledger.state.lineage.is_empty() {
            let lineage = placeholder_lineage.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
            writer.ledger.put_lineage(lineage, 0);
        }
        // The doubts of an earlier run go into this journal before that run's is replaced.
        writer.keep_doubts(loaded.recovery.in_doubt)?;
        // A journal that was there already may hold results which the state file lacks.
        if !is_new_journal {
            writer.fold(loaded.recovery.kept_at)?;
        }
        Ok(writer)
    }

    fn keep_doubts(&mut self, in_doubt: Vec<ResourceInstance>) -> Result<()> {
        let intend = |address| Entry::Intend {
            address,
            deposed: None,
            intent: Intent::Create,
        };
        self.apply(in_doubt.into_iter().map(intend).collect())
    }

    /// Brings the backups and the history under the present encryption.
    ///
    /// Someone else may have turned encryption on, which only a history that is not encrypted shows.
    fn renew_copies(&self) -> Result<()> {
        let history = self.history();
        let renew = || {
            if self.outdated || (self.file.encryption.encrypts() && history.has_plain_start()?) {
                copies::renew(&*self.disk, &self.file)?;
                // Turning encryption off must not leave a history in the clear that nobody has asked for.
                if self.keeps_history || self.file.encryption.encrypts() {
                    history.renew()?;
                }
            }
            Ok(())
        };
        renew().map_err(StateError::io("encrypt the copies of", &self.file.path))
    }

    /// Saves what an earlier journal held, and only then puts in its place one that holds just the doubts.
    fn fold(&mut self, keep_at: Option<PathBuf>) -> Result<()> {
        if self.has_unsaved_changes() {
            self.save()?;
            self.add_snapshot_to_history(false);
        }
        // The journal has the only record of the objects that lost a conflict.
        if let Some(path) = keep_at {
            let copy = |bytes: Vec<u8>| {
                let renewed = if self.file.encryption.encrypts() {
                    frame::renewed(&bytes, &self.file.encryption)
                } else {
                    None
                };
                self.disk
                    .replace(&path, &renewed.unwrap_or(bytes), false, &self.file.path)
            };
            self.disk
                .read(&self.journal_path)
                .and_then(copy)
                .map_err(StateError::io("write", &path))?;
        }
        self.renew_journal()
            .map_err(StateError::io("write", &self.journal_path))
    }

    /// A journal's first change, by which recovery tells whether it has the state that the journal belongs to.
    fn origin(&self) -> Change {
        match &self.saved {
            Some(saved) => Change::Saved {
                lineage: saved.lineage.clone(),
                serial: saved.serial,
            },
            None => Change::Lineage {
                from: String::new(),
                to: self.ledger.state.lineage.clone(),
                serial: 0,
            },
        }
    }

    /// Puts a journal with only the unwritten changes in the place of the present one.
    fn renew_journal(&mut self) -> io::Result<()> {
        // The earlier run may have died between renaming its last snapshot and syncing the folder.
        self.disk.sync_folder(&self.file.path)?;
        self.ledger.unwritten.insert(0, self.origin());
        let content = frame::whole(&self.ledger.unwritten, &self.file.encryption)?;
        self.journal = self
            .disk
            .replace(&self.journal_path, &content, true, &self.file.path)?;
        // Later commits go to the new file, and would be lost if a power cut gave the name back.
        self.disk.sync_folder(&self.journal_path)?;
        self.length = content.len() as u64;
        self.committed = self.ledger.unwritten.len();
        self.ledger.unwritten.clear();
        Ok(())
    }

    /// Changes the state in memory. An entry that cannot be stored does not hold back the others.
    pub fn apply(&mut self, entries: Vec<Entry>) -> Result<()> {
        let mut outcome = Ok(());
        for entry in entries {
            outcome = outcome.and(self.ledger.apply(entry));
        }
        outcome.map_err(StateError::Unstorable)
    }

    /// Makes everything applied durable.
    pub fn commit(&mut self) -> Result<()> {
        if self.ledger.unwritten.is_empty() {
            return Ok(());
        }
        self.append()
            .map_err(StateError::io("write", &self.journal_path))
    }

    fn append(&mut self) -> io::Result<()> {
        if self.length == 0 {
            self.journal.append(0, frame::HEADER.as_bytes())?;
            // A commit is durable only if the name of its file is.
            self.disk.sync_folder(&self.journal_path)?;
            self.length = frame::HEADER.len() as u64;
            // A run that begins with no state has named its lineage already.
            if self.saved.is_some() {
                self.ledger.unwritten.insert(0, self.origin());
            }
        }
        let line = frame::encode(&self.ledger.unwritten, &self.file.encryption)?;
        self.journal.append(self.length, &line)?;
        // Only after success: a failed commit is written again, at the same offset, with the next.
        self.length += line.len() as u64;
        self.committed += self.ledger.unwritten.len();
        self.ledger.unwritten.clear();
        Ok(())
    }

    /// Fails once the backend has refused an upload or been away for too long, so that nothing new starts.
    pub fn check_backend(&mut self) -> Result<()> {
        self.note_arrival(false);
        self.uplink.as_ref().map_or(Ok(()), Uplink::check)
    }

    /// Takes in an upload that has arrived. With `wait`, waits for one that is under way.
    fn note_arrival(&mut self, wait: bool) {
        let Some(Arrival {
            state,
            bytes,
            changes,
        }) = self
            .uplink
            .as_mut()
            .and_then(|uplink| uplink.take_arrival(wait))
        else {
            return;
        };
        // Recovery skips these changes, since replaying them could undo a teammate's later work.
        self.ledger.unwritten.push(Change::Uploaded {
            lineage: state.lineage.clone(),
            serial: state.serial,
            changes,
        });
        self.mark_saved(state, bytes);
    }

    fn mark_saved(&mut self, state: State, bytes: Arc<[u8]>) {
        self.saved = Some(state);
        self.written = Some(bytes);
        self.outdated = false;
    }

    /// The serial that follows that of the stored state.
    fn next_serial(&self) -> u64 {
        let stored = self.saved.as_ref().map_or(0, |saved| saved.serial);
        stored.saturating_add(1)
    }

    /// Brings the state file up to date, if it is not. An upload is only begun, and the journal notes it when it has
    /// arrived: until then, someone else's write could take its serial.
    pub fn snapshot(&mut self) -> Result<()> {
        self.note_arrival(false);
        // Recovery takes a file that is ahead of the journal for someone else's work.
        self.commit()?;
        // One upload at a time, so that an older state cannot arrive after a newer one.
        if !self.has_unsaved_changes() || self.uplink.as_ref().is_some_and(Uplink::is_busy) {
            return Ok(());
        }
        if self.uplink.is_some() {
            self.add_former_to_history();
        }
        if let Some(uplink) = &mut self.uplink {
            return uplink.start(
                &mut self.ledger.state,
                self.committed,
                &self.file.encryption,
            );
        }
        self.save()?;
        self.note_saved()
    }

    /// `snapshot`, which also waits until the upload has arrived.
    pub fn checkpoint(&mut self) -> Result<State> {
        // An upload that is under way may hold an older state, and keeps another from starting.
        self.note_arrival(true);
        self.snapshot()?;
        self.note_arrival(true);
        self.check_backend()?;
        self.commit()?;
        Ok(self.ledger.state.clone())
    }

    fn note_saved(&mut self) -> Result<()> {
        let State {
            lineage, serial, ..
        } = &self.ledger.state;
        self.ledger.unwritten.push(Change::Saved {
            lineage: lineage.clone(),
            serial: *serial,
        });
        self.commit()
    }

    fn has_unsaved_changes(&self) -> bool {
        match &self.saved {
            Some(saved) => self.outdated || *saved != self.ledger.state,
            None => !self.ledger.state.same_content(&State::default()),
        }
    }

    /// Keeps a copy of a file in format 3. It is the only way back to Terraform 0.11, and the next run replaces the backup.
    fn keep_legacy_file(&self) -> Result<()> {
        let (Some(_), Some(bytes), Some(saved)) = (&self.file.backup, &self.former, &self.saved)
        else {
            return Ok(());
        };
        // The first test spares an ordinary state a second parse.
        let has_flat_objects = saved
            .objects()
            .any(|(.., object)| matches!(object.attributes, crate::Attributes::Flatmap(_)));
        if !has_flat_objects || !crate::format::is_legacy(bytes) {
            return Ok(());
        }
        let copy = crate::disk::with_suffix(&self.file.path, ".3.backup");
        self.disk
            .write_backup(&copy, bytes, &self.file.path)
            .map_err(StateError::io("write", &copy))
    }

    /// Writes the state file or uploads the state, and waits for that.
    fn save(&mut self) -> Result<()> {
        // The copies of the former state come first, since the write destroys it.
        if let Some((backup, bytes)) = self.file.backup.as_ref().zip(self.former.as_ref()) {
            self.disk
                .write_backup(backup, bytes, &self.file.path)
                .map_err(StateError::io("write", backup))?;
        }
        self.keep_legacy_file()?;
        self.add_former_to_history();
        if let Some(uplink) = &self.uplink {
            return uplink.outage_limit.retry(|| self.upload());
        }
        // Recovery or a pushed state may have raised the serial already, and it never goes back.
        self.ledger.state.serial = self.ledger.state.serial.max(self.next_serial());
        let state = &self.ledger.state;
        let path = &self.file.path;
        let bytes = self.file.encryption.encode(state)?;
        if let Some(lock) = &mut self.lock {
            lock.prepare_write().map_err(StateError::io("lock", path))?;
        }
        in_place::write(&*self.disk, path, &bytes).map_err(StateError::io("write", path))?;
        self.mark_saved(state.clone(), bytes.into());
        Ok(())
    }

    /// Sends the state, and waits for the answer.
    fn upload(&mut self) -> Result<()> {
        if let Some(uplink) = &mut self.uplink {
            uplink.start(
                &mut self.ledger.state,
                self.committed,
                &self.file.encryption,
            )?;
        }
        self.note_arrival(true);
        self.uplink
            .as_ref()
            .and_then(|uplink| uplink.fault.clone())
            .map_or(Ok(()), Err)
    }

    /// Adds the state that this session found to the history, once.
    fn add_former_to_history(&mut self) {
        // Taking it also keeps later snapshots from writing the backup again.
        if let Some((bytes, state)) = self.former.take().zip(self.saved.as_ref()) {
            self.add_to_history(state, &bytes, None);
        }
    }

    /// Adds a state to the history. The state does not depend on that, so a fault here does not fail the run.
    fn add_to_history(&self, state: &State, bytes: &[u8], run: Option<(&str, &State)>) {
        if !self.keeps_history {
            return;
        }
        let history = self.history();
        if let Err(error) = history.keep(state, bytes, run) {
            late::warn(
                "The history was not updated",
                StateError::io("write", &history.folder)(error).to_string(),
            );
        }
    }

    fn history(&self) -> History {
        History::beside(self.disk.clone(), &self.file)
    }

    fn add_snapshot_to_history(&mut self, is_own_work: bool) {
        if let Some(bytes) = self.written.take() {
            let run = is_own_work.then_some((self.command.as_str(), &self.initial));
            self.add_to_history(&self.ledger.state, &bytes, run);
        }
    }

    /// Saves the state, then removes the journal, and only then releases the lock.
    pub fn finish(mut self) -> Result<State> {
        // An upload that is under way decides what is still unsaved.
        self.note_arrival(true);
        if (self.has_unsaved_changes() || self.saved.is_none())
            && let Err(cause) = self.save()
        {
            return Err(self.not_saved(cause));
        }
        self.add_snapshot_to_history(true);
        // The next refresh shows what became of an update or a delete. Only a create can leave an object that nothing names.
        self.ledger
            .unanswered
            .retain(|_, intent| *intent == Intent::Create);
        if !self.ledger.unanswered.is_empty() {
            // Only the doubts stay. The results are stored, and may hold secrets.
            let doubts = self.ledger.unanswered.keys().cloned();
            self.ledger.unwritten = doubts
                .map(|slot| Change::Intent {
                    slot,
                    intent: Intent::Create,
                })
                .collect();
            self.renew_journal()
                .map_err(StateError::io("write", &self.journal_path))?;
        } else {
            let removed = disk::optional(self.disk.remove(&self.journal_path));
            removed.map_err(StateError::io("remove", &self.journal_path))?;
        }
        self.remote_lock
            .as_mut()
            .map_or(Ok(()), RemoteLock::release)?;
        Ok(self.ledger.state)
    }

    /// Keeps what the state could not take, and says where.
    fn not_saved(&mut self, cause: StateError) -> StateError {
        if let Some(remote_lock) = &mut self.remote_lock {
            remote_lock.stop_waiting();
        }
        let is_in_journal = self.commit().is_ok();
        // Each failed upload has raised the serial. With that, a push could overwrite a teammate's later work.
        let state = State {
            serial: self.next_serial(),
            ..self.ledger.state.clone()
        };
        StateError::NotSaved {
            cause: Box::new(cause),
            rescue: rescue(&*self.disk, &self.file, &state, is_in_journal),
        }
    }
}
