//! How the real AWS provider's plans are translated into a network.

use super::traffic::{SERVER, section, site};
use crate::folder::{APPLY, Folder, Ran};

/// Asks `berm reach` about the saved plan. The codes are 0 for open, 2 for closed and 3 for unknown.
#[track_caller]
fn planned(folder: &Folder, question: &str, code: i32) -> Ran {
    Ran::of(&mut folder.berm(&format!("reach -plan=plan {question}"))).exited(code)
}

#[track_caller]
fn assert_has_line(plan: &Ran, start: &str) {
    let lines = section(plan);
    assert!(
        lines.iter().any(|line| line.starts_with(start)),
        "no {start:?} in {lines:#?}"
    );
}

const NEW_ENDS: &str = r#"
    resource "aws_vpc" "other" {
      cidr_block                       = "10.1.0.0/16"
      assign_generated_ipv6_cidr_block = true
    }
    resource "aws_internet_gateway" "other" { vpc_id = aws_vpc.other.id }
    resource "aws_default_route_table" "other" {
      default_route_table_id = aws_vpc.other.main_route_table_id
      route {
        cidr_block = "0.0.0.0/0"
        gateway_id = aws_internet_gateway.other.id
      }
      route {
        ipv6_cidr_block = "::/0"
        gateway_id      = aws_internet_gateway.other.id
      }
    }
    resource "aws_subnet" "other" {
      vpc_id                  = aws_vpc.other.id
      cidr_block              = "10.1.0.0/24"
      ipv6_cidr_block         = cidrsubnet(aws_vpc.other.ipv6_cidr_block, 8, 0)
      map_public_ip_on_launch = true
    }
    resource "aws_security_group" "open" {
      vpc_id = aws_vpc.other.id
      ingress {
        protocol    = "tcp"
        from_port   = 22
        to_port     = 22
        cidr_blocks = ["0.0.0.0/0"]
      }
      ingress {
        protocol         = "tcp"
        from_port        = 66
        to_port          = 66
        ipv6_cidr_blocks = ["::/0"]
      }
    }
    resource "aws_instance" "public" {
      ami                    = "ami-1"
      instance_type          = "t3.micro"
      subnet_id              = aws_subnet.other.id
      vpc_security_group_ids = [aws_security_group.open.id]
    }
    resource "aws_network_interface" "six" {
      subnet_id       = aws_subnet.other.id
      security_groups = [aws_security_group.open.id]
      ipv6_addresses  = [cidrhost(aws_subnet.other.ipv6_cidr_block, 9)]
    }
    resource "aws_instance" "six" {
      ami           = "ami-1"
      instance_type = "t3.micro"
      primary_network_interface { network_interface_id = aws_network_interface.six.id }
    }
    resource "aws_network_interface" "bare" {
      count     = 2
      subnet_id = aws_subnet.other.id
    }
    resource "aws_network_interface_sg_attachment" "bare" {
      network_interface_id = aws_network_interface.bare[1].id
      security_group_id    = aws_security_group.open.id
    }
    resource "aws_autoscaling_group" "foreign" {
      min_size            = 1
      max_size            = 1
      vpc_zone_identifier = [aws_subnet.front.id]
      launch_template { id = "lt-0123456789abcdef0" }
    }
    resource "aws_ec2_managed_prefix_list" "six" {
      name           = "six"
      address_family = "IPv6"
      max_entries    = 1
      entry { cidr = "2600:1f00::/32" }
    }
    resource "aws_security_group" "empty" { vpc_id = "vpc-0123456789abcdef0" }
    resource "aws_vpc_security_group_ingress_rule" "six" {
      security_group_id = aws_security_group.empty.id
      ip_protocol       = "tcp"
      from_port         = 77
      to_port           = 77
      prefix_list_id    = aws_ec2_managed_prefix_list.six.id
    }
    resource "aws_default_network_acl" "foreign" { default_network_acl_id = "acl-0123456789abcdef0" }
    resource "terraform_data" "group" { input = "sg-0123456789abcdef0" }
    resource "aws_vpc_security_group_ingress_rule" "anywhere" {
      security_group_id = terraform_data.group.output
      ip_protocol       = "tcp"
      from_port         = 88
      to_port           = 88
      cidr_ipv4         = "0.0.0.0/0"
    }"#;

