//! Turns each reference into an edge, or into an error if it names nothing.

use super::rings::{Late, LateArguments};
use super::subscripts::{Subscript, Subscripts};
use super::{Graph, Node, NodeId, NodeKind};
use crate::{
    ActionReference, Condition, Config, Import, Module, ModuleCall, Reference, Repetition,
    ResourceBlock,
};
use berm_address::{ConfigResource, Mode, ModulePath, ProviderConfig, ResourceName};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_syntax::{Expr, Traversal};
use berm_value::{Step, Str};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Which of `count`, `each`, `self` and `caller` have a meaning.
#[derive(Clone, Copy, Default)]
struct Context {
    count: bool,
    each: bool,
    own: bool,
    caller: bool,
}

impl Context {
    fn of(repetition: &Repetition) -> Self {
        let count = matches!(repetition, Repetition::Count(_));
        let each = matches!(repetition, Repetition::ForEach(_));
        Self {
            count,
            each,
            ..Self::default()
        }
    }
}

/// Gathers the edges of one node.
struct Edges<'a> {
    graph: &'a Graph,
    config: &'a Config,
    node: &'a Node,
    /// Where names are looked up: the node's module, or the one that calls it.
    scope: ModulePath,
    needs: Vec<(NodeId, Option<Subscript>)>,
    subscripts: Subscripts,
    guards: Vec<NodeId>,
    references: Vec<(NodeId, Traversal)>,
    inputs: Vec<(NodeId, Traversal)>,
    declared: Vec<NodeId>,
    late: Late,
    diagnostics: &'a mut Diagnostics,
}

