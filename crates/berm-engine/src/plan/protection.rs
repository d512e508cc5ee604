//! `prevent_destroy`, and the destroy provisioners that a plan would skip.

use crate::Outcome;
use crate::eval::{Each, Walk, revive_frames};
use crate::resource_context::ResourceContext;
use berm_address::ResourceInstance;
use berm_config::Node;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change};
use berm_value::{Type, convert};

/// Refuses to destroy an object that is protected, or that may be.
pub(super) fn check_destruction(resource: &ResourceContext, change: &Change) -> Outcome {
    let Some((node, block)) = resource.node.zip(resource.block()) else {
        return Ok(());
    };
    if change.action == Action::CreateThenDelete
        && block
            .provisioners
            .iter()
            .any(|provisioner| provisioner.on_destroy)
    {
        let detail = format!(
            "{node} is replaced by creating the new object first, and the old one then goes without its \
             `when = destroy` provisioners."
        );
        resource
            .walk
            .note(Diagnostic::warning("Destroy provisioners will not run", detail).at(&block.span));
    }
    // A deposed object has been replaced already, and is no longer the instance that is protected.
    if !change.action.deletes() || change.deposed.is_some() {
        return Ok(());
    }
    let address = &change.address;
    let detail = match is_protected(resource.walk, node, address) {
        Some(false) => return Ok(()),
        Some(true) => format!(
            "{address} has lifecycle.prevent_destroy set, and this plan would destroy it. Remove that setting, or leave \
             the object out with -exclude."
        ),
        None => format!(
            "This plan would destroy {address}, whose lifecycle.prevent_destroy is not known to be false. If its module \
             instance is gone, put that back and destroy it with -target first."
        ),
    };
    Err(resource.fail(&change.slot(), "Instance cannot be destroyed", detail))
}

/// The value of `prevent_destroy` for an instance of `node`. `None` if it cannot be worked out.
pub(super) fn is_protected(walk: &Walk, node: &Node, address: &ResourceInstance) -> Option<bool> {
    let Some(expr) = &node.block()?.lifecycle.prevent_destroy else {
        return Some(false);
    };
    let value = berm_lang::constant(expr).or_else(|_| {
        let frames = revive_frames(walk, &address.resource.module, &node.guards);
        berm_lang::evaluate(
            expr,
            &walk.scope(frames.last().unwrap_or(&walk.root), Each::NONE),
        )
    });
    convert(&value.ok()?, &Type::Bool).ok()?.as_bool()
}
