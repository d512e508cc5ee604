//! Evaluates the nodes that need no provider: module calls, variables, locals, outputs and checks.

use super::{Each, Expansion, Frame, Phase, Subject, Surroundings, Walk};
use crate::schedule::each;
use crate::{Outcome, Variables};
use berm_address::ModuleInstance;
use berm_config::{Local, ModuleCall, Node, NodeId, NodeKind, Output, Variable};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_lang::evaluate;
use berm_parallel::ahead;
use berm_value::{Marks, Str, Type, Value};
use std::sync::Arc;

/// Evaluates a node that needs no provider, in every instance of its module. Does nothing for any other node.
pub(crate) fn evaluate_node(walk: &Walk, node: &Node) -> Outcome {
    walk.proceed()?;
    if let NodeKind::Expand(call) = &node.kind {
        let callers = match node.module.parent() {
            Some((caller, _)) => walk.frames(&caller),
            None => Vec::new(),
        };
        return each(&callers, |caller| expand_call(walk, node, call, caller));
    }
    walk.checks.note_reached(node);
    let frames = walk.frames(&node.module);
    let around = &*walk.around;
    match &node.kind {
        NodeKind::Variable(variable) => {
            let given = walk.variables;
            let values = ahead(&frames, |frame| {
                variable_value(around, given, node.id, variable, frame)
            });
            each(values, |(frame, value)| {
                set_variable(walk, node, variable, frame, walk.ok(value)?)
            })
        }
        NodeKind::Local(local) => {
            let results = ahead(&frames, |frame| set_local(around, node.id, local, frame));
            each(results, |(_, result)| walk.ok(result))
        }
        NodeKind::Output(output) => {
            let values = ahead(&frames, |frame| {
                evaluate(&output.value, &around.scope_of(node.id, frame, Each::NONE))
            });
            each(values, |(frame, value)| {
                set_output(walk, node, output, frame, value)
            })
        }
        NodeKind::Action(action, _) => each(&frames, |frame| {
            let expansion = walk
                .expander
                .expand(node, &action.repetition, None, frame)?;
            frame.declare_resource(&action.scoped_name(), expansion, Type::Dynamic);
            Ok(())
        }),
        NodeKind::Check(check) => each(&frames, |frame| {
            let subject = Subject::named(node, frame);
            let scope = walk.scope(frame, Each::NONE);
            let summary = "Check block assertion failed";
            walk.checks
                .check_all(&subject, summary, &check.asserts, &scope)
        }),
        _ => Ok(()),
    }
}

fn expand_call(walk: &Walk, node: &Node, call: &ModuleCall, caller: &Arc<Frame>) -> Outcome {
    let config = walk.engine.config;
    let expansion = walk
        .expander
        .expand(node, &call.repetition, call.enabled.as_ref(), caller)?;
    let instances = match expansion {
        // Validation checks a module once, however many instances it will have.
        Expansion::Unknown if walk.phase == Phase::Validate => vec![Each::default()],
        _ => expansion.instances(),
    };
    let mut children = Vec::new();
    for each in instances {
        let address = caller.address.child(call.name.clone(), each.key.clone());
        children.push(Frame::new(config, address, Arc::downgrade(caller), each));
    }
    let mut output_types = Vec::new();
    if let Some(module) = config.module(&node.module) {
        for (name, output) in &module.outputs {
            let ty = match &output.constraint {
                Some(constraint) => constraint.ty.without_optional(),
                None => Type::Dynamic,
            };
            output_types.push((name.clone(), ty));
        }
    }
    caller.declare_call(&call.name, expansion, Type::object(output_types), &children);
    // Nothing runs in a module instance that a test overrides.
    children.retain(|child| !override_outputs(walk, child));
    walk.modules.add(&node.module, children);
    Ok(())
}

