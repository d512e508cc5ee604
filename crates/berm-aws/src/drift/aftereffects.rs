//! What the first refresh after an apply reads differently, although nobody has changed anything by hand.

use crate::fields::{mentions, text, texts};
use crate::rules::is_rule;
use berm_engine::ObjectReader;
use berm_plan::{Action, Change, Plan};
use std::collections::HashSet;

/// What an Elastic IP says of its holder.
const HOLDER_ATTRIBUTES: [&str; 5] = [
    "association_id",
    "instance",
    "network_interface",
    "private_dns",
    "private_ip",
];
/// What an instance says of its Elastic IP.
const PUBLIC_ATTRIBUTES: [&str; 3] = ["associate_public_ip_address", "public_dns", "public_ip"];

pub struct Aftereffects {
    /// The associations of Elastic IPs that resources of the state have made.
    associations: HashSet<String>,
    /// The interfaces of the state's NAT gateways, each with the id of its Elastic IP.
    nat_interfaces: HashSet<(String, String)>,
    elastic_ips: HashSet<String>,
}

impl Aftereffects {
    pub fn new(object_reader: &ObjectReader) -> Self {
        let values = |kind: &str, attribute: &str| -> HashSet<String> {
            let stored = object_reader.stored(|stored| stored == kind);
            let values = stored.iter().filter_map(|at| text(at.value(), attribute));
            values.map(str::to_owned).collect()
        };
        let mut nat_interfaces = HashSet::new();
        for gateway in object_reader.stored(|kind| kind == "aws_nat_gateway") {
            if let Some(interface) = text(gateway.value(), "network_interface_id")
                && let Some(address) = text(gateway.value(), "allocation_id")
            {
                nat_interfaces.insert((interface.to_owned(), address.to_owned()));
            }
        }
        Self {
            associations: values("aws_eip_association", "id"),
            nat_interfaces,
            elastic_ips: values("aws_eip", "public_ip"),
        }
    }

    pub fn explains(
        &self,
        plan: &Plan,
        object_reader: &ObjectReader,
        drift: &Change,
        attribute: &str,
    ) -> bool {
        let now = |name| text(&drift.after, name).unwrap_or_default();
        match &**drift.address.kind() {
            // Whatever ports a rule for all protocols was given, they are read back as 0.
            kind if is_rule(kind) && matches!(attribute, "from_port" | "to_port") => {
                matches!(now("protocol"), "-1" | "all")
            }
            "aws_eip" if HOLDER_ATTRIBUTES.contains(&attribute) => {
                let holder = (now("network_interface").to_owned(), now("id").to_owned());
                self.associations.contains(now("association_id"))
                    || self.nat_interfaces.contains(&holder)
            }
            // An address that was attached by hand is a finding of its own resource.
            "aws_instance" if PUBLIC_ATTRIBUTES.contains(&attribute) => {
                self.elastic_ips.contains(now("public_ip"))
            }
            "aws_default_network_acl" if attribute == "subnet_ids" => {
                has_only_unclaimed_subnets(plan, object_reader, drift)
            }
            _ => false,
        }
    }
}

/// A new subnet joins the default ACL, and leaves it for another ACL of the state or when it is destroyed.
fn has_only_unclaimed_subnets(plan: &Plan, object_reader: &ObjectReader, drift: &Change) -> bool {
    let is_undone =
        |change: &Change| change.address == drift.address && change.action != Action::NoOp;
    if plan.changes.iter().any(is_undone) {
        // The configuration may list the subnets that it should have.
        return false;
    }
    let now: HashSet<&str> = texts(&drift.after, "subnet_ids").collect();
    let subnets = object_reader.stored(|kind| kind == "aws_subnet");
    let claims = object_reader
        .stored(|kind| matches!(kind, "aws_network_acl" | "aws_network_acl_association"));
    for subnet in texts(&drift.before, "subnet_ids") {
        let exists = subnets
            .iter()
            .any(|at| text(at.value(), "id") == Some(subnet));
        let is_claimed = claims.iter().any(|at| mentions(at.value(), subnet));
        if exists && !is_claimed && !now.contains(subnet) {
            return false;
        }
    }
    true
}
