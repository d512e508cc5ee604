//! The steps that add, remove, rewrite or hand on one part.

use super::ledger::{PartHolding, PartLedger, PartWisher, is_block};
use super::part::words;
use super::{ACL_ASSOCIATION, POLICY_ATTACHMENT, Part, Rewrite, is_note, without_blanks};
use crate::rollout::context::Context;
use crate::rollout::temporary::unstored;
use crate::rollout::work::{Milestone, Work, Worklist};
use berm_address::Mode;
use berm_plan::{Action, Apply, Change, Edit, Op, Source, Target};
use berm_traffic::{Layer, StageKind};
use berm_value::{Type, Value};
use std::collections::BTreeMap;

const ACL: &str = "aws_network_acl";

/// What must happen to the part in AWS.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing, though it may get another owner.
    Stays,
    Added,
    Removed,
    /// It gets other content in one call.
    Rewritten,
    /// It is removed, and then added with other content.
    Remade,
}

impl<'a> PartHolding<'a> {
    /// The resource or the holder that wants it.
    pub fn wanted_by(&self) -> Option<&'a Change> {
        self.wanted
            .as_ref()
            .map(|(_, PartWisher::Resource(change) | PartWisher::List(change))| *change)
    }

    /// `is_same` says whether the wanted part has the content of the existing one.
    pub fn verdict(&self, is_same: bool) -> Verdict {
        match (&self.existing, &self.wanted) {
            (None, None) => Verdict::Stays,
            (None, Some(_)) => Verdict::Added,
            // As the plan shows, an inline list pushes out even what a resource of its own declares.
            (Some(_), None) if self.is_unlisted && !self.outlives_list() => Verdict::Removed,
            // Another owner keeps it, or nothing in the plan has ever owned it.
            (Some(_), None) if self.is_kept || self.leaving.is_empty() => Verdict::Stays,
            (Some(_), None) => Verdict::Removed,
            (Some(_), Some(_)) if is_same => Verdict::Stays,
            (Some(part), Some(_)) if part.kind.rewrite == Rewrite::Remake => Verdict::Remade,
            (Some(_), Some(_)) => Verdict::Rewritten,
        }
    }

    /// An association of another ACL's, which a stale list shows too.
    fn outlives_list(&self) -> bool {
        self.is_kept && self.listed_by.is_some_and(|holder| holder.action.deletes())
    }

    /// Whether Terraform's order would delete what another owner relies on, or create what exists.
    pub fn changes_owner(&self) -> bool {
        let is_claimed = match self.wanted {
            Some((_, PartWisher::Resource(change))) => change.action.creates(),
            Some((_, PartWisher::List(holder))) => self
                .listed_by
                .is_none_or(|former| former.slot() != holder.slot()),
            None => false,
        };
        let has_heir = self.is_kept || self.wanted.is_some();
        // A list that drops the part and a resource that goes would both delete it, and the second would fail.
        let has_rival = has_heir || self.is_unlisted;
        (self.existing.is_some() && is_claimed) || (has_rival && !self.leaving.is_empty())
    }

    /// Whether only a note shows that the part is this state's. No resource can then delete it, or take it over.
    pub fn is_only_noted(&self) -> bool {
        !self.leaving.is_empty() && self.leaving.iter().all(|owner| is_note(&owner.before))
    }

    /// The work that creates the wanted part where none exists.
    pub fn add(&self, context: &Context, list: &mut Worklist) -> Option<Work> {
        let (part, wisher) = self.wanted.as_ref()?;
        match wisher {
            PartWisher::Resource(change) => {
                let temporary = list.addresses.fresh(part.kind.name, &change.provider);
                let stored_ahead = part
                    .to_object(context, temporary.clone())
                    .or_else(|| part.to_note(context, temporary.clone()));
                let mut apply = Apply::new(change.address.clone());
                apply
                    .releases
                    .extend(stored_ahead.is_some().then_some(temporary));
                let mut work = Work::applying(context, StageKind::Widen, change, apply);
                work.stored_ahead.extend(stored_ahead);
                Some(work)
            }
            PartWisher::List(holder) => {
                let create = Op::Create {
                    target: part.to_create(context),
                    is_stored: false,
                    withheld: None,
                };
                Some(on_list(
                    context,
                    StageKind::Widen,
                    create,
                    part,
                    holder,
                    list,
                ))
            }
        }
    }

    /// The work that deletes the existing part.
    pub fn remove(&self, context: &Context, list: &mut Worklist) -> Option<Work> {
        let part = self.existing.as_ref()?;
        if self.is_only_noted() {
            return self.remove_noted(part, list);
        }
        if let Some((owner, others)) = self.leaving.split_first() {
            // A second delete could hit a successor with the same key.
            list.releases
                .extend(others.iter().map(|other| other.slot()));
            let mut work = Work::deleting(StageKind::Narrow, owner);
            work.provides.extend(self.listed_by.map(edited));
            return Some(work);
        }
        let holder = self.listed_by?;
        let op = match part.to_object(context, unstored(Mode::Managed, part.kind.name)) {
            Some(target) => Op::Destroy(target),
            None => {
                let target = Target {
                    address: unstored(Mode::Managed, holder.address.kind()),
                    provider: holder.provider.clone(),
                    source: Source::Described(holder.before.clone()),
                };
                give_up_subnet(target, part)
            }
        };
        Some(on_list(context, StageKind::Narrow, op, part, holder, list))
    }

    /// The notes leave the state only once the ACL has given the subnet up.
    fn remove_noted(&self, part: &Part, list: &Worklist) -> Option<Work> {
        let acl = part.text("network_acl_id")?;
        let target = Target {
            address: unstored(Mode::Managed, ACL),
            provider: part.account_region.provider.clone(),
            source: Source::Imported(part.account_region.import_id(acl)),
        };
        let subnet = subnet_name(part, list).unwrap_or("a subnet");
        let mut work = Work::new(StageKind::Narrow, format!("{subnet} leaves its ACL"));
        let subject = format!("{subnet} over to the default ACL");
        work.steps.push((give_up_subnet(target, part), subject));
        let forget = Op::Rebind {
            stores: Vec::new(),
            releases: self.leaving.iter().map(|note| note.slot()).collect(),
        };
        work.steps.push((forget, String::new()));
        work.provides.extend(self.listed_by.map(edited));
        Some(work)
    }

    /// The work that gives the existing part its new owner and, in one call, any new content.
    pub fn hand_on(&self, context: &Context, is_same: bool, list: &mut Worklist) -> Option<Work> {
        let existing = self.existing.as_ref()?;
        // Their planned destruction would delete the part, so they only leave the state.
        list.releases
            .extend(self.leaving.iter().map(|owner| owner.slot()));
        let (part, wisher) = self.wanted.as_ref()?;
        let kind = if is_same {
            StageKind::Widen
        } else {
            StageKind::Switch
        };
        let is_overwritten = part.kind.rewrite == Rewrite::Overwrite;
        match wisher {
            PartWisher::Resource(change) => {
                let mut apply = Apply::new(change.address.clone());
                // A create that overwrites needs no takeover, but one that would change nothing is a needless call.
                let has_object = is_same && !self.leaving.is_empty() && !self.is_only_noted();
                let mut stored_ahead = Vec::new();
                if change.action.creates() && (!is_overwritten || has_object) {
                    self.take_over(context, change, &mut apply, list);
                } else if change.action.creates() {
                    // Until the create has answered, either of the two may hold, and neither has an owner.
                    let mut note = |part: &Part| {
                        let address = list.addresses.fresh(part.kind.name, &change.provider);
                        part.to_note(context, address)
                    };
                    let old = if self.leaving.is_empty() {
                        None
                    } else {
                        note(existing)
                    };
                    stored_ahead.extend(note(part));
                    let notes = old.iter().chain(&stored_ahead);
                    apply
                        .releases
                        .extend(notes.map(|note| note.address.clone()));
                    list.stores.extend(old);
                }
                Some(Work {
                    stored_ahead,
                    ..Work::applying(context, kind, change, apply)
                })
            }
            PartWisher::List(_) if is_same => None,
            PartWisher::List(holder) => {
                let op = match existing.to_object(context, unstored(Mode::Managed, part.kind.name))
                {
                    Some(target) if !is_overwritten => Op::Patch {
                        target,
                        edits: content_edits(existing, part),
                    },
                    _ => Op::Create {
                        target: part.to_create(context),
                        is_stored: false,
                        withheld: None,
                    },
                };
                Some(on_list(context, kind, op, part, holder, list))
            }
        }
    }

    fn take_over(
        &self,
        context: &Context,
        change: &Change,
        apply: &mut Apply,
        list: &mut Worklist,
    ) {
        let found = |address| match self.leaving.first() {
            Some(owner) => Some(Target {
                address,
                provider: change.provider.clone(),
                source: Source::Described(owner.before.clone()),
            }),
            None => self.existing.as_ref()?.to_object(context, address),
        };
        apply.takes_over = found(change.address.clone());
        // Its name is only in the state.
        if POLICY_ATTACHMENT.is(change.address.kind()) {
            apply.updated_in_place.push("name".into());
        }
        // Between its old owner and its new one, the state must still show that the part is its own.
        let temporary = list
            .addresses
            .fresh(change.address.kind(), &change.provider);
        if let Some(target) = found(temporary.clone()) {
            list.stores.push(target);
            apply.releases.push(temporary);
        }
    }
}

