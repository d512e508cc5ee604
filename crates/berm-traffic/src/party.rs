//! One side of a connection, as the gates see it.

use crate::bounds::Truth;
use crate::{Cidr, Family, Id, Range};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Party {
    pub location: Location,
    /// `None` if no group filters its traffic. With an empty list, its groups are not in the state.
    pub groups: Option<Vec<Id>>,
    pub takes_connections: bool,
}

/// All that ACLs and routes can tell of a party.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Location {
    pub realm: Realm,
    pub address: Address,
    pub is_public: Truth,
    /// In doubt while the interface is being replaced.
    pub exists: Truth,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Realm {
    Subnet(Id),
    /// In a subnet that is not known, of a VPC that may be.
    Vpc(Option<Id>),
    /// In the range of a VPC, and in no subnet of the state.
    Spare,
    /// In no VPC of the state.
    Outside,
    /// The AWS service behind a gateway endpoint, by the id of its prefix list.
    Service(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Address {
    /// In this range, and in no narrower one that the network mentions.
    Exact(Cidr),
    /// Anywhere in this range.
    Within(Cidr),
    /// A public address of AWS's own, which only a range for all addresses is taken to hold.
    Service,
}

/// How the security groups at both ends see a connection, which depends on the way that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Appearance {
    /// The sender's address as the target sees it, if a NAT gateway has replaced it.
    pub translated: Option<Address>,
    /// Whether the target's rules can match the sender by its groups.
    pub names_sender: Truth,
    /// Whether the sender's rules can match the target by its groups.
    pub names_target: Truth,
}

impl Appearance {
    pub const DIRECT: Self = Self {
        translated: None,
        names_sender: Truth::Yes,
        names_target: Truth::Yes,
    };
    pub const BY_ADDRESS: Self = Self {
        translated: None,
        names_sender: Truth::No,
        names_target: Truth::No,
    };

    pub fn unknown(family: Family) -> Self {
        let translated = Some(Address::Within(Cidr::everything(family)));
        Self {
            translated,
            names_sender: Truth::Maybe,
            names_target: Truth::Maybe,
        }
    }

    pub fn is_certain(self) -> bool {
        let is_exact = self
            .translated
            .is_none_or(|address| matches!(address, Address::Exact(_)));
        is_exact && self.names_sender != Truth::Maybe && self.names_target != Truth::Maybe
    }

    /// The appearance if one of the two holds, and it is not known which.
    pub fn or(self, other: Self, family: Family) -> Self {
        let either = |ours: Truth, theirs: Truth| if ours == theirs { ours } else { Truth::Maybe };
        let anywhere = Some(Address::Within(Cidr::everything(family)));
        Self {
            translated: if self.translated == other.translated {
                self.translated
            } else {
                anywhere
            },
            names_sender: either(self.names_sender, other.names_sender),
            names_target: either(self.names_target, other.names_target),
        }
    }
}

impl Address {
    pub fn is_in(self, range: Range) -> Truth {
        let Range::Known(range) = range else {
            return Truth::Maybe;
        };
        match self {
            Self::Exact(own) => range.contains(own).into(),
            Self::Within(own) if range.contains(own) => Truth::Yes,
            Self::Within(own) if own.contains(range) => Truth::Maybe,
            Self::Within(_) => Truth::No,
            Self::Service => (range.prefix_len() == 0).into(),
        }
    }

    pub fn cidr(self) -> Option<Cidr> {
        match self {
            Self::Exact(cidr) | Self::Within(cidr) => Some(cidr),
            Self::Service => None,
        }
    }
}

impl Party {
    pub fn outside(realm: Realm, address: Address) -> Self {
        let location = Location {
            realm,
            address,
            is_public: Truth::Yes,
            exists: Truth::Yes,
        };
        Self {
            location,
            groups: None,
            takes_connections: true,
        }
    }

    /// Whatever is in a subnet and not in the state. It may have any groups, and a public address.
    pub fn in_subnet(subnet: &Id, address: Address, exists: Truth) -> Self {
        let location = Location {
            realm: Realm::Subnet(subnet.clone()),
            address,
            is_public: Truth::Yes,
            exists,
        };
        Self {
            location,
            groups: Some(Vec::new()),
            takes_connections: true,
        }
    }

    pub fn group_ids(&self) -> &[Id] {
        self.groups.as_deref().unwrap_or_default()
    }
}

impl Location {
    pub fn is_inside(&self) -> bool {
        matches!(self.realm, Realm::Subnet(_) | Realm::Vpc(_))
    }

    pub fn subnet(&self) -> Option<&Id> {
        match &self.realm {
            Realm::Subnet(id) => Some(id),
            _ => None,
        }
    }

    pub fn service(&self) -> Option<&Id> {
        match &self.realm {
            Realm::Service(list) => Some(list),
            _ => None,
        }
    }

    /// Whether an internet gateway leads there.
    pub fn is_on_internet(&self) -> bool {
        matches!(self.realm, Realm::Outside | Realm::Service(_))
            && !self.address.cidr().is_some_and(Cidr::is_private)
    }
}
