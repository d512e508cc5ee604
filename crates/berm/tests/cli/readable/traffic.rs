//! What a plan opens and cuts, in every view, with the real AWS provider.

use super::Emulator;
use super::neighbours::shell;
use super::page::browse;
use crate::folder::{APPLY, Folder, Ran};
use serde_json::{Value, json};

const NETWORK: &str = r#"
    resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
    resource "aws_internet_gateway" "main" { vpc_id = aws_vpc.main.id }
    resource "aws_subnet" "front" {
      vpc_id     = aws_vpc.main.id
      cidr_block = "10.0.0.0/20"
    }
    resource "aws_route_table" "front" { vpc_id = aws_vpc.main.id }
    resource "aws_route" "out" {
      route_table_id         = aws_route_table.front.id
      destination_cidr_block = "0.0.0.0/0"
      gateway_id             = aws_internet_gateway.main.id
    }
    resource "aws_route_table_association" "front" {
      subnet_id      = aws_subnet.front.id
      route_table_id = aws_route_table.front.id
    }"#;

pub(super) const SERVER: &str = r#"
    resource "aws_security_group" "web" { vpc_id = aws_vpc.main.id }
    resource "aws_network_interface" "web" {
      subnet_id       = aws_subnet.front.id
      security_groups = [aws_security_group.web.id]
    }
    resource "aws_eip" "web" { network_interface = aws_network_interface.web.id }"#;

/// An inbound rule of the group `web`. `port` and `range` are expressions.
fn rule(name: &str, port: &str, range: &str) -> String {
    format!(
        r#"
        resource "aws_vpc_security_group_ingress_rule" "{name}" {{
          security_group_id = aws_security_group.web.id
          ip_protocol       = "tcp"
          from_port         = {port}
          to_port           = {port}
          cidr_ipv4         = {range}
        }}"#
    )
}

const ANYWHERE: &str = "\"0.0.0.0/0\"";

/// With `NETWORK`, and `rest` in `rest.tf`.
pub(super) fn site(rest: &str) -> (Folder, Emulator) {
    let mut folder = Folder::new(NETWORK);
    folder.write("rest.tf", rest);
    let emulator = Emulator::start(&folder);
    for (name, value) in emulator.settings() {
        folder = folder.with_variable(name, value);
    }
    folder.succeed("init");
    (folder, emulator)
}

