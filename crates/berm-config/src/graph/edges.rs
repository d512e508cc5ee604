//! Turns each reference into an edge, or into an error if it names nothing.

use super::rings::{Late, LateArguments};
use super::subscripts::{Subscript, Subscripts};
use super::{Graph, Node, NodeId, NodeKind};
use crate::{
    ActionReference, Condition, Config, Import, Module, ModuleCall, Reference, Repetition,
    ResourceBlock, Variable,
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

    /// The same context, in which `self` has a meaning too.
    fn with_self(self) -> Self {
        Self { own: true, ..self }
    }
}

/// The edges of one node, as its references give them.
#[derive(Default)]
struct Found {
    /// One entry for each reference, with the key that it names, if any.
    needs: Vec<(NodeId, Option<Subscript>)>,
    guards: Vec<NodeId>,
    references: Vec<(NodeId, Traversal)>,
    inputs: Vec<(NodeId, Traversal)>,
    declared: Vec<NodeId>,
    import_needs: Vec<NodeId>,
}

impl Found {
    fn store_in(self, node: &mut Node) {
        let mut keys: BTreeMap<NodeId, Vec<Option<Subscript>>> = BTreeMap::new();
        for (id, key) in self.needs {
            keys.entry(id).or_default().push(key);
        }
        for (id, keys) in keys {
            node.needs.push(id);
            // One reference without a key may use every instance.
            let Some(keys) = keys.into_iter().collect::<Option<Vec<_>>>() else {
                continue;
            };
            if let Some(constants) = keys.iter().map(Subscript::constant).collect() {
                node.keyed_needs.insert(id, constants);
            }
            node.subscripts.insert(id, keys);
        }
        for id in &self.declared {
            node.subscripts.remove(id);
        }
        node.guards = self.guards;
        node.references = self.references;
        node.inputs = self.inputs;
        node.declared = self.declared;
        node.import_needs = self.import_needs;
    }
}

/// Gathers the edges of one node.
struct Edges<'a> {
    graph: &'a Graph,
    config: &'a Config,
    node: &'a Node,
    /// Where names are looked up: the node's module, or the one that calls it.
    scope: ModulePath,
    subscripts: Subscripts,
    found: Found,
    late: Late,
    diagnostics: &'a mut Diagnostics,
}

/// Gives each node its edges. Returns, for each, what it needs only for arguments that can wait.
pub(super) fn add_edges(
    graph: &mut Graph,
    config: &Config,
    extra_providers: &BTreeSet<ProviderConfig>,
    late: LateArguments,
    diagnostics: &mut Diagnostics,
) -> Vec<Late> {
    let mut imports: HashMap<ConfigResource, Vec<(&ModulePath, &Import)>> = HashMap::new();
    for (path, import, target) in config.imports() {
        imports.entry(target).or_default().push((path, import));
    }
    let mut found = Vec::with_capacity(graph.nodes.len());
    let mut all_late = Vec::new();

    let used_providers = graph.used_providers();
    for node in &graph.nodes {
        // A provider block that nothing uses is never evaluated, so its references may lead nowhere.
        let is_unused = matches!(&node.kind, NodeKind::Provider(address)
            if !used_providers.contains(address) && !extra_providers.contains(address));
        let mut unreported = Diagnostics::new();
        let diagnostics = if is_unused {
            &mut unreported
        } else {
            &mut *diagnostics
        };
        let late = match node.block() {
            Some(block) => Late::of(block, late(&block.name)),
            None => Late::default(),
        };
        let mut edges = Edges {
            graph,
            config,
            node,
            scope: node.module.clone(),
            subscripts: Subscripts::default(),
            found: Found::default(),
            late,
            diagnostics,
        };
        edges.gather();
        if let Some(imports) = node.resource().and_then(|address| imports.get(&address)) {
            edges.found.import_needs = edges.gather_imports(imports);
        }
        edges.add_late_needs();
        found.push(edges.found);
        all_late.push(edges.late);
    }
    for (node, found) in graph.nodes.iter_mut().zip(found) {
        found.store_in(node);
    }
    close_modules(graph);
    all_late
}

