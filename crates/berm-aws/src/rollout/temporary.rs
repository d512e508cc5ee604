//! The objects that a rollout keeps in the state for a while.
//!
//! Each is an ordinary object at an address that no block declares. So if the apply stops, the next plan finds it with
//! its refresh, and hands it on or destroys it like any other.

use super::permission::{Details, Permission};
use crate::fields::{object, strings};
use crate::rules::{MANY_PEERS, Peer};
use berm_address::{
    InstanceKey, Mode, ModuleInstance, ProviderConfig, Resource, ResourceInstance, ResourceName,
};
use berm_state::State;
use berm_value::Value;
use foldhash::{HashSet, HashSetExt};
use sha2::{Digest, Sha256};

const MARK: &str = berm_plan::Rollout::TEMPORARY_MARK;
/// The ending of a stand-in's address.
pub const NEXT: &str = "__berm_next";
/// The ending of an object that a run has made and not stored.
pub const FOUND: &str = "__berm_found";
/// The ending of the note that an object is about to be created.
pub const PENDING: &str = "__berm_pending";

pub fn is_temporary(address: &ResourceInstance) -> bool {
    address.resource.name.name.contains(MARK)
}

/// The instance that a temporary group belongs to. Any other address belongs to itself.
pub fn owner_of(address: &ResourceInstance) -> ResourceInstance {
    let mut owner = address.clone();
    if let Some((name, _)) = address.resource.name.name.split_once(MARK) {
        owner.resource.name.name = name.into();
    }
    owner
}

/// Hands out addresses that neither the state nor this plan uses.
pub struct Addresses<'a> {
    state: &'a State,
    taken: HashSet<ResourceInstance>,
    next_key: u64,
}

impl<'a> Addresses<'a> {
    pub fn new(state: &'a State) -> Self {
        Self {
            state,
            taken: HashSet::new(),
            next_key: 0,
        }
    }

    fn take(&mut self, address: &ResourceInstance) -> bool {
        self.state.instance(address).is_none() && self.taken.insert(address.clone())
    }

    /// The address of `owner` with an ending.
    pub fn beside(&mut self, owner: &ResourceInstance, ending: &str) -> ResourceInstance {
        let owner = owner_of(owner);
        let mut address = owner.clone();
        address.resource.name.name = format!("{}{ending}", owner.resource.name.name).into();
        let mut number = 1;
        while !self.take(&address) {
            number += 1;
            address.resource.name.name =
                format!("{}{ending}_{number}", owner.resource.name.name).into();
        }
        address
    }

    /// An address in the root module. A resource has one provider, so each provider gets a name of its own.
    pub fn fresh(&mut self, kind: &str, provider: &ProviderConfig) -> ResourceInstance {
        let block = provider.block();
        let is_default = block.alias.is_none() && block.module.is_root();
        let ending = if is_default {
            String::new()
        } else {
            format!("_{}", number_for(&block.to_string()))
        };
        let resource = in_root(Mode::Managed, kind, &format!("temporary{MARK}{ending}"));
        loop {
            let address = resource.instance(InstanceKey::Int(self.next_key));
            self.next_key += 1;
            if self.take(&address) {
                return address;
            }
        }
    }
}

fn in_root(mode: Mode, kind: &str, name: &str) -> Resource {
    Resource {
        module: ModuleInstance::root(),
        name: ResourceName {
            mode,
            kind: kind.into(),
            name: name.into(),
        },
    }
}

/// What messages call an object or a look-up that no state holds.
pub fn unstored(mode: Mode, kind: &str) -> ResourceInstance {
    in_root(mode, kind, &format!("step{MARK}")).instance(InstanceKey::None)
}

/// A short digest.
pub fn number_for(text: &str) -> u32 {
    Sha256::digest(text)
        .iter()
        .take(4)
        .fold(0, |number, byte| number << 8 | u32::from(*byte))
}

/// An id of the form that the provider gives an `aws_security_group_rule`. It finds the rule by its other attributes.
pub fn rule_id(identity: &str) -> Value {
    Value::string(format!("sgrule-{}", number_for(identity)))
}

/// The arguments of an `aws_security_group_rule` that is exactly this rule. `peer` is how it must name a group.
pub fn rule_arguments(
    permission: &Permission,
    details: &Details,
    peer: &str,
) -> Vec<(&'static str, Value)> {
    let Permission { group, rule } = permission;
    let secret = |value: Value| value.with_marks(details.marks);
    let is_self = rule.names_group(group);
    let mut arguments = vec![
        ("security_group_id", Value::string(group)),
        (
            "type",
            Value::string(if rule.egress { "egress" } else { "ingress" }),
        ),
        ("protocol", secret(Value::string(&rule.protocol))),
        ("from_port", secret(Value::number(rule.ports.0))),
        ("to_port", secret(Value::number(rule.ports.1))),
    ];
    arguments.push(match &rule.peer {
        Peer::Ipv4(range) => ("cidr_blocks", secret(strings([range.as_str()]))),
        Peer::Ipv6(range) => ("ipv6_cidr_blocks", secret(strings([range.as_str()]))),
        Peer::PrefixList(list) => ("prefix_list_ids", secret(strings([list.as_str()]))),
        Peer::Group(_) if is_self => ("self", Value::bool(true)),
        Peer::Group(_) => ("source_security_group_id", secret(Value::string(peer))),
    });
    if !details.description.is_empty() {
        arguments.push(("description", secret(Value::string(&details.description))));
    }
    arguments
}

/// Adds an id to the arguments of a rule, so that they describe an object that exists.
pub fn rule_object(
    mut arguments: Vec<(&'static str, Value)>,
    permission: &Permission,
) -> Vec<(&'static str, Value)> {
    arguments.push((
        "id",
        rule_id(&format!(
            "{MANY_PEERS} {} {}",
            permission.group, permission.rule
        )),
    ));
    if !permission.rule.names_group(&permission.group) {
        arguments.push(("self", Value::bool(false)));
    }
    arguments
}

/// `value` with another id, and with nothing unknown.
pub fn with_id(value: &Value, id: Value) -> Value {
    let fields = value
        .as_fields()
        .into_iter()
        .flatten()
        .map(|(name, field)| (&**name, field.unknown_as_null()));
    object(fields.filter(|(name, _)| *name != "id").chain([("id", id)]))
}

/// The arguments that make a rule like `rule`, which is of a type with a single peer.
pub fn own_arguments(rule: &Value) -> Value {
    let is_computed =
        |name: &str| matches!(name, "id" | "arn" | "security_group_rule_id" | "tags_all");
    let fields = rule.as_fields().into_iter().flatten();
    let arguments = fields.filter(|(name, value)| !is_computed(name) && value.is_wholly_known());
    object(arguments.map(|(name, value)| (&**name, value.clone())))
}
