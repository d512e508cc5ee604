//! Copies that serve the users of an object while a successor takes its name.

use super::catalogue::{Catalogue, Object};
use super::statements::statements;
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{object, text};
use crate::rollout::context::Context;
use crate::rollout::parts::without_blanks;
use crate::rollout::shared_kinds::{LookUp, Name};
use crate::rollout::temporary::{FOUND, NEXT, number_for};
use crate::rollout::work::{Milestone, Worklist};
use berm_address::{Mode, ResourceInstance};
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Handle, Review};
use berm_provider::ImportTarget;
use berm_value::Value;

const ENDING: &str = "-berm";

pub struct SharedStandIn {
    pub label: String,
    /// Its ARN or name, or the placeholder for that, in the order of its kind's handles.
    pub handles: Vec<String>,
    /// Its address and its arguments, unless a rollout that stopped has made it.
    pub creation: Option<(ResourceInstance, Value)>,
    /// The instance that gets the name.
    pub successor: ResourceInstance,
}

impl SharedStandIn {
    /// The stand-in for an object whose successor needs its name. `None` if the type allows none.
    pub fn of(
        context: &Context,
        catalogue: &Catalogue,
        old: &Object,
        new: &Object,
        list: &mut Worklist,
    ) -> Option<Self> {
        let name = stand_in_name(old)?;
        let successor = new.change.address.clone();
        // A stopped run has made it, and users may be on it already.
        if let Some(made) = catalogue.old_stand_in(old, Some(&name)) {
            let handles = made.handles().map(str::to_owned).collect();
            return Some(Self {
                label: made.label.clone(),
                handles,
                creation: None,
                successor,
            });
        }
        let address = list.addresses.beside(&old.change.address, NEXT);
        let mut handles = Vec::new();
        for attribute in old.kind.handles {
            handles.push(
                list.placeholders
                    .add(address.clone(), attribute, "")
                    .1
                    .to_string(),
            );
        }
        let creation = Some((address, copy(context, old, &name)?));
        Some(Self {
            label: format!("the stand-in for {}", old.change.address),
            handles,
            creation,
            successor,
        })
    }

    /// What must be done before anything of it goes: its successor exists, with all its links.
    pub fn relief(&self) -> [Milestone; 2] {
        [
            Milestone::Made(self.successor.clone()),
            Milestone::Supplied(self.successor.clone()),
        ]
    }
}

/// Whether a rollout that stopped has made a stand-in for `old`.
pub fn is_in_mid_swap(catalogue: &Catalogue, old: &Object) -> bool {
    catalogue
        .old_stand_in(old, stand_in_name(old).as_deref())
        .is_some()
}

/// The name of a stand-in. It follows from the object's own, so that a run after an interrupted one looks for the same.
fn stand_in_name(old: &Object) -> Option<String> {
    let Name::UniqueWithStandIn(max_length, _) = old.kind.name else {
        return None;
    };
    let name = old.name()?;
    // The digest keeps it apart from any name that a person has chosen.
    let ending = format!("{ENDING}{:08x}", number_for(name));
    let start: String = name.chars().take(max_length - ending.len()).collect();
    Some(format!("{}{ending}", start.trim_end_matches('-')))
}

/// The arguments of an object just like `old`, so that its users notice nothing.
fn copy(context: &Context, old: &Object, name: &str) -> Option<Value> {
    let schema = context
        .object_reader
        .schema(
            &old.change.provider,
            Mode::Managed,
            old.change.address.kind(),
        )
        .ok()?;
    let mut arguments = vec![(
        "name",
        Value::string(name).with_marks(old.value.get("name")?.marks()),
    )];
    for (argument, value) in old.value.as_fields()? {
        let is_settable = schema
            .block
            .attributes
            .get(argument)
            .is_none_or(|known| known.optional || known.required);
        if is_settable
            && !matches!(
                &**argument,
                "id" | "name" | "name_prefix" | "tags_all" | "skip_destroy"
            )
        {
            arguments.push((argument, without_blanks(value)));
        }
    }
    Some(object(arguments))
}

/// An object that the plan would create, and that a run which was cut off may have made.
struct MaybeMade<'c> {
    address: ResourceInstance,
    arguments: &'c Value,
    /// An object of the same type and account.
    sibling: &'c Object<'c>,
}

