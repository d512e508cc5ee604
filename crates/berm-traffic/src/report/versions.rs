//! The versions of a network that a report compares.

use crate::network::range_of;
use crate::{Claim, Fact, Family};

/// The versions of a network that an apply goes through.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub before: &'a [Claim],
    pub after: &'a [Claim],
    /// Each stands for every state of one stretch of the apply: what changes during it is in doubt.
    pub during: &'a [Vec<Claim>],
    /// Objects that were the state's own and have vanished. What still names them leads nowhere.
    pub vanished: &'a [Claim],
}

/// The versions of a comparison, by their positions.
pub(crate) const BEFORE: usize = 0;

pub(crate) const AFTER: usize = 1;

pub(crate) const FIRST_DURING: usize = 2;

/// IPv6 is judged only where something has such an address.
pub(crate) fn families(versions: &[&[Claim]]) -> Vec<Family> {
    let has_ipv6 = versions
        .iter()
        .copied()
        .flatten()
        .any(|claim| match &claim.fact {
            Fact::Interface(interface) => interface.family == Family::V6,
            Fact::SubnetRange { .. } => {
                range_of(&claim.fact).is_some_and(|range| range.family() == Family::V6)
            }
            _ => false,
        });
    if has_ipv6 {
        vec![Family::V4, Family::V6]
    } else {
        vec![Family::V4]
    }
}
