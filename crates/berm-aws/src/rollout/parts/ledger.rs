//! Which parts exist and which are wanted, whichever resource or inline list declares them.

use super::kinds::*;
use super::part::{Key, Part, is_note, words};
use crate::account_region::AccountRegion;
use crate::rollout::context::Context;
use crate::rollout::temporary::is_temporary;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change};
use std::collections::BTreeMap;

/// Who wants a part after the plan.
#[derive(Clone, Copy)]
pub enum PartWisher<'a> {
    /// A resource of its own, which the plan creates or updates.
    Resource(&'a Change),
    /// An inline list of this holder.
    List(&'a Change),
}

/// All that the plan says about one key.
#[derive(Default)]
pub struct PartHolding<'a> {
    pub existing: Option<Part>,
    /// The stored objects for it that the plan destroys. A stopped rollout may have left several.
    pub leaving: Vec<&'a Change>,
    /// Whether it stays as it is, for an owner that the plan does not change.
    pub is_kept: bool,
    /// The holder whose list shows it.
    pub listed_by: Option<&'a Change>,
    /// Whether that list gives it up.
    pub is_unlisted: bool,
    pub wanted: Option<(Part, PartWisher<'a>)>,
}

impl PartHolding<'_> {
    /// Whether a resource or a list that had the part lets it go. Another may still keep it or want it.
    pub fn is_given_up(&self) -> bool {
        self.is_unlisted || !self.leaving.is_empty()
    }

    /// Whether the part exists, and is declared as it is. A part that nothing declares stays too, but does not count.
    pub fn is_declared_unchanged(&self) -> bool {
        match (&self.existing, &self.wanted) {
            (Some(old), Some((new, _))) => old.arguments == new.arguments,
            (Some(_), None) => self.is_kept && !self.is_unlisted,
            (None, _) => false,
        }
    }
}

#[derive(Default)]
pub struct PartLedger<'a> {
    pub holdings: BTreeMap<Key, PartHolding<'a>>,
    /// The changes that keep Terraform's order.
    pub skipped: Vec<&'a Change>,
    /// The inline lists that steps change part by part, since the provider would delete before it adds.
    pub edited_lists: Vec<(&'a Change, &'static str)>,
}

impl<'a> PartLedger<'a> {
    /// The changes that are `left_alone` keep Terraform's order, and so do their parts.
    pub fn of(
        context: &Context<'a>,
        kinds: &[&'static PartKind],
        left_alone: &dyn Fn(&Change) -> bool,
    ) -> Self {
        let mut ledger = Self::default();
        for kind in kinds {
            for change in context.changes(|name| kind.is(name)) {
                ledger.add_resource(context, kind, change, left_alone(change));
            }
            for (address, handle) in context.unplanned(|address| kind.is(address.kind())) {
                // A temporary object is stored ahead of its create, so without a refresh it proves nothing.
                if !is_temporary(&address) {
                    ledger.keep(Part::of_resource(kind, &handle.provider, handle.value()));
                }
            }
            for list in kind.lists {
                for holder in context.changes(|name| list.holders.contains(&name)) {
                    if !left_alone(holder) {
                        ledger.add_list(context, kind, list, holder);
                    }
                }
            }
        }
        ledger
    }

    fn exists(&mut self, part: Part) -> Option<&mut PartHolding<'a>> {
        let holding = self.holdings.entry(part.key()?).or_default();
        holding.existing.get_or_insert(part);
        Some(holding)
    }

    fn keep(&mut self, part: Part) {
        if let Some(holding) = self.exists(part) {
            holding.is_kept = true;
        }
    }

    fn add_resource(
        &mut self,
        context: &Context<'a>,
        kind: &'static PartKind,
        change: &'a Change,
        is_left_alone: bool,
    ) {
        let old = Part::of_resource(kind, &change.provider, &change.before);
        let new = Part::of_resource(kind, &change.provider, context.after(change));
        if change.action == Action::NoOp {
            return self.keep(old);
        }
        // A successor whose key is not known may need the very key that the old one has.
        let is_blind = !change.after.is_null() && new.key().is_none();
        let changes_key = change.action == Action::Update && old.key() != new.key();
        if is_left_alone || is_blind || changes_key || change.action == Action::Forget {
            self.skipped.push(change);
            return;
        }
        if let Some(holding) = self.exists(old)
            && change.action.deletes()
        {
            holding.leaving.push(change);
            // The first of these deletes the part or is taken over, so a declared owner comes
            // first.
            holding
                .leaving
                .sort_by_key(|owner| (is_note(&owner.before), is_temporary(&owner.address)));
        }
        if let Some(key) = new.key() {
            self.holdings.entry(key).or_default().wanted =
                Some((new, PartWisher::Resource(change)));
        }
    }