/// Has the node that closes a module wait for everything in it.
fn close_modules(graph: &mut Graph) {
    let closing = |node: &Node| {
        let module = match node.kind {
            NodeKind::Close => node.module.parent()?.0,
            _ => node.module.clone(),
        };
        Some((graph.index.modules.get(&module)?.close?, node.id))
    };
    let edges: Vec<_> = graph.nodes.iter().filter_map(closing).collect();
    for (close, member) in edges {
        if let Some(close) = graph.nodes.get_mut(close.index()) {
            close.needs.push(member);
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
                    if let Some(for_each) = block.repetition.expr() {
                        self.refer_all(for_each.traversals(), plain);
                    }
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
            NodeKind::Variable(variable) => self.gather_variable(variable),
        }
        self.need_expansion(&node.module);
    }

    fn gather_variable(&mut self, variable: &Variable) {
        let node = self.node;
        self.refer_all(in_conditions(&variable.validations), Context::default());
        // A validation reads its own variable, which is no cycle.
        self.found.needs.retain(|(id, _)| *id != node.id);
        if let Some(call) = self.config.call(&node.module)
            && let Some((caller, _)) = node.module.parent()
        {
            self.scope = caller;
            if let Some(argument) = call.arguments.get(&variable.name) {
                self.take_input(&argument.expr, Context::of(&call.repetition));
            }
        }
    }

    /// Adds the needs of the arguments that can wait. One that another argument shares cannot wait.
    fn add_late_needs(&mut self) {
        let needs = &mut self.found.needs;
        self.late
            .needs
            .retain(|late| !needs.iter().any(|(early, _)| early == late));
        needs.extend(self.late.needs.iter().map(|id| (*id, None)));
    }

    /// Adds what the `import` blocks refer to. Gives the nodes that the block would not need without them.
    fn gather_imports(&mut self, imports: &[(&ModulePath, &Import)]) -> Vec<NodeId> {
        let own: BTreeSet<NodeId> = self
            .found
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
        let all: BTreeSet<NodeId> = self.found.needs.iter().map(|(id, _)| *id).collect();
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
        let lifecycle = &block.lifecycle;
        // These come first, so that the needs so far are exactly the guards.
        if let Some(expr) = &lifecycle.prevent_destroy {
            self.refer_all(expr.traversals(), Context::default());
        }
        self.found.guards = self.found.needs.iter().map(|(id, _)| *id).collect();
        self.take_repetition(&block.repetition, lifecycle.enabled.as_ref());
        self.gather_arguments(block, context);
        if let Some(key) = &block.provider_key {
            self.refer_all(key.traversals(), context);
        }
        self.refer_all(in_conditions(&lifecycle.preconditions), context);
        self.refer_all(
            in_conditions(&lifecycle.postconditions),
            context.with_self(),
        );
        for trigger in &lifecycle.replace_triggered_by {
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
        // Only what follows may name the resource itself.
        self.refuse_self_references();
        for provisioner in &block.provisioners {
            self.refer_all(provisioner.traversals(), context.with_self());
        }
        for trigger in &lifecycle.action_triggers {
            let traversals = trigger.expressions().flat_map(Expr::traversals);
            self.refer_all(traversals, context.with_self());
            for action in &trigger.actions {
                if let Err(error) = self.check_action(action) {
                    self.diagnostics.push(error.at(&action.span));
                }
            }
        }
        self.found.needs.retain(|(id, _)| *id != self.node.id);
        self.need(self.graph.provider(provider));
    }

    /// Adds what the arguments of a resource refer to, and keeps apart what only those that can wait need.
    fn gather_arguments(&mut self, block: &ResourceBlock, context: Context) {
        block
            .body
            .walk(&mut |expr, bound| self.subscripts.visit(expr, bound));
        let traversals = block.body.traversals().into_iter();
        let (late, early): (Vec<_>, Vec<_>) =
            traversals.partition(|used| self.late.references.contains(&used.span));
        let before = self.found.needs.len();
        self.take_inputs(late, context);
        let late_needs = self.found.needs.drain(before..);
        self.late.needs.extend(late_needs.map(|(id, _)| id));
        self.take_inputs(early, context);
    }

    fn refuse_self_references(&mut self) {
        for (id, used) in &self.found.references {
            // An argument that can wait is written once the object has its id.
            if *id == self.node.id && !self.late.references.contains(&used.span) {
                let detail = format!("The configuration of {} cannot refer to itself.", self.node);
                let error = Diagnostic::error("Self-referential block", detail);
                self.diagnostics.push(error.at(&used.span));
            }
        }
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
        self.found.needs.extend(id.map(|id| (id, None)));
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
        let before = self.found.needs.len();
        self.refer_all(traversals.iter().cloned(), Context::default());
        self.found
            .declared
            .extend(self.found.needs.iter().skip(before).map(|(id, _)| *id));
    }

    fn take_repetition(&mut self, repetition: &Repetition, enabled: Option<&Expr>) {
        if let Repetition::ForEach(expr) = repetition {
            self.subscripts.visit_for_each(expr);
        }
        for expr in repetition.expr().into_iter().chain(enabled) {
            self.take_input(expr, Context::default());
        }
    }

    fn take_input(&mut self, expr: &Expr, context: Context) {
        expr.walk(&mut |expr, bound| self.subscripts.visit(expr, bound));
        self.take_inputs(expr.traversals(), context);
    }

    /// Refers to what the node's own value is made from.
    fn take_inputs(&mut self, traversals: impl IntoIterator<Item = Traversal>, context: Context) {
        for traversal in traversals {
            let before = self.found.needs.len();
            self.refer_all([traversal.clone()], context);
            self.found
                .inputs
                .extend(self.found.needs.get(before).map(|(id, _)| (*id, traversal)));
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
        self.found.needs.push((id, self.subscripts.of(&traversal)));
        self.found.references.push((id, traversal));
        Ok(())
    }

    /// Adds a reference to a module. One named output needs that output alone. Anything else needs the whole module.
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
        self.found.needs.extend(
            output
                .copied()
                .or(child.close)
                .map(|id| (id, self.subscripts.of(&traversal))),
        );
        self.found
            .references
            .extend(output.map(|id| (*id, traversal)));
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
