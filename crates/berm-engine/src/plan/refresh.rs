//! Brings stored objects up to the provider's schema, and reads what has become of them.

use super::context::PlanContext;
use super::prefetch::prefetch_plan;
use super::prior_state::PriorState;
use super::read::{mark_like, read_in_turn, read_remote, settle};
use super::stored_block::StoredBlock;
use crate::Outcome;
use crate::engine_context::Read;
use crate::eval::Walk;
use crate::reads::{Batches, Class, Priority, Sampled, Samples};
use crate::removal::removal;
use crate::resource_context::{PrefetchedPlans, ResourceContext};
use crate::schedule::all;
use berm_address::Mode;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Operation, PlanMode};
use berm_provider::{MoveRequest, RawState, RemoteObject};
use berm_state::{Attributes, Object, Slot};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

pub(super) struct Refresher<'a> {
    walk: &'a Walk<'a>,
    context: &'a PlanContext<'a>,
    prior: &'a PriorState,
    batches: Batches,
    samples: Samples,
    /// The objects that `-minimal-refresh` has not read.
    postponed: RefCell<HashMap<Slot, Read>>,
    drift: RefCell<Vec<Change>>,
    pub prefetched: PrefetchedPlans,
}

impl<'a> Refresher<'a> {
    pub fn new(context: &'a PlanContext<'a>, prior: &'a PriorState) -> Self {
        Self {
            walk: context.walk,
            context,
            prior,
            batches: Batches::default(),
            samples: Samples::default(),
            postponed: RefCell::default(),
            drift: RefCell::default(),
            prefetched: PrefetchedPlans::default(),
        }
    }

    /// Refreshes `slots`, which are objects of `block`.
    pub async fn refresh_block(
        &self,
        resource: &ResourceContext<'_>,
        block: &StoredBlock,
        slots: &[&Slot],
    ) -> Outcome {
        let options = self.context.options;
        let is_forgotten = removal(self.walk.engine.config, &block.address)
            .is_some_and(|(_, removed)| options.forgets(removed));
        // An object that is only forgotten is not read, so that it can leave the state even where a read would fail.
        let skip_read = options.skip_refresh || is_forgotten;
        let connections = &self.walk.engine.connections;
        let paced_calls = resource.paced_calls();
        let (width, _long_block) = if paced_calls > 0 {
            let lanes = connections.lanes(&resource.provider);
            (
                connections.paced_width(),
                lanes.begin_block(slots.len(), paced_calls),
            )
        } else {
            (resource.width(), None)
        };
        // Before any single read, since those look among what the bulk call has prepared.
        if !skip_read && !self.postpones_reads(resource) {
            self.confirm_in_bulk(resource, slots).await?;
        }
        let will_be_planned = options.mode == PlanMode::Normal
            && block
                .node
                .is_some_and(|id| !self.context.selection.spares(id));
        let refresh = async |slot: &&Slot| {
            self.refresh_stored(resource, slot, skip_read).await?;
            if will_be_planned
                && self.walk.engine.pacer.has_reads()
                && let Some(prior) = self.prior.refreshed(slot)
            {
                Box::pin(prefetch_plan(resource, slot, &prior, &self.prefetched)).await?;
            }
            Ok(())
        };
        all(width, slots.iter().map(&refresh)).await
    }

    /// What the refresh has found, in order of address.
    pub fn take_drift(&self) -> Vec<Change> {
        let mut drift = self.drift.take();
        drift.sort_by_cached_key(Change::slot);
        drift
    }

    /// How many objects the plan will read, as far as that is known before it begins.
    pub fn objects_to_read(&self) -> usize {
        if self.context.options.skip_refresh
            || self.context.options.minimal_refresh
            || self.context.options.remaining.is_some()
        {
            return 0;
        }
        let mut count = 0;
        for block in self
            .context
            .stored
            .values()
            .filter(|block| block.address.name.mode == Mode::Managed)
        {
            count += block
                .slots
                .iter()
                .filter(|slot| self.context.selects(block, slot) && self.unread(slot).is_some())
                .count();
        }
        count
    }

    /// The stored object, unless an earlier draft has read it.
    fn unread(&self, slot: &Slot) -> Option<Arc<Object>> {
        let stored = self
            .prior
            .state()
            .object(&slot.address, slot.deposed.as_ref())?
            .clone();
        let is_read = self
            .walk
            .engine
            .reads
            .borrow()
            .contains_key(&Arc::as_ptr(&stored));
        (!is_read).then_some(stored)
    }