/// Gives a module instance the outputs that a test has for it, and says whether it has any.
fn override_outputs(walk: &Walk, frame: &Frame) -> bool {
    let Some(stand_ins) = walk.engine.options.stand_ins else {
        return false;
    };
    let Some(mut given) = stand_ins.module(&frame.address) else {
        return false;
    };
    let output = |name: &Str| {
        let value = given.remove(name).unwrap_or(Value::null(Type::Dynamic));
        (name.clone(), value)
    };
    *frame.outputs.write() = frame.module.outputs.keys().map(output).collect();
    true
}

fn set_variable(
    walk: &Walk,
    node: &Node,
    variable: &Variable,
    frame: &Frame,
    value: Value,
) -> Outcome {
    let name = &variable.name;
    // The walk has noted what a root variable was given. Its type may have turned that into other text, or added defaults.
    if !variable.marks().is_empty() {
        walk.engine.secrets.note(&value);
    }
    frame.variables.write().insert(name.clone(), value);
    let subject = Subject::named(node, frame);
    let scope = walk.scope(frame, Each::NONE);
    let summary = "Invalid value for variable";
    walk.checks
        .check_all(&subject, summary, &variable.validations, &scope)?;
    // The rest of the module must be valid for any value, and not only for this one.
    if walk.phase == Phase::Validate {
        frame
            .variables
            .write()
            .insert(name.clone(), unknown(variable));
    }
    Ok(())
}

/// The frames that lead to a module instance. Those that no longer exist are made up, with as many of the variables
/// and locals that `wanted` needs as can still be evaluated.
pub(crate) fn revive_frames(
    walk: &Walk,
    address: &ModuleInstance,
    wanted: &[NodeId],
) -> Vec<Arc<Frame>> {
    let mut frame = walk.root.clone();
    let mut frames = vec![frame.clone()];
    for (call, key) in address.steps() {
        frame = match frame.child(call, key) {
            Some(child) => child,
            None => {
                let address = frame.address.child(call.clone(), key.clone());
                let caller = Arc::downgrade(&frame);
                let child = Frame::new(walk.engine.config, address, caller, Each::of_key(key));
                fill_revived(walk, &child, wanted);
                child
            }
        };
        frames.push(frame.clone());
    }
    frames
}

/// Evaluates the variables and locals of a made-up frame. One that fails stays unset, so whatever reads it fails in turn.
fn fill_revived(walk: &Walk, frame: &Frame, wanted: &[NodeId]) {
    let graph = &walk.engine.graph;
    let module = frame.address.path();
    let needed = graph.closure(wanted.iter().copied());
    for node in graph.in_order() {
        if node.module != module || needed.get(node.id.index()) != Some(&true) {
            continue;
        }
        match &node.kind {
            NodeKind::Variable(variable) => {
                let value = variable_value(&walk.around, walk.variables, node.id, variable, frame);
                if let Ok(value) = value {
                    frame.variables.write().insert(variable.name.clone(), value);
                }
            }
            NodeKind::Local(local) => {
                set_local(&walk.around, node.id, local, frame).ok();
            }
            _ => {}
        }
    }
}

fn set_output(
    walk: &Walk,
    node: &Node,
    output: &Output,
    frame: &Frame,
    value: Result<Value, Diagnostics>,
) -> Outcome {
    let in_root = frame.address.is_root();
    let invalid = |detail: String| {
        walk.fail(Diagnostic::error("Invalid output value", detail).at(&output.value.span))
    };
    // A failed precondition is the better explanation, so it hides what went wrong with the value.
    let subject = Subject::named(node, frame);
    let scope = walk.scope(frame, Each::NONE);
    let summary = "Module output value precondition failed";
    walk.checks
        .check_all(&subject, summary, &output.preconditions, &scope)?;
    let mut value = walk.ok(value)?;
    if let Some(constraint) = &output.constraint {
        let Ok(converted) = constraint.apply(&value) else {
            return Err(invalid(format!(
                "The value of output {:?} must be of type {}.",
                &*output.name, constraint.ty
            )));
        };
        value = converted;
    }
    walk.ok(check_marks(output, value.deep_marks(), in_root, walk.phase))?;
    if in_root && walk.phase != Phase::Inspect {
        if crate::object::holds_infinity(&value) {
            return Err(invalid(format!(
                "Output {:?} holds an infinite number, which a state cannot.",
                &*output.name
            )));
        }
        value = value.as_sent();
        if let Some(pins) = &walk.around.pins {
            value = pins.hold_output(&output.name, value);
        }
    }
    if output.sensitive {
        value = value.with_marks(Marks::SENSITIVE);
    }
    if output.ephemeral {
        value = value.with_marks(Marks::EPHEMERAL);
    }
    // As in Terraform, a module's output counts as sensitive only once its instances are planned.
    if walk.phase == Phase::Validate && !in_root {
        let sensitive = value.marked_paths(Marks::SENSITIVE);
        value = value
            .without_marks_deep(Marks::SENSITIVE)
            .mark_paths(&sensitive, Marks::HIDDEN);
    }
    frame.outputs.write().insert(output.name.clone(), value);
    Ok(())
}