#[test]
fn new_ends_get_the_addresses_and_groups_that_aws_gives_them() {
    let (folder, _emulator) = site(NEW_ENDS);
    let plan = folder.succeed("plan -out=plan");
    // The default table is found by the id of the main one.
    planned(&folder, "internet aws_instance.public -port=22", 0);
    // An interface that is made first gets no public IPv4 address, and has the IPv6 one that is not known yet.
    planned(&folder, "internet aws_instance.six -port=22", 2);
    planned(&folder, "internet aws_instance.six -port=66", 0);
    // An attachment leaves the default group in place.
    planned(
        &folder,
        "aws_network_interface.bare[0] aws_network_interface.bare[1] -port=1",
        0,
    );
    // Another state's template may ask for a public address.
    planned(
        &folder,
        "internet aws_autoscaling_group.foreign -port=22",
        3,
    );
    // A rule whose group is not known may be one of any end, but only for its own ports.
    planned(&folder, "internet aws_instance.public -port=88", 3);
    planned(&folder, "aws_instance.public -port=88", 3);
    planned(&folder, "internet aws_instance.public -port=89", 2);
    assert_has_line(
        &plan,
        "+ 2600:1f00::/32 → members of aws_security_group.empty tcp 77 over IPv6",
    );
    assert_has_line(
        &plan,
        "? aws_default_network_acl.foreign not checked: it removes the rules or routes",
    );
}

#[test]
fn a_separate_route_that_inline_ones_push_out_is_cut() {
    let rest = r#"
        resource "aws_subnet" "back" {
          vpc_id     = aws_vpc.main.id
          cidr_block = "10.0.16.0/20"
        }
        resource "aws_route_table" "back" {
          vpc_id = aws_vpc.main.id
          route {
            cidr_block = "192.0.2.0/24"
            gateway_id = aws_internet_gateway.main.id
          }
        }
        resource "aws_route" "back" {
          route_table_id         = aws_route_table.back.id
          destination_cidr_block = "198.51.100.0/24"
          gateway_id             = aws_internet_gateway.main.id
        }
        resource "aws_route_table_association" "back" {
          subnet_id      = aws_subnet.back.id
          route_table_id = aws_route_table.back.id
        }"#;
    let (folder, _emulator) = site(rest);
    folder.succeed(APPLY);
    assert_has_line(
        &folder.succeed(APPLY),
        "- 198.51.100.0/24 → members of aws_subnet.back",
    );
    assert_has_line(
        &folder.succeed("plan"),
        "+ 198.51.100.0/24 → members of aws_subnet.back",
    );
}

#[test]
fn the_table_that_becomes_the_main_one_again_has_no_routes() {
    let subnet = r#"
        resource "aws_subnet" "back" {
          vpc_id     = aws_vpc.main.id
          cidr_block = "10.0.16.0/20"
        }"#;
    let association = r#"
        resource "aws_main_route_table_association" "front" {
          vpc_id         = aws_vpc.main.id
          route_table_id = aws_route_table.front.id
        }"#;
    let (folder, _emulator) = site(&format!("{subnet}{association}"));
    folder.succeed(APPLY);
    folder.write("rest.tf", subnet);
    assert_has_line(
        &folder.succeed("plan"),
        "- the internet → members of aws_subnet.back",
    );
}

#[test]
fn an_elastic_address_that_moves_leaves_its_instance() {
    let with_holder = |holder: usize| {
        let rest = r#"
            resource "aws_vpc_security_group_ingress_rule" "https" {
              security_group_id = aws_security_group.web.id
              ip_protocol       = "tcp"
              from_port         = 443
              to_port           = 443
              cidr_ipv4         = "0.0.0.0/0"
            }
            resource "aws_instance" "app" {
              count                  = 2
              ami                    = "ami-12c6146b"
              instance_type          = "t3.micro"
              subnet_id              = aws_subnet.front.id
              vpc_security_group_ids = [aws_security_group.web.id]
            }"#;
        format!(
            "{SERVER}{rest}\nresource \"aws_eip\" \"app\" {{ instance = aws_instance.app[{holder}].id }}"
        )
    };
    let (folder, _emulator) = site(&with_holder(0));
    folder.succeed(APPLY);
    folder.write("rest.tf", with_holder(1));
    folder.succeed("plan -out=plan");
    planned(&folder, "internet aws_instance.app[0] -port=443", 2);
    planned(&folder, "internet aws_instance.app[1] -port=443", 0);
}

