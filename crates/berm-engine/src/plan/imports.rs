//! Takes existing objects into the prior state, so that they are planned like any other.

use super::context::PlanContext;
use super::prior_state::PriorState;
use super::read::read_remote;
use crate::Outcome;
use crate::eval::{Each, Expansion, Frame, InstanceScope, Walk};
use crate::resource_context::ResourceContext;
use berm_address::{InstanceKey, Part, ResourceInstance, Target};
use berm_config::{Import, ImportSelector, PatternStep, instance_key};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_lang::evaluate;
use berm_plan::{Importing, Operation, PlanMode};
use berm_provider::ImportTarget;
use berm_state::{Object, Slot};
use berm_syntax::Expr;
use berm_value::{Marks, Type, Value, View, convert};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

pub(super) type Wanted = HashMap<ResourceInstance, WantedImport>;

/// A shorter part of a secret id is too likely to turn up by chance.
const MIN_SECRET_BYTES: usize = 4;

pub(super) struct WantedImport {
    pub importing: Importing,
    /// The id or the identity, with its marks.
    pub selector: Value,
}

impl WantedImport {
    pub fn is_secret(&self) -> bool {
        self.selector.deep_marks().is_secret()
    }

    /// The imported object, hidden wherever it repeats a secret id or a part of one.
    fn hide_in(&self, value: &Value) -> Value {
        if !self.is_secret() {
            return value.clone();
        }
        let Some(text) = value.as_str() else {
            return value.map_children(|child| self.hide_in(child));
        };
        let fields = self.selector.children().map(|(_, field)| field);
        let mut secrets = fields.chain([&self.selector]).filter_map(Value::as_str);
        let holds = |whole: &str, part: &str| {
            whole == part || part.len() >= MIN_SECRET_BYTES && whole.contains(part)
        };
        if secrets.any(|secret| holds(text, secret) || holds(secret, text)) {
            value.with_marks(Marks::HIDDEN)
        } else {
            value.clone()
        }
    }
}

pub(super) struct Importer<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    prior: &'a PriorState,
    imported: RefCell<HashSet<Slot>>,
}

impl<'a> Importer<'a> {
    pub fn new(context: &'a PlanContext<'a>, prior: &'a PriorState) -> Self {
        Self {
            walk: context.walk,
            context,
            prior,
            imported: RefCell::default(),
        }
    }

    /// The imports into one block, which must already be expanded.
    pub fn wanted_imports(&self, resource: &ResourceContext) -> Outcome<Wanted> {
        let block = self.walk.require(
            resource.declared_node()?.resource(),
            "an import has no resource block",
        )?;
        let mut wanted = Wanted::new();
        for (address, id) in self
            .context
            .options
            .imports
            .iter()
            .filter(|(address, _)| address.config() == block)
        {
            self.walk.ok(self.check_declared(address))?;
            wanted.insert(
                address.clone(),
                WantedImport {
                    importing: Importing::Id(id.clone()),
                    selector: Value::string(id),
                },
            );
        }
        if self.context.options.mode != PlanMode::Normal {
            return Ok(wanted);
        }
        for (module, import) in self.walk.engine.config.imports_into(&block) {
            for frame in self.walk.frames(&module) {
                for each in import_instances(self.walk, import, &frame)? {
                    let scope = self.walk.scope(&frame, &each);
                    let mut address = self.walk.ok(destination(import, &scope))?;
                    address.resource.module = frame.address.join(&address.resource.module);
                    self.walk.ok(self
                        .check_declared(&address)
                        .map_err(|error| error.at(&import.to.span)))?;
                    if wanted
                        .insert(
                            address.clone(),
                            self.walk.ok(selector(resource, import, &scope))?,
                        )
                        .is_some()
                    {
                        let error = Diagnostic::error(
                            "Duplicate import configuration",
                            format!("{address} is imported twice."),
                        );
                        return Err(self.walk.fail(error.at(&import.span)));
                    }
                }
            }
        }
        Ok(wanted)
    }

    fn check_declared(&self, address: &ResourceInstance) -> Result<(), Diagnostic> {
        if self.walk.root.declares_instance(address) {
            return Ok(());
        }
        Err(Diagnostic::error(
            "Configuration for import target does not exist",
            format!("The configuration declares no {address}."),
        ))
    }

