//! The types whose objects are a part of another, and the inline lists that can declare the same.

pub struct PartKind {
    pub name: &'static str,
    /// What steps call one.
    pub noun: &'static str,
    /// The arguments that tell one from another.
    pub key: &'static [&'static str],
    /// The other arguments.
    pub content: &'static [&'static str],
    pub rewrite: Rewrite,
    pub id: IdForm,
    pub lists: &'static [InlineList],
}

/// How the provider gives a part other content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// An update does it in one call.
    InPlace,
    /// A create does it in one call, and so never clashes with what exists.
    Overwrite,
    /// It must be deleted first.
    Remake,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdForm {
    /// The provider finds it by its arguments, so any id with this prefix will do.
    Any(&'static str),
    /// The arguments of its key, with colons between them.
    Joined,
    /// Only its create gives the id, so it cannot be stored ahead.
    Assigned,
    /// The same, but a note with a made-up id is stored ahead. It ties a subnet to the `holder` that this argument
    /// names, and the data source `listing` tells whether that has happened.
    Noted {
        prefix: &'static str,
        holder: &'static str,
        listing: &'static str,
    },
}

pub struct InlineList {
    pub holders: &'static [&'static str],
    pub attribute: &'static str,
    /// The part's argument that names the holder, and the holder's attribute that gives it.
    pub holder: (&'static str, &'static str),
    pub item: Item,
    /// Whether its parts come only after their holder is made, and go before that is deleted. Subnets must not come to
    /// an ACL before its rules, nor stay while those go.
    pub changes_apart: bool,
}

