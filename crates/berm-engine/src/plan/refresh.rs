//! Brings stored objects up to the provider's schema, and reads what has become of them.

use super::{Planner, StoredBlock};
use crate::Outcome;
use crate::engine::Read;
use crate::object::{decode_stored, fill_empty_blocks, to_stored};
use crate::reads::{Class, Pacer, Sampled};
use crate::removal::removal;
use crate::schedule::all;
use crate::site::Site;
use berm_address::{BlockSet, Mode};
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Operation, PlanMode};
use berm_provider::{MoveRequest, RawState, RemoteObject};
use berm_state::{Attributes, Object, Slot};
use berm_value::{Marks, Value};
use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

impl Planner<'_> {
    /// For a block that the configuration no longer has, also plans the end of its objects.
    pub(super) async fn refresh_block(&self, block: &StoredBlock) -> Outcome {
        let is_settled = self.options.remaining.is_some()
            && block.node.is_some_and(|id| self.selection.spares(id));
        // Which instance of its provider an object has is known only when its block is expanded.
        let is_late = block
            .node
            .is_some_and(|id| self.walk.engine.graph.node(id).provider_key.is_some());
        if is_settled || is_late || self.defers_stored(block) {
            return Ok(());
        }
        let slots: Vec<&Slot> = block
            .slots
            .iter()
            .filter(|slot| self.selects(block, slot))
            .collect();
        let Some(first) = slots.first() else {
            return Ok(());
        };
        if block.address.name.mode != Mode::Managed {
            if block.node.is_none() {
                for slot in slots.iter() {
                    self.drop_object(slot);
                }
            }
            return Ok(());
        }
        let site = &self.stored_site(block, first)?;
        let forgotten = removal(self.walk.engine.config, &block.address)
            .is_some_and(|(_, removed)| self.forgets(removed));
        let skip_read = self.options.skip_refresh || forgotten;
        if !skip_read && !self.postpones_reads(site) {
            self.confirm_in_bulk(site, &slots).await?;
        }
        let width = if is_paced(site) {
            self.walk.engine.connections.paced_width()
        } else {
            site.width()
        };
        all(
            width,
            slots
                .iter()
                .map(async |slot| self.refresh_stored(site, slot, skip_read).await.map(drop)),
        )
        .await?;
        if block.node.is_none() && self.options.mode == PlanMode::Normal {
            all(
                site.width(),
                slots.iter().map(|slot| self.plan_orphan(site, slot)),
            )
            .await?;
        }
        Ok(())
    }

    /// How many objects the plan will read, as far as that is known before it begins.
    pub(super) fn objects_to_read(&self) -> usize {
        if self.options.skip_refresh
            || self.options.minimal_refresh
            || self.options.remaining.is_some()
        {
            return 0;
        }
        let mut count = 0;
        for block in self
            .stored
            .values()
            .filter(|block| block.address.name.mode == Mode::Managed)
        {
            count += block
                .slots
                .iter()
                .filter(|slot| self.selects(block, slot) && self.unread(slot).is_some())
                .count();
        }
        count
    }

    /// The stored object, unless an earlier draft has read it.
    fn unread(&self, slot: &Slot) -> Option<Arc<Object>> {
        let stored = self
            .state
            .borrow()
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
    async fn confirm_in_bulk(&self, site: &Site<'_>, slots: &[&Slot]) -> Outcome {
        let engine = self.walk.engine;
        let Some(advisor) = engine.refresh_advisor() else {
            return Ok(());
        };
        let Some(family) = advisor.family(&site.provider.source, site.kind(), &site.schema) else {
            return Ok(());
        };
        // Each object of a provider with `for_each` names an instance of its own, which `site` is not bound to.
        if engine.config.is_repeated(&site.provider) {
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
            let _turn = site.paced_turn(slot).await?;
            let before = self.upgrade(site, slot, &stored).await?;
            upgraded.borrow_mut().push((Slot::clone(slot), before));
            Ok(())
        };
        let upgrade_all = async {
            all(engine.connections.paced_width(), slots.iter().map(&upgrade)).await?;
            Ok(upgraded.take())
        };
        self.batches.confirm(site, family, upgrade_all).await
    }

    pub(super) fn stored_site(&self, block: &StoredBlock, slot: &Slot) -> Outcome<Site<'_>> {
        let Some(provider) = &block.provider else {
            let stored = self
                .state
                .borrow()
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
        Site::of_stored(self.walk, &block.address, provider)
    }

    /// Refreshes an object through the provider instance that the state names, and gives the site with that.
    pub(super) async fn refresh_stored<'s, 'w>(
        &self,
        site: &'s Site<'w>,
        slot: &Slot,
        skip_read: bool,
    ) -> Outcome<Cow<'s, Site<'w>>> {
        let key = self
            .state
            .borrow()
            .object(&slot.address, slot.deposed.as_ref())
            .map(|object| object.provider_key.clone());
        let Some(key) = key else {
            return Ok(Cow::Borrowed(site));
        };
        let site = site.bind_key(slot, &key).await?;
        self.refresh(&site, slot, skip_read).await?;
        Ok(site)
    }

    /// Does nothing if the object is not stored, or has been refreshed.
    pub(super) async fn refresh(&self, site: &Site<'_>, slot: &Slot, skip_read: bool) -> Outcome {
        let stored = self
            .state
            .borrow()
            .object(&slot.address, slot.deposed.as_ref())
            .cloned();
        let Some(stored) = stored else { return Ok(()) };
        if self.refreshed.borrow().contains_key(slot) {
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
            return self.accept_read(site, slot, read);
        }
        let is_postponed = !skip_read && self.postpones_read(site, slot, &stored);
        let (before, now) = if skip_read || is_postponed {
            let _turn = site.turn(slot).await?;
            let before = self.upgrade(site, slot, &stored).await?;
            (before.clone(), before)
        } else {
            self.upgrade_and_read(site, slot, &stored).await?
        };
        self.accept_read(
            site,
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
        site: &Site<'_>,
        slot: &Slot,
        stored: &Object,
    ) -> Outcome<(RemoteObject, RemoteObject)> {
        if let Some(prepared) = self.batches.take(slot) {
            // Boxed, so that the many objects which never come here do not carry its size.
            let now =
                Box::pin(self.read_prepared(site, slot, &prepared.before, prepared.class)).await?;
            return Ok((prepared.before, now));
        }
        if is_paced(site) {
            let turn = site.paced_turn(slot).await?;
            let before = self.upgrade(site, slot, stored).await?;
            // A read that waits for its rate limit must not keep others from their turns.
            drop(turn);
            let now = Box::pin(read_in_turn(site, slot, &before)).await?;
            return Ok((before, now));
        }
        let _turn = site.turn(slot).await?;
        let before = self.upgrade(site, slot, stored).await?;
        let now = read_remote(site, slot, &before).await?;
        Ok((before, now))
    }

    async fn read_prepared(
        &self,
        site: &Site<'_>,
        slot: &Slot,
        before: &RemoteObject,
        class: Option<Class>,
    ) -> Outcome<RemoteObject> {
        let Some(class) = class else {
            return read_in_turn(site, slot, before).await;
        };
        match self
            .samples
            .read(class, before, async || {
                read_in_turn(site, slot, before).await
            })
            .await
        {
            Sampled::Read(now) => now,
            Sampled::Unchanged(now) => {
                let progress = site.begin(slot, Operation::Refresh, Some(&before.value));
                let now = mark_like(site, slot, now, before)?;
                progress.finish(Some(&now.value));
                Ok(now)
            }
        }
    }

    pub(super) fn accept_read(&self, site: &Site, slot: &Slot, read: Read) -> Outcome {
        let engine = self.walk.engine;
        // Only an advisor has a plan drafted again, and only for what it watches.
        if engine
            .options
            .advisor
            .is_some_and(|advisor| advisor.watches(&site.name))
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
        self.note_drift(site, slot, &read.before, &read.now);
        self.keep(site, slot, read.now, Object::clone(&read.stored))
    }

    async fn upgrade(
        &self,
        site: &Site<'_>,
        slot: &Slot,
        stored: &Object,
    ) -> Outcome<RemoteObject> {
        let provider = site.provider(slot)?;
        let raw = match &stored.attributes {
            Attributes::Json(text) => RawState::Json(text),
            Attributes::Flatmap(map) => RawState::Flatmap(map),
        };
        let identity = stored
            .identity
            .as_deref()
            .map(|json| (stored.identity_schema_version, json));
        let mut object = if let Some((origin, source)) =
            self.moves
                .conversion(self.walk, &slot.address, &site.provider.source)
        {
            let request = MoveRequest {
                source_provider: &source,
                source_type: origin.kind(),
                source_version: stored.schema_version,
                source_state: raw,
                source_private: &stored.private,
                source_identity: identity,
                target_type: site.kind(),
            };
            site.answer(slot, &[], provider.move_state(request).await)?
        } else {
            let value = site.answer(
                slot,
                &[],
                provider
                    .upgrade_state(site.kind(), stored.schema_version, raw)
                    .await,
            )?;
            let identity = match identity {
                Some((version, json)) => site.answer(
                    slot,
                    &[],
                    provider.upgrade_identity(site.kind(), version, json).await,
                )?,
                None => None,
            };
            RemoteObject {
                value,
                private: stored.private.clone(),
                identity,
            }
        };
        if object.value.is_null() {
            return Err(site.fail(
                slot,
                "Provider produced invalid object",
                "It turned the stored object into null.",
            ));
        }
        object.value =
            site.schema
                .block
                .mark_sensitive(&stored.mark(&settle(site, slot, &object.value)?));
        Ok(object)
    }

    fn note_drift(&self, site: &Site, slot: &Slot, before: &RemoteObject, now: &RemoteObject) {
        let moved_from = self.moves.origin(&slot.address).cloned();
        let action = match () {
            () if slot.deposed.is_some() || self.options.mode == PlanMode::Destroy => return,
            () if now.value.is_null() => Action::Delete,
            () if now.value != before.value => Action::Update,
            () if moved_from.is_some() && self.options.mode == PlanMode::RefreshOnly => {
                Action::NoOp
            }
            () => return,
        };
        let change = Change::new(
            slot.clone(),
            site.provider.clone(),
            action,
            before.value.clone(),
            now.value.clone(),
        );
        self.drift.borrow_mut().push(Change {
            moved_from,
            ..change
        });
    }

    /// Puts an object into the prior state, or takes it out if it is null.
    pub(super) fn keep(
        &self,
        site: &Site,
        slot: &Slot,
        object: RemoteObject,
        template: Object,
    ) -> Outcome {
        if object.value.is_null() {
            self.drop_object(slot);
        } else {
            let stored = to_stored(&site.schema, &site.provider, &object, template);
            let stored = stored
                .map_err(|error| site.fail(slot, "Cannot store the object", format!("{error}.")))?;
            let mut state = self.state.borrow_mut();
            let deposed = slot.deposed.as_ref();
            let same = state
                .object(&slot.address, deposed)
                .filter(|known| ***known == stored)
                .cloned();
            state.set_object(
                &slot.address,
                deposed,
                &site.stored_provider(),
                same.unwrap_or_else(|| stored.into()),
            );
        }
        self.refreshed.borrow_mut().insert(slot.clone(), object);
        Ok(())
    }

    pub(super) fn drop_object(&self, slot: &Slot) {
        self.state
            .borrow_mut()
            .remove_object(&slot.address, slot.deposed.as_ref());
    }

    /// Gives an object that stays as it is the dependencies of today's configuration. One that may change also keeps
    /// those it had, which order its destruction.
    pub(super) fn restate(
        &self,
        site: &Site,
        slot: &Slot,
        dependencies: &BlockSet,
        keep_old: bool,
    ) {
        let mut state = self.state.borrow_mut();
        let (Some(stored), Some(node)) = (state.current(&slot.address), site.node) else {
            return;
        };
        let mut partial_dependencies = BlockSet::default();
        let mut all = dependencies.clone();
        if keep_old {
            partial_dependencies = stored.partial_dependencies.difference(dependencies);
            all = stored.dependencies.union(dependencies);
        }
        let create_before_destroy = self.creates_first(node);
        if all != stored.dependencies
            || partial_dependencies != stored.partial_dependencies
            || create_before_destroy != stored.create_before_destroy
        {
            let object = Object {
                dependencies: all,
                partial_dependencies,
                create_before_destroy,
                ..Object::clone(stored)
            };
            state.set_object(&slot.address, None, &site.stored_provider(), object);
        }
    }

    /// Stores which parts of an unchanged object are hidden now. That is no change to plan, but later views need it.
    pub(super) fn restate_hidden(&self, site: &Site, slot: &Slot, value: &Value) {
        let mut state = self.state.borrow_mut();
        let hidden_paths = value.marked_paths(Marks::HIDDEN);
        if let Some(stored) = state
            .current(&slot.address)
            .filter(|stored| stored.hidden_paths != hidden_paths)
        {
            let object = Object {
                hidden_paths,
                ..Object::clone(stored)
            };
            state.set_object(&slot.address, None, &site.stored_provider(), object);
        }
    }

    /// The value of an instance that this plan does not change.
    pub(super) fn stored_value(&self, site: &Site, slot: &Slot) -> Option<Value> {
        match self.refreshed.borrow().get(slot) {
            Some(object) => Some(object.value.clone()).filter(|value| !value.is_null()),
            None => Some(decode_stored(
                &site.schema,
                self.state.borrow().current(&slot.address)?,
            )),
        }
    }
}

/// The object as it is now, with the marks of `known`. Its value is null if it is gone.
pub(super) async fn read_remote(
    site: &Site<'_>,
    slot: &Slot,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    let progress = site.begin(slot, Operation::Refresh, Some(&known.value));
    let now = site.answer(
        slot,
        &[&known.value],
        site.provider(slot)?
            .read(site.kind(), known, site.meta.as_ref())
            .await,
    )?;
    let now = mark_like(site, slot, now, known)?;
    progress.finish(Some(&now.value));
    Ok(now)
}

/// `read_remote`, once the rate limits and the limit on parallel work have room.
async fn read_in_turn(site: &Site<'_>, slot: &Slot, known: &RemoteObject) -> Outcome<RemoteObject> {
    if !is_paced(site) {
        let _turn = site.turn(slot).await?;
        return read_remote(site, slot, known).await;
    }
    let _tokens = Pacer::take(site.walk.engine, &site.provider, site.kind(), &known.value).await;
    let _turn = site.paced_turn(slot).await?;
    read_remote(site, slot, known).await
}

fn is_paced(site: &Site) -> bool {
    !Pacer::limits(site.walk.engine, &site.provider, site.kind()).is_empty()
}

fn mark_like(
    site: &Site,
    slot: &Slot,
    now: RemoteObject,
    known: &RemoteObject,
) -> Outcome<RemoteObject> {
    let value = site
        .mark_like(&settle(site, slot, &now.value)?, &known.value)
        .shared_with(&known.value);
    Ok(RemoteObject { value, ..now })
}

/// A provider's account of an existing object, in the form that a configuration would give it.
fn settle(site: &Site, slot: &Slot, value: &Value) -> Outcome<Value> {
    if !value.is_wholly_known() {
        return Err(site.fail(
            slot,
            "Provider produced invalid object",
            "It gave an unknown value for an object that exists.",
        ));
    }
    let schema = &site.schema.block;
    Ok(schema.mark_sensitive(&schema.null_write_only(&fill_empty_blocks(schema, value))))
}
