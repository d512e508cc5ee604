//! Plans only what some import blocks refer to, and then evaluates them.

use super::context::PlanContext;
use super::imports::{destination, import_instances, selector};
use super::options::PlanOptions;
use super::planner::plan_objects;
use crate::ephemeral::Ephemerals;
use crate::eval::{Phase, Walk};
use crate::resource_context::ResourceContext;
use crate::schedule::each;
use crate::selection::Selection;
use crate::{EngineContext, Outcome};
use berm_address::{ConfigResource, ProviderConfig, ResourceInstance};
use berm_config::{Graph, Import, NodeId, NodeKind};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_plan::{Importing, PlanMode};
use berm_state::State;
use std::collections::BTreeSet;

/// One instance of an import block.
#[derive(Clone, Debug)]
pub struct ImportRequest {
    pub address: ResourceInstance,
    pub provider: ProviderConfig,
    pub importing: Importing,
    pub span: Span,
}

pub(crate) struct Survey {
    /// The imports into the blocks that were asked about.
    pub wanted: Vec<ImportRequest>,
    /// The other imports that are still to be made, as far as variables and locals decide them.
    pub others: Vec<ImportRequest>,
    pub state: State,
}

/// Finds the imports into `blocks`, without evaluating their bodies. Their providers stay configured while `then`
/// runs.
pub(crate) async fn survey<T>(
    engine: &EngineContext<'_>,
    stored: &State,
    options: &PlanOptions,
    blocks: &BTreeSet<ConfigResource>,
    then: impl AsyncFnOnce(Survey) -> Result<T, Diagnostics>,
) -> Result<T, Diagnostics> {
    let options = PlanOptions {
        mode: PlanMode::Normal,
        targets: Vec::new(),
        excludes: Vec::new(),
        keep_providers: true,
        ..options.clone()
    };
    let walk = Walk::new(
        engine,
        Phase::Plan(options.mode),
        &options.variables,
        Some(&options.timestamp),
    );
    let mut result = None;
    let ephemerals = Ephemerals::default();
    let work = async {
        if let Ok(survey) = find_imports(&walk, &ephemerals, stored, &options, blocks).await {
            result = Some(then(survey).await);
        }
    };
    ephemerals.keep_open_during(&walk, work).await;
    let errors: Diagnostics = walk
        .take_diagnostics()
        .into_iter()
        .filter(Diagnostic::is_error)
        .collect();
    errors
        .into_result(result)?
        .unwrap_or_else(|| Err(Diagnostic::error("Interrupted", "Nothing was written.").into()))
}

async fn find_imports<'a>(
    walk: &'a Walk<'a>,
    ephemerals: &Ephemerals,
    stored: &State,
    options: &'a PlanOptions,
    blocks: &BTreeSet<ConfigResource>,
) -> Outcome<Survey> {
    let graph = &walk.engine.graph;
    let mut state = stored.clone();
    let mut context = PlanContext::new(walk, &mut state, options)?;
    let selection = needed_for_imports(graph, blocks);
    let (wanted, others): (Vec<_>, Vec<_>) = walk
        .root
        .module
        .imports
        .iter()
        .partition(|import| blocks.contains(&import.target));
    each(&wanted, |import| {
        if !graph
            .resource(&import.target)
            .is_some_and(|id| selection.includes(id))
        {
            return Ok(());
        }
        let detail = format!(
            "Another import, or its provider, refers to {}, which has no block yet.",
            import.target
        );
        let error = Diagnostic::error("Cannot generate both at once", detail).at(&import.span);
        Err(walk.fail(error.hint("Generate this one first, or write its id out where it is used.")))
    })?;
    context
        .stored
        .retain(|_, block| block.node.is_some_and(|id| selection.includes(id)));
    context.selection = selection;
    let state = plan_objects(&context, ephemerals, state).await;
    walk.diagnostics.outcome()?;
    let wanted = wanted
        .iter()
        .map(|import| requests(walk, import))
        .collect::<Outcome<Vec<_>>>()?
        .concat();
    let others = others
        .iter()
        .filter_map(|import| requests(walk, import).ok())
        .flatten();
    let others = others
        .filter(|request| state.current(&request.address).is_none())
        .collect();
    // What is wrong with the other imports is for the plan to say.
    walk.take_diagnostics();
    Ok(Survey {
        wanted,
        others,
        state,
    })
}

/// What `blocks` need, and the variables and locals of the root module that need no resource.
fn needed_for_imports<'a>(graph: &'a Graph, blocks: &BTreeSet<ConfigResource>) -> Selection<'a> {
    let mut roots: Vec<NodeId> = Vec::new();
    for id in blocks.iter().filter_map(|block| graph.resource(block)) {
        roots.extend(&graph.node(id).needs);
    }
    for node in graph.nodes() {
        if matches!(node.kind, NodeKind::Variable(_) | NodeKind::Local(_))
            && node.module.is_root()
            && graph.upstream_resources(node.id).is_empty()
        {
            roots.push(node.id);
        }
    }
    Selection::only(graph, roots)
}

fn requests(walk: &Walk, import: &Import) -> Outcome<Vec<ImportRequest>> {
    let graph = &walk.engine.graph;
    let target = walk.require(
        graph.resource(&import.target),
        "an import has no placeholder block",
    )?;
    let resource = ResourceContext::of_node(walk, graph.node(target))?;
    let request = |each| {
        let scope = walk.scope(&walk.root, each);
        let wanted = walk.ok(selector(&resource, import, &scope))?;
        if wanted.selector.deep_marks().is_sensitive() {
            let detail =
                "The id is sensitive, and the generated block could repeat it in plain text.";
            let error = Diagnostic::error("Cannot generate this block", detail).at(&import.span);
            return Err(
                walk.fail(error.hint("Write the block by hand, or wrap the id in `nonsensitive`."))
            );
        }
        Ok(ImportRequest {
            address: walk.ok(destination(import, &scope))?,
            provider: resource.provider.clone(),
            importing: wanted.importing,
            span: import.span.clone(),
        })
    };
    let instances = import_instances(walk, import, &walk.root)?;
    instances.iter().map(request).collect()
}
