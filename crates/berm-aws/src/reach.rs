//! Answers who reaches what in the network of a state or a saved plan. It needs no provider.

use crate::network::{
    OtherNames, UNKNOWN_HOLDER, is_network_block, is_unmodelled, stored_network, touches_network,
};
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_plan::Plan;
use berm_state::State;
use berm_traffic::{
    Answer, Claim, Endpoint, Fact, Protocol, Services, Traffic, Unchecked, UnknownEndpoint, Verdict,
};
use std::collections::BTreeSet;

/// The protocols and ports that a question is about.
pub struct Asked {
    pub services: Services,
    /// Whether one open port is enough for the answer "open".
    is_any: bool,
}

impl Asked {
    /// A port without a protocol is one of TCP. With neither, everything is asked about.
    pub fn new(protocol: Option<&str>, port: Option<u16>) -> Result<Self, Diagnostic> {
        let protocol = match protocol {
            None if port.is_some() => Some(Protocol::TCP),
            None | Some("all" | "-1") => None,
            Some(name) => Some(Protocol::parse(name).ok_or_else(|| {
                let detail =
                    format!("{name:?} is not tcp, udp, icmp, icmpv6, all or a number up to 255.");
                Diagnostic::error("Invalid protocol", detail)
            })?),
        };
        let services = match (protocol, port) {
            (None, None) => Services::all(),
            (Some(protocol), None) => Services::protocol(protocol),
            (Some(protocol), Some(port)) if protocol.has_ports() => {
                Services::ports(protocol, port, port)
            }
            (_, Some(_)) => {
                return Err(Diagnostic::error(
                    "Incompatible options",
                    "Only tcp and udp have ports.",
                ));
            }
        };
        Ok(Self {
            services,
            is_any: port.is_none(),
        })
    }
}

pub struct Network {
    claims: Vec<Claim>,
    other_names: OtherNames,
    /// What the answers leave out of account, each a clause.
    pub unchecked: Vec<String>,
    /// Whether a part of the network is still to be planned or placed, so that no answer is certain.
    is_partial: bool,
}

impl Network {
    /// `config` tells which lists are declared, and which only mirror other resources.
    pub fn of_state(state: &State, config: &Config) -> Result<Self, Diagnostic> {
        let (claims, other_names) = stored_network(state, config)?;
        let kinds = state.resources.keys().map(|resource| &resource.name);
        Ok(Self {
            claims,
            other_names,
            unchecked: unmodelled(kinds),
            is_partial: false,
        })
    }

    /// The network as the plan leaves it.
    pub fn of_plan(plan: &Plan, config: &Config) -> Result<Self, Diagnostic> {
        if plan.errored {
            return Err(Diagnostic::error(
                "The plan failed",
                "It does not say what the network will be.",
            ));
        }
        let mut network = match &plan.network {
            // A plan that destroys the whole network has claims only before.
            Some(change) if !change.before.is_empty() || !change.after.is_empty() => {
                let kept = plan.changes.iter().filter(|change| !change.after.is_null());
                let stored = plan
                    .prior_state
                    .resources
                    .keys()
                    .map(|resource| &resource.name);
                Self {
                    claims: change.after.clone(),
                    other_names: change.other_names.clone(),
                    unchecked: unmodelled(
                        kept.map(|change| &change.address.resource.name)
                            .chain(stored),
                    ),
                    is_partial: false,
                }
            }
            _ if plan.changes.iter().any(touches_network) => {
                let detail = "It changes the network, and was made with -advise=false or by an earlier berm.";
                return Err(Diagnostic::error("The plan has no traffic", detail)
                    .hint("Make the plan again."));
            }
            _ => Self::of_state(&plan.prior_state, config)?,
        };
        for deferred in plan
            .deferred
            .iter()
            .filter(|deferred| is_network_block(deferred))
        {
            network.unchecked.push(format!(
                "{} is deferred, and is not in this plan",
                deferred.block
            ));
            network.is_partial = true;
        }
        for entry in plan
            .network
            .iter()
            .flat_map(|change| &change.traffic.unchecked)
        {
            if let Unchecked::Resource { address, reason } = entry
                && reason == UNKNOWN_HOLDER
            {
                network.unchecked.push(format!("{address}: {reason}"));
                network.is_partial = true;
            }
        }
        Ok(network)
    }