const HOLDERS: &str = r#"
    resource "aws_security_group" "ssh" {
      vpc_id = aws_vpc.main.id
      ingress {
        protocol    = "tcp"
        from_port   = 22
        to_port     = 22
        cidr_blocks = ["0.0.0.0/0"]
      }
    }
    resource "aws_spot_instance_request" "spot" {
      ami                    = "ami-12c6146b"
      instance_type          = "t3.micro"
      subnet_id              = aws_subnet.front.id
      vpc_security_group_ids = [aws_security_group.ssh.id]
    }
    resource "aws_eip" "spot" { instance = aws_spot_instance_request.spot.spot_instance_id }
    resource "aws_network_interface" "inner" {
      subnet_id       = aws_subnet.front.id
      security_groups = [aws_security_group.ssh.id]
    }
    resource "aws_network_interface_sg_attachment" "foreign" {
      network_interface_id = "eni-0123456789abcdef0"
      security_group_id    = aws_security_group.ssh.id
    }"#;

#[test]
fn an_attachment_is_followed_to_its_holder_or_else_unchecked() {
    let (folder, _emulator) = site(HOLDERS);
    let plan = folder.succeed("plan -out=plan");
    assert_has_line(
        &plan,
        "+ the internet → aws_spot_instance_request.spot tcp 22",
    );
    assert_has_line(
        &plan,
        "? aws_network_interface_sg_attachment.foreign not checked: what it attaches to is not in this state",
    );
    planned(&folder, "internet aws_network_interface.inner", 2);

    let later = r#"
        resource "terraform_data" "holder" { input = aws_network_interface.inner.id }
        resource "aws_eip" "later" { network_interface = terraform_data.holder.output }"#;
    folder.write("later.tf", later);
    let plan = folder.succeed("plan -out=plan");
    assert_has_line(&plan, "? the internet → aws_network_interface.inner tcp 22");
    planned(&folder, "internet aws_network_interface.inner", 3);
}

#[test]
fn what_the_resources_do_to_each_other_is_no_drift() {
    let rest = r#"
        resource "aws_default_network_acl" "main" {
          default_network_acl_id = aws_vpc.main.default_network_acl_id
          lifecycle { ignore_changes = [subnet_ids] }
        }
        resource "aws_subnet" "later" {
          vpc_id     = aws_default_network_acl.main.vpc_id
          cidr_block = "10.0.16.0/20"
        }
        resource "aws_security_group" "web" { vpc_id = aws_vpc.main.id }
        resource "aws_security_group_rule" "out" {
          security_group_id = aws_security_group.web.id
          type              = "egress"
          protocol          = "-1"
          from_port         = -1
          to_port           = -1
          cidr_blocks       = ["0.0.0.0/0"]
        }
        resource "aws_network_interface" "web" { subnet_id = aws_subnet.later.id }
        resource "aws_eip" "web" {}"#;
    let association = r#"
        resource "aws_eip_association" "web" {
          allocation_id        = aws_eip.web.id
          network_interface_id = aws_network_interface.web.id
        }"#;
    let (folder, _emulator) = site(&format!("{rest}{association}"));
    folder.succeed(APPLY);
    folder.succeed("drift").says("No drift.");

    folder.succeed("state rm aws_eip_association.web");
    folder.write("rest.tf", rest);
    Ran::of(&mut folder.berm("drift"))
        .exited(2)
        .says("aws_eip.web changed: association_id");
}

#[test]
fn the_nodes_of_a_cluster_or_a_fleet_are_in_the_groups_of_their_template() {
    let nodes = r#"
        resource "aws_launch_template" "nodes" {
          network_interfaces {
            associate_public_ip_address = true
            security_groups             = [aws_security_group.ssh.id]
          }
        }
        resource "aws_eks_node_group" "nodes" {
          cluster_name  = "main"
          node_role_arn = "arn:aws:iam::123456789012:role/nodes"
          subnet_ids    = [aws_subnet.front.id]
          launch_template {
            id      = aws_launch_template.nodes.id
            version = aws_launch_template.nodes.latest_version
          }
          scaling_config {
            min_size     = 1
            desired_size = 1
            max_size     = 1
          }
        }
        resource "aws_ec2_fleet" "batch" {
          launch_template_config {
            launch_template_specification {
              launch_template_id = aws_launch_template.nodes.id
              version            = aws_launch_template.nodes.latest_version
            }
            override {
              subnet_id = aws_subnet.front.id
            }
          }
          target_capacity_specification {
            default_target_capacity_type = "spot"
            total_target_capacity        = 1
          }
        }"#;
    let (folder, _emulator) = site(&format!("{HOLDERS}{nodes}"));
    assert_has_line(
        &folder.succeed("plan"),
        "+ the internet → aws_ec2_fleet.batch, aws_eks_node_group.nodes, aws_spot_instance_request.spot tcp 22",
    );
}
