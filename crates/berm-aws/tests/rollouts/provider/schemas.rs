//! The attributes that matter to a rollout, and what the provider plans for them.

use super::values::{is_blank, items, list_of, set_of, with};
use berm_provider::{Planned, RemoteObject, ResourceSchema, Schemas};
use berm_value::schema::{Attribute, Block, NestedBlock, Nesting};
use berm_value::{Path, Step, Type, Value};
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub const VPC: &str = "aws_vpc";
pub const SUBNET: &str = "aws_subnet";
pub const GROUP: &str = "aws_security_group";
pub const CLASSIC_RULE: &str = "aws_security_group_rule";
pub const INGRESS_RULE: &str = "aws_vpc_security_group_ingress_rule";
pub const EGRESS_RULE: &str = "aws_vpc_security_group_egress_rule";
pub const INTERFACE: &str = "aws_network_interface";
pub const INSTANCE: &str = "aws_instance";
pub const BALANCER: &str = "aws_lb";
pub const ATTACHMENT: &str = "aws_network_interface_sg_attachment";
pub const LIST: &str = "aws_ec2_managed_prefix_list";
pub const ENTRY: &str = "aws_ec2_managed_prefix_list_entry";
pub const INTERNET_GATEWAY: &str = "aws_internet_gateway";
pub const NAT_GATEWAY: &str = "aws_nat_gateway";
pub const ELASTIC_IP: &str = "aws_eip";
pub const TABLE: &str = "aws_route_table";
pub const ROUTE: &str = "aws_route";
pub const TABLE_ASSOCIATION: &str = "aws_route_table_association";
pub const ACL: &str = "aws_network_acl";
pub const ACL_ENTRY: &str = "aws_network_acl_rule";
pub const ACL_ASSOCIATION: &str = "aws_network_acl_association";
pub const SINGLE_PEERS: [&str; 4] = [
    "cidr_ipv4",
    "cidr_ipv6",
    "prefix_list_id",
    "referenced_security_group_id",
];

pub static MANAGED: LazyLock<BTreeMap<&str, Block>> = LazyLock::new(managed);
pub static DATA: LazyLock<BTreeMap<&str, Block>> = LazyLock::new(data);

pub fn all() -> Schemas {
    let schema = |block: &'static Block| {
        move || ResourceSchema {
            block: block.clone(),
            ..ResourceSchema::default()
        }
    };
    let mut schemas = Schemas::default();
    for (kind, block) in MANAGED.iter() {
        schemas = schemas.with_managed(kind, schema(block));
    }
    for (kind, block) in DATA.iter() {
        schemas = schemas.with_data(kind, schema(block));
    }
    schemas
}

