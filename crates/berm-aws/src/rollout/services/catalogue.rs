//! The shared objects of a plan, before it and after it, by the ARNs and names that their users know them by.

use super::statements::statements;
use crate::fields::text;
use crate::rollout::context::Context;
use crate::rollout::shared_kinds::{Name, POLICY, SharedKind, TARGET_GROUP, shared_kind};
use crate::rollout::temporary::{is_temporary, owner_of};
use crate::rollout::work::old_object;
use berm_address::{ProviderConfig, ResourceInstance};
use berm_plan::Change;
use berm_traffic::{Claim, Fact};
use berm_value::Value;
use std::collections::HashMap;

pub struct Object<'a> {
    pub kind: &'static SharedKind,
    /// What steps and facts call it. One that stays has the same label before and after.
    pub label: String,
    pub change: &'a Change,
    pub value: &'a Value,
}

/// The objects on one side of the plan.
#[derive(Default)]
pub struct PlanSide<'a> {
    pub objects: Vec<Object<'a>>,
    by_handle: HashMap<(&'static str, Option<&'a ProviderConfig>, &'a str), usize>,
    /// By the name in lower case.
    by_name: HashMap<String, Vec<usize>>,
    by_address: HashMap<&'a ResourceInstance, Vec<usize>>,
}

pub struct Catalogue<'a> {
    pub old: PlanSide<'a>,
    pub new: PlanSide<'a>,
}

impl<'a> Catalogue<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let mut catalogue = Self {
            old: PlanSide::default(),
            new: PlanSide::default(),
        };
        for change in context.changes(|kind| shared_kind(kind).is_some()) {
            let Some(kind) = shared_kind(change.address.kind()) else {
                continue;
            };
            if !change.before.is_null() {
                catalogue.old.add(Object {
                    kind,
                    label: old_object(change),
                    change,
                    value: &change.before,
                });
            }
            let age = if change.action.is_replace() {
                "the new "
            } else {
                ""
            };
            let is_forgotten = change.action == berm_plan::Action::Forget;
            let value = if is_forgotten {
                &change.before
            } else {
                context.after(change)
            };
            if !value.is_null() {
                catalogue.new.add(Object {
                    kind,
                    label: format!("{age}{}", change.slot()),
                    change,
                    value,
                });
            }
        }
        catalogue
    }

    pub fn leaving(&self) -> impl Iterator<Item = &Object<'a>> {
        self.old
            .objects
            .iter()
            .filter(|object| object.change.action.deletes())
    }

    pub fn arriving(&self) -> impl Iterator<Item = &Object<'a>> {
        self.new
            .objects
            .iter()
            .filter(|object| object.change.action.creates())
    }

    /// The new object that needs the name of `old`.
    pub fn namesake(&self, old: &Object) -> Option<&Object<'a>> {
        self.new
            .called(old, old.name())
            .into_iter()
            .find(|new| new.change.action.creates())
    }

    /// The stand-in with this name that a stopped rollout has made for `object`.
    pub fn old_stand_in(&self, object: &Object, name: Option<&str>) -> Option<&Object<'a>> {
        self.old
            .called(object, name)
            .into_iter()
            .find(|old| old.change.action.deletes() && is_temporary(&old.change.address))
    }
}

impl<'a> PlanSide<'a> {
    fn add(&mut self, object: Object<'a>) {
        for handle in object.handles() {
            let key = (
                object.kind.noun,
                scope(object.kind, &object.change.provider),
                handle,
            );
            self.by_handle.insert(key, self.objects.len());
        }
        if let Some(name) = object.name() {
            let namesakes = self.by_name.entry(name.to_ascii_lowercase()).or_default();
            namesakes.push(self.objects.len());
        }
        let siblings = self.by_address.entry(&object.change.address).or_default();
        siblings.push(self.objects.len());
        self.objects.push(object);
    }

