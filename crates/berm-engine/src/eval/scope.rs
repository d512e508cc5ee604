//! Gives names in expressions their values.

use super::{Each, Frame, Phase, Pinning, Pins};
use crate::Interrupt;
use crate::connection::Connections;
use crate::secrets::Secrets;
use berm_address::{InstanceKey, ResourceName};
use berm_config::{Node, NodeId, Reference, instance_key};
use berm_diagnostic::{Diagnostic, Span};
use berm_functions::{CallError, Context};
use berm_lang::ImpureCall;
use berm_value::{Marks, Step, Type, Value};
use std::collections::HashSet;

/// What is the same for every expression of a walk. Any thread may use it.
pub(crate) struct Surroundings<'a> {
    pub(super) phase: Phase,
    pub(super) functions: Context,
    pub(super) root_folder: Value,
    pub(super) original_folder: Value,
    pub(super) workspace: Value,
    pub(super) connections: &'a Connections<'a>,
    pub(super) interrupt: &'a Interrupt,
    pub(super) secrets: &'a Secrets,
    /// Only in a plan or an apply.
    pub pins: Option<Pins>,
}

impl Surroundings<'_> {
    pub fn scope<'s>(&'s self, frame: &'s Frame, each: &'s Each) -> InstanceScope<'s> {
        InstanceScope {
            around: self,
            frame,
            each,
            own: None,
            hidden: None,
            pinning: Pinning::All,
        }
    }

    /// The scope for the value of a variable, a local value or an output.
    pub(super) fn scope_of<'s>(
        &'s self,
        node: NodeId,
        frame: &'s Frame,
        each: &'s Each,
    ) -> InstanceScope<'s> {
        let pinning = self
            .pins
            .as_ref()
            .map_or(Pinning::Nothing, |pins| pins.of_node(node));
        self.scope(frame, each).pinning(pinning)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InstanceScope<'a> {
    around: &'a Surroundings<'a>,
    pub(super) frame: &'a Frame,
    pub(super) each: &'a Each,
    pub(super) own: Option<&'a Value>,
    /// References that are unknown for now.
    pub(super) hidden: Option<&'a HashSet<Span>>,
    pinning: Pinning,
}

impl<'a> InstanceScope<'a> {
    /// The same scope, in which `self` is `own`.
    pub fn with_self(self, own: &'a Value) -> Self {
        Self {
            own: Some(own),
            ..self
        }
    }

    pub fn pinning(self, pinning: Pinning) -> Self {
        Self { pinning, ..self }
    }

    /// The scope for the first half of a resource that is in a cycle. For any other node, the same scope.
    pub fn before_completion(self, node: &'a Node) -> Self {
        Self {
            hidden: node.split.as_ref().map(|split| &split.references),
            ..self
        }
    }

    /// A constant key picks its instance directly, so the others need not be done yet.
    fn resource(&self, name: &ResourceName, rest: &[Step]) -> Option<(Value, usize)> {
        let keyed = match rest.first() {
            Some(Step::Index(key)) => {
                instance_key(key).and_then(|key| self.frame.instance(name, &key))
            }
            _ => None,
        };
        keyed
            .map(|instance| (instance, 1))
            .or_else(|| Some((self.frame.resource_value(name)?, 0)))
    }

    /// One named output is read directly, so the rest of its module need not be done yet.
    fn module(&self, call: &str, rest: &[Step]) -> Option<(Value, usize)> {
        let is_single = self.frame.module.calls.get(call)?.repetition.is_single();
        let named = match (is_single, rest) {
            (true, [Step::Attr(output), ..]) => Some((InstanceKey::None, output, 1)),
            (false, [Step::Index(key), Step::Attr(output), ..]) => {
                instance_key(key).map(|key| (key, output, 2))
            }
            _ => None,
        };
        let direct = named.and_then(|(key, output, used)| {
            Some((self.frame.child(call, &key)?.output(output)?, used))
        });
        direct.or_else(|| Some((self.frame.call_value(call)?, 0)))
    }

