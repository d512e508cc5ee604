//! The journal: a result is durable here before anyone hears of it, and reaches the state file a little later.

mod change;
mod entry;
pub(crate) mod frame;
mod ledger;
mod queue;
mod recovery;
mod rescue;
mod writer;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::mpsc;

use tokio::sync::oneshot;

use crate::{Result, Session, State, StateError};
pub use entry::{Entry, Intent};

pub use queue::Queue;
use queue::Request;
pub use recovery::Recovery;
pub(crate) use recovery::recover;
pub(crate) use writer::Writer;

/// Encoding a value recurses as deep as the value is nested.
const STACK_SIZE: usize = 64 << 20;

/// A handle on the writer. Clones share it.
#[derive(Clone)]
pub struct Journal {
    requests: mpsc::Sender<Request>,
}

impl Journal {
    /// Begins to write, after folding in a journal that was left behind. Conflicts are not reported again.
    pub fn begin(session: Session) -> Result<Self> {
        Self::spawn(Writer::begin(session)?)
    }

    /// `begin` without a thread: nothing is written until the caller serves the queue.
    pub fn begin_with_queue(session: Session) -> Result<(Self, Queue)> {
        Ok(Self::new(Writer::begin(session)?))
    }

    fn new(writer: Writer) -> (Self, Queue) {
        let (sender, requests) = mpsc::channel();
        let queue = Queue {
            writer: Some(writer),
            requests,
        };
        (Self { requests: sender }, queue)
    }

    fn spawn(writer: Writer) -> Result<Self> {
        let (journal, queue) = Self::new(writer);
        let thread = std::thread::Builder::new()
            .name("journal".to_owned())
            .stack_size(STACK_SIZE);
        thread
            .spawn(move || queue.serve())
            .map_err(StateError::io("start", Path::new("the journal")))?;
        Ok(journal)
    }

    /// Resolves when the entries are durable. A crash keeps all of them or none.
    ///
    /// After an error, start nothing new but go on recording: the entries stay in memory, and every later write
    /// tries again to save them.
    pub async fn record(&self, entries: Vec<Entry>) -> Result<()> {
        self.ask(|reply| Request::Record(entries, reply)).await
    }

    /// Brings the state file or the backend up to date, and gives the state. The lock stays, and so does the journal.
    pub async fn checkpoint(&self) -> Result<State> {
        self.ask(Request::Checkpoint).await
    }

    /// Writes the last snapshot, removes the journal and releases the lock. The serial has risen only if something
    /// changed.
    pub async fn finish(&self) -> Result<State> {
        self.ask(Request::Finish).await
    }

    async fn ask<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<Result<T>>) -> Request,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.requests
            .send(request(reply))
            .map_err(|_| StateError::Closed)?;
        answer.await.map_err(|_| StateError::Closed)?
    }
}
