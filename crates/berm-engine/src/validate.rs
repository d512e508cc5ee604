//! Checks every block once, whatever its `count`, with variables and resources unknown.

use crate::eval::{Each, Expansion, Frame, Phase, Subject, Walk, evaluate_node, unmarked_secret};
use crate::resource_context::ResourceContext;
use crate::schedule::{Work, each};
use crate::{EngineContext, Outcome, Variables};
use berm_address::{ConfigResource, ProviderConfig};
use berm_config::{
    IgnoreChanges, Import, ImportSelector, Node, NodeKind, Reference, ResourceBlock,
};
use berm_diagnostic::{Diagnostic, Diagnostics, Span};
use berm_syntax::{Expr, Traversal};
use berm_value::schema::Block;
use berm_value::{Step, Type, Value, convert};

pub(crate) async fn validate(engine: &EngineContext<'_>) -> Diagnostics {
    let variables = Variables::new();
    let walk = &Walk::new(engine, Phase::Validate, &variables, None);
    validate_blocks(walk).await;
    for output in walk
        .root
        .module
        .outputs
        .values()
        .filter(|output| !output.sensitive)
    {
        if walk
            .root
            .output(&output.name)
            .is_some_and(|value| value.deep_marks().is_sensitive())
        {
            walk.note(unmarked_secret(output));
        }
    }
    walk.take_diagnostics()
}

/// A plan judges the marks of outputs by their real values, and needs the block of every import.
pub(crate) async fn validate_for_plan(engine: &EngineContext<'_>) -> Diagnostics {
    let variables = Variables::new();
    let walk = &Walk::new(engine, Phase::Validate, &variables, None);
    validate_blocks(walk).await;
    for (_, import, target) in engine.config.imports() {
        if engine.graph.resource(&target).is_none() {
            walk.note(missing_import_target(import, &target));
        }
    }
    walk.take_diagnostics()
}

async fn validate_blocks(walk: &Walk<'_>) {
    let graph = &walk.engine.graph;
    let _phase = berm_profile::time(berm_profile::Kind::Phase, "validate");
    let nodes = graph.nodes();
    let used_providers = graph.used_providers();
    let start = |task: usize| {
        let Some(node) = nodes.get(task) else {
            return Work::Done(Ok(()));
        };
        // A provider that only stored objects use is checked when it is configured.
        if matches!(&node.kind, NodeKind::Provider(address) if !used_providers.contains(address)) {
            return Work::Done(Ok(()));
        }
        let checked = each(&node.references, |(target, used)| {
            check_reference(walk, node, graph.node(*target), used)
        });
        if checked.is_err() {
            return Work::Done(checked);
        }
        match &node.kind {
            NodeKind::Resource(block, _) => Work::pending(validate_resource(walk, node, block)),
            NodeKind::Provider(address) => Work::pending(validate_provider(walk, address)),
            NodeKind::Action(..) => Work::pending(crate::action::validate_action(walk, node)),
            NodeKind::List(..) => {
                Work::pending(
                    async move { crate::list::run_list(walk, node, false).await.map(drop) },
                )
            }
            _ => Work::Done(evaluate_node(walk, node)),
        }
    };
    walk.schedule(0).run(&walk.diagnostics, start).await;
    validate_imports(walk).ok();
}

/// A provider's complaint about its block does not keep its resources from being checked.
async fn validate_provider(walk: &Walk<'_>, address: &ProviderConfig) -> Outcome {
    if walk
        .engine
        .config
        .provider_block(address)
        .is_some_and(|block| !block.is_empty())
    {
        walk.providers.expand(address, false)?;
        let config = walk.providers.config(address)?;
        let problems = walk
            .engine
            .connections
            .any(&address.source)
            .validate_provider(&config)
            .await;
        walk.providers.report(address, &config, problems).ok();
    }
    Ok(())
}