    /// Offers the objects to the advisor, together with those of other blocks. `refresh` then finds them prepared.
    async fn confirm_in_bulk(&self, resource: &ResourceContext<'_>, slots: &[&Slot]) -> Outcome {
        let engine = self.walk.engine;
        let Some(advisor) = engine.refresh_advisor() else {
            return Ok(());
        };
        let Some(family) =
            advisor.family(&resource.provider.source, resource.kind(), &resource.schema)
        else {
            return Ok(());
        };
        // Each object of a provider with `for_each` names an instance of its own, which `resource` is not bound to.
        if engine.config.is_repeated(&resource.provider) {
            return Ok(());
        }
        let upgraded = RefCell::new(Vec::new());
        let upgrade = async |slot: &&Slot| {
            let Some(stored) = self
                .unread(slot)
                .filter(|stored| stored.provider_key.is_none())
            else {
                return Ok(());
            };
            let _turn = resource.local_turn(slot).await?;
            let before = self.upgrade(resource, slot, &stored).await?;
            upgraded.borrow_mut().push((Slot::clone(slot), before));
            Ok(())
        };
        let upgrade_all = async {
            all(engine.connections.paced_width(), slots.iter().map(&upgrade)).await?;
            Ok(upgraded.take())
        };
        self.batches.confirm(resource, family, upgrade_all).await
    }