fn unknown(variable: &Variable) -> Value {
    Value::unknown(variable.ty()).with_marks(variable.marks())
}

/// The value of a variable in one module instance. `given` holds the values of the root module's variables.
fn variable_value(
    around: &Surroundings,
    given: &Variables,
    node: NodeId,
    variable: &Variable,
    frame: &Frame,
) -> Result<Value, Diagnostics> {
    let caller = frame.caller();
    let (given, span) = match &caller {
        Some((caller, each)) => {
            let call = frame
                .address
                .steps()
                .last()
                .and_then(|(name, _)| caller.module.calls.get(name));
            let expr = call
                .and_then(|call| call.arguments.get(&variable.name))
                .map(|argument| &argument.expr);
            let given = expr
                .map(|expr| evaluate(expr, &around.scope_of(node, caller, each)))
                .transpose()?;
            (given, expr.map_or(&variable.span, |expr| &expr.span))
        }
        None if around.phase == Phase::Validate => (Some(unknown(variable)), &variable.span),
        None => (given.get(&variable.name).cloned(), &variable.span),
    };
    variable.accept(given.as_ref()).map_err(|detail| {
        let error = Diagnostic::error("Invalid value for input variable", detail).at(span);
        if frame.address.is_root() {
            return error.into();
        }
        // Each instance of a module may be given another value.
        let address = format!("{}.var.{}", frame.address, variable.name);
        error.address(address).into()
    })
}

fn set_local(
    around: &Surroundings,
    node: NodeId,
    local: &Local,
    frame: &Frame,
) -> Result<(), Diagnostics> {
    let value = evaluate(&local.value, &around.scope_of(node, frame, Each::NONE))?;
    frame.locals.write().insert(local.name.clone(), value);
    Ok(())
}

/// Checks that an output declares the marks of its value. A secret that shows only during the apply is no error: the output is then stored as sensitive.
fn check_marks(
    output: &Output,
    marks: Marks,
    in_root: bool,
    phase: Phase,
) -> Result<(), Diagnostic> {
    let name = &*output.name;
    let error = if in_root && (output.ephemeral || marks.is_ephemeral()) {
        Diagnostic::error(
            "Ephemeral output not allowed",
            format!("Output {name:?} is ephemeral, but root outputs are stored."),
        )
    } else if marks.is_ephemeral() && !output.ephemeral {
        let detail = format!("Output {name:?} has an ephemeral value.");
        Diagnostic::error("Ephemeral value not allowed", detail)
            .hint("Declare it with `ephemeral = true`.")
    } else if in_root
        && marks.is_sensitive()
        && !output.sensitive
        && matches!(phase, Phase::Plan(_))
    {
        unmarked_secret(output)
    } else {
        return Ok(());
    };
    Err(error.at(&output.span))
}

pub(crate) fn unmarked_secret(output: &Output) -> Diagnostic {
    let detail = format!("Output {:?} holds a sensitive value.", &*output.name);
    let error = Diagnostic::error("Output refers to sensitive values", detail).at(&output.span);
    error.hint("Declare it with `sensitive = true`.")
}
