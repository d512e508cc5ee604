//! Follows an argument back through locals, variables and module outputs, to all that could have changed it.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use berm_address::{InstanceKey, Mode, ModuleInstance, Resource, ResourceName};
use berm_config::{Config, Reference, Repetition};
use berm_diagnostic::Span;
use berm_syntax::{Expr, ExprKind, Visitor};
use berm_value::Str;

use crate::changed::{Changes, Named, Seen};
use crate::uses::{Argument, Select, Use};

/// These bounds keep the work in step with the configuration. Past them, an answer is less exact.
const MAX_LEADS: usize = 32;
pub(crate) const MAX_PATH: usize = 5;
const MAX_DEPTH: usize = 1000;

const VOLATILE: [&str; 4] = ["timestamp", "plantimestamp", "uuid", "bcrypt"];

#[derive(Clone)]
pub(crate) enum Source {
    /// With the name of the resource.
    Changed(Rc<Seen>, Rc<str>),
    /// Something whose earlier value is stored nowhere.
    Suspect(Rc<str>),
    /// A function that gives a new result each time.
    Volatile(Rc<str>),
}

#[derive(Clone)]
pub(crate) struct Lead {
    pub source: Source,
    /// The first hop on the way to it.
    pub trail: Option<usize>,
    /// False if the source may feed another part of a value than the one that is used.
    pub is_sure: bool,
}

/// A local, variable or output that passes a value on, or the suspect at which a trail ends.
pub(crate) struct Hop {
    pub name: Rc<str>,
    pub place: Span,
    pub next: Option<usize>,
}

/// Where an expression is evaluated. A module instance that lacks a key stands for all of them.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    pub module: ModuleInstance,
    pub own: InstanceKey,
    pub repetition: Repetition,
}

impl Scope {
    pub fn of(module: &ModuleInstance) -> Scope {
        Scope {
            module: module.clone(),
            ..Scope::default()
        }
    }

    fn qualified(&self, name: impl std::fmt::Display) -> Rc<str> {
        if self.module.is_root() {
            name.to_string().into()
        } else {
            format!("{}.{name}", self.module).into()
        }
    }
}

type Question = (*const ExprKind, ModuleInstance, InstanceKey, Vec<Select>);

/// The fields of an object that is written out. `None` if a key is computed.
type Fields = Option<HashMap<Select, Expr>>;

