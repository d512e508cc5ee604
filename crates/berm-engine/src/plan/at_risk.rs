//! Finds the existing instances of deferred blocks that lose something they depend on before their own round.

use super::context::PlanContext;
use super::protection::is_protected;
use berm_address::{BlockSet, ConfigResource, Mode, ModuleInstance, ResourceInstance};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, AtRisk, Plan};
use berm_state::Object;
use std::collections::BTreeMap;

/// For each block, one of its objects that the plan destroys in each instance of its module.
type Destroyed<'a> = BTreeMap<ConfigResource, BTreeMap<&'a ModuleInstance, &'a ResourceInstance>>;

/// Lists them in the plan, which fails if any is protected: in its own round, the guard would come too late.
pub(super) fn list_at_risk(context: &PlanContext, plan: &mut Plan) {
    let destroyed = destroyed_in_this_round(plan);
    if destroyed.is_empty() {
        return;
    }
    let found: Vec<_> = plan
        .deferred
        .iter()
        .map(|deferred| at_risk_in(context, &deferred.block, plan, &destroyed))
        .collect();
    for (deferred, at_risk) in plan.deferred.iter_mut().zip(found) {
        for instance in &at_risk {
            check_unprotected(context, instance);
        }
        deferred.at_risk = at_risk;
    }
}

fn at_risk_in(
    context: &PlanContext,
    block: &ConfigResource,
    plan: &Plan,
    destroyed: &Destroyed,
) -> Vec<AtRisk> {
    let Some(stored) = context.stored.get(block) else {
        return Vec::new();
    };
    if block.name.mode != Mode::Managed {
        return Vec::new();
    }
    // An imported object may have no dependencies stored, so those of the configuration count too.
    let graph = &context.walk.engine.graph;
    let upstream = stored
        .node
        .iter()
        .flat_map(|id| graph.upstream_resources(*id));
    let declared: BlockSet = upstream
        .filter_map(|id| graph.node(*id).resource())
        .collect();
    let mut at_risk = Vec::new();
    for slot in stored.slots.iter().filter(|slot| slot.deposed.is_none()) {
        let Some(object) = plan.prior_state.current(&slot.address) else {
            continue;
        };
        if let Some(lost) = lost_dependency(&slot.address, object, &declared, destroyed) {
            at_risk.push(AtRisk {
                address: slot.address.clone(),
                depends_on: lost.clone(),
            });
        }
    }
    at_risk
}

fn check_unprotected(
    context: &PlanContext,
    AtRisk {
        address,
        depends_on,
    }: &AtRisk,
) {
    let graph = &context.walk.engine.graph;
    let Some(node) = graph.resource(&address.config()).map(|id| graph.node(id)) else {
        return;
    };
    let protection = match is_protected(context.walk, node, address) {
        Some(false) => return,
        Some(true) => "has lifecycle.prevent_destroy set",
        None => "has a lifecycle.prevent_destroy that is not known to be false",
    };
    let detail = format!(
        "{address} {protection}, and depends on {depends_on}, which this plan would destroy. Its own change is \
         deferred, so berm cannot tell whether it would survive that."
    );
    let hint =
        format!("Leave the destruction out with -exclude='{depends_on}', or remove that setting.");
    let error = Diagnostic::error("Instance cannot be destroyed", detail)
        .hint(hint)
        .address(address);
    context.walk.note(Diagnostic {
        span: node.span().cloned(),
        ..error
    });
}

fn destroyed_in_this_round(plan: &Plan) -> Destroyed<'_> {
    let still_used = plan.still_used();
    let mut destroyed = Destroyed::new();
    for change in plan.changes.iter().filter(|change| change.action.deletes()) {
        let block = change.address.config();
        // The old object stays deposed until the round of those that use it.
        if change.action == Action::CreateThenDelete && still_used.contains(&block) {
            continue;
        }
        destroyed
            .entry(block)
            .or_default()
            .entry(&change.address.resource.module)
            .or_insert(&change.address);
    }
    destroyed
}

fn lost_dependency<'a>(
    user: &ResourceInstance,
    object: &Object,
    declared: &BlockSet,
    destroyed: &Destroyed<'a>,
) -> Option<&'a ResourceInstance> {
    let module = &user.resource.module;
    let path = module.path();
    object
        .dependencies
        .union(declared)
        .iter()
        .find_map(|dependency| {
            let by_module = destroyed.get(dependency)?;
            // Within one module, an object depends only on objects of its own module instance.
            if dependency.module == path {
                by_module.get(module).copied()
            } else {
                by_module.values().next().copied()
            }
        })
}