impl Part {
    /// The work that creates it as a temporary object, and the work that destroys that.
    pub fn temporary(
        &self,
        context: &Context,
        subject: &str,
        list: &mut Worklist,
    ) -> Option<[Work; 2]> {
        let address = list
            .addresses
            .fresh(self.kind.name, &self.account_region.provider);
        let object = self.to_object(context, address.clone())?;
        let mut add = Work::new(StageKind::Widen, format!("{subject} is added"));
        add.steps.push((
            Op::Create {
                target: self.to_create(context),
                is_stored: false,
                withheld: None,
            },
            subject.into(),
        ));
        add.stored_ahead.push(object);
        let mut remove = Work::new(StageKind::Narrow, format!("{subject} is removed"));
        let stored = Target {
            address,
            provider: self.account_region.provider.clone(),
            source: Source::Stored,
        };
        remove.steps.push((Op::Destroy(stored), subject.into()));
        Some([add, remove])
    }
}

/// The step that takes a subnet from its ACL. Without the id of an association, only the ACL can give the subnet up.
fn give_up_subnet(acl: Target, association: &Part) -> Op {
    let edit = Edit::Exchange {
        attribute: "subnet_ids".into(),
        removed: Vec::from_iter(association.text("subnet_id").map(str::to_owned)),
        added: Vec::new(),
    };
    Op::Patch {
        target: acl,
        edits: vec![edit],
    }
}