    fn add_list(
        &mut self,
        context: &Context<'a>,
        kind: &'static PartKind,
        list: &'static InlineList,
        holder: &'a Change,
    ) {
        let is_enforced = !holder.after.is_null() && is_declared(context, holder, list.attribute);
        let changes_apart = list.changes_apart;
        let after = context.after(holder);
        let account_region = AccountRegion::new(
            &holder.provider,
            if holder.before.is_null() {
                after
            } else {
                &holder.before
            },
        );
        let wanted = if is_enforced {
            Part::listed(kind, list, &account_region, after)
        } else {
            Some(Vec::new())
        };
        // A list that is not wholly known may keep any of its parts, so none counts as given up.
        let Some(wanted) = wanted.filter(|parts| parts.iter().all(|part| part.key().is_some()))
        else {
            return;
        };
        let wanted: BTreeMap<Key, Part> = wanted
            .into_iter()
            .filter_map(|part| Some((part.key()?, part)))
            .collect();
        // Without a refresh, a list that only mirrors may be out of date.
        let is_current = is_enforced || context.draft.is_refreshed;
        // A subnet that has no other ACL has the default one, and cannot be taken out of that.
        let is_fallback = changes_apart && holder.address.kind().starts_with("aws_default_");
        if is_current && (changes_apart || !holder.action.deletes()) {
            for part in
                Part::listed(kind, list, &account_region, &holder.before).unwrap_or_default()
            {
                let is_dropped =
                    is_enforced && part.key().is_some_and(|key| !wanted.contains_key(&key));
                if let Some(holding) = self.exists(part) {
                    holding.listed_by = Some(holder);
                    holding.is_unlisted = !is_fallback && (is_dropped || holder.action.deletes());
                }
            }
        }
        let is_edited = match holder.action {
            Action::Update => {
                is_enforced && holder.before.get(list.attribute) != holder.after.get(list.attribute)
            }
            action => action.creates() && changes_apart && !wanted.is_empty(),
        };
        if is_edited {
            self.edited_lists.push((holder, list.attribute));
        } else if holder.action.creates() {
            // Its parts come with it.
            return;
        }
        for (key, part) in wanted {
            let holding = self.holdings.entry(key).or_default();
            if !is_edited {
                holding.is_kept = true;
            } else if holding.wanted.is_none() {
                holding.wanted = Some((part, PartWisher::List(holder)));
            }
        }
    }

    /// An error for each resource that declares what someone else has made, unless it may take that over.
    pub fn clashes(&self, context: &Context) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for holding in self.holdings.values() {
            let Some((part, PartWisher::Resource(change))) = &holding.wanted else {
                continue;
            };
            let is_taken = holding.existing.is_some() && change.action.creates();
            if !is_taken || part.kind.rewrite == Rewrite::Overwrite {
                continue;
            }
            // If the create is in doubt, an earlier run of berm may be what has made the part.
            let is_own =
                holding.is_given_up() || context.object_reader.is_in_doubt(&change.address);
            if holding.is_kept {
                let detail = format!(
                    "{} declares a {} that this configuration has already.",
                    change.address, part.kind.noun
                );
                let error =
                    Diagnostic::error(format!("The {} is declared twice", part.kind.noun), detail);
                errors.push(context.located(&change.address, error.hint("Remove one of the two.")));
            } else if !is_own && !context.adopt {
                errors.push(clash(context, change, part));
            }
        }
        errors
    }
}

pub fn clash(context: &Context, change: &Change, part: &Part) -> Diagnostic {
    let detail = format!(
        "{} declares {}, which exists. AWS would refuse it.",
        change.address,
        words(part)
    );
    let error = Diagnostic::error(format!("The {} exists already", part.kind.noun), detail);
    context.located(&change.address, error.hint("Pass -adopt to take it over."))
}

/// Whether the holder's change makes the list what the configuration says.
fn is_declared(context: &Context, holder: &Change, attribute: &str) -> bool {
    // A block that is not written is an empty list, which only a default ACL takes at its word.
    let is_absent_block = is_block(context, holder, attribute)
        && !holder.address.kind().starts_with("aws_default_")
        && context
            .written(&holder.address, attribute)
            .is_some_and(|list| list.as_seq().is_some_and(<[_]>::is_empty));
    context.enforces(holder, attribute) && !is_absent_block
}

pub fn is_block(context: &Context, holder: &Change, attribute: &str) -> bool {
    let schema = context.object_reader.schema(
        &holder.provider,
        holder.address.mode(),
        holder.address.kind(),
    );
    schema.is_ok_and(|schema| schema.block.blocks.contains_key(attribute))
}
