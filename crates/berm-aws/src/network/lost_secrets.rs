//! The sensitive ranges and ports of resources that the refresh has taken out of the state.
//!
//! The provider drops a rule once one of its ranges is revoked. Its group still lists the others, without their marks.

use super::aliases::Aliases;
use super::reader::Reader;
use super::scene::Statement;
use super::translate::translate;
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_engine::Draft;
use berm_traffic::{Cidr, Fact, Range, range_of};
use std::collections::HashSet;

#[derive(Default)]
pub struct LostSecrets {
    ranges: HashSet<Cidr>,
    with_secret_ports: HashSet<Fact>,
}

impl LostSecrets {
    pub fn of(draft: &Draft, reader: &mut Reader, aliases: &Aliases) -> Result<Self, Diagnostic> {
        let is_lost = |address: &ResourceInstance| {
            let has_secrets = draft.stored.current(address).is_some_and(|object| {
                !object.sensitive_paths.is_empty() || !object.hidden_paths.is_empty()
            });
            has_secrets && draft.plan.prior_state.current(address).is_none()
        };
        let lost = reader.stored(draft.stored, &is_lost)?;
        let mut secrets = Self::default();
        for Statement { claim, .. } in translate(&lost, aliases).statements {
            // `0.0.0.0/0` is in nearly every network, so it tells nothing elsewhere.
            if claim.hides_ranges
                && let Some(Range::Known(range)) = range_of(&claim.fact)
                && range.prefix_len() > 0
            {
                secrets.ranges.insert(range);
            }
            if claim.hides_ports {
                secrets.with_secret_ports.insert(claim.fact);
            }
        }
        Ok(secrets)
    }

    pub fn hide_in(&self, statements: &mut [Statement]) {
        for Statement { claim, .. } in statements {
            if let Some(Range::Known(range)) = range_of(&claim.fact) {
                claim.hides_ranges |= self.ranges.contains(&range);
            }
            claim.hides_ports |= self.with_secret_ports.contains(&claim.fact);
        }
    }
}
