//! The progress that the engine reports as it works.

use crate::{InvocationStage, Listing, Trigger};
use berm_address::{ActionInstance, ResourceInstance};
use berm_state::Slot;
use berm_value::{Str, Value};
use std::time::Duration;

/// What is being done to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Refresh,
    /// Reading a data source.
    Read,
    /// Asking the provider for an object to import, while planning.
    PrepareImport,
    /// Storing an imported object, while applying.
    Import,
    Create,
    Update,
    Delete,
    Open,
    Renew,
    Close,
}

/// Progress of a plan or an apply. No event holds a sensitive value.
///
/// Each `Started` is followed by one `Finished` or `Failed`. `Finished` comes only once the result is durable.
#[derive(Clone, Debug)]
pub enum Event {
    /// An advisor begins a step.
    Step(String),
    Refresh(RefreshEvent),
    /// `id` is an attribute that identifies the object, and its value.
    Started {
        slot: Slot,
        operation: Operation,
        id: Option<(Str, String)>,
    },
    Finished {
        slot: Slot,
        operation: Operation,
        id: Option<(Str, String)>,
        elapsed: Duration,
    },
    Failed {
        slot: Slot,
        operation: Operation,
        elapsed: Duration,
    },
    Action {
        action: ActionInstance,
        trigger: Option<Trigger>,
        stage: InvocationStage,
    },
    /// The search of a `list` block begins. The secrets of `config` are null.
    ListStarted {
        address: ResourceInstance,
        config: Value,
    },
    /// Its secrets are null.
    Listed(Box<Listing>),
    ProvisionerStarted {
        slot: Slot,
        provisioner: Str,
    },
    ProvisionerLine {
        slot: Slot,
        provisioner: Str,
        line: String,
    },
    ProvisionerFinished {
        slot: Slot,
        provisioner: Str,
        succeeded: bool,
    },
}

/// Progress of a refresh as a whole.
#[derive(Clone, Copy, Debug)]
pub enum RefreshEvent {
    /// `objects` is zero if it is not known how many will be read.
    Began {
        objects: usize,
    },
    /// Reads are being held back for a rate limit.
    Throttled {
        limit: &'static str,
        per_second: u32,
    },
    Ended,
}

/// How many managed objects are affected. A replacement counts as one added and one destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub imported: usize,
    pub added: usize,
    pub changed: usize,
    pub destroyed: usize,
    pub forgotten: usize,
    /// Of actions.
    pub invoked: usize,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.imported += other.imported;
        self.added += other.added;
        self.changed += other.changed;
        self.destroyed += other.destroyed;
        self.forgotten += other.forgotten;
        self.invoked += other.invoked;
    }
}