    /// The end that `name` stands for, if it is not one itself.
    pub fn end_of(&self, name: &str) -> Option<&str> {
        self.other_names.get(name).map(|end| &**end)
    }

    pub fn reach(&self, from: &str, to: &str, asked: &Asked) -> Result<Answer, Diagnostic> {
        self.check_public_address(from, to)?;
        self.check_public_address(to, from)?;
        let from = self.endpoint(from);
        let to = self.endpoint(to);
        if self.is_outside(&from) && self.is_outside(&to) {
            let detail = "Neither place is in a VPC that berm knows, so it cannot tell what passes between them.";
            return Err(Diagnostic::error("No such end", detail));
        }
        let answer = if asked.is_any {
            berm_traffic::reach_on_any(&self.claims, &from, &to, &asked.services)
        } else {
            berm_traffic::reach(&self.claims, &from, &to, &asked.services)
        };
        let mut answer = answer.map_err(unknown_endpoint)?;
        if self.is_partial {
            answer.verdict = Verdict::Unknown;
            answer.reasons =
                vec!["a part of the network is deferred, or known only after apply".to_owned()];
        }
        Ok(answer)
    }

    /// All that reaches `to`. The verdict is open if anything does for certain, and closed if nothing may.
    pub fn reaching(&self, to: &str, asked: &Asked) -> Result<(Verdict, Traffic), Diagnostic> {
        let traffic = berm_traffic::reaching(&self.claims, &self.endpoint(to), &asked.services)
            .map_err(unknown_endpoint)?;
        let verdict = if self.is_partial {
            Verdict::Unknown
        } else if traffic.opens.iter().any(|flow| flow.unseen.is_empty()) {
            Verdict::Open
        } else if traffic.is_empty() {
            Verdict::Closed
        } else {
            Verdict::Unknown
        };
        Ok((verdict, traffic))
    }

    fn endpoint(&self, name: &str) -> Endpoint {
        Endpoint::parse(self.end_of(name).unwrap_or(name))
    }

    fn is_outside(&self, endpoint: &Endpoint) -> bool {
        let asked = match endpoint {
            Endpoint::Named(_) => return false,
            Endpoint::Internet => return true,
            Endpoint::Range(range) => *range,
        };
        let mut own = self.claims.iter().filter_map(|claim| match &claim.fact {
            Fact::VpcRange { range, .. } | Fact::SubnetRange { range, .. } => range.known(),
            Fact::Interface(interface) => interface.address,
            _ => None,
        });
        // A wider range that has addresses on the internet stands only for those.
        !own.any(|own| own.contains(asked) || (asked.is_private() && asked.contains(own)))
    }

    /// Refuses a question from inside to a public address. That leaves by a gateway and comes back, which the model does
    /// not follow.
    fn check_public_address(&self, address: &str, other: &str) -> Result<(), Diagnostic> {
        let (Endpoint::Range(_), Some(end)) = (Endpoint::parse(address), self.end_of(address))
        else {
            return Ok(());
        };
        match self.endpoint(other) {
            Endpoint::Internet => Ok(()),
            Endpoint::Range(range) if !range.is_private() => Ok(()),
            Endpoint::Range(_) | Endpoint::Named(_) => {
                let detail = format!(
                    "{address} is the public address of {end}. berm follows it only to and from the internet."
                );
                Err(Diagnostic::error("Cannot follow a public address", detail)
                    .hint(format!("Name {end} to ask about its private address.")))
            }
        }
    }
}

fn unmodelled<'n>(names: impl Iterator<Item = &'n berm_address::ResourceName>) -> Vec<String> {
    let kinds: BTreeSet<&str> = names
        .filter(|name| is_unmodelled(name))
        .map(|name| &*name.kind)
        .collect();
    kinds
        .into_iter()
        .map(|kind| format!("berm does not model {kind}"))
        .collect()
}

fn unknown_endpoint(unknown: UnknownEndpoint) -> Diagnostic {
    let end = if unknown.suggestions.is_empty() {
        "."
    } else {
        ""
    };
    Diagnostic::error("No such end", format!("{unknown}{end}"))
}
