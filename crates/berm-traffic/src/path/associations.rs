//! Which network ACL and which route table a subnet has.

use crate::bounds::Truth;
use crate::network::{Network, Topic, holds};
use crate::{Claim, Id};

/// The claims that may say which ACL or route table a subnet has. `None` stands for one in another state.
pub(super) fn associations<'a>(
    network: &Network<'a>,
    topic: Topic,
    subnet: &Id,
) -> Vec<Option<&'a Claim>> {
    let own = network.about(topic, subnet);
    let mut candidates: Vec<Option<&'a Claim>> = own.iter().copied().map(Some).collect();
    if own.iter().all(|claim| holds(claim) != Truth::Yes) {
        let defaults = network
            .vpc_of_subnet(subnet)
            .map_or(&[][..], |vpc| network.about(topic, vpc));
        // A subnet in another state is associated there, so its VPC's default may not apply to it.
        if defaults.is_empty() || network.inventory.is_foreign(subnet) {
            candidates.push(None);
        } else {
            candidates.extend(defaults.iter().copied().map(Some));
        }
    }
    candidates
}