/// Has the draft made again with each such object in the state, at a temporary address, where the plan then finds it.
pub async fn find_half_made<'c>(
    context: &Context<'_>,
    catalogue: &'c Catalogue<'c>,
    stand_ins: impl Iterator<Item = (&'c Object<'c>, &'c SharedStandIn)>,
    list: &mut Worklist<'_>,
    review: &mut Review,
) {
    let candidates = candidates(context, catalogue, stand_ins, list);
    let looking = candidates
        .iter()
        .map(|candidate| look_up(context, candidate));
    for (candidate, found) in candidates
        .iter()
        .zip(futures::future::join_all(looking).await)
    {
        let handle = match found {
            Ok(Some(handle)) => handle,
            Ok(None) => continue,
            Err(problems) => {
                let what = format!(
                    "for a {} that an earlier apply has made",
                    candidate.sibling.kind.noun
                );
                review.diagnostics.push(unchecked(&what, &problems));
                continue;
            }
        };
        let Object { kind, change, .. } = candidate.sibling;
        // A block of the configuration has that very name.
        let mut handles = kind
            .handles
            .iter()
            .filter_map(|attribute| text(handle.value(), attribute));
        if handles.any(|own| catalogue.old.find(kind, &change.provider, own).is_some()) {
            continue;
        }
        // Users are turned to a stand-in as it is, so it must be the copy that it is taken for.
        let is_stand_in = candidate.address.resource.name.name.contains(NEXT);
        if is_stand_in
            && statements(handle.value().get("policy"))
                != statements(candidate.arguments.get("policy"))
        {
            let detail = format!(
                "A {} has the name of the stand-in for {}, and other statements.",
                kind.noun, change.address
            );
            let error = Diagnostic::error("The stand-in's name is taken", detail)
                .hint("Find out who made it, and delete it.");
            review
                .diagnostics
                .push(context.located(&change.address, error));
            continue;
        }
        match context.object_reader.to_stored(
            &handle.provider,
            candidate.address.kind(),
            handle.value(),
        ) {
            Ok((provider, stored)) => {
                review
                    .revisions
                    .found
                    .push((candidate.address.clone(), provider, stored))
            }
            Err(error) => review.diagnostics.push(error),
        }
    }
}

/// The stand-ins that the plan would create, and the new objects whose creation may have been cut off.
fn candidates<'c>(
    context: &Context,
    catalogue: &'c Catalogue<'c>,
    stand_ins: impl Iterator<Item = (&'c Object<'c>, &'c SharedStandIn)>,
    list: &mut Worklist,
) -> Vec<MaybeMade<'c>> {
    let mut candidates = Vec::new();
    for (old, stand_in) in stand_ins {
        if let Some((address, arguments)) = &stand_in.creation {
            candidates.push(MaybeMade {
                address: address.clone(),
                arguments,
                sibling: old,
            });
        }
    }
    for new in catalogue.arriving() {
        // Without the journal, only its stand-in shows that an object of this name is this state's.
        let stand_in = catalogue.old_stand_in(new, stand_in_name(new).as_deref());
        let is_name_taken = !catalogue.old.called(new, new.name()).is_empty();
        if !is_name_taken
            && (stand_in.is_some() || context.object_reader.is_in_doubt(&new.change.address))
        {
            let is_sibling =
                |old: &&Object| old.kind.is(new.kind) && old.change.provider == new.change.provider;
            let sibling = catalogue.old.objects.iter().find(is_sibling).unwrap_or(new);
            let address = list.addresses.beside(&new.change.address, FOUND);
            candidates.push(MaybeMade {
                address,
                arguments: new.value,
                sibling,
            });
        }
    }
    candidates
}

async fn look_up(
    context: &Context<'_>,
    candidate: &MaybeMade<'_>,
) -> Result<Option<Handle>, Diagnostics> {
    let MaybeMade {
        address,
        arguments,
        sibling,
    } = candidate;
    let Name::UniqueWithStandIn(_, way) = sibling.kind.name else {
        return Ok(None);
    };
    let Some(name) = text(arguments, "name") else {
        return Ok(None);
    };
    // A name that holds the id of a new object cannot have been made yet.
    if context
        .foresight
        .placeholders
        .in_text(name)
        .next()
        .is_some()
    {
        return Ok(None);
    }
    let account_region = AccountRegion::new(&sibling.change.provider, arguments);
    let id = match way {
        LookUp::ImportByName => name.to_owned(),
        LookUp::ImportByArn => {
            let Some((account, _)) = text(sibling.value, "arn").and_then(|arn| arn.split_once('/'))
            else {
                return Ok(None);
            };
            format!("{account}{}{name}", text(arguments, "path").unwrap_or("/"))
        }
        LookUp::DataSource => {
            let found = account_region
                .look_up_if_any(
                    context.object_reader,
                    address.kind(),
                    [("name", Value::string(name))],
                )
                .await?;
            let Some(found) = found else { return Ok(None) };
            text(&found, "arn").unwrap_or_default().to_owned()
        }
    };
    context
        .object_reader
        .fetch(
            &account_region.provider,
            address.kind(),
            ImportTarget::Id(&account_region.import_id(&id)),
        )
        .await
}