impl Graph {
    pub(super) fn add_edges(
        &mut self,
        config: &Config,
        extra_providers: &BTreeSet<ProviderConfig>,
        late: LateArguments,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Late> {
        let mut imports: HashMap<ConfigResource, Vec<(&ModulePath, &Import)>> = HashMap::new();
        for (path, import, target) in config.imports() {
            imports.entry(target).or_default().push((path, import));
        }
        let mut found = Vec::with_capacity(self.nodes.len());
        let mut all_late = Vec::new();
        let mut import_needs = Vec::new();
        let used_providers = self.used_providers();
        for node in &self.nodes {
            // A provider block that nothing uses is never evaluated, so its references may lead nowhere.
            let is_unused = matches!(&node.kind, NodeKind::Provider(address)
                if !used_providers.contains(address) && !extra_providers.contains(address));
            let mut unreported = Diagnostics::new();
            let diagnostics = if is_unused {
                &mut unreported
            } else {
                &mut *diagnostics
            };
            let scope = node.module.clone();
            let late = node
                .block()
                .map(|block| Late::of(block, late(&block.name)))
                .unwrap_or_default();
            let mut edges = Edges {
                graph: self,
                config,
                node,
                scope,
                needs: Vec::new(),
                subscripts: Subscripts::default(),
                guards: Vec::new(),
                references: Vec::new(),
                inputs: Vec::new(),
                declared: Vec::new(),
                late,
                diagnostics,
            };
            edges.gather();
            let imports = node.resource().and_then(|address| imports.get(&address));
            import_needs
                .push(imports.map_or_else(Vec::new, |imports| edges.gather_imports(imports)));
            edges
                .late
                .needs
                .retain(|late| !edges.needs.iter().any(|(early, _)| early == late));
            edges
                .needs
                .extend(edges.late.needs.iter().map(|id| (*id, None)));
            found.push((
                edges.needs,
                edges.guards,
                edges.references,
                edges.inputs,
                edges.declared,
            ));
            all_late.push(edges.late);
        }
        for (node, (needs, guards, references, inputs, declared)) in
            self.nodes.iter_mut().zip(found)
        {
            let mut keys: BTreeMap<NodeId, Vec<Option<Subscript>>> = BTreeMap::new();
            needs
                .into_iter()
                .for_each(|(id, key)| keys.entry(id).or_default().push(key));
            (node.needs, node.guards) = (keys.keys().copied().collect(), guards);
            node.subscripts = keys
                .into_iter()
                .filter_map(|(id, keys)| Some((id, keys.into_iter().collect::<Option<_>>()?)))
                .collect();
            let constant = |(id, keys): (&NodeId, &Vec<Subscript>)| {
                Some((
                    *id,
                    keys.iter()
                        .map(Subscript::constant)
                        .collect::<Option<_>>()?,
                ))
            };
            node.keyed_needs = node.subscripts.iter().filter_map(constant).collect();
            declared
                .iter()
                .for_each(|id| drop(node.subscripts.remove(id)));
            (node.references, node.inputs, node.declared) = (references, inputs, declared);
        }
        for (node, import_needs) in self.nodes.iter_mut().zip(import_needs) {
            node.import_needs = import_needs;
        }
        self.close_modules();
        all_late
    }

    fn close_modules(&mut self) {
        let closing = |node: &Node| {
            let module = match node.kind {
                NodeKind::Close => node.module.parent()?.0,
                _ => node.module.clone(),
            };
            Some((self.index.modules.get(&module)?.close?, node.id))
        };
        let edges: Vec<_> = self.nodes.iter().filter_map(closing).collect();
        for (close, member) in edges {
            self.nodes
                .get_mut(close.index())
                .into_iter()
                .for_each(|close| close.needs.push(member));
        }
    }
}

impl<'a> Edges<'a> {
    fn gather(&mut self) {
        let node = self.node;
        let plain = Context::default();
        match &node.kind {
            NodeKind::Close | NodeKind::Completion(_) => return,
            NodeKind::Expand(call) => return self.gather_call(call),
            NodeKind::Local(local) => self.take_input(&local.value, plain),
            NodeKind::Resource(block, provider) => self.gather_resource(block, provider),
            NodeKind::Provider(address) => {
                if let Some(block) = self.config.provider_block(address) {
                    self.refer_all(
                        block
                            .repetition
                            .expr()
                            .into_iter()
                            .flat_map(Expr::traversals),
                        plain,
                    );
                    self.refer_all(block.body.traversals(), Context::of(&block.repetition));
                }
            }
            NodeKind::Output(output) => {
                self.take_input(&output.value, plain);
                self.refer_all(in_conditions(&output.preconditions), plain);
                self.depend_on(&output.depends_on);
            }
            NodeKind::Action(action, provider) => {
                self.take_repetition(&action.repetition, None);
                self.refer_all(
                    action.body.traversals(),
                    Context {
                        caller: true,
                        ..Context::of(&action.repetition)
                    },
                );
                self.need(self.graph.provider(provider));
            }
            NodeKind::List(list, provider) => {
                self.take_repetition(&list.repetition, None);
                let options = list
                    .include_resource
                    .iter()
                    .chain(&list.limit)
                    .flat_map(Expr::traversals);
                self.refer_all(
                    options.chain(list.body.traversals()),
                    Context::of(&list.repetition),
                );
                self.need(self.graph.provider(provider));
            }
            NodeKind::Check(check) => {
                self.refer_all(in_conditions(&check.asserts), plain);
                self.need(check.data.as_ref().and_then(|name| self.resource(name)));
            }
            NodeKind::Variable(variable) => {
                self.refer_all(in_conditions(&variable.validations), plain);
                self.needs.retain(|(id, _)| *id != node.id);
                if let (Some(call), Some((caller, _))) =
                    (self.config.call(&node.module), node.module.parent())
                {
                    self.scope = caller;
                    let argument = call.arguments.get(&variable.name);
                    argument.into_iter().for_each(|argument| {
                        self.take_input(&argument.expr, Context::of(&call.repetition))
                    });
                }
            }
        }
        self.need_expansion(&node.module);
    }

    /// Gives the nodes that the block would not need without these imports.
    fn gather_imports(&mut self, imports: &[(&ModulePath, &Import)]) -> Vec<NodeId> {
        let own: BTreeSet<NodeId> = self
            .needs
            .iter()
            .map(|(id, _)| id)
            .chain(&self.late.needs)
            .copied()
            .collect();
        for (module, import) in imports {
            self.scope = (*module).clone();
            self.refer_all(
                import.traversals(),
                Context {
                    each: import.for_each.is_some(),
                    ..Context::default()
                },
            );
        }
        let all: BTreeSet<NodeId> = self.needs.iter().map(|(id, _)| *id).collect();
        all.difference(&own).copied().collect()
    }

