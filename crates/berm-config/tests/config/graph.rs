//! What each block needs, and the references that are refused.

use crate::{first_error, load, try_graph};
use berm_config::{Graph, NodeId};
use std::collections::BTreeSet;

const THROUGH_A_MODULE: [(&str, &str); 2] = [
    (
        "main.tf",
        r#"
        resource "t_a" "base" {}
        resource "t_a" "unrelated" {}
        locals { id = t_a.base.id }
        module "m" {
          source = "./m"
          id     = local.id
        }
        resource "t_a" "by_output" {
          id = module.m.id
          lifecycle { create_before_destroy = true }
        }
        resource "t_a" "by_module" { depends_on = [module.m] }"#,
    ),
    (
        "m/main.tf",
        r#"
        variable "id" {}
        resource "t_a" "shown" { id = var.id }
        resource "t_a" "private" {}
        output "id" { value = t_a.shown.id }"#,
    ),
];

fn id(graph: &Graph, address: &str) -> NodeId {
    graph.resource(&address.parse().unwrap()).unwrap()
}

/// The names of the resources among the nodes, without their types and modules.
fn names(graph: &Graph, nodes: impl IntoIterator<Item = NodeId>) -> String {
    let names: BTreeSet<_> = nodes
        .into_iter()
        .filter_map(|id| Some(graph.node(id).resource()?.name.name))
        .collect();
    Vec::from_iter(names).join(" ")
}

fn flagged(graph: &Graph, flags: &[bool]) -> String {
    names(
        graph,
        graph
            .nodes()
            .iter()
            .map(|node| node.id)
            .filter(|id| flags[id.index()]),
    )
}

#[test]
fn an_output_needs_what_it_refers_to_and_depends_on_needs_the_whole_module() {
    let graph = &try_graph(&load(&THROUGH_A_MODULE)).unwrap();
    let upstream = |address| {
        names(
            graph,
            graph.upstream_resources(id(graph, address)).iter().copied(),
        )
    };
    assert_eq!(upstream("t_a.by_output"), "base shown");
    assert_eq!(upstream("t_a.by_module"), "base private shown");
    assert_eq!(upstream("module.m.t_a.private"), "");
    assert_eq!(
        names(graph, graph.nearest_resources(id(graph, "t_a.by_output"))),
        "shown"
    );
}

#[test]
fn targets_and_create_before_destroy_spread_up_and_exclusions_down() {
    let graph = &try_graph(&load(&THROUGH_A_MODULE)).unwrap();
    assert_eq!(
        flagged(graph, &graph.closure([id(graph, "module.m.t_a.shown")])),
        "base shown"
    );
    assert_eq!(
        flagged(graph, &graph.create_before_destroy(|_| true)),
        "base by_output shown"
    );
    assert_eq!(
        flagged(graph, &graph.users([id(graph, "t_a.base")])),
        "base by_module by_output shown"
    );
}

#[test]
fn every_node_comes_after_all_that_it_needs() {
    let graph = try_graph(&load(&THROUGH_A_MODULE)).unwrap();
    let mut done = BTreeSet::new();
    for node in graph.in_order() {
        assert!(node.needs.iter().all(|need| done.contains(need)), "{node}");
        done.insert(node.id);
    }
    assert_eq!(done.len(), graph.nodes().len());
}

#[test]
fn a_cycle_is_broken_only_at_an_argument_that_can_wait() {
    let config = load(&[(
        "main.tf",
        "resource \"t_a\" \"x\" { peer = t_a.y.id }\nresource \"t_a\" \"y\" { peer = t_a.x.id }",
    )]);
    let other_argument = berm_config::build_graph(&config, &BTreeSet::new(), &|_| &["rules"]);
    assert_eq!(
        other_argument.unwrap_err()[0].summary,
        "Cycle: t_a.x, t_a.y"
    );
    let graph = berm_config::build_graph(&config, &BTreeSet::new(), &|_| &["peer"]).unwrap();
    let split = graph.node(id(&graph, "t_a.x")).split.as_ref().unwrap();
    assert!(
        graph
            .node(split.completion)
            .needs
            .contains(&id(&graph, "t_a.y"))
    );
    assert!(
        !graph
            .node(id(&graph, "t_a.x"))
            .needs
            .contains(&id(&graph, "t_a.y"))
    );
}

#[test]
fn a_reference_that_can_have_no_value_is_refused() {
    let cases = [
        ("t_a.missing.id", "Reference to undeclared resource"),
        ("t_a.x.id", "Self-referential block"),
        ("t_a.many.id", "Missing resource instance key"),
        ("t_a.single[0].id", "Unexpected resource instance key"),
    ];
    for (reference, summary) in cases {
        let others = "resource \"t_a\" \"many\" { count = 2 }\nresource \"t_a\" \"single\" {}";
        let text = format!("resource \"t_a\" \"x\" {{ id = {reference} }}");
        assert_eq!(
            first_error(&[("main.tf", &text), ("others.tf", others)]).summary,
            summary,
            "{reference}"
        );
    }
}
