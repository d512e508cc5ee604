//! Copies the states to a backend that has changed.

use berm_backend::Backend;
use berm_diagnostic::Diagnostic;
use berm_state::{
    DEFAULT_WORKSPACE, Entry, Intent, Journal, LockRequest, Session, StateError, StateFile,
};
use berm_unix::access::make_private_unless_shared;

pub struct Migration<'a> {
    pub from: &'a Backend,
    pub to: &'a Backend,
    pub lock: Option<LockRequest>,
    /// Whether the user has asked for a copy.
    pub is_wanted: bool,
    /// Whether it may replace another state.
    pub is_forced: bool,
}

impl Migration<'_> {
    /// Copies the states, once it has found no objection to any. A remote state stays where it was, too.
    ///
    /// Gives the warnings.
    pub async fn run(&self) -> Result<Vec<Diagnostic>, Diagnostic> {
        // New credentials for the same place need no copy, and the old ones may no longer work.
        if self.stays(DEFAULT_WORKSPACE) && self.stays("other") {
            return Ok(Vec::new());
        }
        // Every workspace is checked before the first is copied, so that a refusal copies none.
        let mut pairs = Vec::new();
        for name in self.from.workspaces().map_err(unreadable_former)?.iter() {
            let source = self.from.state_file(name).map_err(unreadable_former)?;
            if self.stays(name) {
                continue;
            }
            let state = match berm_state::read(&source) {
                // That is how Terraform leaves a local state that it has moved to a backend.
                Err(StateError::EmptyBesideBackup { .. })
                    if self.to.is_remote() && self.has_state(name) =>
                {
                    continue;
                }
                read => read.map_err(unreadable_former)?.state,
            };
            // An empty state has nothing to lose, and must not replace one that the new backend
            // has.
            if !state.is_empty() {
                let destination = StateFile {
                    // Terraform leaves a blank file after a move to a backend, and the state may now move back.
                    may_be_blank: true,
                    ..self.to.state_file(name)?
                };
                self.check(&source, &destination, &state)?;
                pairs.push((source, destination));
            }
        }
        let mut moved = Vec::new();
        for (source, destination) in &pairs {
            let session = self.copy(source, destination).await?;
            // A local state stays locked until it is gone, or another run could add to it unseen.
            if self.to.is_remote() && !self.from.is_remote() {
                moved.push((source, session));
            }
        }
        // Only now, so that a copy which fails leaves every local state in its place.
        let mut left = String::new();
        for (source, session) in moved {
            for path in berm_state::retire(source, &session)? {
                left += &format!("\n  {}", path.display());
            }
        }
        if left.is_empty() {
            return Ok(Vec::new());
        }
        let detail = format!(
            "berm no longer reads or adds to these, and they hold the secrets of the state:\n{left}"
        );
        let warning = Diagnostic::warning("Copies of the local state remain", detail);
        Ok(vec![warning.hint(
            "Delete them once a plan shows that the backend is the right one.",
        )])
    }

    /// Whether the state of a workspace is at the same path in both backends. One that neither can have stays too.
    fn stays(&self, name: &str) -> bool {
        let [from, to] =
            [self.from, self.to].map(|backend| backend.state_file(name).ok().map(|file| file.path));
        from == to
    }

    fn has_state(&self, name: &str) -> bool {
        self.to
            .state_file(name)
            .and_then(|file| berm_state::read(&file))
            .is_ok_and(|loaded| loaded.exists)
    }

    fn check(
        &self,
        source: &StateFile,
        destination: &StateFile,
        state: &berm_state::State,
    ) -> Result<(), Diagnostic> {
        let places = format!(
            "The state is in {}, and the backend now names {}.",
            source.place(),
            destination.place()
        );
        if !self.is_wanted {
            let hint = "Pass -migrate-state to copy it, or -reconfigure to leave it behind.";
            return Err(Diagnostic::error("Backend configuration changed", places).hint(hint));
        }
        let there = berm_state::read(destination)?.state;
        // The same content is no objection, so that a migration which was cut off can be repeated.
        if self.is_forced || there.is_empty() || there.same_content(state) {
            return Ok(());
        }
        Err(
            Diagnostic::error("The new backend holds another state", places)
                .hint("Pass -force-copy to overwrite it."),
        )
    }

    /// Copies one state. Gives the source's session, which still holds its lock.
    async fn copy(
        &self,
        source: &StateFile,
        destination: &StateFile,
    ) -> Result<Session, StateError> {
        let source = berm_state::open(source, self.lock.as_ref()).await?;
        let session = berm_state::open(destination, self.lock.as_ref()).await?;
        // `check` read the destination without its lock, so another run may have written since.
        if !self.is_forced
            && !session.state().is_empty()
            && !session.state().same_content(source.state())
        {
            return Err(StateError::Backend(format!(
                "Something else has just written {}.",
                destination.place()
            )));
        }
        // Anyone may read the blank file that Terraform leaves, and it is about to get the secrets of the state.
        if !self.to.is_remote() && !session.loaded().exists && destination.path.exists() {
            make_private_unless_shared(&destination.path)
                .map_err(StateError::io("set the mode of", &destination.path))?;
        }
        let journal = Journal::begin(session.by("init"))?;
        let mut entries = vec![Entry::Replace(source.state().clone())];
        // Doubts are in the journal and not in the state, so the copy alone would lose them.
        for address in &source.loaded().recovery.in_doubt {
            entries.push(Entry::Intend {
                address: address.clone(),
                deposed: None,
                intent: Intent::Create,
            });
        }
        let recorded = journal.record(entries).await;
        // Finished even after an error, since that tries once more to save, and releases the lock.
        journal.finish().await.and(recorded)?;
        // The source may be put aside next, so the backend's word that it has the state is not enough.
        if !berm_state::read(destination)?
            .state
            .same_content(source.state())
        {
            return Err(StateError::Backend(format!(
                "{} does not give back the state that it took.",
                destination.place()
            )));
        }
        Ok(source)
    }
}

/// The error for a former backend that cannot be read.
pub fn unreadable_former(error: StateError) -> Diagnostic {
    Diagnostic::error(
        "Backend configuration changed",
        format!("The former backend cannot be read. {error}"),
    )
    .hint("Pass -reconfigure to leave its state behind.")
}
