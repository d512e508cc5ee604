//! Makes a graph acyclic by giving up the edges that safety does not rest on, and only those that lie on a cycle.

use petgraph::algo::{astar, has_path_connecting, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::HashMap;

/// Why one task must come before another, from the most to the least binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// Never given up: a value is needed, or the order is part of the action.
    Required,
    /// Never given up: the second task destroys an object that is in use until the first is done.
    InUse,
    /// The same by the configuration, while the state says that the objects were made the other way round.
    Reversed,
    /// Keeps a change and a destruction apart, although neither needs the other.
    Cautious,
    /// The same for two providers, one of which may need the other's object changed before it can work.
    AcrossProviders,
    /// Either order will do, as long as the two tasks do not run at once. It goes only if the other order holds.
    Apart,
}

pub(super) type Edge = (usize, usize, Strength);

/// The edges to keep. Or else the tasks of a cycle in which no edge can go, each before the next.
pub(super) fn untangle(tasks: usize, edges: Vec<Edge>) -> Result<Vec<Edge>, Vec<usize>> {
    let tangles = Tangles::of(&graph(tasks, &edges));
    let mut kept = edges;
    let tangled: Vec<Edge> = kept
        .extract_if(.., |(first, then, _)| tangles.share_a_cycle(*first, *then))
        .collect();
    if tangled.is_empty() {
        return Ok(kept);
    }
    let (binding, mut optional): (Vec<Edge>, Vec<Edge>) = tangled
        .into_iter()
        .partition(|(.., strength)| *strength <= Strength::InUse);
    let mut accepted = graph(tasks, &binding);
    if let Some(cycle) = find_cycle(&accepted, &binding) {
        return Err(cycle);
    }
    kept.extend(binding);
    // The stronger edges are tried first, so a cycle loses its weakest.
    optional.sort_by_key(|(.., strength)| *strength);
    for edge in optional {
        let first = NodeIndex::new(edge.0);
        let then = NodeIndex::new(edge.1);
        if !has_path_connecting(&accepted, then, first, None) {
            accepted.add_edge(first, then, ());
            kept.push(edge);
        }
    }
    Ok(kept)
}

/// The sets of nodes that can all reach each other.
pub(super) struct Tangles(HashMap<usize, usize>);

impl Tangles {
    pub fn of(graph: &DiGraph<(), ()>) -> Self {
        let mut tangle_of = HashMap::new();
        for (tangle, members) in kosaraju_scc(graph).iter().enumerate() {
            if members.len() > 1 {
                tangle_of.extend(members.iter().map(|member| (member.index(), tangle)));
            }
        }
        Self(tangle_of)
    }

    pub fn share_a_cycle(&self, first: usize, second: usize) -> bool {
        self.0
            .get(&first)
            .is_some_and(|tangle| self.0.get(&second) == Some(tangle))
    }
}

/// The shortest cycle through one edge. An `InUse` one is taken if there is any, since it says most to the user.
fn find_cycle(graph: &DiGraph<(), ()>, edges: &[Edge]) -> Option<Vec<usize>> {
    let tangles = Tangles::of(graph);
    let tangled = edges
        .iter()
        .filter(|(first, then, _)| tangles.share_a_cycle(*first, *then));
    let (first, then, _) = tangled.max_by_key(|(.., strength)| *strength)?;
    let (_, path) = astar(
        graph,
        NodeIndex::new(*then),
        |task| task.index() == *first,
        |_| 1_usize,
        |_| 0,
    )?;
    Some(path.into_iter().map(NodeIndex::index).collect())
}

fn graph(tasks: usize, edges: &[Edge]) -> DiGraph<(), ()> {
    let mut graph = DiGraph::with_capacity(tasks, edges.len());
    for _ in 0..tasks {
        graph.add_node(());
    }
    graph.extend_with_edges(
        edges
            .iter()
            .map(|(first, then, _)| (NodeIndex::new(*first), NodeIndex::new(*then))),
    );
    graph
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn the_weakest_edge_of_a_cycle_goes() {
        let edges = vec![
            (0, 1, Strength::Cautious),
            (1, 2, Strength::Required),
            (2, 0, Strength::Reversed),
        ];
        assert_eq!(
            untangle(3, edges).unwrap(),
            [(1, 2, Strength::Required), (2, 0, Strength::Reversed)]
        );
    }

    #[test]
    fn a_cycle_of_binding_edges_starts_at_what_is_in_use() {
        let edges = vec![
            (0, 1, Strength::Required),
            (1, 2, Strength::InUse),
            (2, 0, Strength::Required),
        ];
        assert_eq!(untangle(3, edges), Err(vec![2, 0, 1]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn only_optional_edges_that_would_close_a_cycle_go(
            drawn in prop::collection::vec((0..8usize, 0..8usize, 0..5usize), 0..24)
        ) {
            use Strength::*;
            let strengths = [Required, InUse, Reversed, Cautious, AcrossProviders];
            let edges: Vec<Edge> = drawn.into_iter().filter(|(a, b, _)| a != b).map(|(a, b, n)| (a, b, strengths[n])).collect();
            let binding: Vec<Edge> = edges.iter().copied().filter(|edge| matches!(edge.2, Required | InUse)).collect();
            match untangle(8, edges.clone()) {
                Ok(kept) => {
                    let result = graph(8, &kept);
                    prop_assert!(!petgraph::algo::is_cyclic_directed(&result));
                    for edge in edges.iter().filter(|edge| !kept.contains(edge)) {
                        prop_assert!(!binding.contains(edge));
                        prop_assert!(has_path_connecting(&result, NodeIndex::new(edge.1), NodeIndex::new(edge.0), None));
                    }
                }
                Err(cycle) => {
                    for (first, then) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
                        prop_assert!(binding.iter().any(|edge| (edge.0, edge.1) == (*first, *then)));
                    }
                }
            }
        }
    }
}
