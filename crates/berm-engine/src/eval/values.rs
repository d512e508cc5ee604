//! Module calls, variables, locals and outputs.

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

impl Walk<'_> {
    pub(super) fn expand_call(
        &self,
        node: &Node,
        call: &ModuleCall,
        caller: &Arc<Frame>,
    ) -> Outcome {
        let expansion = self.expand(node, &call.repetition, call.enabled.as_ref(), caller)?;
        let instances = match expansion {
            Expansion::Unknown if self.phase == Phase::Validate => vec![Each::default()],
            _ => expansion.instances(),
        };
        let child = |each: Each| {
            let address = caller.address.child(call.name.clone(), each.key.clone());
            Frame::new(self.engine.config, address, Arc::downgrade(caller), each)
        };
        let children: Vec<_> = instances.into_iter().map(child).collect();
        let outputs = self
            .engine
            .config
            .module(&node.module)
            .into_iter()
            .flat_map(|module| &module.outputs);
        let declared = |output: &Output| {
            output
                .constraint
                .as_ref()
                .map_or(Type::Dynamic, |constraint| constraint.ty.without_optional())
        };
        let ty = Type::object(outputs.map(|(name, output)| (name.clone(), declared(output))));
        caller.declare_call(&call.name, expansion, ty, &children);
        self.add_frames(
            &node.module,
            children
                .into_iter()
                .filter(|child| !self.stand_in_for(child)),
        );
        Ok(())
    }

    /// Gives a module instance the outputs that a test has for it, if it has any.
    fn stand_in_for(&self, frame: &Frame) -> bool {
        let Some(mut given) = self
            .engine
            .options
            .stand_ins
            .and_then(|all| all.module(&frame.address))
        else {
            return false;
        };
        let output = |name: &Str| {
            (
                name.clone(),
                given
                    .remove(name)
                    .unwrap_or_else(|| Value::null(Type::Dynamic)),
            )
        };
        *frame.outputs.write() = frame.module.outputs.keys().map(output).collect();
        true
    }

    pub(super) fn set_variables(
        &self,
        node: &Node,
        variable: &Variable,
        frames: &[Arc<Frame>],
    ) -> Outcome {
        let around = &self.around;
        let given = self.variables;
        each(
            ahead(frames, |frame| {
                variable_value(around, given, node.id, variable, frame)
            }),
            |(frame, value)| {
                frame
                    .variables
                    .write()
                    .insert(variable.name.clone(), self.ok(value)?);
                let subject = Subject::named(node, frame);
                let scope = self.scope(frame, Each::NONE);
                self.check_all(
                    &subject,
                    "Invalid value for variable",
                    &variable.validations,
                    &scope,
                )?;
                if self.phase == Phase::Validate {
                    frame
                        .variables
                        .write()
                        .insert(variable.name.clone(), unknown(variable));
                }
                Ok(())
            },
        )
    }

    pub(super) fn set_locals(&self, node: &Node, local: &Local, frames: &[Arc<Frame>]) -> Outcome {
        let around = &self.around;
        each(
            ahead(frames, |frame| set_local(around, node.id, local, frame)),
            |(_, result)| self.ok(result),
        )
    }

    /// The frames that lead to a module instance. Those that no longer exist are made up, with as many of the variables
    /// and locals that `wanted` needs as can still be evaluated.
    pub fn revive(&self, address: &ModuleInstance, wanted: &[NodeId]) -> Vec<Arc<Frame>> {
        let graph = &self.engine.graph;
        let mut frames = vec![self.root.clone()];
        for (call, key) in address.steps() {
            let Some(caller) = frames.last() else { break };
            let frame = caller.child(call, key).unwrap_or_else(|| {
                let address = caller.address.child(call.clone(), key.clone());
                let path = address.path();
                let needed = graph.closure(wanted.iter().copied());
                let frame = Frame::new(
                    self.engine.config,
                    address,
                    Arc::downgrade(caller),
                    Each::of_key(key),
                );
                for node in graph.in_order().filter(|node| {
                    node.module == path && needed.get(node.id.index()) == Some(&true)
                }) {
                    if let NodeKind::Variable(variable) = &node.kind {
                        let value =
                            variable_value(&self.around, self.variables, node.id, variable, &frame)
                                .ok();
                        frame
                            .variables
                            .write()
                            .extend(value.map(|value| (variable.name.clone(), value)));
                    } else if let NodeKind::Local(local) = &node.kind {
                        set_local(&self.around, node.id, local, &frame).ok();
                    }
                }
                frame
            });
            frames.push(frame);
        }
        frames
    }

    pub(super) fn set_outputs(
        &self,
        node: &Node,
        output: &Output,
        frames: &[Arc<Frame>],
    ) -> Outcome {
        let around = &self.around;
        let values = ahead(frames, |frame| {
            evaluate(&output.value, &around.scope_of(node.id, frame, Each::NONE))
        });
        each(values, |(frame, value)| {
            self.set_output(node, output, frame, value)
        })
    }

    /// A failed precondition is the better explanation, so it hides what went wrong with the value.
    fn set_output(
        &self,
        node: &Node,
        output: &Output,
        frame: &Frame,
        value: Result<Value, Diagnostics>,
    ) -> Outcome {
        let scope = self.scope(frame, Each::NONE);
        let summary = "Module output value precondition failed";
        self.check_all(
            &Subject::named(node, frame),
            summary,
            &output.preconditions,
            &scope,
        )?;
        let mut value = self.ok(value)?;
        if let Some(constraint) = &output.constraint {
            let detail = |_| {
                format!(
                    "The value of output {:?} must be of type {}.",
                    &*output.name, constraint.ty
                )
            };
            let invalid = |error| {
                Diagnostic::error("Invalid output value", detail(error)).at(&output.value.span)
            };
            value = self.ok(constraint.apply(&value).map_err(invalid))?;
        }
        self.ok(check_marks(
            output,
            value.deep_marks(),
            frame.address.is_root(),
            self.phase,
        ))?;
        if frame.address.is_root() && self.phase != Phase::Inspect {
            if crate::object::holds_infinity(&value) {
                let detail = format!(
                    "Output {:?} holds an infinite number, which a state cannot.",
                    &*output.name
                );
                return Err(self.fail(
                    Diagnostic::error("Invalid output value", detail).at(&output.value.span),
                ));
            }
            value = value.as_sent();
            if let Some(pins) = &self.around.pins {
                value = pins.hold_output(&output.name, value);
            }
        }
        let mark = |wanted, marks| if wanted { marks } else { Marks::NONE };
        let value = value.with_marks(
            mark(output.sensitive, Marks::SENSITIVE) | mark(output.ephemeral, Marks::EPHEMERAL),
        );
        // As in Terraform, a module's output counts as sensitive only once its instances are planned.
        let value = if self.phase == Phase::Validate && !frame.address.is_root() {
            value
                .without_marks_deep(Marks::SENSITIVE)
                .mark_paths(&value.marked_paths(Marks::SENSITIVE), Marks::HIDDEN)
        } else {
            value
        };
        frame.outputs.write().insert(output.name.clone(), value);
        Ok(())
    }
}

fn unknown(variable: &Variable) -> Value {
    Value::unknown(variable.ty()).with_marks(variable.marks())
}

/// `given` holds the values of the root module's variables.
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
    let invalid = |detail| Diagnostic::error("Invalid value for input variable", detail).at(span);
    Ok(variable.accept(given.as_ref()).map_err(invalid)?)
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

/// A secret that shows only during the apply is no error: the output is then stored as sensitive.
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