    fn simple(&self, reference: &Reference) -> Option<Value> {
        let repeated = self.around.phase != Phase::Inspect;
        Some(match (reference, &self.each.key) {
            (Reference::Variable(name), _) => self.frame.variables.read().get(name)?.clone(),
            (Reference::Local(name), _) => self.frame.locals.read().get(name)?.clone(),
            (Reference::CountIndex, InstanceKey::Int(index)) => Value::number(*index),
            (Reference::CountIndex, InstanceKey::None) if repeated => Value::unknown(Type::Number),
            (Reference::EachKey, InstanceKey::Str(key)) => Value::from(key.clone()),
            (Reference::EachKey, InstanceKey::Int(index)) => Value::number(*index),
            (Reference::EachKey, InstanceKey::None) if repeated => Value::unknown(Type::String),
            (Reference::EachValue, InstanceKey::None) if repeated => Value::dynamic(),
            (Reference::EachValue, _) => self.each.value.clone()?,
            (Reference::SelfObject | Reference::Caller, _) => self.own?.clone(),
            (Reference::PathModule, _) => self.frame.folder.clone(),
            (Reference::PathRoot, _) => self.around.root_folder.clone(),
            (Reference::PathCwd, _) => self.around.original_folder.clone(),
            (Reference::Workspace, _) => self.around.workspace.clone(),
            (Reference::Applying, _) => Value::bool(matches!(self.around.phase, Phase::Apply(_)))
                .with_marks(Marks::EPHEMERAL),
            _ => return None,
        })
    }
}

impl berm_lang::Scope for InstanceScope<'_> {
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic> {
        let (reference, used) = Reference::parse(root, steps, span)?;
        let is_node = matches!(
            reference,
            Reference::Variable(_)
                | Reference::Local(_)
                | Reference::Resource(_)
                | Reference::Module(_)
        );
        if is_node && self.hidden.is_some_and(|hidden| hidden.contains(span)) {
            return Ok((Value::dynamic(), steps.len()));
        }
        let (name, rest) = steps.split_at_checked(used).unwrap_or_default();
        let found = match &reference {
            Reference::Resource(name) => self.resource(name, rest),
            Reference::List(name) => {
                self.resource(&berm_config::ListBlock::scoped_name(name), rest)
            }
            Reference::Module(call) => self.module(call, rest),
            other => self.simple(other).map(|value| (value, 0)),
        };
        found
            .map(|(value, more)| (value, used + more))
            .ok_or_else(|| {
                let name = berm_value::Path(name.to_vec());
                Diagnostic::error(
                    "Invalid reference",
                    format!("{root}{name} is not declared, or has no value here."),
                )
                .at(span)
            })
    }

    fn functions(&self) -> &Context {
        &self.around.functions
    }

    /// What has `self` belongs to an operation that has begun, and those are allowed to finish.
    fn is_interrupted(&self) -> bool {
        self.own.is_none() && self.around.interrupt.is_raised()
    }

    fn note_secret(&self, value: &Value) {
        self.around.secrets.note(value);
    }

    fn check_call(&self, call: &ImpureCall) -> Result<(), Diagnostic> {
        let Some(pins) = &self.around.pins else {
            return Ok(());
        };
        // Each module has its own names for providers.
        if let Some((provider, function)) = berm_lang::provider_function(call.function)
            && let Some(required) = self.frame.module.settings.required_providers.get(provider)
        {
            return pins.check(
                &format!("{}::{function}", required.source),
                call,
                self.pinning,
            );
        }
        pins.check(call.function, call, self.pinning)
    }

    fn call_provider(
        &self,
        provider: &str,
        function: &str,
        args: Vec<Value>,
    ) -> Result<Value, CallError> {
        let Some(required) = self.frame.module.settings.required_providers.get(provider) else {
            let message =
                format!("this module's required_providers block has no entry named {provider:?}");
            return Err(CallError {
                argument: None,
                message,
            });
        };
        let marks: Marks = args.iter().map(Value::deep_marks).collect();
        match self
            .around
            .connections
            .call_function(&required.source, function, args)
        {
            Ok(result) => Ok(result.with_marks(marks)),
            Err(error) if marks.is_empty() => Err(CallError {
                argument: error.argument,
                message: error.message,
            }),
            Err(error) => {
                let message =
                    "it failed, and its message is hidden because an argument is sensitive"
                        .to_owned();
                Err(CallError {
                    argument: error.argument,
                    message,
                })
            }
        }
    }
}