    /// The objects that have this name, and are of the type and in the place of `other`.
    pub fn called(&self, other: &Object, name: Option<&str>) -> Vec<&Object<'a>> {
        let positions = name.and_then(|name| self.by_name.get(&name.to_ascii_lowercase()));
        let mut found = self.at_positions(positions);
        found.retain(|object| object.is_beside(other));
        found
    }

    /// The current object of an instance, and its deposed ones.
    pub fn of_instance(&self, address: &'a ResourceInstance) -> Vec<&Object<'a>> {
        self.at_positions(self.by_address.get(address))
    }

    fn at_positions(&self, positions: Option<&Vec<usize>>) -> Vec<&Object<'a>> {
        positions
            .into_iter()
            .flatten()
            .filter_map(|position| self.objects.get(*position))
            .collect()
    }

    pub fn find(
        &self,
        kind: &'static SharedKind,
        provider: &ProviderConfig,
        handle: &str,
    ) -> Option<&Object<'a>> {
        // The map is covariant in its keys, so it can be searched with one that lives less long than they do.
        let by_handle: &HashMap<(&str, Option<&ProviderConfig>, &str), usize> = &self.by_handle;
        self.objects
            .get(*by_handle.get(&(kind.noun, scope(kind, provider), handle))?)
    }

    /// The objects that `value` names at any depth, each once.
    pub fn named_in(
        &self,
        kind: &'static SharedKind,
        provider: &ProviderConfig,
        value: &Value,
    ) -> Vec<&Object<'a>> {
        let mut found: Vec<&Object> = value
            .as_str()
            .and_then(|text| self.find(kind, provider, text))
            .into_iter()
            .collect();
        for (_, child) in value.children() {
            found.extend(self.named_in(kind, provider, child));
        }
        found.sort_by_key(|object| &object.label);
        found.dedup_by_key(|object| &object.label);
        found
    }
}

/// A name means something only within its account, and an ARN everywhere.
fn scope<'p>(kind: &SharedKind, provider: &'p ProviderConfig) -> Option<&'p ProviderConfig> {
    kind.handles.contains(&"name").then_some(provider)
}

impl<'a> Object<'a> {
    pub fn handles(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let value = self.value;
        self.kind
            .handles
            .iter()
            .filter_map(move |attribute| text(value, attribute))
    }

    /// The object's name. `None` if AWS does not keep that unique.
    pub fn name(&self) -> Option<&'a str> {
        if matches!(self.kind.name, Name::None) {
            None
        } else {
            text(self.value, "name")
        }
    }

    /// Whether it is of the type of `other`, and in its account and region.
    fn is_beside(&self, other: &Object) -> bool {
        let regions = text(self.value, "region").zip(text(other.value, "region"));
        self.kind.is(other.kind)
            && self.change.provider == other.change.provider
            && regions.is_none_or(|(own, theirs)| own == theirs)
    }

    /// What it gives its users by itself, as the object with this label would.
    pub fn offers(&self, label: &str) -> Vec<Claim> {
        if self.kind.is(&TARGET_GROUP) {
            return Vec::new();
        }
        // Even where its content is not known, a user that has the resource before and after must not lose it.
        let mut items = vec![owner_of(&self.change.address).to_string()];
        if self.kind.is(&POLICY) {
            items.extend(statements(self.value.get("policy")));
        }
        items
            .iter()
            .map(|item| offers(label, label, item))
            .collect()
    }
}

pub fn offers(object: &str, through: &str, item: &str) -> Claim {
    Claim::new(
        object,
        Fact::Offers {
            object: object.into(),
            through: through.into(),
            item: item.into(),
        },
    )
}

pub fn uses(user: &str, through: &str, objects: &[&str]) -> Claim {
    let objects = objects.iter().map(|object| (*object).into()).collect();
    Claim::new(
        user,
        Fact::Uses {
            user: user.into(),
            through: through.into(),
            objects,
        },
    )
}
