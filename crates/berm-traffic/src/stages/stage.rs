//! An order of actions, in stages.

use super::action::StageKind;
use crate::{Claim, Id};
use std::collections::BTreeSet;

pub struct Stage {
    pub kind: StageKind,
    /// Positions in the list of actions.
    pub actions: Vec<usize>,
    /// Whether the promise holds throughout, for members of the groups that the state does not know too.
    pub is_safe: bool,
    /// The roles and listeners that may lose what should stay, or gain what they should never have.
    pub breached_users: BTreeSet<Id>,
    /// The network while the stage runs. If it is one atomic action, the network after that.
    pub during: Vec<Claim>,
}

pub struct Schedule {
    pub stages: Vec<Stage>,
    /// Whether some action had to wait so that nothing opens. Only then must unrelated groups keep in step.
    pub is_interlocked: bool,
    /// Whether members that the state does not know are left out of what rules and paths allow together.
    pub forgets_residents: bool,
    /// The default quotas that the stages exceed, by position, since no safe order stays within them.
    pub overfull: Vec<usize>,
    /// The network after the last stage.
    pub end: Vec<Claim>,
}
