//! Follows one connection through the groups at both ends, and along the way between them.

use crate::network::Network;
use crate::party::Party;
use crate::path::Path;
use crate::trace::Trace;
use crate::{Direction, Services, groups};

/// Judges one connection. Its hops come in the order in which the request and then the reply meet them.
pub(crate) fn follow<'a>(
    network: &Network<'a>,
    from: &Party,
    to: &Party,
    focus: &Services,
) -> Trace<'a> {
    let mut trace = Trace::new(focus);
    // The sender's groups come first, yet what they see depends on the way.
    let (path, appearance) =
        Path::new(network, Some(&mut trace)).connection(&from.location, &to.location);
    let way = std::mem::take(&mut trace.hops);
    let leaving = groups::trace(network, from, Direction::Egress, to, appearance, &mut trace);
    trace.hops.extend(way);
    let entering = groups::trace(
        network,
        to,
        Direction::Ingress,
        from,
        appearance,
        &mut trace,
    );
    trace.hops.sort_by_key(|hop| hop.leg);
    trace.allowed = leaving.and(&path).and(&entering);
    trace.gates = [leaving, path, entering];
    trace
}
