//! What a pass over the graph is for.

use berm_plan::PlanMode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Every block is evaluated once, with all variables and resources unknown.
    Validate,
    Plan(PlanMode),
    Apply(PlanMode),
    /// Resources have the values that the state holds, and no provider is configured.
    Inspect,
}

impl Phase {
    /// Whether every declared object is being brought into existence. Otherwise some may be missing, so a failed
    /// condition is only a warning.
    pub fn is_strict(self) -> bool {
        matches!(
            self,
            Self::Plan(PlanMode::Normal) | Self::Apply(PlanMode::Normal)
        )
    }
}
