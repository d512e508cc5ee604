//! Checks the `removed` blocks against the rest of the configuration.

use super::options::PlanOptions;
use crate::Outcome;
use crate::eval::Walk;
use crate::schedule::each;
use berm_diagnostic::Diagnostic;

pub(super) fn check_removed_blocks(walk: &Walk, options: &PlanOptions) -> Outcome {
    let config = walk.engine.config;
    each(
        config
            .modules()
            .flat_map(|(path, module)| module.removed.iter().map(move |removed| (path, removed))),
        |(path, removed)| {
            let module = config.module(&path.join(&removed.from.module().path()));
            if module.is_some_and(|module| {
                removed
                    .from
                    .resource()
                    .is_none_or(|resource| module.resources.contains_key(&resource.name))
            }) {
                let detail = format!(
                    "This block says that {} was removed, but the configuration still declares it.",
                    removed.from
                );
                return Err(walk.fail(
                    Diagnostic::error("Removed object still exists", detail).at(&removed.span),
                ));
            }
            if removed.destroy.is_none() {
                let (fate, tool) = if options.removed_forgets {
                    ("forgotten", "OpenTofu")
                } else {
                    ("destroyed", "Terraform")
                };
                let detail = format!(
                    "Terraform destroys such objects and OpenTofu forgets them. {} will be {fate}, as in {tool}.",
                    removed.from
                );
                let hint = "Add `lifecycle { destroy = true }` or `lifecycle { destroy = false }`.";
                walk.note(
                    Diagnostic::warning("Removed block does not say whether to destroy", detail)
                        .at(&removed.span)
                        .hint(hint),
                );
            }
            Ok(())
        },
    )
}
