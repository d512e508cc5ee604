//! The types whose objects others use, and the ways in which they are used. A new type is one row here.

use super::parts::{self, PartKind};
use berm_value::Value;

pub struct SharedKind {
    pub types: &'static [&'static str],
    /// What messages call one. No two kinds have the same, since they are compared by it.
    pub noun: &'static str,
    /// The attributes by which users name one.
    pub handles: &'static [&'static str],
    pub name: Name,
    /// The types that name one in an argument which an update changes in one call, each with that argument.
    pub pointers: &'static [(&'static str, &'static str)],
    /// What the plan says when a user turns to another one.
    pub caveat: Option<&'static str>,
}

pub enum Name {
    /// Any number of them can exist side by side.
    None,
    /// A name is unique, and users cannot be moved to a copy and back.
    Unique,
    /// A name is unique. To free it, a copy with a name of at most this length stands in for a while.
    UniqueWithStandIn(usize, LookUp),
}

/// How to find one by its name.
#[derive(Clone, Copy)]
pub enum LookUp {
    ImportByName,
    /// Its ARN ends in its path and its name.
    ImportByArn,
    DataSource,
}

pub static TARGET_GROUP: SharedKind = SharedKind {
    types: &["aws_lb_target_group", "aws_alb_target_group"],
    noun: "target group",
    handles: &["arn", "id"],
    name: Name::UniqueWithStandIn(32, LookUp::DataSource),
    pointers: &[
        ("aws_lb_listener", "default_action"),
        ("aws_alb_listener", "default_action"),
        ("aws_lb_listener_rule", "action"),
        ("aws_alb_listener_rule", "action"),
    ],
    caveat: None,
};

pub static POLICY: SharedKind = SharedKind {
    types: &["aws_iam_policy"],
    noun: "policy",
    handles: &["arn", "id"],
    name: Name::UniqueWithStandIn(128, LookUp::ImportByArn),
    pointers: &[
        ("aws_iam_role", "permissions_boundary"),
        ("aws_iam_user", "permissions_boundary"),
    ],
    caveat: None,
};

static CERTIFICATE: SharedKind = SharedKind {
    types: &["aws_acm_certificate"],
    noun: "certificate",
    handles: &["arn", "id"],
    name: Name::None,
    pointers: &[
        ("aws_lb_listener", "certificate_arn"),
        ("aws_alb_listener", "certificate_arn"),
        ("aws_cloudfront_distribution", "viewer_certificate"),
        ("aws_api_gateway_domain_name", "certificate_arn"),
        ("aws_api_gateway_domain_name", "regional_certificate_arn"),
        ("aws_apigatewayv2_domain_name", "domain_name_configuration"),
    ],
    caveat: None,
};

const NEEDS_REBOOT: Option<&str> =
    Some("A database takes the values of another parameter group only at its next reboot.");

pub static SHARED: &[&SharedKind] = &[
    &TARGET_GROUP,
    &POLICY,
    &CERTIFICATE,
    &SharedKind {
        types: &["aws_iam_server_certificate"],
        handles: &["arn"],
        name: Name::Unique,
        noun: "server certificate",
        pointers: &[
            ("aws_lb_listener", "certificate_arn"),
            ("aws_alb_listener", "certificate_arn"),
        ],
        caveat: None,
    },
    &SharedKind {
        types: &["aws_db_parameter_group"],
        noun: "parameter group",
        handles: &["name", "id"],
        name: Name::UniqueWithStandIn(255, LookUp::ImportByName),
        pointers: &[
            ("aws_db_instance", "parameter_group_name"),
            ("aws_rds_cluster_instance", "db_parameter_group_name"),
        ],
        caveat: NEEDS_REBOOT,
    },
    &SharedKind {
        types: &["aws_rds_cluster_parameter_group"],
        noun: "cluster parameter group",
        handles: &["name", "id"],
        name: Name::UniqueWithStandIn(255, LookUp::ImportByName),
        pointers: &[("aws_rds_cluster", "db_cluster_parameter_group_name")],
        caveat: NEEDS_REBOOT,
    },
    &SharedKind {
        types: &["aws_elasticache_parameter_group"],
        noun: "cache parameter group",
        handles: &["name", "id"],
        name: Name::UniqueWithStandIn(255, LookUp::ImportByName),
        pointers: &[
            ("aws_elasticache_cluster", "parameter_group_name"),
            ("aws_elasticache_replication_group", "parameter_group_name"),
        ],
        caveat: None,
    },
    &SharedKind {
        types: &["aws_db_option_group"],
        noun: "option group",
        handles: &["name", "id"],
        name: Name::Unique,
        pointers: &[("aws_db_instance", "option_group_name")],
        caveat: None,
    },
    &SharedKind {
        types: &["aws_db_subnet_group"],
        noun: "subnet group",
        handles: &["name", "id"],
        name: Name::Unique,
        pointers: &[("aws_db_instance", "db_subnet_group_name")],
        caveat: Some(
            "RDS moves a database only to a subnet group of another VPC, and with an outage. If it refuses, the \
             database stays as it is.",
        ),
    },
    &SharedKind {
        types: &["aws_launch_template"],
        noun: "launch template",
        handles: &["id", "name"],
        // A copy would lack the versions that its users name.
        name: Name::Unique,
        pointers: &[
            ("aws_autoscaling_group", "launch_template"),
            ("aws_autoscaling_group", "mixed_instances_policy"),
            ("aws_eks_node_group", "launch_template"),
        ],
        caveat: None,
    },
];