/// What messages call the subnet of a part. `None` if the part is about no subnet, or is secret.
fn subnet_name<'l>(part: &'l Part, list: &'l Worklist) -> Option<&'l str> {
    if part.is_secret() {
        return None;
    }
    part.text("subnet_id").map(|id| list.name(id))
}

fn content_edits(old: &Part, new: &Part) -> Vec<Edit> {
    let mut edits = Vec::new();
    for name in new.kind.content {
        if old.arguments.get(name) != new.arguments.get(name) {
            let value = new
                .arguments
                .get(name)
                .cloned()
                .unwrap_or_else(|| Value::null(Type::String));
            edits.push(Edit::Set {
                attribute: (*name).into(),
                value,
            });
        }
    }
    edits
}

fn edited(holder: &Change) -> Milestone {
    Milestone::Edited(holder.address.to_string())
}

/// The work of one step on a part of an inline list.
fn on_list(
    context: &Context,
    kind: StageKind,
    op: Op,
    part: &Part,
    holder: &Change,
    list: &Worklist,
) -> Work {
    let subnet = subnet_name(part, list);
    let name = list
        .placeholders
        .describe(&subnet.map_or_else(|| words(part), str::to_owned));
    let subject = match &op {
        Op::Create { .. } => format!("{name} to {}", holder.address),
        Op::Patch { .. } if subnet.is_some() => format!("{name} over to the default ACL"),
        _ => format!("{name} of {}", holder.address),
    };
    let mut work = Work::new(kind, format!("{name} changes in {}", holder.address));
    work.steps.push((op, subject));
    work.provides.push(edited(holder));
    work.links.push(holder.address.to_string());
    work.is_required = true;
    if kind != StageKind::Narrow {
        work.follow_references(context, &holder.address);
        // What refers to the holder counts on its parts. An ACL's subnets come after its rules, which refer to it.
        if part.kind.name != ACL_ASSOCIATION.name {
            work.provides
                .push(Milestone::Supplied(holder.address.clone()));
        }
    }
    work
}

impl PartLedger<'_> {
    /// Has each holder's own change leave its edited lists alone, and reads them once their steps are done.
    pub fn withhold_lists(&self, context: &Context, layer: Layer, list: &mut Worklist) {
        let mut by_holder: BTreeMap<String, (&Change, Vec<&str>)> = BTreeMap::new();
        for (holder, attribute) in &self.edited_lists {
            by_holder
                .entry(holder.address.to_string())
                .or_insert((holder, Vec::new()))
                .1
                .push(attribute);
        }
        for (name, (holder, attributes)) in by_holder {
            let Some(work) = list.applying(holder, layer, StageKind::Widen) else {
                continue;
            };
            if holder.action == Action::Update {
                work.needs.push(Milestone::Supplied(holder.address.clone()));
            }
            work.provides.push(edited(holder));
            work.links.push(name.clone());
            work.is_required = true;
            for (op, subject) in &mut work.steps {
                let Op::Apply(apply) = op else { continue };
                for attribute in &attributes {
                    withhold(context, holder, attribute, apply);
                }
                if holder.action == Action::Update {
                    subject.clear();
                }
            }
            let mut refresh = Work::new(StageKind::Narrow, format!("{name} is read"));
            let target = Target {
                address: holder.address.clone(),
                provider: holder.provider.clone(),
                source: Source::Stored,
            };
            refresh.steps.push((Op::Refresh(target), String::new()));
            refresh.needs.push(edited(holder));
            refresh.layer = layer;
            list.push(refresh);
        }
    }
}

fn withhold(context: &Context, holder: &Change, attribute: &str, apply: &mut Apply) {
    apply.withheld.push(attribute.into());
    // Where leaving it out would mean "none", the change is given the list that the object has.
    let means_none =
        is_block(context, holder, attribute) || holder.address.kind().starts_with("aws_default_");
    if let Some(stored) = holder.before.get(attribute)
        && means_none
        && holder.action == Action::Update
    {
        apply
            .overrides
            .insert(attribute.into(), without_blanks(stored));
    }
}