    /// Does nothing if the instance is already stored. What is sensitive in `config` is so in the imported object.
    pub async fn import<'w>(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        wanted: &'w Wanted,
        config: Option<&Value>,
    ) -> Outcome<Option<&'w WantedImport>> {
        let Some(wanted) = wanted.get(&slot.address) else {
            return Ok(None);
        };
        // An import never overwrites a stored object. An instance that is planned twice, as in a cycle, must still show
        // its own import.
        if self.prior.is_refreshed(slot) {
            return Ok(self.imported.borrow().contains(slot).then_some(wanted));
        }
        let (target, shown) = match &wanted.importing {
            Importing::Id(id) => (
                ImportTarget::Id(id),
                Some(Value::object([("id".into(), wanted.selector.clone())])),
            ),
            Importing::Identity(identity) => (ImportTarget::Identity(identity), None),
        };
        let progress = resource.begin(slot, Operation::PrepareImport, shown.as_ref());
        let found = resource.answer(
            slot,
            &[&wanted.selector],
            resource
                .provider(slot)?
                .import(resource.kind(), target)
                .await,
        )?;
        progress.finish(shown.as_ref());
        let mut own = found
            .into_iter()
            .filter(|imported| imported.type_name == resource.kind())
            .map(|imported| imported.object);
        // Of several objects, any choice could put the wrong one under management.
        let (Some(mut object), None) = (own.next(), own.next()) else {
            return Err(resource.fail(
                slot,
                "Import did not find one object",
                "The provider gave no object of this type, or several.",
            ));
        };
        object.value =
            wanted.hide_in(&resource.mark_like(&object.value, config.unwrap_or(&object.value)));
        // The provider's import may give no more than the id, and need not check that the object exists.
        let mut object = read_remote(resource, slot, &object).await?;
        // Again, since the read may repeat a secret id in attributes that the import left empty.
        object.value = wanted.hide_in(&object.value);
        if object.value.is_null() {
            let detail = "The provider has no such object. Check the id, and the account and region that the provider uses.";
            return Err(resource.fail(slot, "Cannot import non-existent remote object", detail));
        }
        self.prior.keep(resource, slot, object, Object::default())?;
        self.imported.borrow_mut().insert(slot.clone());
        Ok(Some(wanted))
    }
}

/// The value of an expression that the plan must know and store, and that may have none of the marks `refused`.
fn plain(
    expr: &Expr,
    scope: &InstanceScope,
    what: &str,
    refused: Marks,
) -> Result<Value, Diagnostics> {
    let value = evaluate(expr, scope)?;
    let problem = if !value.is_wholly_known() {
        "is known only after apply"
    } else if value.is_null() {
        "is null"
    } else if value.deep_marks().is_ephemeral() {
        "is ephemeral"
    } else if value.deep_marks().intersects(refused) {
        "is sensitive"
    } else {
        return Ok(value);
    };
    Err(Diagnostic::error(
        format!("Invalid import {what}"),
        format!("The {what} {problem}."),
    )
    .at(&expr.span)
    .into())
}

pub(super) fn destination(
    import: &Import,
    scope: &InstanceScope,
) -> Result<ResourceInstance, Diagnostics> {
    let invalid = || {
        Diagnostic::error(
            "Invalid import address",
            "A key is a string or a whole number.",
        )
        .at(&import.to.span)
    };
    let part = |step: &PatternStep| -> Result<Part, Diagnostics> {
        Ok(match step {
            PatternStep::Name(name) => Part::Name(name.clone()),
            PatternStep::Key(expr) => Part::Key(
                instance_key(&plain(expr, scope, "key", Marks::SENSITIVE)?).ok_or_else(invalid)?,
            ),
        })
    };
    let parts = import
        .to
        .steps
        .iter()
        .map(part)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Target::from_parts(&parts)
        .ok()
        .and_then(Target::into_instance)
        .ok_or_else(invalid)?)
}

pub(super) fn selector(
    resource: &ResourceContext,
    import: &Import,
    scope: &InstanceScope,
) -> Result<WantedImport, Diagnostics> {
    match &import.selector {
        ImportSelector::Id(expr) => {
            let invalid = || {
                Diagnostic::error(
                    "Invalid import id",
                    "The id must be a string that is not empty.",
                )
                .at(&expr.span)
            };
            let selector = convert(&plain(expr, scope, "id", Marks::NONE)?, &Type::String)
                .map_err(|_| invalid())?;
            let id = selector
                .as_str()
                .filter(|id| !id.is_empty())
                .ok_or_else(invalid)?;
            Ok(WantedImport {
                importing: Importing::Id(id.to_owned()),
                selector,
            })
        }
        ImportSelector::Identity(expr) => {
            let schema = resource
                .schema
                .identity
                .as_ref()
                .map(|identity| identity.block.clone())
                .unwrap_or_default();
            let invalid = |error| {
                Diagnostic::error("Invalid import identity", format!("{error}.")).at(&expr.span)
            };
            let selector = schema
                .coerce(&plain(expr, scope, "identity", Marks::NONE)?)
                .map_err(invalid)?;
            Ok(WantedImport {
                importing: Importing::Identity(selector.unmarked_deep()),
                selector,
            })
        }
    }
}

/// Unlike a resource, an import may also repeat over a list.
pub(super) fn import_instances(walk: &Walk, import: &Import, frame: &Frame) -> Outcome<Vec<Each>> {
    let Some(expr) = &import.for_each else {
        return Ok(Expansion::Single.instances());
    };
    let collection = walk.ok(evaluate(expr, &walk.scope(frame, Each::NONE)))?;
    let each = |(key, value): (InstanceKey, &Value)| Each {
        key,
        value: Some(value.with_marks(collection.marks())),
    };
    match collection.view() {
        View::Set(items) if items.iter().all(|item| item.as_str().is_some()) => {}
        View::List(items) | View::Tuple(items) | View::Set(items)
            if collection.is_wholly_known() =>
        {
            return Ok((0..).map(InstanceKey::Int).zip(items).map(each).collect());
        }
        _ => {}
    }
    Ok(walk.expander.expand_now(expr, frame)?.instances())
}
