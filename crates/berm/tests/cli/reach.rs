//! `berm reach` on a state. No provider is installed in these folders, so none can be started.

use crate::folder::{Folder, Ran};
use serde_json::{Value, json};

/// A public web server whose interface is a resource, and a database in a subnet with its own ACL.
fn resources() -> Vec<(&'static str, Value)> {
    let all_out = json!({"security_group_id": "sg-web", "type": "egress", "protocol": "-1", "cidr_blocks": ["0.0.0.0/0"]});
    let rule = |group, port, peer: &str| {
        let argument = if peer.starts_with("sg-") {
            "referenced_security_group_id"
        } else {
            "cidr_ipv4"
        };
        json!({"security_group_id": group, "ip_protocol": "tcp", "from_port": port, "to_port": port, argument: peer})
    };
    let entry = |egress, number, action, protocol, port| {
        json!({"network_acl_id": "acl-back", "egress": egress, "rule_number": number, "rule_action": action,
            "protocol": protocol, "from_port": port, "to_port": port, "cidr_block": "0.0.0.0/0"})
    };
    let vpc = json!({"id": "vpc-1", "cidr_block": "10.0.0.0/16", "default_network_acl_id": "acl-0",
        "default_route_table_id": "rtb-0", "main_route_table_id": "rtb-0", "default_security_group_id": "sg-0"});
    let by_hand = json!({"protocol": "tcp", "from_port": 8080, "to_port": 8080, "cidr_blocks": ["0.0.0.0/0"]});
    vec![
        ("aws_vpc.main", vpc),
        (
            "aws_subnet.front",
            json!({"id": "subnet-1", "vpc_id": "vpc-1", "cidr_block": "10.0.1.0/24"}),
        ),
        (
            "aws_subnet.back",
            json!({"id": "subnet-2", "vpc_id": "vpc-1", "cidr_block": "10.0.2.0/24"}),
        ),
        (
            "aws_internet_gateway.main",
            json!({"id": "igw-1", "vpc_id": "vpc-1"}),
        ),
        (
            "aws_route.out",
            json!({"route_table_id": "rtb-0", "destination_cidr_block": "0.0.0.0/0", "gateway_id": "igw-1"}),
        ),
        (
            "aws_security_group.web",
            json!({"id": "sg-web", "vpc_id": "vpc-1", "ingress": [by_hand]}),
        ),
        (
            "aws_security_group.db",
            json!({"id": "sg-db", "vpc_id": "vpc-1"}),
        ),
        ("aws_security_group_rule.out", all_out),
        (
            "aws_vpc_security_group_ingress_rule.https",
            rule("sg-web", 443, "0.0.0.0/0"),
        ),
        (
            "aws_vpc_security_group_ingress_rule.office",
            rule("sg-web", 22, "198.51.100.0/24"),
        ),
        (
            "aws_vpc_security_group_ingress_rule.sql",
            rule("sg-db", 5432, "sg-web"),
        ),
        (
            "aws_vpc_security_group_ingress_rule.cache",
            rule("sg-db", 6379, "sg-web"),
        ),
        (
            "aws_network_acl.back",
            json!({"id": "acl-back", "vpc_id": "vpc-1", "subnet_ids": ["subnet-2"]}),
        ),
        (
            "aws_network_acl_rule.no_cache",
            entry(false, 90, "deny", "tcp", 6379),
        ),
        (
            "aws_network_acl_rule.in",
            entry(false, 100, "allow", "-1", 0),
        ),
        (
            "aws_network_acl_rule.out",
            entry(true, 100, "allow", "-1", 0),
        ),
        (
            "aws_network_interface.web",
            json!({"id": "eni-1", "subnet_id": "subnet-1", "private_ip": "10.0.1.10", "security_groups": ["sg-web"]}),
        ),
        (
            "aws_instance.web",
            json!({"id": "i-1", "subnet_id": "subnet-1", "primary_network_interface_id": "eni-1"}),
        ),
        (
            "aws_eip.web",
            json!({"id": "eipalloc-1", "public_ip": "203.0.113.7"}),
        ),
        (
            "aws_eip_association.web",
            json!({"id": "eipassoc-1", "allocation_id": "eipalloc-1", "instance_id": "i-1"}),
        ),
        (
            "aws_instance.db",
            json!({"id": "i-2", "subnet_id": "subnet-2", "private_ip": "10.0.2.10", "vpc_security_group_ids": ["sg-db"]}),
        ),
    ]
}

/// Each block has the line of its place in [`resources`]. The range of the rule `office` is sensitive.
fn network() -> Folder {
    network_with(Vec::new())
}