/// The lines of the section, without the padding of their columns.
pub(super) fn section(plan: &Ran) -> Vec<String> {
    let lines = plan
        .stdout
        .lines()
        .skip_while(|line| *line != "Traffic:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn every_view_says_what_opens_and_what_is_cut() {
    let (folder, _emulator) = site(&(SERVER.to_owned() + &rule("https", "443", ANYWHERE)));
    let opened = "+ the internet → aws_network_interface.web tcp 443 \
                  by aws_vpc_security_group_ingress_rule.https, aws_route.out";
    assert_eq!(section(&folder.succeed(APPLY)), [opened]);

    folder.write("rest.tf", SERVER.to_owned() + &rule("ssh", "22", ANYWHERE));
    let stream = folder.succeed("plan -json -out=plan").stdout;
    let opened = "+ the internet → aws_network_interface.web tcp 22 by aws_vpc_security_group_ingress_rule.ssh";
    let cut = "- the internet → aws_network_interface.web tcp 443 by aws_vpc_security_group_ingress_rule.https: \
               no rule of aws_security_group.web admits it";
    assert_eq!(section(&folder.succeed("show plan"))[..2], [opened, cut]);
    folder
        .succeed("show -markdown plan")
        .says(&format!("#### Traffic ```diff {opened} {cut}"));

    let shown: Value = serde_json::from_str(&folder.succeed("show -json plan").stdout).unwrap();
    let entry = &shown["traffic"]["opens"][0];
    assert_eq!(
        [&entry["to"], &entry["ports"]],
        [&json!(["aws_network_interface.web"]), &json!(["22"])]
    );
    let mut messages = stream
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(
        messages
            .find(|message| message["type"] == "traffic")
            .unwrap()["traffic"],
        shown["traffic"]
    );

    let script = r##"
        const texts = (selector) => all(`#traffic ${selector}`).map((part) => part.textContent);
        seen.flows = texts(".flow text").slice(0, 2);
        seen.row = texts("tr:first-child td").map((text) => text.trim());
        seen.subnet = texts(".subnet text").slice(-2);
        const box = (selector) => all(`#traffic ${selector} rect`).at(-1).getBoundingClientRect();
        const holds = (a, b) => a.left < b.left && a.right > b.right && a.top < b.top && a.bottom > b.bottom;
        seen.nested = [holds(box(".vpc"), box(".subnet")), holds(box(".subnet"), box(".known"))]"##;
    let want = json!({
        "flows": ["+ tcp 22", "- tcp 443"],
        "row": ["opens", "the internet → aws_network_interface.web", "tcp 22", "by aws_vpc_security_group_ingress_rule.ssh"],
        "subnet": ["aws_subnet.front", "10.0.0.0/20"],
        "nested": [true, true],
    });
    assert_eq!(browse(&folder, script), want);
}

#[test]
fn a_state_with_only_the_network_speaks_of_the_members_of_its_subnets() {
    let (folder, _emulator) = site("");
    let lines = section(&folder.succeed("plan"));
    assert_eq!(
        lines[0],
        "+ the internet → members of aws_subnet.front all by aws_route.out *"
    );
    let footnote = "* Not in this state, and taken to let it through: the security groups of a subnet's members.";
    assert_eq!(lines.last().unwrap(), footnote);
}

#[test]
fn sensitive_ranges_and_ports_are_in_no_view() {
    let rules = rule("office", "443", "sensitive(\"203.0.113.64/26\")")
        + &rule("admin", "sensitive(47113)", ANYWHERE);
    let (folder, _emulator) = site(&(SERVER.to_owned() + &rules));
    folder.write(
        "main.tf",
        NETWORK.replace("\"10.0.0.0/20\"", "sensitive(\"10.0.48.0/20\")"),
    );
    let stream = folder.succeed("plan -json -out=plan").stdout;
    let shown: Value = serde_json::from_str(&folder.succeed("show -json plan").stdout).unwrap();
    let message = stream
        .lines()
        .find(|line| line.contains(r#""type":"traffic""#))
        .unwrap();
    let message: Value = serde_json::from_str(message).unwrap();
    let mut views = vec![message["traffic"].to_string(), shown["traffic"].to_string()];
    views.extend(
        ["show plan", "show -markdown plan", "show -html plan"]
            .map(|line| folder.succeed(line).stdout),
    );
    for view in views {
        assert!(
            view.contains("(sensitive value)") && view.contains("aws_network_interface.web"),
            "{view}"
        );
        for secret in ["203.0.113", "4711", "10.0.48"] {
            assert!(!view.contains(secret), "{secret} is in:\n{view}");
        }
    }
}

#[test]
fn a_secret_hides_no_exposure_but_its_own() {
    let inline = r#"
        resource "aws_security_group" "admin" {
          vpc_id = aws_vpc.main.id
          ingress {
            protocol    = "tcp"
            from_port   = 8443
            to_port     = 8443
            cidr_blocks = ["0.0.0.0/0", sensitive("203.0.113.64/26")]
          }
        }"#;
    let rules = rule("ssh", "22", ANYWHERE) + &rule("hidden", "sensitive(47113)", ANYWHERE);
    let (folder, _emulator) = site(&format!("{SERVER}{inline}{rules}"));
    let lines = section(&folder.succeed("plan"));
    for start in [
        "+ the internet → aws_network_interface.web tcp 22 by aws_vpc_security_group_ingress_rule.ssh,",
        "+ the internet → aws_network_interface.web (sensitive value) by aws_vpc_security_group_ingress_rule.hidden,",
        "+ (sensitive value) on the internet → members of aws_security_group.admin (sensitive value) by",
    ] {
        let is_there = lines.iter().any(|line| line.starts_with(start));
        assert!(is_there, "no {start:?} in {lines:#?}");
    }
}

#[test]
fn a_rule_that_nothing_declares_shows_no_secret_of_a_declared_one() {
    let range = "\"203.0.113.64/26\"";
    let declared = rule("office", "443", &format!("sensitive({range})"))
        + &rule("admin", "sensitive(47113)", "\"10.1.0.0/16\"");
    let others = rule("same_range", "3389", range) + &rule("same_port", "47113", ANYWHERE);
    let (folder, _emulator) = site(&format!("{SERVER}{declared}{others}"));
    folder.succeed(APPLY);
    for name in ["same_range", "same_port"] {
        folder.succeed(&format!(
            "state rm aws_vpc_security_group_ingress_rule.{name}"
        ));
    }
    folder.write("rest.tf", format!("{SERVER}{declared}"));
    for command in ["drift", "drift -json"] {
        let text = Ran::of(&mut folder.berm(command))
            .exited(2)
            .says("tcp 3389 from (sensitive value)")
            .says("(sensitive value) from 0.0.0.0/0")
            .text();
        assert!(!text.contains("203.0.113"), "{text}");
        assert!(!text.contains(" 47113"), "{text}");
    }
    // The steps and the warning of a replacement name the rules that it copies.
    let text = folder
        .succeed("plan -replace=aws_security_group.web")
        .says("tcp 3389 from (sensitive value)")
        .text();
    assert!(!text.contains("203.0.113"), "{text}");
}

#[test]
fn a_rule_that_has_lost_one_range_keeps_the_other_hidden() {
    let office = r#"
        resource "aws_security_group_rule" "office" {
          security_group_id = aws_security_group.web.id
          type              = "ingress"
          protocol          = "tcp"
          from_port         = sensitive(47113)
          to_port           = sensitive(47113)
          cidr_blocks       = sensitive(["203.0.113.64/26"])
        }"#;
    let (folder, _emulator) = site(&format!("{SERVER}{office}"));
    folder.succeed(APPLY);
    // The state now has a range that AWS lacks, as after a revocation by hand.
    let mut state: Value = serde_json::from_str(&folder.read("terraform.tfstate")).unwrap();
    for resource in state["resources"].as_array_mut().unwrap() {
        if resource["name"] == "office" {
            resource["instances"][0]["attributes"]["cidr_blocks"] =
                json!(["203.0.113.64/26", "203.0.113.128/26"]);
        }
    }
    folder.write("terraform.tfstate", state.to_string());
    let plan = folder.succeed("plan -destroy");
    let cut = "- (sensitive value) on the internet → aws_network_interface.web (sensitive value)";
    assert!(section(&plan)[0].starts_with(cut), "{}", plan.stdout);
    for secret in ["203.0.113", " 47113"] {
        assert!(!plan.stdout.contains(secret), "{}", plan.stdout);
    }
}

#[test]
fn the_sensitive_id_of_a_group_that_cannot_be_looked_up_stays_hidden() {
    let id = "sg-0123456789abcdef0";
    let foreign = rule("ssh", "22", ANYWHERE)
        .replace("aws_security_group.web.id", &format!("sensitive({id:?})"));
    let (folder, _emulator) = site(&foreign);
    for line in ["plan -out=plan", "show -markdown plan", "show -html plan"] {
        let shown = folder.succeed(line);
        assert!(
            !shown.stdout.contains(id) && !shown.stderr.contains(id),
            "{}{}",
            shown.stdout,
            shown.stderr
        );
        shown.says("Could not check");
    }
}

#[test]
fn five_hundred_ends_fit_a_page_and_their_names_stay_text() {
    let (folder, _emulator) = site(
        r#"
        locals { names = [for n in range(50) : "</text></title><img src=x>```${n}"] }
        resource "aws_subnet" "back" {
          for_each   = toset(slice(local.names, 0, 25))
          vpc_id     = aws_vpc.main.id
          cidr_block = cidrsubnet("10.0.0.0/16", 8, 100 + index(local.names, each.key))
        }
        resource "aws_security_group" "tier" {
          count  = 50
          vpc_id = aws_vpc.main.id
          ingress {
            protocol    = "tcp"
            from_port   = 8000 + count.index
            to_port     = 8000 + count.index
            cidr_blocks = ["10.0.0.0/20"]
          }
        }
        resource "aws_network_interface" "named" {
          for_each        = toset([local.names[0]])
          subnet_id       = aws_subnet.back[each.key].id
          security_groups = [aws_security_group.tier[0].id]
        }
        resource "aws_network_interface" "server" {
          count           = 500
          subnet_id       = aws_subnet.back[local.names[count.index % 25]].id
          security_groups = [aws_security_group.tier[floor(count.index / 10)].id]
        }"#,
    );
    let plan = folder
        .succeed("plan -out=plan")
        .says("10 of aws_network_interface.server[*] tcp 8000");
    assert!(section(&plan).len() < 40, "{}", plan.stdout);
    plan.says("+ and 22 more, which the JSON lists");
    let comment = folder
        .succeed("show -markdown plan")
        .says("#### Traffic")
        .stdout;
    assert!(comment.len() <= 64_000);
    let script = r##"
        const boxes = all("#traffic :is(.end, .flow) rect").map((box) => box.getBoundingClientRect());
        const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        const spills = (text) => text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width;
        seen.overlaps = boxes.filter((a) => boxes.some((b) => meet(a, b))).length;
        seen.spills = all("#traffic g text").filter(spills).length;
        seen.isShort = all("#traffic svg")[0].viewBox.baseVal.height < 1500;
        seen.flows = all("#traffic .flow").length;
        seen.hasEveryRow = all("#traffic tr").length > 50;
        seen.images = all("img, image").length;
        seen.isText = all("#traffic .end title").some((title) => title.textContent.includes("<img src=x>"))"##;
    let want = json!({
        "overlaps": 0, "spills": 0, "isShort": true, "flows": 16, "hasEveryRow": true, "images": 0, "isText": true,
    });
    assert_eq!(browse(&folder, script), want);
}

#[test]
fn the_documented_policy_refuses_exposure_and_doubt() {
    let (folder, _emulator) = site("");
    let manual = include_str!("../../../../../docs/guides/integrations.md");
    let policy = manual
        .split("```rego\n")
        .find(|block| block.starts_with("# exposure/internet.rego"))
        .unwrap();
    folder.write(
        "exposure/internet.rego",
        policy.split("```").next().unwrap(),
    );
    let judge = |rules: &str, flags: &str| {
        folder.write("rest.tf", SERVER.to_owned() + rules);
        folder.succeed(&format!("plan -out=plan{flags}"));
        Ran::of(&mut shell(
            &folder,
            "berm show -json plan | conftest test --no-color --policy exposure --parser json -",
        ))
    };
    judge(&rule("inside", "22", "\"10.0.0.0/16\""), "")
        .exited(0)
        .says("0 failures");
    judge(&rule("ssh", "22", ANYWHERE), "")
        .exited(1)
        .says("opens aws_network_interface.web to the internet: tcp 22");
    judge(&rule("ssh", "22", "sensitive(\"0.0.0.0/0\")"), "")
        .exited(1)
        .says("opens aws_network_interface.web");
    let later = rule("later", "22", "terraform_data.range.output")
        + "\nresource \"terraform_data\" \"range\" { input = \"0.0.0.0/0\" }";
    judge(&later, "").exited(1).says("exposure is unchecked");
    judge(&rule("ssh", "22", ANYWHERE), " -advise=false")
        .exited(1)
        .says("the plan does not say what traffic it opens");
}

#[test]
fn a_note_is_not_dropped_while_its_group_cannot_be_looked_up() {
    let unreachable = r#"
        provider "aws" {
          max_retries = 1
          endpoints { ec2 = "http://127.0.0.1:1" }
        }"#;
    let (folder, _emulator) = site(unreachable);
    let note = json!({
        "mode": "data",
        "type": "aws_security_group",
        "name": "web__berm_pending",
        "provider": "provider[\"registry.terraform.io/hashicorp/aws\"]",
        "instances": [{"schema_version": 0, "attributes": {"name": "web"}}],
    });
    let state = json!({"version": 4, "serial": 1, "lineage": "a", "resources": [note]});
    folder.write("terraform.tfstate", state.to_string());
    folder
        .fail(APPLY)
        .says("Error: Could not check for a group that an earlier apply may have made");
    assert!(
        folder
            .read("terraform.tfstate")
            .contains("web__berm_pending")
    );
    folder.succeed("plan -advise=false");
}