    fn gather_call(&mut self, call: &ModuleCall) {
        self.scope = self
            .node
            .module
            .parent()
            .map(|(caller, _)| caller)
            .unwrap_or_default();
        self.take_repetition(&call.repetition, call.enabled.as_ref());
        let keys = call
            .providers
            .iter()
            .filter_map(|passed| passed.key.as_ref());
        self.refer_all(
            keys.flat_map(Expr::traversals),
            Context::of(&call.repetition),
        );
        self.depend_on(&call.depends_on);
        self.need_expansion(&self.scope.clone());
    }

    fn gather_resource(&mut self, block: &ResourceBlock, provider: &ProviderConfig) {
        let context = Context::of(&block.repetition);
        self.refer_all(
            block
                .lifecycle
                .prevent_destroy
                .iter()
                .flat_map(Expr::traversals),
            Context::default(),
        );
        self.guards = self.needs.iter().map(|(id, _)| *id).collect();
        self.take_repetition(&block.repetition, block.lifecycle.enabled.as_ref());
        block
            .body
            .walk(&mut |expr, bound| self.subscripts.visit(expr, bound));
        let (late, early) = block
            .body
            .traversals()
            .into_iter()
            .partition::<Vec<_>, _>(|used| self.late.references.contains(&used.span));
        let before = self.needs.len();
        self.take_inputs(late, context);
        self.late
            .needs
            .extend(self.needs.drain(before..).map(|(id, _)| id));
        self.take_inputs(early, context);
        self.refer_all(
            block.provider_key.iter().flat_map(Expr::traversals),
            context,
        );
        self.refer_all(in_conditions(&block.lifecycle.preconditions), context);
        self.refer_all(
            in_conditions(&block.lifecycle.postconditions),
            Context {
                own: true,
                ..context
            },
        );
        for trigger in &block.lifecycle.replace_triggered_by {
            let Some((name, _)) = trigger.managed_resource() else {
                continue;
            };
            let named = Traversal {
                root: name.kind,
                steps: vec![Step::Attr(name.name)],
                span: trigger.span.clone(),
            };
            self.refer_all(trigger.key_traversals().into_iter().chain([named]), context);
        }
        self.depend_on(&block.depends_on);
        for (_, used) in self
            .references
            .iter()
            .filter(|(id, used)| *id == self.node.id && !self.late.references.contains(&used.span))
        {
            let detail = format!("The configuration of {} cannot refer to itself.", self.node);
            self.diagnostics
                .push(Diagnostic::error("Self-referential block", detail).at(&used.span));
        }
        self.refer_all(
            block
                .provisioners
                .iter()
                .flat_map(|provisioner| provisioner.traversals()),
            Context {
                own: true,
                ..context
            },
        );
        for trigger in &block.lifecycle.action_triggers {
            self.refer_all(
                trigger.expressions().flat_map(Expr::traversals),
                Context {
                    own: true,
                    ..context
                },
            );
            for action in &trigger.actions {
                if let Err(error) = self.check_action(action) {
                    self.diagnostics.push(error.at(&action.span));
                }
            }
        }
        self.needs.retain(|(id, _)| *id != self.node.id);
        self.need(self.graph.provider(provider));
    }

    fn check_action(&self, reference: &ActionReference) -> Result<(), Diagnostic> {
        let name = &reference.name;
        let Some(action) = self
            .config
            .module(&self.scope)
            .and_then(|module| module.actions.get(name))
        else {
            return Err(Diagnostic::error(
                "Reference to undeclared action",
                format!("This module declares no action.{name}."),
            ));
        };
        let detail = match (action.repetition.is_single(), &reference.key) {
            (true, Some(_)) => {
                format!("action.{name} has neither count nor for_each, so it takes no key.")
            }
            (false, None) => {
                format!(
                    "action.{name} has count or for_each, so name one instance, as in action.{name}[KEY]."
                )
            }
            _ => return Ok(()),
        };
        Err(Diagnostic::error("Invalid action reference", detail))
    }