pub(crate) struct Tracer<'a> {
    pub config: &'a Config,
    pub changes: Changes<'a>,
    pub hops: Vec<Hop>,
    /// Each keeps its expression, so that no other takes that address.
    answers: HashMap<Question, (Expr, Vec<Lead>)>,
    fields: HashMap<*const ExprKind, (Expr, Fields)>,
    depth: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(config: &'a Config, changes: Changes<'a>) -> Self {
        Self {
            config,
            changes,
            hops: Vec::new(),
            answers: HashMap::new(),
            fields: HashMap::new(),
            depth: 0,
        }
    }

    /// The leads of the part of an argument at `path`.
    pub fn argument(&mut self, argument: &Argument, scope: &Scope, path: &[Select]) -> Vec<Lead> {
        let inner = match (argument, path) {
            (Argument::Attribute(attribute), _) => {
                return self.follow(&attribute.expr, scope, path);
            }
            (Argument::Blocks(blocks), [_, name, rest @ ..]) => match blocks.as_slice() {
                [only] if &*only.kind != "dynamic" => {
                    name.name().and_then(|name| Argument::of(&only.body, name))
                }
                _ => None,
            }
            .map(|inner| (inner, rest)),
            _ => None,
        };
        match inner {
            Some((inner, rest)) => self.argument(&inner, scope, rest),
            None => self.whole(&|visit| argument.walk(visit), scope),
        }
    }

    pub fn follow(&mut self, expr: &Expr, scope: &Scope, path: &[Select]) -> Vec<Lead> {
        let question = (
            Arc::as_ptr(&expr.kind),
            scope.module.clone(),
            scope.own.clone(),
            path.to_vec(),
        );
        if let Some((_, leads)) = self.answers.get(&question) {
            return leads.clone();
        }
        if self.depth >= MAX_DEPTH {
            return self.suspect("a value further back".into(), &expr.span);
        }
        self.depth += 1;
        let leads = self.narrow(expr, scope, path);
        self.depth -= 1;
        self.answers.insert(question, (expr.clone(), leads.clone()));
        leads
    }

    fn narrow(&mut self, expr: &Expr, scope: &Scope, path: &[Select]) -> Vec<Lead> {
        if let Some(mut used) =
            Use::of(expr, &scope.own).filter(|used| !used.path.contains(&Select::Any))
        {
            used.path.extend_from_slice(path);
            return self.reference(used, scope);
        }
        let Some((first, rest)) = path.split_first() else {
            return self.whole(&|visit| expr.walk(visit), scope);
        };
        match (&*expr.kind, self.element(expr, first)) {
            (_, Some(element)) => self.follow(&element, scope, rest),
            (ExprKind::Group(inner), _) => self.follow(inner, scope, path),
            (ExprKind::Conditional(condition, yes, no), _) => merged(
                [(yes, path), (no, path), (condition, &[])]
                    .map(|(expr, path)| self.follow(expr, scope, path))
                    .concat(),
            ),
            _ => unsure(self.follow(expr, scope, &[])),
        }
    }

    /// The expression of one element of a tuple or object that is written out.
    fn element(&mut self, expr: &Expr, select: &Select) -> Option<Expr> {
        let pairs = match &*expr.kind {
            ExprKind::Tuple(items) => return items.get(select.position()?).cloned(),
            ExprKind::Object(pairs) | ExprKind::JsonObject(pairs) => pairs,
            _ => return None,
        };
        let field = |(key, value): &(Expr, Expr)| {
            Some((
                Select::named(&berm_lang::constant(key).ok()?.as_str()?.into()),
                value.clone(),
            ))
        };
        let index = || (expr.clone(), pairs.iter().map(field).collect());
        self.fields
            .entry(Arc::as_ptr(&expr.kind))
            .or_insert_with(index)
            .1
            .as_ref()?
            .get(select)
            .cloned()
    }

    fn whole(&mut self, walk: &dyn Fn(&mut Visitor), scope: &Scope) -> Vec<Lead> {
        let mut leads = Vec::new();
        for used in Use::all(walk, &scope.own) {
            leads.extend(self.reference(used, scope));
        }
        walk(&mut |expr, _| {
            let ExprKind::Call(call) = &*expr.kind else {
                return;
            };
            let name = call.name.trim_start_matches("core::");
            if VOLATILE.contains(&name) {
                leads.push(Lead {
                    source: Source::Volatile(name.into()),
                    trail: None,
                    is_sure: true,
                });
            } else if name.starts_with("file") || name == "templatefile" {
                leads.extend(self.suspect(format!("what {name}() reads").into(), &call.name_span));
            }
        });
        merged(leads)
    }

    pub fn reference(
        &mut self,
        Use {
            reference,
            mut path,
            span,
        }: Use,
        scope: &Scope,
    ) -> Vec<Lead> {
        if path.len() > MAX_PATH {
            path.truncate(MAX_PATH);
            return unsure(self.reference(
                Use {
                    reference,
                    path,
                    span,
                },
                scope,
            ));
        }
        let Some(module) = self.config.module(&scope.module.path()) else {
            return Vec::new();
        };
        match (reference, &scope.repetition) {
            (Reference::Local(name), _) => {
                module.locals.get(&name).map_or_else(Vec::new, |local| {
                    let leads = self.follow(&local.value, &Scope::of(&scope.module), &path);
                    self.by_way_of(
                        scope.qualified(format_args!("local.{name}")),
                        &local.span,
                        leads,
                    )
                })
            }
            (Reference::Variable(name), _) if scope.module.is_root() => {
                let place = module
                    .variables
                    .get(&name)
                    .map_or(&span, |variable| &variable.span);
                self.suspect(format!("var.{name}").into(), place)
            }
            (Reference::Variable(name), _) => self.passed(&name, scope, &path).unwrap_or_default(),
            (Reference::Module(name), _) => self.outputs(name, scope, &path).unwrap_or_default(),
            (Reference::Resource(name), _) => self.resource(name, scope, &path).unwrap_or_default(),
            (Reference::EachValue, Repetition::ForEach(collection)) => {
                path.insert(0, Select::of_key(&scope.own));
                self.follow(collection, &Scope::of(&scope.module), &path)
            }
            (Reference::PathCwd, _) => self.suspect("path.cwd".into(), &span),
            _ => Vec::new(),
        }
    }

    /// A variable of a module that is called.
    fn passed(&mut self, name: &Str, scope: &Scope, path: &[Select]) -> Option<Vec<Lead>> {
        let call = self.config.call(&scope.module.path())?;
        let argument = call.arguments.get(name)?;
        let (_, own) = scope.module.steps().last()?;
        let caller = Scope {
            module: scope.module.parent()?,
            own: own.clone(),
            repetition: call.repetition.clone(),
        };
        let leads = self.follow(&argument.expr, &caller, path);
        Some(self.by_way_of(
            scope.qualified(format_args!("var.{name}")),
            &argument.span,
            leads,
        ))
    }

    fn outputs(&mut self, name: Str, scope: &Scope, path: &[Select]) -> Option<Vec<Lead>> {
        let child = scope.module.path().child(name.clone());
        let (key, path) = split_key(&self.config.call(&child)?.repetition, path);
        let inside = Scope::of(&scope.module.child(name, key.unwrap_or_default()));
        let all = &self.config.module(&child)?.outputs;
        let (outputs, rest) = match path
            .split_first()
            .and_then(|(first, rest)| Some((first.name()?, rest)))
        {
            Some((name, rest)) => (vec![all.get(name)?], rest),
            None => (all.values().collect(), [].as_slice()),
        };
        let each = outputs.into_iter().flat_map(|output| {
            let leads = self.follow(&output.value, &inside, rest);
            self.by_way_of(inside.qualified(&output.name), &output.value.span, leads)
        });
        Some(merged(each.collect()))
    }

    fn resource(
        &mut self,
        name: ResourceName,
        scope: &Scope,
        path: &[Select],
    ) -> Option<Vec<Lead>> {
        let block = self
            .config
            .module(&scope.module.path())?
            .resources
            .get(&name)?;
        let (key, path) = split_key(&block.repetition, path);
        let resource = Resource {
            module: scope.module.clone(),
            name,
        };
        let label: Rc<str> = resource.to_string().into();
        let named = match key {
            _ if self.lacks_a_key(&scope.module) => Named::Block(resource.config()),
            Some(key) => Named::Instance(resource.instance(key)),
            None => Named::Resource(resource),
        };
        Some(match self.changes.seen(named, path) {
            Some(seen) => vec![Lead {
                source: Source::Changed(seen, label),
                trail: None,
                is_sure: true,
            }],
            None if block.name.mode == Mode::Managed => Vec::new(),
            None => self.suspect(label, &block.span),
        })
    }

    fn lacks_a_key(&self, module: &ModuleInstance) -> bool {
        std::iter::successors(Some(module.clone()), ModuleInstance::parent).any(|module| {
            module.steps().last().is_some_and(|(_, key)| key.is_none())
                && self
                    .config
                    .call(&module.path())
                    .is_some_and(|call| call.repetition.expr().is_some())
        })
    }

    fn suspect(&mut self, name: Rc<str>, place: &Span) -> Vec<Lead> {
        self.by_way_of(
            name.clone(),
            place,
            vec![Lead {
                source: Source::Suspect(name),
                trail: None,
                is_sure: true,
            }],
        )
    }

    fn by_way_of(&mut self, name: Rc<str>, place: &Span, mut leads: Vec<Lead>) -> Vec<Lead> {
        for lead in &mut leads {
            self.hops.push(Hop {
                name: name.clone(),
                place: place.clone(),
                next: lead.trail,
            });
            lead.trail = Some(self.hops.len() - 1);
        }
        leads
    }
}

