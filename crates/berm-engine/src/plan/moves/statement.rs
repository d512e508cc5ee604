//! A `moved` block as a rewrite of addresses, and the order in which several apply.

use super::index::RouteIndex;
use super::route::Route;
use berm_address::{ModulePath, Target};
use berm_config::{Config, Moved};
use berm_diagnostic::Diagnostic;
use petgraph::graph::DiGraph;

pub(super) struct Statement<'a> {
    pub module: &'a ModulePath,
    pub block: &'a Moved,
    /// Whether neither address has a key, so that all instances move and keep theirs.
    pub whole: bool,
    pub from: Route,
    pub to: Route,
}

impl<'a> Statement<'a> {
    fn new(module: &'a ModulePath, block: &'a Moved) -> Self {
        let is_keyed = |target: &Target| match target {
            Target::Module(module) => module.steps().last().is_some_and(|(_, key)| !key.is_none()),
            other => matches!(other, Target::Instance(_)),
        };
        let whole = !is_keyed(&block.from) && !is_keyed(&block.to);
        Self {
            module,
            block,
            whole,
            from: Route::endpoint(module, &block.from, whole),
            to: Route::endpoint(module, &block.to, whole),
        }
    }

    /// Where the object at `route` goes, and the place that must be free for it: its resource or its instance.
    /// A module need not be empty, or one object at its new address would have all the others destroyed.
    pub fn rewrite(&self, route: &Route) -> Option<(Route, Route)> {
        if !self.from.overlaps(route) {
            return None;
        }
        let (head, tail) = route.0.split_at_checked(self.from.0.len())?;
        let depth = self.module.calls().len();
        let mut steps: Vec<_> = head
            .iter()
            .take(depth)
            .chain(self.to.0.iter().skip(depth))
            .cloned()
            .collect();
        let whole_resource = (self.whole && tail.is_empty()).then(|| Route(steps.clone()));
        if self.whole
            && let Some((_, new_key)) = steps.last_mut()
            && let Some((_, old_key)) = head.last()
        {
            *new_key = old_key.clone();
        }
        let destination = Route(steps.iter().chain(tail).cloned().collect());
        Some((destination.clone(), whole_resource.unwrap_or(destination)))
    }

    /// Whether this must apply before `other`: it brings objects to where `other` takes them from, or picks some out
    /// of what `other` moves. A module's own blocks come after those that move the module.
    fn precedes(&self, other: &Self) -> bool {
        let lies_within =
            other.from.resource_name().is_none() && other.from.0.len() <= self.module.calls().len();
        let picks_out =
            self.from.overlaps(&other.from) && self.from.specificity() > other.from.specificity();
        !lies_within && (picks_out || self.to.overlaps(&other.from))
    }
}

/// Every `moved` block, each before those that may move its objects on.
pub(super) fn in_order(config: &Config) -> Result<Vec<Statement<'_>>, Diagnostic> {
    let graph = precedence_graph(config)?;
    // The components come in reverse order of their edges.
    let components = petgraph::algo::kosaraju_scc(&graph);
    if let Some(cycle) = components.iter().find(|component| component.len() > 1) {
        let members = cycle.iter().filter_map(|index| graph.node_weight(*index));
        return Err(cycle_error(&members.collect::<Vec<_>>()));
    }
    let (nodes, _) = graph.into_nodes_edges();
    let mut statements: Vec<_> = nodes.into_iter().map(|node| Some(node.weight)).collect();
    Ok(components
        .iter()
        .rev()
        .flatten()
        .filter_map(|index| statements.get_mut(index.index())?.take())
        .collect())
}

/// The statements, with an edge from each to those that it must precede.
fn precedence_graph(config: &Config) -> Result<DiGraph<Statement<'_>, ()>, Diagnostic> {
    let statements = config.modules().flat_map(|(path, module)| {
        module
            .moved
            .iter()
            .map(move |block| Statement::new(path, block))
    });
    let mut graph = DiGraph::<Statement, ()>::new();
    let mut ends = RouteIndex::default();
    for statement in statements {
        let mut earlier = Vec::new();
        let mut later = Vec::new();
        check_useful(&statement)?;
        // Two blocks can clash or need an order only if an end of one overlaps an end of the other.
        let mut related = ends.overlapping(&statement.from);
        related.extend(ends.overlapping(&statement.to));
        for index in related {
            let Some(other) = graph.node_weight(index) else {
                continue;
            };
            check_unambiguous(other, &statement)?;
            if other.precedes(&statement) {
                earlier.push(index);
            }
            if statement.precedes(other) {
                later.push(index);
            }
        }
        let routes = [statement.from.clone(), statement.to.clone()];
        let added = graph.add_node(statement);
        for route in &routes {
            ends.insert(route, added);
        }
        for first in earlier {
            graph.add_edge(first, added, ());
        }
        for then in later {
            graph.add_edge(added, then, ());
        }
    }
    Ok(graph)
}

fn cycle_error(members: &[&Statement]) -> Diagnostic {
    let steps: Vec<String> = members
        .iter()
        .map(|statement| format!("{} to {}", statement.block.from, statement.block.to))
        .collect();
    let detail = format!("These moves go in a circle: {}.", steps.join(", "));
    let mut error = Diagnostic::error("Cyclic dependency in move statements", detail);
    error.span = members
        .first()
        .map(|statement| statement.block.span.clone());
    error
}

fn check_useful(statement: &Statement) -> Result<(), Diagnostic> {
    if statement.from == statement.to {
        let detail = format!("This block moves {} to itself.", statement.block.from);
        return Err(Diagnostic::error("Redundant move statement", detail).at(&statement.block.span));
    }
    Ok(())
}

fn check_unambiguous(first: &Statement, second: &Statement) -> Result<(), Diagnostic> {
    let a = first.block;
    let b = second.block;
    let detail = match (first.from == second.from, first.to == second.to) {
        (true, false) => format!("{} cannot move both to {} and to {}.", a.from, a.to, b.to),
        (false, true) => format!("{} and {} cannot both move to {}.", a.from, b.from, a.to),
        _ => return Ok(()),
    };
    Err(Diagnostic::error("Ambiguous move statements", detail).at(&b.span))
}
