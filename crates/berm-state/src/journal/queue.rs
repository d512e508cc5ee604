//! The writer's end of a journal: it commits together whatever has queued up, and takes a snapshot about once a second.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::Writer;
use crate::{Entry, Result, State};

const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(1);

/// Commits wait while a snapshot is taken, so the pause after one is at least this many times its length.
const SNAPSHOT_REST: u32 = 20;

pub(super) enum Request {
    Record(Vec<Entry>, oneshot::Sender<Result<()>>),
    Checkpoint(oneshot::Sender<Result<State>>),
    Finish(oneshot::Sender<Result<State>>),
}

/// The requests that wait for the writer. A thread serves them, or a simulation that has its own idea of time.
pub struct Queue {
    /// `None` once finished.
    pub(super) writer: Option<Writer>,
    pub(super) requests: mpsc::Receiver<Request>,
}

impl Queue {
    /// Answers every request that waits.
    pub fn commit(&mut self) {
        self.answer(None);
    }

    /// Brings the state file up to date. Nothing acknowledged depends on it, and `finish` reports a fault that lasts.
    pub fn snapshot(&mut self) {
        if let Some(writer) = &mut self.writer {
            writer.snapshot().ok();
        }
    }

    fn answer(&mut self, first: Option<Request>) {
        let Some(writer) = &mut self.writer else {
            return;
        };
        let mut waiting = Vec::new();
        let mut finish = None;
        for request in first.into_iter().chain(self.requests.try_iter()) {
            match request {
                Request::Record(entries, reply) => waiting.push((writer.apply(entries), reply)),
                Request::Checkpoint(reply) => drop(reply.send(writer.checkpoint())),
                // Kept for last, so that the requests of this batch are answered before the writer
                // ends.
                Request::Finish(reply) => finish = Some(reply),
            }
        }
        // No request is answered before the commit that makes it durable.
        let committed = writer.commit().and(writer.check_backend());
        for (applied, reply) in waiting {
            // The entries stand even if their sender no longer waits.
            reply.send(applied.and(committed.clone())).ok();
        }
        if let Some(reply) = finish
            && let Some(writer) = self.writer.take()
        {
            reply.send(writer.finish()).ok();
        }
    }

    pub(super) fn serve(mut self) {
        let mut snapshot_due = Instant::now() + SNAPSHOT_INTERVAL;
        while self.writer.is_some() {
            match self
                .requests
                .recv_timeout(snapshot_due.saturating_duration_since(Instant::now()))
            {
                Err(RecvTimeoutError::Disconnected) => {
                    // Nobody is left to hear of a failure, after which the journal stays for the next run.
                    if let Some(writer) = self.writer {
                        writer.finish().ok();
                    }
                    return;
                }
                first => self.answer(first.ok()),
            }
            let now = Instant::now();
            if now >= snapshot_due {
                self.snapshot();
                snapshot_due =
                    Instant::now() + SNAPSHOT_INTERVAL.max(now.elapsed() * SNAPSHOT_REST);
            }
        }
    }
}
