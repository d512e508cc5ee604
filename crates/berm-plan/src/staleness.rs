//! Whether a saved plan may still be applied.

use crate::Plan;
use berm_address::ProviderSource;
use berm_diagnostic::Diagnostic;
use berm_state::State;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;

/// What a run finds when it is about to apply a saved plan.
pub struct Circumstances<'a> {
    pub workspace: &'a str,
    /// The backend and the place in it.
    pub state_location: &'a str,
    pub state: &'a State,
    pub provider_versions: &'a BTreeMap<ProviderSource, String>,
}

impl Circumstances<'_> {
    /// Refuses a plan that is unfinished, or that was made in other circumstances.
    pub fn check(&self, plan: &Plan) -> Result<(), Diagnostic> {
        let refuse = |summary: &str, detail: &str| {
            Err(Diagnostic::error(summary, detail).hint("Make a new plan."))
        };
        if plan.errored {
            return refuse(
                "Cannot apply an incomplete plan",
                "Planning failed before this plan was finished.",
            );
        }
        if plan.workspace != self.workspace {
            let detail = format!("It was made in {:?}.", plan.workspace);
            return refuse("Saved plan is for another workspace", &detail);
        }
        // The digest cannot tell two empty states apart, nor a state from its copy.
        if let Some(location) = &plan.state_location
            && location != self.state_location
        {
            let detail = format!(
                "It was made for {location}, and this run would write {}.",
                self.state_location
            );
            return refuse("Saved plan is for another state", &detail);
        }
        if plan.state_digest != state_digest(self.state)? {
            return refuse(
                "Saved plan is stale",
                "The state has changed since the plan was made.",
            );
        }
        for (source, version) in &plan.provider_versions {
            if self
                .provider_versions
                .get(source)
                .is_some_and(|now| now != version)
            {
                let detail = format!("The plan was made with {source} {version}.");
                return refuse("Inconsistent dependency lock file", &detail);
            }
        }
        Ok(())
    }
}

/// Covers results that only the journal holds, which the serial does not count.
pub fn state_digest(state: &State) -> Result<String, Diagnostic> {
    let text = berm_state::encode_state(state)
        .map_err(|error| Diagnostic::error("Unreadable state", format!("{error}.")))?;
    Ok(format!("{:x}", Sha256::digest(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_applies_only_in_the_circumstances_that_it_was_made_in() {
        let state = State::default();
        let versions =
            |version: &str| BTreeMap::from([(ProviderSource::builtin(), version.to_owned())]);
        let now = Circumstances {
            workspace: "default",
            state_location: "here",
            state: &state,
            provider_versions: &versions("1.0.0"),
        };
        let fresh = Plan {
            workspace: "default".to_owned(),
            state_location: Some("here".to_owned()),
            state_digest: state_digest(&state).unwrap(),
            provider_versions: versions("1.0.0"),
            ..Plan::default()
        };
        let refusal = |alter: &dyn Fn(&mut Plan)| {
            let mut plan = fresh.clone();
            alter(&mut plan);
            now.check(&plan).err().map(|error| error.summary)
        };
        assert_eq!(refusal(&|_| {}), None);
        assert_eq!(refusal(&|plan| plan.state_location = None), None);
        assert_eq!(
            refusal(&|plan| plan.errored = true).unwrap(),
            "Cannot apply an incomplete plan"
        );
        assert_eq!(
            refusal(&|plan| plan.workspace = "other".to_owned()).unwrap(),
            "Saved plan is for another workspace"
        );
        assert_eq!(
            refusal(&|plan| plan.state_location = Some("there".to_owned())).unwrap(),
            "Saved plan is for another state"
        );
        assert_eq!(
            refusal(&|plan| plan.provider_versions = versions("1.0.1")).unwrap(),
            "Inconsistent dependency lock file"
        );
        let earlier = State {
            serial: 7,
            ..state.clone()
        };
        assert_eq!(
            refusal(&|plan| plan.state_digest = state_digest(&earlier).unwrap()).unwrap(),
            "Saved plan is stale"
        );
    }
}