    fn need(&mut self, id: Option<NodeId>) {
        self.needs.extend(id.map(|id| (id, None)));
    }

    fn need_expansion(&mut self, module: &ModulePath) {
        self.need(
            self.graph
                .index
                .modules
                .get(module)
                .and_then(|members| members.expand),
        );
    }

    fn depend_on(&mut self, traversals: &[Traversal]) {
        for traversal in traversals
            .iter()
            .filter(|traversal| names_a_part(traversal))
        {
            let detail = "depends_on names whole resources, modules, outputs and variables, not their attributes.";
            self.diagnostics.push(
                Diagnostic::error("Invalid depends_on reference", detail).at(&traversal.span),
            );
        }
        let before = self.needs.len();
        self.refer_all(traversals.iter().cloned(), Context::default());
        self.declared
            .extend(self.needs.iter().skip(before).map(|(id, _)| *id));
    }

    fn take_repetition(&mut self, repetition: &Repetition, enabled: Option<&Expr>) {
        if let Repetition::ForEach(expr) = repetition {
            self.subscripts.visit_for_each(expr);
        }
        repetition
            .expr()
            .into_iter()
            .chain(enabled)
            .for_each(|expr| self.take_input(expr, Context::default()));
    }

    fn take_input(&mut self, expr: &Expr, context: Context) {
        expr.walk(&mut |expr, bound| self.subscripts.visit(expr, bound));
        self.take_inputs(expr.traversals(), context);
    }

    /// Refers to what the node's own value is made from.
    fn take_inputs(&mut self, traversals: impl IntoIterator<Item = Traversal>, context: Context) {
        for traversal in traversals {
            let before = self.needs.len();
            self.refer_all([traversal.clone()], context);
            self.inputs
                .extend(self.needs.get(before).map(|(id, _)| (*id, traversal)));
        }
    }

    fn refer_all(&mut self, traversals: impl IntoIterator<Item = Traversal>, context: Context) {
        for traversal in traversals {
            let span = traversal.span.clone();
            if let Err(error) = self.refer(traversal, context) {
                self.diagnostics.push(error.at(&span));
            }
        }
    }

    fn refer(&mut self, traversal: Traversal, context: Context) -> Result<(), Diagnostic> {
        let (reference, used) =
            Reference::parse(&traversal.root, &traversal.steps, &traversal.span)?;
        let (Some(members), Some(module)) = (
            self.graph.index.modules.get(&self.scope),
            self.config.module(&self.scope),
        ) else {
            return Ok(());
        };
        let misplaced = |name: &str, place: &str| {
            Err(Diagnostic::error(
                format!("Invalid {name:?} reference"),
                format!("{name:?} has a value only in {place}."),
            ))
        };
        match reference {
            Reference::Variable(name) => {
                self.need(Some(lookup(&members.variables, &name, "input variable")?))
            }
            Reference::Local(name) => {
                self.need(Some(lookup(&members.locals, &name, "local value")?))
            }
            Reference::Resource(name) => self.refer_resource(module, &name, traversal, used)?,
            Reference::Module(name) => self.refer_module(module, name, traversal)?,
            Reference::List(name) => {
                let missing = || {
                    Diagnostic::error(
                        "Reference to undeclared list",
                        format!("No query file declares list.{name}."),
                    )
                };
                let found = if self.scope.is_root() {
                    self.graph.index.lists.get(&name)
                } else {
                    None
                };
                self.need(Some(*found.ok_or_else(missing)?));
            }
            Reference::Caller if !context.caller => {
                return misplaced("caller", "the config of an action");
            }
            Reference::CountIndex if !context.count => {
                return misplaced("count", "a block that sets `count`");
            }
            Reference::EachKey | Reference::EachValue if !context.each => {
                return misplaced("each", "a block that sets `for_each`");
            }
            Reference::SelfObject if !context.own => {
                return misplaced("self", "provisioners, connections and postconditions");
            }
            _ => {}
        }
        Ok(())
    }

    fn resource(&self, name: &ResourceName) -> Option<NodeId> {
        self.graph.resource(&ConfigResource {
            module: self.scope.clone(),
            name: name.clone(),
        })
    }