async fn validate_resource(walk: &Walk<'_>, node: &Node, block: &ResourceBlock) -> Outcome {
    let resource = ResourceContext::of_node(walk, node)?;
    resource.expand_all()?;
    // A module that a test overrides has no instance, and nothing in it runs.
    let Some(frame) = walk.frames(&node.module).into_iter().next() else {
        return Ok(());
    };
    frame.declare_resource(&block.name, Expansion::Unknown, Type::Dynamic);
    let slot = resource.slot(&frame, Each::NONE);
    let scope = walk.scope(&frame, Each::NONE);
    let config = resource.config(&slot, &scope.before_completion(node))?;
    walk.providers.key_for(node, &frame, Each::NONE)?;
    let own = Value::unknown(resource.schema.block.ty());
    let subject = Subject::instance(node, &frame, &slot.address);
    walk.checks.check_preconditions(&subject, &scope)?;
    walk.checks.check_postconditions(&subject, &scope, &own)?;
    each(&block.provisioners, |provisioner| {
        crate::apply::provisioner_arguments(walk, provisioner, &scope.with_self(&own)).map(drop)
    })?;
    check_ignored(walk, block, &resource.schema.block)?;
    check_triggers(walk, &frame, block)?;
    block
        .lifecycle
        .prevent_destroy
        .iter()
        .try_for_each(|expr| check_protection(walk, &frame, expr))?;
    if resource.is_paced() {
        let mut templates = walk.engine.templates.borrow_mut();
        templates.insert(node.id, config.clone());
    }
    let _turn = resource.turn(&slot).await?;
    resource.validate(&slot, &config).await
}

/// A mistyped attribute is an error even under `try`, or in a branch that is not taken.
fn check_reference(walk: &Walk, from: &Node, target: &Node, used: &Traversal) -> Outcome {
    match &target.kind {
        NodeKind::Resource(..) => {
            let (_, named) = walk.ok(Reference::parse(&used.root, &used.steps, &used.span))?;
            let steps = match used.steps.get(named..).unwrap_or_default() {
                [Step::Index(_), rest @ ..] | rest => rest,
            };
            let schema = &ResourceContext::of_node(walk, target)?.schema.block;
            if let Some(name) = steps.first().and_then(Step::as_name)
                && schema
                    .attributes
                    .get(name)
                    .is_some_and(|attribute| attribute.deprecated)
            {
                let detail = format!("The provider has deprecated the attribute {name:?}.");
                walk.note(Diagnostic::warning("Deprecated attribute", detail).at(&used.span));
            }
            walk.ok(check_attribute(schema, steps, &used.span))
        }
        NodeKind::Output(output) => {
            let passes_it_on =
                matches!(&from.kind, NodeKind::Output(own) if own.deprecated.is_some());
            let mut callers =
                std::iter::successors(Some(from.module.clone()), |path| Some(path.parent()?.0));
            let is_quiet = callers.any(|path| {
                walk.engine
                    .config
                    .call(&path)
                    .is_some_and(|call| call.ignore_nested_deprecations)
            });
            if passes_it_on || is_quiet {
                return Ok(());
            }
            let message = output.deprecated.iter();
            walk.report(message.map(|message| {
                Diagnostic::warning("Deprecated value used", &**message).at(&used.span)
            }))
        }
        _ => Ok(()),
    }
}

fn check_attribute(schema: &Block, steps: &[Step], span: &Span) -> Result<(), Diagnostic> {
    let Some(name) = steps.first().and_then(Step::as_name) else {
        return Ok(());
    };
    if schema.attributes.contains_key(name) || schema.blocks.contains_key(name) {
        return Ok(());
    }
    let error = Diagnostic::error(
        "Unsupported attribute",
        format!("This resource has no attribute named {name:?}."),
    );
    Err(error.at(span).suggesting(
        name,
        schema
            .attributes
            .keys()
            .chain(schema.blocks.keys())
            .map(|name| &**name),
    ))
}

