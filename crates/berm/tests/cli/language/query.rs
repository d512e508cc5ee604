use crate::folder::APPLY;
use crate::team::shared_state::fresh;
use serde_json::Value;

/// The emulator is shared, so this test keeps to a region of its own.
const PROVIDER: &str = r#"provider "aws" {
      region     = "sa-east-1"
      access_key = "test"
      secret_key = "test"
    }
    "#;

#[test]
fn a_query_finds_objects_by_what_another_list_found_and_writes_their_imports() {
    let network = r#"resource "aws_vpc" "it" { cidr_block = "10.9.0.0/16" }
        resource "aws_subnet" "it" {
          vpc_id     = aws_vpc.it.id
          cidr_block = "10.9.1.0/24"
        }"#;
    let folder = fresh(&format!("{PROVIDER}{network}"));
    folder.succeed("init");
    folder.succeed(&format!("{APPLY} -state=elsewhere"));
    folder.write("main.tf", PROVIDER);
    folder.fail("query").says("No resources to query");
    let query = r#"variable "range" {}
        list "aws_vpc" "found" {
          provider         = aws
          include_resource = true
          config {
            filter {
              name   = "cidr"
              values = [var.range]
            }
          }
        }
        list "aws_subnet" "within" {
          provider = aws
          for_each = { for vpc in list.aws_vpc.found.data : vpc.state.cidr_block => vpc.identity.id }
          config {
            filter {
              name   = "vpc-id"
              values = [each.value]
            }
          }
        }"#;
    folder.write("find.tfquery.hcl", query);
    // A list that fails does not hold back the results of the one before it.
    let failing = "list \"aws_subnet\" \"bad\" {\nprovider = aws\nlimit = 0.5 + length(list.aws_vpc.found.data[0].identity.id)\n}";
    folder.write("bad.tfquery.hcl", failing);
    let stream = folder.fail("query -var range=10.9.0.0/16 -json").stdout;
    for words in ["Starting query...", "Result found", "List complete"] {
        let message = format!("list.aws_vpc.found: {words}");
        assert_eq!(stream.matches(&message).count(), 1, "{stream}");
    }
    folder.write("bad.tfquery.hcl", "");
    let stream = folder
        .succeed("query -var range=10.9.0.0/16 -json -generate-config-out=found.tf")
        .stdout;
    let messages = stream
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let found: Vec<_> = messages
        .filter_map(|message| message.get("list_resource_found").cloned())
        .collect();
    let addresses: Vec<_> = found
        .iter()
        .map(|result| result["address"].as_str().unwrap())
        .collect();
    assert_eq!(
        addresses,
        [
            "list.aws_subnet.within[\"10.9.0.0/16\"]",
            "list.aws_vpc.found"
        ]
    );
    assert_eq!(found[1]["resource_object"]["cidr_block"], "10.9.0.0/16");
    let block = found[1]["config"].as_str().unwrap();
    assert!(
        block.starts_with("resource \"aws_vpc\" \"found_0\" {") && block.ends_with("\n}"),
        "{block}"
    );
    assert!(folder.read("found.tf").contains("aws_subnet.within_0_0"));
    folder
        .succeed("plan")
        .says("Plan: 2 to import, 0 to add, 0 to change, 0 to destroy.");
    folder.write(
        "find.tfquery.hcl",
        query.replace("include_resource", "include_all"),
    );
    folder.succeed("validate");
    folder
        .fail("validate -query")
        .says("find.tfquery.hcl")
        .says("include_all");
}
