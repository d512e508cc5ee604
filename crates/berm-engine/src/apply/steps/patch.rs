//! The step that changes some arguments of an object in place, and leaves the rest as a read has just shown it.

use super::edits;
use super::targets::Targets;
use crate::Outcome;
use crate::apply::recorder::Recorder;
use crate::apply::rollout_values::RolloutValues;
use crate::apply::send::{Sender, Written};
use crate::object::{ignore_changes, taking};
use crate::resource_context::{Proposal, ResourceContext};
use berm_config::IgnoreChanges;
use berm_plan::{Action, Change, Edit, Source, Target};
use berm_provider::RemoteObject;
use berm_state::Slot;
use berm_value::{Step, Str, Value};
use std::cell::RefCell;
use std::collections::HashMap;

pub(super) struct Patcher<'a> {
    recorder: &'a Recorder<'a>,
    values: &'a RolloutValues<'a>,
    sender: &'a Sender<'a>,
    targets: &'a Targets<'a>,
    /// The edits that steps have made so far, by the type and the id of their object.
    edits_made: RefCell<HashMap<(Str, String), Vec<Edit>>>,
}

impl<'a> Patcher<'a> {
    pub fn new(
        recorder: &'a Recorder<'a>,
        values: &'a RolloutValues<'a>,
        sender: &'a Sender<'a>,
        targets: &'a Targets<'a>,
    ) -> Self {
        Self {
            recorder,
            values,
            sender,
            targets,
            edits_made: RefCell::default(),
        }
    }

    pub async fn patch(&self, target: &Target, edits: &[Edit]) -> Outcome {
        let resource = self.targets.resource(target).await?;
        let slot = target.slot();
        let mut prior = self.targets.find(&resource, target).await?;
        if let Some(id) = prior.value.get("id").and_then(Value::as_str) {
            let object = (target.address.kind().clone(), id.to_owned());
            let mut edits_made = self.edits_made.borrow_mut();
            let earlier = edits_made.entry(object).or_default();
            // The read may not show them yet, and writing its lists back would then undo them.
            prior.value = self.with_edits(&prior.value, earlier);
            earlier.extend_from_slice(edits);
        }
        // Only now, since `find` takes a turn of its own.
        let _turn = resource.turn(&slot).await?;
        let edited = self.with_edits(&prior.value, edits);
        let names: Vec<&Str> = edits.iter().map(edits::attribute).collect();
        let is_stored = matches!(target.source, Source::Stored);
        let mut written = Written {
            object: prior.clone(),
            outcome: Ok(()),
        };
        if edited != prior.value {
            self.values.check_filled(&edited)?;
            let (change, config) = plan_patch(&resource, &slot, &prior, &edited, &names).await?;
            written = self
                .sender
                .send(&resource, &change, &config, is_stored)
                .await?;
            if written.outcome.is_ok() {
                // The provider's own read after the change may not show it yet.
                written.object.value = self.with_edits(&written.object.value, edits);
            }
        }
        // Saved even after an error, since a part of the write may have happened.
        if is_stored {
            let metadata = self.recorder.metadata(&slot);
            self.recorder
                .save_object(&resource, &slot, &written.object, metadata)
                .await?;
            // The instance's own change starts from what the plan saw, and from these edits.
            for name in names {
                if let Some(value) = edited.get(name) {
                    self.values.note_patched(&slot.address, name, value);
                }
            }
        }
        written.outcome
    }

    fn with_edits(&self, value: &Value, edits: &[Edit]) -> Value {
        let mut value = value.clone();
        for edit in edits {
            value = edits::apply(&value, edit, &|text| self.values.fill_text(text));
        }
        value
    }
}

/// Plans to give the named arguments their values in `wanted`, and to change nothing else. A replacement is refused.
/// Gives the change, and the configuration that asks for it.
pub(super) async fn plan_patch(
    resource: &ResourceContext<'_>,
    slot: &Slot,
    prior: &RemoteObject,
    wanted: &Value,
    names: &[&Str],
) -> Outcome<(Change, Value)> {
    let schema = &resource.schema.block;
    let unchanged = ignore_changes(&IgnoreChanges::All, schema, &prior.value, &prior.value);
    let proposal = Proposal::new(resource, prior, taking(&unchanged, wanted, names));
    let reply = resource.provider(slot)?.plan(proposal.request()).await;
    let config = proposal.config;
    let planned = resource.answer(slot, &[&config], reply)?;
    for path in &planned.requires_replace {
        let argument = path.0.first().and_then(Step::as_name);
        let is_edited = names.iter().any(|name| argument == Some(name));
        if is_edited && path.lookup(&config) != path.lookup(&prior.value) {
            let detail = format!(
                "A step must change {}{path} in place, and that forces a replacement.",
                slot.address
            );
            return Err(resource.fail(slot, "Cannot change the object in place", detail));
        }
    }
    // The legacy SDK plans defaults for what an import has left unset, which is not the step's to change.
    let after = if planned.legacy_type_system {
        taking(&prior.value, &planned.object.value, names)
    } else {
        planned.object.value
    };
    let change = Change {
        before_identity: prior.identity.clone(),
        after_identity: planned.object.identity,
        private: planned.object.private,
        ..Change::new(
            slot.clone(),
            resource.provider.clone(),
            Action::Update,
            prior.value.clone(),
            resource.mark_like(&after, &config),
        )
    };
    Ok((change, config))
}