/// The same with more resources. The gateway and the service of those named `secret` are sensitive.
fn network_with(more: Vec<(&'static str, Value)>) -> Folder {
    let mut configuration = String::new();
    let mut stored = Vec::new();
    for (address, attributes) in resources().into_iter().chain(more) {
        let (kind, name) = address.split_once('.').unwrap();
        configuration += &format!("resource \"{kind}\" \"{name}\" {{}}\n");
        let sensitive = match name {
            "office" => json!([[{"type": "get_attr", "value": "cidr_ipv4"}]]),
            "secret" => {
                json!([[{"type": "get_attr", "value": "gateway_id"}], [{"type": "get_attr", "value": "service_name"}]])
            }
            _ => json!([]),
        };
        stored.push(json!({
            "mode": "managed", "type": kind, "name": name,
            "provider": "provider[\"registry.terraform.io/hashicorp/aws\"]",
            "instances": [{"schema_version": 0, "attributes": attributes, "sensitive_attributes": sensitive}],
        }));
    }
    let folder = Folder::new(&configuration);
    let state = json!({"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "reach", "resources": stored});
    folder.write("terraform.tfstate", state.to_string());
    folder
}

#[track_caller]
fn reach(folder: &Folder, arguments: &str, code: i32) -> Ran {
    Ran::of(&mut folder.berm(&format!("reach {arguments}"))).exited(code)
}

#[test]
fn an_open_path_names_the_rule_of_each_hop() {
    reach(&network(), "aws_network_interface.web aws_instance.db -port=5432", 0)
        .says("Open: aws_network_interface.web → aws_instance.db, tcp 5432")
        .says("allow all to 0.0.0.0/0 aws_security_group_rule.out (main.tf:8)")
        .says("entry 100: allow all from 0.0.0.0/0 aws_network_acl_rule.in (main.tf:15)")
        .says("allow tcp 5432 from aws_security_group.web aws_vpc_security_group_ingress_rule.sql (main.tf:11)");
}

#[test]
fn a_closed_path_names_the_first_blocker_with_its_line() {
    let folder = network();
    reach(&folder, "aws_instance.web aws_instance.db -port=22", 2)
        .says("aws_security_group.db (main.tf:7)");
    reach(
        &folder,
        "aws_instance.web aws_instance.db -port=5432 -protocol=udp",
        2,
    );
    let answer = reach(
        &folder,
        "aws_instance.web aws_instance.db -port=6379 -json",
        2,
    )
    .stdout;
    let answer: Value = serde_json::from_str(&answer).unwrap();
    assert_eq!(answer["verdict"], "closed");
    let blocker = &answer["ways"][0]["blocker"];
    assert_eq!(blocker["address"], "aws_network_acl_rule.no_cache");
    assert_eq!(
        (&blocker["file"], &blocker["line"]),
        (&json!("main.tf"), &json!(14))
    );
}

#[test]
fn a_rule_that_only_a_stored_list_has_is_unknown() {
    reach(&network(), "internet aws_instance.web -port=8080", 3)
        .says("Unknown:")
        .says("run `berm refresh`");
}

#[test]
fn without_a_port_one_open_port_is_enough() {
    let folder = network();
    reach(&folder, "aws_instance.web aws_instance.db", 0).says("aws_instance.db, tcp 5432");
    reach(&folder, "aws_instance.db aws_instance.web", 2);
}

#[test]
fn the_open_port_may_be_all_that_the_senders_have_in_common() {
    let rule = |from: u16, to: u16, range: &str| json!({"security_group_id": "sg-db", "ip_protocol": "tcp", "from_port": from, "to_port": to, "cidr_ipv4": range});
    let public = json!({"id": "eipalloc-2", "instance": "i-2"});
    let folder = network_with(vec![
        ("aws_eip.db", public),
        (
            "aws_vpc_security_group_ingress_rule.low",
            rule(80, 81, "0.0.0.0/1"),
        ),
        (
            "aws_vpc_security_group_ingress_rule.high",
            rule(81, 82, "128.0.0.0/1"),
        ),
    ]);
    reach(&folder, "internet aws_instance.db -port=80", 3);
    reach(&folder, "internet aws_instance.db", 0);
}

#[test]
fn an_end_is_found_by_its_instance_and_its_elastic_address() {
    let folder = network();
    for name in ["aws_instance.web", "aws_eip.web", "203.0.113.7"] {
        reach(&folder, &format!("internet {name} -port=443"), 0)
            .says(&format!("{name} stands for aws_network_interface.web"));
        reach(&folder, &format!("internet {name} -port=444"), 2);
    }
    reach(&folder, "aws_instance.db 203.0.113.7 -port=443", 1)
        .says("Cannot follow a public address");
}

#[test]
fn one_end_lists_all_that_reaches_it() {
    let folder = network();
    reach(&folder, "aws_instance.db", 0)
        .says("aws_network_interface.web")
        .says("ingress_rule.sql (main.tf:11)");
    reach(&folder, "aws_instance.db -port=22", 2).says("nothing reaches aws_instance.db on tcp 22");
    reach(&folder, "aws_instance.web -port=8080", 3);
    let answer: Value =
        serde_json::from_str(&reach(&folder, "aws_instance.web -port=443 -json", 0).stdout)
            .unwrap();
    assert_eq!(answer["traffic"]["opens"][0]["from_internet"], true);
}

#[test]
fn a_range_among_the_senders_casts_no_doubt_on_a_resource() {
    let rule = json!({"security_group_id": "sg-db", "ip_protocol": "tcp", "from_port": 99, "to_port": 99,
        "cidr_ipv4": "10.0.0.0/16"});
    let folder = network_with(vec![("aws_vpc_security_group_ingress_rule.vpc", rule)]);
    reach(&folder, "aws_instance.db -port=99", 0)
        .says("open aws_network_interface.web → aws_instance.db, tcp 99");
}

#[test]
fn a_default_vpc_may_lead_to_the_internet() {
    let vpc = json!({"id": "vpc-2", "cidr_block": "172.31.0.0/16", "default_network_acl_id": "acl-2",
        "default_route_table_id": "rtb-2", "main_route_table_id": "rtb-2", "default_security_group_id": "sg-2"});
    let instance = json!({"id": "i-3", "subnet_id": "subnet-3", "private_ip": "172.31.0.9", "public_ip": "203.0.113.9",
        "vpc_security_group_ids": ["sg-web"]});
    let folder = network_with(vec![
        ("aws_default_vpc.old", vpc),
        (
            "aws_default_subnet.old",
            json!({"id": "subnet-3", "vpc_id": "vpc-2", "cidr_block": "172.31.0.0/20"}),
        ),
        ("aws_instance.old", instance),
    ]);
    reach(&folder, "internet aws_instance.old -port=443", 3).says("the routes of rtb-2");
    reach(&folder, "internet aws_instance.old -port=444", 2);
}

#[test]
fn a_subnet_group_is_that_of_the_same_region() {
    let group = |region, subnet| json!({"id": "main", "name": "main", "region": region, "subnet_ids": [subnet]});
    let database = |region| json!({"region": region, "db_subnet_group_name": "main", "vpc_security_group_ids": ["sg-db"]});
    let folder = network_with(vec![
        ("aws_db_subnet_group.east", group("us-east-1", "subnet-1")),
        ("aws_db_subnet_group.west", group("us-west-2", "subnet-2")),
        ("aws_db_instance.east", database("us-east-1")),
        ("aws_db_instance.west", database("us-west-2")),
    ]);
    // Only the ACL of the second subnet denies this port.
    reach(
        &folder,
        "aws_instance.web aws_db_instance.east -port=6379",
        0,
    );
    reach(
        &folder,
        "aws_instance.web aws_db_instance.west -port=6379",
        2,
    );
}

#[test]
fn a_fleet_on_an_earlier_version_of_its_template_may_be_in_any_group() {
    let template = json!({"id": "lt-1", "latest_version": 2, "default_version": 1, "vpc_security_group_ids": ["sg-db"]});
    let fleet = |version| json!({"vpc_zone_identifier": ["subnet-1"], "launch_template": [{"id": "lt-1", "version": version}]});
    let folder = network_with(vec![
        ("aws_launch_template.app", template),
        ("aws_autoscaling_group.latest", fleet("$Latest")),
        ("aws_autoscaling_group.second", fleet("2")),
        ("aws_autoscaling_group.first", fleet("1")),
        ("aws_autoscaling_group.default", fleet("$Default")),
    ]);
    for (name, code) in [("latest", 2), ("second", 2), ("first", 3), ("default", 3)] {
        reach(
            &folder,
            &format!("internet aws_autoscaling_group.{name} -port=22"),
            code,
        );
    }
}

#[test]
fn a_service_that_may_have_a_public_address_is_not_called_closed() {
    let server = json!({"endpoint_details": [{"subnet_ids": ["subnet-1"], "security_group_ids": ["sg-web"],
        "address_allocation_ids": ["eipalloc-9"]}]});
    let nodes = json!({"subnet_ids": ["subnet-1"], "remote_access": [{"source_security_group_ids": ["sg-web"]}]});
    let folder = network_with(vec![
        ("aws_transfer_server.files", server),
        ("aws_eks_node_group.nodes", nodes),
    ]);
    reach(&folder, "internet aws_transfer_server.files -port=443", 3);
    // The nodes are not in the group that may log in to them.
    reach(
        &folder,
        "aws_eks_node_group.nodes aws_instance.db -port=5432",
        1,
    )
    .says("No such end");
}

#[test]
fn a_gateway_in_the_wrong_argument_goes_by_its_id() {
    let route = |argument: &str, gateway: &str| {
        let route = json!({"route_table_id": "rtb-2", "destination_cidr_block": "0.0.0.0/0", argument: gateway});
        let all_out =
            json!({"security_group_id": "sg-db", "ip_protocol": "-1", "cidr_ipv4": "0.0.0.0/0"});
        network_with(vec![
            ("aws_vpc_security_group_egress_rule.db", all_out),
            ("aws_eip.db", json!({"id": "eipalloc-2", "instance": "i-2"})),
            (
                "aws_nat_gateway.out",
                json!({"id": "nat-1", "subnet_id": "subnet-1"}),
            ),
            (
                "aws_route_table.back",
                json!({"id": "rtb-2", "vpc_id": "vpc-1"}),
            ),
            (
                "aws_route_table_association.back",
                json!({"subnet_id": "subnet-2", "route_table_id": "rtb-2"}),
            ),
            ("aws_route.back", route),
        ])
    };
    let question = "aws_instance.db internet -port=443";
    reach(&route("gateway_id", "nat-1"), question, 0).says("translates the address");
    reach(&route("nat_gateway_id", "igw-1"), question, 0).says("attached to aws_vpc.main");
}

#[test]
fn a_sensitive_gateway_keeps_its_kind() {
    let route = json!({"route_table_id": "rtb-0", "destination_cidr_block": "192.168.0.0/16", "gateway_id": "vgw-0abc"});
    let answer = reach(
        &network_with(vec![("aws_route.secret", route)]),
        "aws_instance.web 192.168.0.1 -port=22",
        3,
    );
    assert!(
        !answer
            .says("what lies beyond vgw-(sensitive id")
            .text()
            .contains("0abc")
    );
}

#[test]
fn a_sensitive_service_goes_by_its_endpoint() {
    let endpoint = json!({"id": "vpce-1", "vpc_id": "vpc-1", "service_name": "com.amazonaws.us-east-1.s3",
        "prefix_list_id": "pl-1", "route_table_ids": ["rtb-0"]});
    let folder = network_with(vec![("aws_vpc_endpoint.secret", endpoint)]);
    let mut command = folder.berm("reach aws_instance.web");
    let answer = Ran::of(command.arg("the service of aws_vpc_endpoint.secret")).exited(0);
    assert!(!answer.text().contains("amazonaws"));
}

#[test]
fn an_entry_may_name_its_protocol() {
    let entry = json!({"network_acl_id": "acl-back", "egress": false, "rule_number": 1, "rule_action": "deny",
        "protocol": "gre", "cidr_block": "0.0.0.0/0"});
    reach(
        &network_with(vec![("aws_network_acl_rule.gre", entry)]),
        "aws_instance.web aws_instance.db -port=5432",
        0,
    );
}

#[test]
fn a_sensitive_range_stays_hidden() {
    let folder = network();
    for (arguments, code) in [
        ("internet aws_instance.web -port=22", 3),
        ("aws_instance.web", 0),
    ] {
        for format in ["", " -json"] {
            let text = reach(&folder, &format!("{arguments}{format}"), code)
                .says("(sensitive value)")
                .text();
            assert!(!text.contains("198.51."), "{text}");
        }
    }
}

#[test]
fn a_bad_question_is_an_error() {
    let folder = network();
    reach(&folder, "internet aws_instance.wbe", 1).says("No such end");
    reach(&folder, "internet aws_instance.dbb", 1).says("did you mean aws_instance.db");
    reach(
        &folder,
        "internet aws_instance.db -protocol=icmp -port=8",
        1,
    )
    .says("Only tcp and udp have ports");
    reach(&folder, "internet aws_instance.db -protocol=quic", 1).says("Invalid protocol");
    reach(&folder, "internet aws_instance.db -port=65536", 1);
    reach(&folder, "192.168.0.1 192.0.2.1", 1).says("Neither place is in a VPC");
    reach(&folder, "10.0.1.10 10.0.2.10 -port=5432", 0);
    reach(
        &folder,
        "internet aws_instance.db -plan=terraform.tfstate",
        1,
    )
    .says("Cannot read the plan");
}