/// The instance key that a path starts with, or `None` if it could be any, and the path within that instance.
fn split_key<'p>(
    repetition: &Repetition,
    path: &'p [Select],
) -> (Option<InstanceKey>, &'p [Select]) {
    match (repetition.expr(), path) {
        (None, [Select::Any, rest @ ..] | rest) => (Some(InstanceKey::None), rest),
        (Some(_), [Select::Key(key), rest @ ..]) => (Some(key.clone()), rest),
        (Some(_), [Select::Any, rest @ ..] | rest) => (None, rest),
    }
}

fn unsure(leads: Vec<Lead>) -> Vec<Lead> {
    leads
        .into_iter()
        .map(|lead| Lead {
            is_sure: false,
            ..lead
        })
        .collect()
}

/// The leads without repeats, and with a bounded number of each kind.
fn merged(leads: Vec<Lead>) -> Vec<Lead> {
    let mut seen = std::collections::HashSet::new();
    let mut counts = HashMap::new();
    let keep = |lead: &Lead| {
        let identity = match &lead.source {
            Source::Changed(changes, _) => (Rc::as_ptr(changes), None),
            Source::Suspect(name) | Source::Volatile(name) => {
                (std::ptr::null(), Some(name.clone()))
            }
        };
        let count = counts
            .entry(std::mem::discriminant(&lead.source))
            .or_insert(0);
        let is_kept = *count < MAX_LEADS && seen.insert(identity);
        *count += usize::from(is_kept);
        is_kept
    };
    leads.into_iter().filter(keep).collect()
}
