//! The error for a cycle of references.

use super::{Graph, Node, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Span};
use berm_syntax::Traversal;
use std::collections::{HashMap, HashSet, VecDeque};

/// How many steps of a loop an error lists.
const MAX_STEPS: usize = 40;
/// The search stops after it has looked at each edge this often, and at `MIN_LOOKS` edges. So only in a tangle of
/// hundreds of blocks can the loop that it finds be longer than the shortest.
const MAX_PASSES: usize = 16;
const MIN_LOOKS: usize = 1 << 20;
/// The most characters of a source line that are shown.
const MAX_QUOTE: usize = 160;

/// `members` all need each other.
pub(super) fn cycle(graph: &Graph, mut members: Vec<&Node>) -> Diagnostic {
    members.sort_by_key(|node| node.id);
    let ring: Vec<&Node> = shortest_loop(graph, &members)
        .into_iter()
        .map(|id| graph.node(id))
        .collect();
    let steps = || ring.iter().zip(ring.iter().cycle().skip(1)).take(MAX_STEPS);
    let names: Vec<String> = steps().map(|(node, _)| node.to_string()).collect();
    let more = if ring.len() > MAX_STEPS {
        format!(" and {} more", ring.len() - MAX_STEPS)
    } else {
        String::new()
    };
    let mut detail = "Each of these needs the next, and the last needs the first:\n".to_owned();
    detail.extend(steps().map(|(node, next)| step(graph, node, next)));
    if members.len() > ring.len() {
        detail += &format!(
            "\nThis is the shortest loop among {} blocks that all need each other.",
            members.len()
        );
    }
    let span = steps()
        .find_map(|(node, next)| place(graph, node, next))
        .cloned();
    let error = Diagnostic::error(format!("Cycle: {}{more}", names.join(", ")), detail);
    Diagnostic {
        span,
        ..error.hint("Take out one of these references.")
    }
}

fn shortest_loop(graph: &Graph, members: &[&Node]) -> Vec<NodeId> {
    let mut open: HashSet<NodeId> = members.iter().map(|node| node.id).collect();
    let mut looks =
        MIN_LOOKS + MAX_PASSES * members.iter().map(|node| node.needs.len()).sum::<usize>();
    let mut best: Option<Vec<NodeId>> = None;
    for start in members {
        let limit = best.as_ref().map_or(usize::MAX, Vec::len);
        best = loop_through(graph, start.id, &open, limit, &mut looks).or(best);
        // Every loop through it has been seen.
        open.remove(&start.id);
        if looks == 0 {
            break;
        }
    }
    best.unwrap_or_default()
}

/// The shortest one within `open`, if it is shorter than `limit`.
fn loop_through(
    graph: &Graph,
    start: NodeId,
    open: &HashSet<NodeId>,
    limit: usize,
    looks: &mut usize,
) -> Option<Vec<NodeId>> {
    let mut came_from = HashMap::new();
    let mut queue = VecDeque::from([(start, 1)]);
    while let Some((id, length)) = queue.pop_front().filter(|(_, length)| *length < limit) {
        let needs = &graph.node(id).needs;
        *looks = looks.saturating_sub(needs.len());
        if needs.contains(&start) {
            let backwards: Vec<_> =
                std::iter::successors(Some(id), |id| came_from.get(id).copied()).collect();
            return Some(backwards.into_iter().rev().collect());
        }
        for need in needs.iter().filter(|need| open.contains(need)) {
            came_from.entry(*need).or_insert_with(|| {
                queue.push_back((*need, length + 1));
                id
            });
        }
    }
    None
}

fn step(graph: &Graph, node: &Node, next: &Node) -> String {
    let verb = match (&node.kind, &next.kind) {
        (NodeKind::Close, _) => "waits for its member",
        (_, NodeKind::Expand(_)) => "is part of",
        (_, NodeKind::Provider(_)) => "uses",
        _ => "needs",
    };
    let quote = place(graph, node, next).map(|span| {
        let line = span
            .source
            .text
            .get(span.source.line_start(span.line())..)
            .and_then(|rest| rest.lines().next());
        format!(
            "      {span}: {}\n",
            String::from_iter(line.unwrap_or_default().trim().chars().take(MAX_QUOTE))
        )
    });
    format!("  {node} {verb} {next}\n{}", quote.unwrap_or_default())
}

/// The reference that makes `node` need `next` or, if there is none, the block of either.
fn place<'a>(graph: &'a Graph, node: &'a Node, next: &'a Node) -> Option<&'a Span> {
    let node = if let NodeKind::Completion(whole) = node.kind {
        graph.node(whole)
    } else {
        node
    };
    let named = node
        .inputs
        .iter()
        .chain(&node.references)
        .find(|(id, _)| *id == next.id)
        .map(|(_, used)| used);
    let depends_on: &[Traversal] = match &node.kind {
        NodeKind::Resource(block, _) => &block.depends_on,
        NodeKind::Output(output) => &output.depends_on,
        NodeKind::Expand(call) => &call.depends_on,
        _ => &[],
    };
    let call = match next.kind {
        NodeKind::Close => next.module.calls().last().map(|name| &**name),
        _ => None,
    };
    let names_call = |used: &&Traversal| {
        &*used.root == "module" && used.steps.first().and_then(|step| step.as_name()) == call
    };
    named
        .or_else(|| depends_on.iter().find(names_call))
        .map(|used| &used.span)
        .or(node.span())
        .or(next.span())
}