/// A part that ties a shared object to something.
pub struct Link {
    pub part: &'static PartKind,
    pub tie: Tie,
    /// Whether it takes the room of one of a role's managed policies.
    pub counts_against_role: bool,
}

pub enum Tie {
    /// The `users` get what the `object` offers. Both are arguments of the part.
    Uses {
        kind: &'static SharedKind,
        object: &'static str,
        users: &'static [&'static str],
    },
    /// The `object` offers the `item`.
    Feeds {
        kind: &'static SharedKind,
        object: &'static str,
        item: &'static str,
    },
    /// The part is a policy of its own, which only the `user` has.
    InlinePolicy { user: &'static str },
}

const fn link(part: &'static PartKind, tie: Tie) -> Link {
    Link {
        part,
        tie,
        counts_against_role: false,
    }
}

const fn attaches(part: &'static PartKind, users: &'static [&'static str]) -> Link {
    let tie = Tie::Uses {
        kind: &POLICY,
        object: "policy_arn",
        users,
    };
    link(part, tie)
}

pub static LINKS: &[Link] = &[
    Link {
        counts_against_role: true,
        ..attaches(&parts::ROLE_ATTACHMENT, &["role"])
    },
    attaches(&parts::USER_ATTACHMENT, &["user"]),
    attaches(&parts::GROUP_ATTACHMENT, &["group"]),
    attaches(&parts::POLICY_ATTACHMENT, &["roles", "users", "groups"]),
    link(&parts::ROLE_POLICY, Tie::InlinePolicy { user: "role" }),
    link(&parts::USER_POLICY, Tie::InlinePolicy { user: "user" }),
    link(&parts::GROUP_POLICY, Tie::InlinePolicy { user: "group" }),
    link(
        &parts::TARGET,
        Tie::Feeds {
            kind: &TARGET_GROUP,
            object: "target_group_arn",
            item: "target_id",
        },
    ),
    link(
        &parts::FLEET_TARGET,
        Tie::Feeds {
            kind: &TARGET_GROUP,
            object: "lb_target_group_arn",
            item: "autoscaling_group_name",
        },
    ),
    link(
        &parts::LISTENER_CERTIFICATE,
        Tie::Uses {
            kind: &CERTIFICATE,
            object: "certificate_arn",
            users: &["listener_arn"],
        },
    ),
];

pub fn shared_kind(resource_type: &str) -> Option<&'static SharedKind> {
    SHARED
        .iter()
        .copied()
        .find(|kind| kind.types.contains(&resource_type))
}

impl SharedKind {
    pub fn is(&self, other: &Self) -> bool {
        self.noun == other.noun
    }
}

pub fn is_shared(resource_type: &str) -> bool {
    shared_kind(resource_type).is_some()
}

/// The strings in those arguments of an object that may name a shared one.
pub fn shared_objects_named<'v>(resource_type: &str, object: &'v Value) -> Vec<&'v str> {
    let pointers = SHARED
        .iter()
        .flat_map(|kind| kind.pointers)
        .filter(|(user, _)| *user == resource_type);
    let links = LINKS
        .iter()
        .filter(|link| link.part.is(resource_type))
        .filter_map(|link| link.shared());
    let arguments = pointers
        .map(|(_, argument)| *argument)
        .chain(links.map(|(_, argument)| argument));
    arguments
        .filter_map(|argument| object.get(argument))
        .flat_map(strings_in)
        .collect()
}

fn strings_in(value: &Value) -> Vec<&str> {
    let nested = value.children().flat_map(|(_, child)| strings_in(child));
    value.as_str().into_iter().chain(nested).collect()
}

pub fn has_unique_name(resource_type: &str) -> bool {
    shared_kind(resource_type).is_some_and(|kind| !matches!(kind.name, Name::None))
}

pub fn is_named_by_arn(resource_type: &str) -> bool {
    resource_type.ends_with("lb_listener")
        || shared_kind(resource_type).is_some_and(|kind| kind.handles.contains(&"arn"))
}