pub enum Item {
    /// A string, which is this argument of the part.
    Text(&'static str),
    /// An object with the part's arguments. These have another name in it, which comes first.
    Object(&'static [(&'static str, &'static str)]),
}

pub const TABLES: &[&str] = &["aws_route_table", "aws_default_route_table"];
pub const ACLS: &[&str] = &["aws_network_acl", "aws_default_network_acl"];

pub static ROUTE: PartKind = PartKind {
    name: "aws_route",
    noun: "route",
    key: &[
        "route_table_id",
        "destination_cidr_block",
        "destination_ipv6_cidr_block",
        "destination_prefix_list_id",
    ],
    content: &[
        "carrier_gateway_id",
        "core_network_arn",
        "egress_only_gateway_id",
        "gateway_id",
        "local_gateway_id",
        "nat_gateway_id",
        "network_interface_id",
        "transit_gateway_id",
        "vpc_endpoint_id",
        "vpc_peering_connection_id",
    ],
    rewrite: Rewrite::InPlace,
    id: IdForm::Any("r-"),
    lists: &[InlineList {
        holders: TABLES,
        attribute: "route",
        changes_apart: false,
        holder: ("route_table_id", "id"),
        item: Item::Object(&[
            ("cidr_block", "destination_cidr_block"),
            ("ipv6_cidr_block", "destination_ipv6_cidr_block"),
        ]),
    }],
};

pub static TABLE_ASSOCIATION: PartKind = PartKind {
    name: "aws_route_table_association",
    noun: "association",
    key: &["subnet_id", "gateway_id"],
    content: &["route_table_id"],
    rewrite: Rewrite::InPlace,
    id: IdForm::Noted {
        prefix: "rtbassoc-",
        holder: "route_table_id",
        listing: "aws_route_tables",
    },
    lists: &[],
};

pub static ENDPOINT_ROUTE: PartKind = PartKind {
    name: "aws_vpc_endpoint_route_table_association",
    noun: "route table",
    key: &["vpc_endpoint_id", "route_table_id"],
    content: &[],
    rewrite: Rewrite::InPlace,
    id: IdForm::Any("a-"),
    lists: &[InlineList {
        holders: &["aws_vpc_endpoint"],
        attribute: "route_table_ids",
        changes_apart: false,
        holder: ("vpc_endpoint_id", "id"),
        item: Item::Text("route_table_id"),
    }],
};

pub static TRANSIT_ROUTE: PartKind = PartKind {
    name: "aws_ec2_transit_gateway_route",
    noun: "route",
    key: &["transit_gateway_route_table_id", "destination_cidr_block"],
    content: &["transit_gateway_attachment_id", "blackhole"],
    rewrite: Rewrite::Remake,
    id: IdForm::Assigned,
    lists: &[],
};

const ACL_ITEM: Item = Item::Object(&[("rule_no", "rule_number"), ("action", "rule_action")]);

pub static ACL_ENTRY: PartKind = PartKind {
    name: "aws_network_acl_rule",
    noun: "entry",
    key: &["network_acl_id", "egress", "rule_number"],
    content: &[
        "rule_action",
        "protocol",
        "from_port",
        "to_port",
        "icmp_type",
        "icmp_code",
        "cidr_block",
        "ipv6_cidr_block",
    ],
    rewrite: Rewrite::Remake,
    id: IdForm::Any("nacl-"),
    lists: &[
        InlineList {
            holders: ACLS,
            attribute: "ingress",
            changes_apart: false,
            holder: ("network_acl_id", "id"),
            item: ACL_ITEM,
        },
        InlineList {
            holders: ACLS,
            attribute: "egress",
            changes_apart: false,
            holder: ("network_acl_id", "id"),
            item: ACL_ITEM,
        },
    ],
};

pub static ACL_ASSOCIATION: PartKind = PartKind {
    name: "aws_network_acl_association",
    noun: "subnet",
    key: &["subnet_id"],
    content: &["network_acl_id"],
    rewrite: Rewrite::Overwrite,
    id: IdForm::Noted {
        prefix: "aclassoc-",
        holder: "network_acl_id",
        listing: "aws_network_acls",
    },
    lists: &[InlineList {
        holders: ACLS,
        attribute: "subnet_ids",
        changes_apart: true,
        holder: ("network_acl_id", "id"),
        item: Item::Text("subnet_id"),
    }],
};

const fn attachment(
    name: &'static str,
    noun: &'static str,
    key: &'static [&'static str],
) -> PartKind {
    PartKind {
        name,
        noun,
        key,
        content: &[],
        rewrite: Rewrite::Overwrite,
        id: IdForm::Any("berm-"),
        lists: &[],
    }
}

const fn inline_policy(name: &'static str, key: &'static [&'static str]) -> PartKind {
    PartKind {
        content: &["policy"],
        id: IdForm::Joined,
        ..attachment(name, "inline policy", key)
    }
}

pub static ROLE_ATTACHMENT: PartKind = PartKind {
    lists: &[InlineList {
        holders: &["aws_iam_role"],
        attribute: "managed_policy_arns",
        changes_apart: false,
        holder: ("role", "name"),
        item: Item::Text("policy_arn"),
    }],
    ..attachment(
        "aws_iam_role_policy_attachment",
        "attachment",
        &["role", "policy_arn"],
    )
};
pub static USER_ATTACHMENT: PartKind = attachment(
    "aws_iam_user_policy_attachment",
    "attachment",
    &["user", "policy_arn"],
);
pub static GROUP_ATTACHMENT: PartKind = attachment(
    "aws_iam_group_policy_attachment",
    "attachment",
    &["group", "policy_arn"],
);
pub static POLICY_ATTACHMENT: PartKind = PartKind {
    content: &["name", "roles", "users", "groups"],
    rewrite: Rewrite::InPlace,
    ..attachment("aws_iam_policy_attachment", "attachment", &["policy_arn"])
};

pub static ROLE_POLICY: PartKind = PartKind {
    lists: &[InlineList {
        holders: &["aws_iam_role"],
        attribute: "inline_policy",
        changes_apart: false,
        holder: ("role", "name"),
        item: Item::Object(&[]),
    }],
    ..inline_policy("aws_iam_role_policy", &["role", "name"])
};
pub static USER_POLICY: PartKind = inline_policy("aws_iam_user_policy", &["user", "name"]);
pub static GROUP_POLICY: PartKind = inline_policy("aws_iam_group_policy", &["group", "name"]);

pub static TARGET: PartKind = attachment(
    "aws_lb_target_group_attachment",
    "target",
    &["target_group_arn", "target_id", "port", "availability_zone"],
);
pub static FLEET_TARGET: PartKind = PartKind {
    lists: &[InlineList {
        holders: &["aws_autoscaling_group"],
        attribute: "target_group_arns",
        changes_apart: false,
        holder: ("autoscaling_group_name", "name"),
        item: Item::Text("lb_target_group_arn"),
    }],
    ..attachment(
        "aws_autoscaling_attachment",
        "target group",
        &["autoscaling_group_name", "lb_target_group_arn", "elb"],
    )
};
pub static LISTENER_CERTIFICATE: PartKind = PartKind {
    id: IdForm::Assigned,
    ..attachment(
        "aws_lb_listener_certificate",
        "certificate",
        &["listener_arn", "certificate_arn"],
    )
};

pub static RECORD: PartKind = PartKind {
    name: "aws_route53_record",
    noun: "record",
    key: &["zone_id", "name", "type", "set_identifier"],
    content: &[],
    rewrite: Rewrite::InPlace,
    id: IdForm::Assigned,
    lists: &[],
};

static ALL: &[&PartKind] = &[
    &ROUTE,
    &TABLE_ASSOCIATION,
    &ENDPOINT_ROUTE,
    &TRANSIT_ROUTE,
    &ACL_ENTRY,
    &ACL_ASSOCIATION,
    &ROLE_ATTACHMENT,
    &USER_ATTACHMENT,
    &GROUP_ATTACHMENT,
    &POLICY_ATTACHMENT,
    &ROLE_POLICY,
    &USER_POLICY,
    &GROUP_POLICY,
    &TARGET,
    &FLEET_TARGET,
    &LISTENER_CERTIFICATE,
    &RECORD,
];

pub fn kind_of(resource_type: &str) -> Option<&'static PartKind> {
    ALL.iter().copied().find(|kind| kind.is(resource_type))
}

impl PartKind {
    /// The provider has each type of a load balancer under two names.
    pub fn is(&self, resource_type: &str) -> bool {
        let other_name = resource_type.strip_prefix("aws_alb_");
        self.name == resource_type
            || (other_name.is_some() && other_name == self.name.strip_prefix("aws_lb_"))
    }
}