    fn refer_resource(
        &mut self,
        module: &Module,
        name: &ResourceName,
        traversal: Traversal,
        used: usize,
    ) -> Result<(), Diagnostic> {
        let (Some(id), Some(block)) = (self.resource(name), module.resources.get(name)) else {
            let names: Vec<String> = module.resources.keys().map(ToString::to_string).collect();
            let error = Diagnostic::error(
                "Reference to undeclared resource",
                format!("This module declares no {name}."),
            );
            let as_data = ResourceName {
                mode: Mode::Data,
                ..name.clone()
            };
            let wanted = if module.resources.contains_key(&as_data) {
                &as_data
            } else {
                name
            };
            return Err(error.suggesting(&wanted.to_string(), names.iter().map(String::as_str)));
        };
        let in_own_check = matches!(&self.node.kind, NodeKind::Check(check) if block.check.as_ref() == Some(&check.name));
        if block.check.is_some() && !in_own_check && id != self.node.id {
            let detail =
                format!("{name} is nested in a check block, and only that block can use it.");
            return Err(Diagnostic::error("Reference to scoped resource", detail));
        }
        match (traversal.steps.get(used), &block.repetition) {
            (Some(Step::Attr(_)), Repetition::Count(_) | Repetition::ForEach(_)) => {
                let detail = format!(
                    "{name} has count or for_each, so its attributes belong to an instance, as in {name}[KEY]."
                );
                return Err(Diagnostic::error("Missing resource instance key", detail));
            }
            (Some(Step::Index(_)), Repetition::Single) => {
                let detail = format!("{name} has neither count nor for_each, so it takes no key.");
                return Err(Diagnostic::error(
                    "Unexpected resource instance key",
                    detail,
                ));
            }
            _ => {}
        }
        self.needs.push((id, self.subscripts.of(&traversal)));
        self.references.push((id, traversal));
        Ok(())
    }

    /// One named output needs that output alone. Anything else needs the whole module.
    fn refer_module(
        &mut self,
        module: &Module,
        name: Str,
        traversal: Traversal,
    ) -> Result<(), Diagnostic> {
        let (Some(call), Some(child)) = (
            module.calls.get(&name),
            self.graph
                .index
                .modules
                .get(&self.scope.child(name.clone())),
        ) else {
            return Err(undeclared(&name, "module call", module.calls.keys()));
        };
        let output = match (call.repetition.is_single(), traversal.steps.as_slice()) {
            (true, [_, Step::Attr(output), ..])
            | (false, [_, Step::Index(_), Step::Attr(output), ..]) => child.outputs.get(output),
            _ => None,
        };
        self.needs.extend(
            output
                .copied()
                .or(child.close)
                .map(|id| (id, self.subscripts.of(&traversal))),
        );
        self.references.extend(output.map(|id| (*id, traversal)));
        Ok(())
    }
}

fn names_a_part(traversal: &Traversal) -> bool {
    let Ok((reference, used)) =
        Reference::parse(&traversal.root, &traversal.steps, &traversal.span)
    else {
        return false;
    };
    !matches!(
        (reference, traversal.steps.get(used..).unwrap_or_default()),
        (_, [])
            | (Reference::Resource(_), [Step::Index(_)])
            | (Reference::Module(_), [_] | [Step::Index(_), Step::Attr(_)])
    )
}

fn in_conditions(conditions: &[Condition]) -> impl Iterator<Item = Traversal> {
    conditions
        .iter()
        .flat_map(Condition::expressions)
        .flat_map(Expr::traversals)
}

fn lookup(nodes: &HashMap<Str, NodeId>, name: &str, what: &str) -> Result<NodeId, Diagnostic> {
    nodes
        .get(name)
        .copied()
        .ok_or_else(|| undeclared(name, what, nodes.keys()))
}

fn undeclared<'a>(name: &str, what: &str, known: impl Iterator<Item = &'a Str>) -> Diagnostic {
    let mut known: Vec<&str> = known.map(|name| &**name).collect();
    known.sort_unstable();
    Diagnostic::error(
        format!("Reference to undeclared {what}"),
        format!("This module declares no {what} named {name:?}."),
    )
    .suggesting(name, known)
}