    pub fn stored_resource(
        &self,
        block: &StoredBlock,
        slot: &Slot,
    ) -> Outcome<ResourceContext<'_>> {
        let Some(provider) = &block.provider else {
            let stored = self
                .prior
                .state()
                .provider(&slot.address.resource)
                .map(ToString::to_string)
                .unwrap_or_default();
            let detail = format!(
                "{slot} is in the state, and its provider configuration {stored} has been removed."
            );
            let hint = "Put the provider block back until its objects are destroyed.";
            return Err(self
                .walk
                .fail(Diagnostic::error("Provider configuration not present", detail).hint(hint)));
        };
        ResourceContext::of_stored(self.walk, &block.address, provider)
    }

    /// Refreshes an object through the provider instance that the state names, and gives the context with that.
    pub async fn refresh_stored<'s, 'w>(
        &self,
        resource: &'s ResourceContext<'w>,
        slot: &Slot,
        skip_read: bool,
    ) -> Outcome<Cow<'s, ResourceContext<'w>>> {
        let key = self
            .prior
            .state()
            .object(&slot.address, slot.deposed.as_ref())
            .map(|object| object.provider_key.clone());
        let Some(key) = key else {
            return Ok(Cow::Borrowed(resource));
        };
        let resource = resource.bind_key(slot, &key).await?;
        self.refresh(&resource, slot, skip_read).await?;
        Ok(resource)
    }

    /// Does nothing if the object is not stored, or has been refreshed.
    pub async fn refresh(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        skip_read: bool,
    ) -> Outcome {
        let stored = self
            .prior
            .state()
            .object(&slot.address, slot.deposed.as_ref())
            .cloned();
        let Some(stored) = stored else { return Ok(()) };
        if self.prior.is_refreshed(slot) {
            return Ok(());
        }
        self.walk.proceed()?;
        let earlier = self
            .walk
            .engine
            .reads
            .borrow()
            .get(&Arc::as_ptr(&stored))
            .cloned();
        if let Some(read) = earlier {
            return self.accept_read(resource, slot, read);
        }
        let skip_read = skip_read || self.context.options.revisions.has_found(&slot.address);
        let is_postponed = !skip_read && self.postpones_read(resource, slot, &stored);
        let (before, now) = if skip_read || is_postponed {
            let _turn = resource.turn(slot).await?;
            let before = self.upgrade(resource, slot, &stored).await?;
            (before.clone(), before)
        } else {
            self.upgrade_and_read(resource, slot, &stored).await?
        };
        self.accept_read(
            resource,
            slot,
            Read {
                stored,
                before,
                now,
                is_postponed,
            },
        )
    }

    /// The object as it was stored, and as it is now.
    async fn upgrade_and_read(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        stored: &Object,
    ) -> Outcome<(RemoteObject, RemoteObject)> {
        if let Some(prepared) = self.batches.take(slot) {
            // Boxed, so that the many objects which never come here do not carry its size.
            let now =
                Box::pin(self.read_prepared(resource, slot, &prepared.before, prepared.class))
                    .await?;
            return Ok((prepared.before, now));
        }
        if resource.is_paced() {
            let turn = resource.local_turn(slot).await?;
            let before = self.upgrade(resource, slot, stored).await?;
            // A read that waits for its rate limit must not keep others from their turns.
            drop(turn);
            let now = Box::pin(read_in_turn(resource, slot, &before, Priority::Normal)).await?;
            return Ok((before, now));
        }
        let _turn = resource.turn(slot).await?;
        let before = self.upgrade(resource, slot, stored).await?;
        let now = read_remote(resource, slot, &before).await?;
        Ok((before, now))
    }

    async fn read_prepared(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        before: &RemoteObject,
        class: Option<Class>,
    ) -> Outcome<RemoteObject> {
        let Some(class) = class else {
            return read_in_turn(resource, slot, before, Priority::Normal).await;
        };
        let read = async |priority| read_in_turn(resource, slot, before, priority).await;
        match self.samples.read(class, before, read).await {
            Sampled::Read(now) => now,
            Sampled::Unchanged(now) => {
                let progress = resource.begin(slot, Operation::Refresh, Some(&before.value));
                let now = mark_like(resource, slot, now, before)?;
                progress.finish(Some(&now.value));
                Ok(now)
            }
        }
    }

    fn accept_read(&self, resource: &ResourceContext, slot: &Slot, read: Read) -> Outcome {
        let engine = self.walk.engine;
        // Only an advisor has a plan drafted again, and only for what it watches.
        if engine
            .options
            .advisor
            .is_some_and(|advisor| advisor.watches(&resource.name))
        {
            engine
                .reads
                .borrow_mut()
                .insert(Arc::as_ptr(&read.stored), read.clone());
        }
        if read.is_postponed {
            self.postponed
                .borrow_mut()
                .insert(slot.clone(), read.clone());
        }
        self.note_drift(resource, slot, &read.before, &read.now);
        self.prior
            .keep(resource, slot, read.now, Object::clone(&read.stored))
    }

    async fn upgrade(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
        stored: &Object,
    ) -> Outcome<RemoteObject> {
        let provider = resource.provider(slot)?;
        let raw = match &stored.attributes {
            Attributes::Json(text) => RawState::Json(text),
            Attributes::Flatmap(map) => RawState::Flatmap(map),
        };
        let identity = stored
            .identity
            .as_deref()
            .map(|json| (stored.identity_schema_version, json));
        let mut object = if let Some((origin, source)) =
            self.context
                .moves
                .conversion(self.walk, &slot.address, &resource.provider.source)
        {
            let request = MoveRequest {
                source_provider: &source,
                source_type: origin.kind(),
                source_version: stored.schema_version,
                source_state: raw,
                source_private: &stored.private,
                source_identity: identity,
                target_type: resource.kind(),
            };
            resource.answer(slot, &[], provider.move_state(request).await)?
        } else {
            let value = resource.answer(
                slot,
                &[],
                provider
                    .upgrade_state(resource.kind(), stored.schema_version, raw)
                    .await,
            )?;
            let identity = match identity {
                Some((version, json)) => resource.answer(
                    slot,
                    &[],
                    provider
                        .upgrade_identity(resource.kind(), version, json)
                        .await,
                )?,
                None => None,
            };
            RemoteObject {
                value,
                private: stored.private.clone(),
                identity,
            }
        };
        // Null would pass for an object that is gone, which leaves the state.
        if object.value.is_null() {
            return Err(resource.fail(
                slot,
                "Provider produced invalid object",
                "It turned the stored object into null.",
            ));
        }
        object.value = resource.schema.block.mark_sensitive(&stored.mark(&settle(
            resource,
            slot,
            &object.value,
        )?));
        Ok(object)
    }

    fn note_drift(
        &self,
        resource: &ResourceContext,
        slot: &Slot,
        before: &RemoteObject,
        now: &RemoteObject,
    ) {
        let moved_from = self.context.moves.origin(&slot.address).cloned();
        let action = match () {
            () if slot.deposed.is_some() || self.context.options.mode == PlanMode::Destroy => {
                return;
            }
            () if now.value.is_null() => Action::Delete,
            () if now.value != before.value => Action::Update,
            () if moved_from.is_some() && self.context.options.mode == PlanMode::RefreshOnly => {
                Action::NoOp
            }
            () => return,
        };
        let change = Change::new(
            slot.clone(),
            resource.provider.clone(),
            action,
            before.value.clone(),
            now.value.clone(),
        );
        self.drift.borrow_mut().push(Change {
            moved_from,
            ..change
        });
    }

    /// Whether, with `-minimal-refresh`, the block's objects wait for their plans. In a destroy, or without a block, all of them change anyway.
    fn postpones_reads(&self, resource: &ResourceContext) -> bool {
        self.context.options.minimal_refresh
            && self.context.options.mode == PlanMode::Normal
            && resource.node.is_some()
    }

    /// Only a read fills in what a new schema adds, so an object that another schema wrote does not wait.
    fn postpones_read(&self, resource: &ResourceContext, slot: &Slot, stored: &Object) -> bool {
        self.postpones_reads(resource)
            && stored.schema_version == resource.schema.version
            && self
                .context
                .moves
                .conversion(self.walk, &slot.address, &resource.provider.source)
                .is_none()
    }

    /// Reads the object if that was postponed, and says whether it was. The caller holds a turn.
    pub async fn read_postponed(
        &self,
        resource: &ResourceContext<'_>,
        slot: &Slot,
    ) -> Outcome<bool> {
        let Some(mut read) = self.postponed.borrow_mut().remove(slot) else {
            return Ok(false);
        };
        let engine = self.walk.engine;
        // Under the user's limit, reads that hold tokens may be waiting for the caller's turn.
        let _tokens = if engine.options.parallelism.is_none() {
            let known = &read.before.value;
            engine
                .take_tokens(&resource.provider, resource.kind(), known, Priority::Normal)
                .await
        } else {
            None
        };
        self.walk.proceed()?;
        read.now = read_remote(resource, slot, &read.before).await?;
        read.is_postponed = false;
        self.accept_read(resource, slot, read)?;
        Ok(true)
    }
}