fn strings(names: &[&'static str]) -> Vec<(&'static str, Attribute)> {
    names
        .iter()
        .map(|name| (*name, Attribute::optional(Type::String)))
        .collect()
}

fn chosen(name: &'static str, ty: Type) -> (&'static str, Attribute) {
    (
        name,
        Attribute {
            computed: true,
            ..Attribute::optional(ty)
        },
    )
}

fn block(
    texts: &[&'static str],
    others: impl IntoIterator<Item = (&'static str, Attribute)>,
) -> Block {
    Block::of(
        strings(texts)
            .into_iter()
            .chain(others)
            .chain([chosen("id", Type::String)]),
    )
}

fn with_blocks(mut outer: Block, name: &str, block: Block) -> Block {
    outer.blocks.insert(
        name.into(),
        NestedBlock {
            nesting: Nesting::Set,
            block,
            ..NestedBlock::default()
        },
    );
    outer
}

fn ports() -> Vec<(&'static str, Attribute)> {
    ["from_port", "to_port"]
        .map(|name| (name, Attribute::optional(Type::Number)))
        .into()
}

fn many_peers() -> Vec<(&'static str, Attribute)> {
    let lists = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids"]
        .map(|name| (name, Attribute::optional(Type::list(Type::String))));
    [
        strings(&["protocol", "description"]),
        ports(),
        lists.into(),
        vec![("self", Attribute::optional(Type::Bool))],
    ]
    .concat()
}

fn single_rule() -> Vec<(&'static str, Attribute)> {
    let texts = strings(&["security_group_id", "ip_protocol", "description"]);
    [
        texts,
        strings(&SINGLE_PEERS),
        ports(),
        vec![chosen("security_group_rule_id", Type::String)],
    ]
    .concat()
}

fn managed() -> BTreeMap<&'static str, Block> {
    let groups = (
        "security_groups",
        Attribute::optional(Type::set(Type::String)),
    );
    let inline = Type::set(Block::of(many_peers().into_iter().chain([groups])).ty());
    let group = [
        chosen("name", Type::String),
        chosen("name_prefix", Type::String),
        chosen("ingress", inline.clone()),
        chosen("egress", inline),
    ];
    let classic = many_peers()
        .into_iter()
        .chain([chosen("source_security_group_id", Type::String)]);
    let sets = |names: &[&'static str]| {
        Vec::from_iter(
            names
                .iter()
                .map(|name| chosen(name, Type::set(Type::String))),
        )
    };
    let interface = sets(&["private_ips", "ipv6_addresses", "security_groups"]);
    let mut instance = sets(&["ipv6_addresses", "vpc_security_group_ids"]);
    instance.push(chosen("primary_network_interface_id", Type::String));
    let list = block(
        &["name", "address_family"],
        [("max_entries", Attribute::optional(Type::Number))],
    );
    let defaults =
        ["default_route_table_id", "default_network_acl_id"].map(|name| chosen(name, Type::String));
    let route = Type::set(Block::of(strings(&["cidr_block", "gateway_id", "nat_gateway_id"])).ty());
    let number = |name| (name, Attribute::optional(Type::Number));
    let entry = [
        strings(&["action", "protocol", "cidr_block"]),
        ports(),
        vec![number("rule_no")],
    ]
    .concat();
    let entries = Type::set(Block::of(entry).ty());
    let acl = [
        sets(&["subnet_ids"]),
        vec![
            chosen("ingress", entries.clone()),
            chosen("egress", entries),
        ],
    ]
    .concat();
    let acl_entry = [
        ports(),
        vec![
            number("rule_number"),
            ("egress", Attribute::optional(Type::Bool)),
        ],
    ]
    .concat();
    BTreeMap::from([
        (VPC, block(&["cidr_block", "ipv6_cidr_block"], defaults)),
        (INTERNET_GATEWAY, block(&["vpc_id"], [])),
        (NAT_GATEWAY, block(&["subnet_id", "allocation_id"], [])),
        (ELASTIC_IP, block(&["network_interface"], [])),
        (TABLE, block(&["vpc_id"], [chosen("route", route)])),
        (
            ROUTE,
            block(
                &[
                    "route_table_id",
                    "destination_cidr_block",
                    "gateway_id",
                    "nat_gateway_id",
                ],
                [],
            ),
        ),
        (
            TABLE_ASSOCIATION,
            block(&["subnet_id", "route_table_id"], []),
        ),
        (ACL, block(&["vpc_id"], acl)),
        (
            ACL_ENTRY,
            block(
                &["network_acl_id", "rule_action", "protocol", "cidr_block"],
                acl_entry,
            ),
        ),
        (ACL_ASSOCIATION, block(&["subnet_id", "network_acl_id"], [])),
        (
            SUBNET,
            block(&["vpc_id", "cidr_block", "ipv6_cidr_block"], []),
        ),
        (GROUP, block(&["vpc_id", "description"], group)),
        (CLASSIC_RULE, block(&["security_group_id", "type"], classic)),
        (INGRESS_RULE, block(&[], single_rule())),
        (EGRESS_RULE, block(&[], single_rule())),
        (INTERFACE, block(&["subnet_id"], interface)),
        (INSTANCE, block(&["subnet_id", "private_ip"], instance)),
        (
            BALANCER,
            block(
                &["name", "ip_address_type"],
                sets(&["subnets", "security_groups"]),
            ),
        ),
        (
            ATTACHMENT,
            block(&["network_interface_id", "security_group_id"], []),
        ),
        (
            LIST,
            with_blocks(list, "entry", Block::of(strings(&["cidr", "description"]))),
        ),
        (ENTRY, block(&["prefix_list_id", "cidr", "description"], [])),
    ])
}

fn data() -> BTreeMap<&'static str, Block> {
    let values = ("values", Attribute::optional(Type::set(Type::String)));
    let filter = Block::of(strings(&["name"]).into_iter().chain([values]));
    let listing = with_blocks(
        block(&[], [chosen("ids", Type::list(Type::String))]),
        "filter",
        filter,
    );
    let rule = single_rule()
        .into_iter()
        .chain([chosen("is_egress", Type::Bool)]);
    BTreeMap::from([
        ("aws_network_interfaces", listing.clone()),
        ("aws_nat_gateways", listing.clone()),
        (NAT_GATEWAY, block(&["subnet_id", "allocation_id"], [])),
        ("aws_network_acls", listing.clone()),
        ("aws_route_tables", listing.clone()),
        ("aws_security_groups", listing.clone()),
        ("aws_vpc_security_group_rules", listing.clone()),
        ("aws_vpc_peering_connections", listing.clone()),
        ("aws_ec2_transit_gateway_vpc_attachments", listing),
        (GROUP, block(&["name", "description", "vpc_id"], [])),
        (
            INTERFACE,
            block(
                &["requester_id"],
                [chosen("security_groups", Type::set(Type::String))],
            ),
        ),
        ("aws_vpc_security_group_rule", block(&[], rule)),
    ])
}

/// The newer rule types are written with the plugin framework, and all others with the SDK.
pub fn is_legacy(kind: &str) -> bool {
    kind != INGRESS_RULE && kind != EGRESS_RULE
}

fn changes_in_place(kind: &str, name: &str, old: &Value, new: &Value) -> bool {
    match kind {
        GROUP => name == "ingress" || name == "egress",
        CLASSIC_RULE => name == "description",
        // AWS cannot give a rule another kind of peer.
        INGRESS_RULE | EGRESS_RULE if SINGLE_PEERS.contains(&name) => {
            old.is_null() == new.is_null()
        }
        INGRESS_RULE | EGRESS_RULE => name != "security_group_id",
        INTERFACE | BALANCER => name == "security_groups",
        INSTANCE => name == "vpc_security_group_ids",
        LIST => name != "address_family",
        TABLE | ACL => name != "vpc_id",
        ROUTE => name.ends_with("gateway_id"),
        TABLE_ASSOCIATION => name == "route_table_id",
        _ => false,
    }
}

pub fn plan(kind: &str, prior: &Value, proposed: &Value) -> Planned {
    let mut changed = Vec::new();
    let mut requires_replace = Vec::new();
    for (name, written) in proposed.as_fields().into_iter().flatten() {
        let mut value = match (kind, &**name) {
            (GROUP, "ingress" | "egress") => written.map_children(without_nulls),
            (TABLE, "route") => written.map_children(|route| route.map_children(empty_for_null)),
            (CLASSIC_RULE, "self") if written.is_null() => Value::bool(false),
            // The blocks are computed, so that none means whatever exists.
            (LIST, "entry") if is_blank(written) => {
                written.with_items(items(prior, "entry").to_vec())
            }
            _ => written.clone(),
        };
        let is_computed = MANAGED[kind]
            .attributes
            .get(name)
            .is_some_and(|attribute| attribute.computed);
        match prior.get(name) {
            None if is_computed && value.is_null() => value = Value::unknown(value.ty()),
            Some(old) if is_legacy(kind) && is_blank(old) && is_blank(&value) => {
                value = old.clone()
            }
            Some(old) if *old != value && !changes_in_place(kind, name, old, &value) => {
                requires_replace.push(Path(vec![Step::Attr(name.clone())]));
            }
            _ => {}
        }
        changed.push((&**name, value));
    }
    let value = if proposed.is_null() {
        proposed.clone()
    } else {
        with(proposed, changed)
    };
    Planned {
        object: RemoteObject::new(value),
        requires_replace,
        legacy_type_system: is_legacy(kind),
    }
}

fn empty_for_null(text: &Value) -> Value {
    if text.is_null() {
        Value::string("")
    } else {
        text.clone()
    }
}

/// An inline rule as the SDK keeps it.
pub fn without_nulls(rule: &Value) -> Value {
    let blanks = [
        ("cidr_blocks", list_of::<&str>([])),
        ("ipv6_cidr_blocks", list_of::<&str>([])),
        ("prefix_list_ids", list_of::<&str>([])),
        ("security_groups", set_of::<&str>([])),
        ("self", Value::bool(false)),
        ("description", Value::string("")),
    ];
    with(
        rule,
        blanks
            .into_iter()
            .filter(|(name, _)| rule.get(name).is_none_or(Value::is_null)),
    )
}