fn check_ignored(walk: &Walk, block: &ResourceBlock, schema: &Block) -> Outcome {
    let IgnoreChanges::Paths(paths) = &block.lifecycle.ignore_changes else {
        return Ok(());
    };
    each(paths, |(path, span)| {
        walk.ok(check_attribute(schema, &path.0, span))?;
        let Some(attribute) = path
            .0
            .first()
            .and_then(Step::as_name)
            .and_then(|name| schema.attributes.get(name))
        else {
            return Ok(());
        };
        let detail = match (&attribute.ty, path.0.get(1)) {
            _ if !attribute.optional && !attribute.required => {
                "Only the provider sets this attribute, so ignoring it has no effect.".to_owned()
            }
            (Type::Map(_), Some(Step::Attr(key))) => {
                format!(
                    "A key of a map is ignored only if it is written as [{:?}].",
                    &**key
                )
            }
            _ => return Ok(()),
        };
        walk.report([Diagnostic::warning("Redundant ignore_changes element", detail).at(span)])
    })
}

fn check_protection(walk: &Walk, frame: &Frame, expr: &Expr) -> Outcome {
    let value = walk.ok(berm_lang::evaluate(expr, &walk.scope(frame, Each::NONE)))?;
    let is_bool = convert(&value, &Type::Bool)
        .is_ok_and(|value| !value.is_null() && value.marks().in_language().is_empty());
    let detail = "prevent_destroy must be true or false, and neither sensitive nor ephemeral.";
    walk.report((!is_bool).then(|| Diagnostic::error("Unsuitable value", detail).at(&expr.span)))
}

fn check_triggers(walk: &Walk, frame: &Frame, block: &ResourceBlock) -> Outcome {
    each(&block.lifecycle.replace_triggered_by, |trigger| {
        let (resource, _, path) = crate::plan::resolve_trigger(walk, frame, Each::NONE, trigger)?;
        let Some(id) = walk.engine.graph.resource(&resource.config()) else {
            return Ok(());
        };
        walk.ok(check_attribute(
            &ResourceContext::of_node(walk, walk.engine.graph.node(id))?
                .schema
                .block,
            &path.0,
            &trigger.span,
        ))
    })
}

fn missing_import_target(import: &Import, target: &ConfigResource) -> Diagnostic {
    let detail = format!("No resource block declares {}.", import.target);
    let error = Diagnostic::error("Configuration for import target does not exist", detail)
        .at(&import.span);
    if target.module.is_root() {
        error.hint("Write one, or let `berm plan -generate-config-out=FILE` write it.")
    } else {
        error.hint("Write one. -generate-config-out writes blocks only for the root module.")
    }
}

fn validate_imports(walk: &Walk) -> Outcome {
    let config = walk.engine.config;
    each(config.imports(), |(module, import, target)| {
        let invalid =
            |summary, detail| walk.fail(Diagnostic::error(summary, detail).at(&import.span));
        let Some(node) = walk
            .engine
            .graph
            .resource(&target)
            .map(|id| walk.engine.graph.node(id))
        else {
            // `plan -generate-config-out` can write the block, but only into the root module.
            return if target.module.is_root() {
                Ok(())
            } else {
                Err(walk.fail(missing_import_target(import, &target)))
            };
        };
        let resource = ResourceContext::of_node(walk, node)?;
        let named = import
            .provider
            .as_ref()
            .map(|name| config.resolve_provider(module, name));
        if named.is_some_and(|named| named.as_ref() != Some(&resource.provider)) {
            let detail = format!(
                "{} uses {}, and its import must use the same.",
                import.target, resource.provider
            );
            return Err(invalid("Invalid import provider argument", detail));
        }
        if matches!(import.selector, ImportSelector::Identity(_))
            && resource.schema.identity.is_none()
        {
            return Err(invalid(
                "Invalid import identity",
                format!("{} has no identity. Import it by `id`.", resource.kind()),
            ));
        }
        Ok(())
    })
}
