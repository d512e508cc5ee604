//! The statements that a network is made of. Each is one thing in the cloud, whichever resource owns it.

use crate::{Cidr, Family, Services};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The id of an object in the cloud, or a placeholder that stands for the id of one that is still to be created.
pub type Id = Arc<str>;

/// Stands where an id is known only after apply, and may turn out to be any.
pub const UNKNOWN: &str = "(known after apply)";

/// A fact, and where it comes from.
///
/// Two certain claims for a setting that holds one value, such as a subnet's route table, mean that one of them holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub fact: Fact,
    /// The address of the resource that says so.
    pub source: Arc<str>,
    /// Why the fact may not hold, as a clause: "aws_route.out has a value that is known only after apply".
    pub doubt: Option<Arc<str>>,
    /// The fact's ranges are sensitive.
    pub hides_ranges: bool,
    /// The fact's protocol and ports are sensitive.
    pub hides_ports: bool,
}

impl Claim {
    pub fn new(source: impl Into<Arc<str>>, fact: Fact) -> Self {
        Self {
            fact,
            source: source.into(),
            doubt: None,
            hides_ranges: false,
            hides_ports: false,
        }
    }

    pub fn doubted(self, doubt: impl Into<Arc<str>>) -> Self {
        Self {
            doubt: Some(doubt.into()),
            ..self
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fact {
    /// The object exists, and the claims list all its parts: a group's rules, a table's routes, and so on.
    ///
    /// An id for which no version of the network has this fact is *foreign*: it belongs to another state.
    Object {
        id: Id,
        name: Arc<str>,
    },
    /// Something with an address, which opens or takes connections.
    Interface(Interface),

    VpcRange {
        vpc: Id,
        range: Range,
    },
    /// `zone` is the availability zone.
    Subnet {
        id: Id,
        vpc: Id,
        zone: Option<Arc<str>>,
    },
    SubnetRange {
        subnet: Id,
        range: Range,
    },

    GroupVpc {
        group: Id,
        vpc: Id,
    },
    Rule(Rule),
    PrefixListEntry {
        list: Id,
        range: Range,
    },

    AclEntry {
        acl: Id,
        direction: Direction,
        number: i64,
        services: Services,
        range: Range,
        allows: bool,
    },
    AclAssociation {
        subnet: Id,
        acl: Id,
    },
    DefaultAcl {
        vpc: Id,
        acl: Id,
    },

    /// A route of a VPC's route table, or a static one of a transit gateway's. Its destination is no group.
    Route {
        table: Id,
        destination: Peer,
        target: Target,
    },
    /// `holder` is a subnet, or an attachment of a transit gateway.
    TableAssociation {
        holder: Id,
        table: Id,
    },
    MainTable {
        vpc: Id,
        table: Id,
    },

    /// An internet gateway, an egress-only one or a gateway endpoint is attached to the VPC.
    Attached {
        gateway: Id,
        vpc: Id,
    },
    /// `address` is the gateway's private one.
    NatGateway {
        id: Id,
        subnet: Id,
        address: Option<Cidr>,
        is_public: bool,
    },
    /// An active peering.
    Peering {
        id: Id,
        vpcs: [Id; 2],
    },
    /// An AWS service that a gateway endpoint leads to, and the prefix list that holds its addresses.
    GatewayEndpoint {
        service: Arc<str>,
        prefix_list: Id,
    },

    TransitVpcAttachment {
        id: Id,
        gateway: Id,
        vpc: Id,
        subnets: Vec<Id>,
    },
    /// An accepted peering of two transit gateways. Each associates it with a table of its own.
    TransitPeering {
        id: Id,
        gateways: [Id; 2],
    },
    TransitTable {
        id: Id,
        gateway: Id,
    },
    /// The table learns the ranges behind the attachment.
    TransitPropagation {
        attachment: Id,
        table: Id,
    },
    /// A transit gateway, or one of its VPC attachments, has security group referencing turned off.
    NoGroupReferences {
        id: Id,
    },

    /// A role has a policy, or a listener forwards to target groups. `through` is a setting that holds one value.
    Uses {
        user: Id,
        through: Id,
        objects: Vec<Id>,
    },
    /// A policy has a statement, or a target group a target.
    Offers {
        object: Id,
        /// Tells apart two attachments that give the same item.
        through: Id,
        item: Id,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Direction {
    Ingress,
    Egress,
}

impl Direction {
    pub fn opposite(self) -> Self {
        match self {
            Self::Ingress => Self::Egress,
            Self::Egress => Self::Ingress,
        }
    }
}

/// A rule of a security group, for one peer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rule {
    pub group: Id,
    pub direction: Direction,
    pub services: Services,
    pub peer: Peer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Range {
    Known(Cidr),
    /// Known only after apply.
    Unknown(Family),
}

impl Range {
    pub fn family(self) -> Family {
        match self {
            Self::Known(cidr) => cidr.family(),
            Self::Unknown(family) => family,
        }
    }

    pub fn known(self) -> Option<Cidr> {
        match self {
            Self::Known(cidr) => Some(cidr),
            Self::Unknown(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Peer {
    Range(Range),
    PrefixList(Id),
    Group(Id),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Target {
    Local,
    Blackhole,
    InternetGateway(Id),
    EgressOnlyGateway(Id),
    NatGateway(Id),
    Peering(Id),
    TransitGateway(Id),
    GatewayEndpoint(Id),
    /// In a transit gateway's table.
    Attachment(Id),
    /// A way to another network: a VPN, Direct Connect or Outposts gateway.
    Outside(Id),
    /// Something that decides for itself what it passes on, such as an instance or a firewall.
    Appliance(Id),
}

/// One address of an end. An end that spans subnets, or has both IPv4 and IPv6, has several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Interface {
    /// The name of the end, which stays the same from one version of the network to the next.
    pub end: Arc<str>,
    pub kind: EndKind,
    pub family: Family,
    pub subnet: Option<Id>,
    /// `None` for any address of the subnet. A range stands for an address that only the rules for all of it match.
    pub address: Option<Cidr>,
    /// Whether it has a public IPv4 address. `None` if that is not known.
    pub is_public: Option<bool>,
    /// `None` if no group filters its traffic. With an empty list, its groups are not in the state.
    pub groups: Option<Vec<Id>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum EndKind {
    /// A resource with one address.
    Resource,
    /// A resource with several members, which may talk to each other, such as an autoscaling group.
    Fleet,
    /// A resource that takes no connections, such as a Lambda function.
    Client,
    /// Stands for whatever else is in a security group.
    GroupMembers,
}

impl Target {
    /// The target in words. `name` gives what an object is called.
    pub fn spell<'a>(&'a self, name: impl FnOnce(&'a Id) -> &'a str) -> &'a str {
        match self {
            Self::Local => "local",
            Self::Blackhole => "a blackhole",
            Self::InternetGateway(id)
            | Self::EgressOnlyGateway(id)
            | Self::NatGateway(id)
            | Self::Peering(id)
            | Self::TransitGateway(id)
            | Self::GatewayEndpoint(id)
            | Self::Attachment(id)
            | Self::Outside(id)
            | Self::Appliance(id) => name(id),
        }
    }
}

impl Fact {
    pub fn interface(&self) -> Option<&Interface> {
        match self {
            Self::Interface(interface) => Some(interface),
            _ => None,
        }
    }
}
