//! The endpoints that a question can name, and the ends that each stands for.

use crate::bulk::{EndSet, Label, Track, Universe};
use crate::party::Address;
use crate::{Cidr, Claim, Fact, Id};
use foldhash::HashSet;
use std::collections::BTreeSet;
use std::fmt;

const MAX_SUGGESTIONS: usize = 3;
const MIN_LIKENESS: f64 = 0.6;

/// The source or the destination in a question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// A resource, an AWS service, or the members of a security group or a subnet, whether in the state or not.
    Named(String),
    /// An address or a range. A range that has addresses on the internet stands only for those.
    Range(Cidr),
    Internet,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownEndpoint {
    pub name: String,
    /// Names that are like it, the likest first.
    pub suggestions: Vec<String>,
}

impl Endpoint {
    /// Takes `internet`, an address or a range, or else a name.
    pub fn parse(text: &str) -> Self {
        if text == "internet" {
            return Self::Internet;
        }
        text.parse()
            .map_or_else(|_| Self::Named(text.to_owned()), Self::Range)
    }

    pub(super) fn range(&self) -> Option<Cidr> {
        match self {
            Self::Range(range) => Some(*range),
            Self::Named(_) | Self::Internet => None,
        }
    }

    pub(super) fn check(&self, claims: &[Claim]) -> Result<(), UnknownEndpoint> {
        let Self::Named(name) = self else {
            return Ok(());
        };
        let names = names(claims);
        if names.contains(name.as_str()) {
            return Ok(());
        }
        let mut near = Vec::new();
        for known in names.into_iter().chain(["internet"]) {
            // A name that lacks only its module or its index is as near as one can be.
            let likeness = if known.contains(name.as_str()) {
                1.0
            } else {
                strsim::normalized_damerau_levenshtein(name, known)
            };
            if likeness >= MIN_LIKENESS {
                near.push((likeness, known));
            }
        }
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        let suggestions = near
            .into_iter()
            .take(MAX_SUGGESTIONS)
            .map(|(_, known)| known.to_owned())
            .collect();
        Err(UnknownEndpoint {
            name: name.clone(),
            suggestions,
        })
    }

    pub(super) fn ends(&self, universe: &Universe) -> EndSet {
        let select = |is_meant: &dyn Fn(&Track) -> bool| -> EndSet {
            universe
                .numbered()
                .filter(|(_, track)| is_meant(track))
                .map(|(number, _)| number)
                .collect()
        };
        match self {
            Self::Internet => select(&|track| track.is_on_internet()),
            Self::Named(name) => select(&|track| is_named(universe, track, name)),
            Self::Range(range) => {
                let public = select(&|track| track.is_on_internet() && lies_in(track, *range));
                if public.is_empty() {
                    select(&|track| lies_in(track, *range))
                } else {
                    public
                }
            }
        }
    }
}

fn is_named(universe: &Universe, track: &Track, name: &str) -> bool {
    if let Label::Resource(own) | Label::GroupMembers(own) | Label::Service(own) = &track.label
        && &**own == name
    {
        return true;
    }
    let (Some(network), Some(party)) = (universe.networks.first(), track.party(0)) else {
        return false;
    };
    party
        .group_ids()
        .iter()
        .chain(party.location.subnet())
        .any(|id| network.inventory.name(id) == name)
}

fn lies_in(track: &Track, range: Cidr) -> bool {
    match (
        &track.label,
        track.party(0).map(|party| party.location.address),
    ) {
        // They may be anywhere, and the pieces of the range already stand for what is not known.
        (Label::GroupMembers(_), _) => false,
        (_, Some(Address::Exact(own) | Address::Within(own))) => range.contains(own),
        (_, Some(Address::Service) | None) => false,
    }
}

/// Every name that stands for at least one end.
fn names(claims: &[Claim]) -> BTreeSet<&str> {
    let mut names: BTreeSet<&str> = BTreeSet::new();
    let mut holders: HashSet<&Id> = HashSet::default();
    for claim in claims {
        match &claim.fact {
            Fact::Interface(interface) => {
                names.insert(&interface.end);
                holders.extend(interface.groups.iter().flatten().chain(&interface.subnet));
            }
            Fact::Subnet { id, .. } => _ = holders.insert(id),
            Fact::GatewayEndpoint { service, .. } => _ = names.insert(service),
            _ => {}
        }
    }
    for claim in claims {
        if let Fact::Object { id, name } = &claim.fact
            && holders.remove(id)
        {
            names.insert(name);
        }
    }
    // What is left belongs to another state, and goes by its id.
    names.extend(holders.into_iter().map(|id| &**id));
    names
}

impl fmt::Display for UnknownEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is no resource with a network address, no security group and no subnet",
            self.name
        )?;
        if !self.suggestions.is_empty() {
            write!(f, "; did you mean {}?", self.suggestions.join(" or "))?;
        }
        Ok(())
    }
}

impl std::error::Error for UnknownEndpoint {}
