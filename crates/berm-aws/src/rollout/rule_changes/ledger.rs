//! The rules that exist at some point of the rollout, and the work that adds or removes one.

use crate::rollout::context::Context;
use crate::rollout::holdings::Holdings;
use crate::rollout::permission::{Details, Permission};
use crate::rollout::retirement::Retirements;
use crate::rollout::work::{Milestone, Work, Worklist, members_of};
use crate::rules::Peer;
use berm_address::ResourceInstance;
use berm_plan::{Change, Edit, Op, Source, Target};
use berm_traffic::StageKind;
use berm_value::Value;
use std::collections::{BTreeMap, BTreeSet};

/// What the state has for a rule at some point of the rollout.
#[derive(Clone)]
pub enum RuleHolder<'a> {
    /// A rule resource whose planned destruction revokes it, with all the rules that this revokes.
    Planned(&'a Change, &'a [Permission]),
    Temporary(ResourceInstance),
    /// Nothing, or something that the rollout leaves alone.
    Unowned,
}

#[derive(Clone)]
pub struct Live<'a> {
    pub details: Details,
    pub holder: RuleHolder<'a>,
    /// Whether it is to go, unless something else wants it.
    pub is_given_up: bool,
}

pub struct RuleLedger<'r, 'a, 'l> {
    pub context: &'r Context<'a>,
    pub holdings: &'r Holdings<'a>,
    pub retirements: &'r Retirements<'a>,
    pub list: &'r mut Worklist<'l>,
    pub live: BTreeMap<Permission, Live<'r>>,
    /// The groups whose inline lists the steps edit, and whether their own update would get that wrong even alone.
    pub edited: BTreeMap<&'a ResourceInstance, (&'a Change, bool)>,
    /// The rules of an empty stand-in, or for it, that copy nothing: AWS's default, or those of an earlier swap.
    pub stray: BTreeSet<Permission>,
}

impl<'r, 'a, 'l> RuleLedger<'r, 'a, 'l> {
    pub fn new(
        context: &'r Context<'a>,
        holdings: &'r Holdings<'a>,
        retirements: &'r Retirements<'a>,
        list: &'r mut Worklist<'l>,
    ) -> Self {
        Self {
            context,
            holdings,
            retirements,
            list,
            live: BTreeMap::new(),
            edited: BTreeMap::new(),
            stray: BTreeSet::new(),
        }
    }

    /// The group of such a rule, or the one that it names, is destroyed in Terraform's order. So is the rule.
    pub fn is_loose(&self, permission: &Permission) -> bool {
        permission
            .groups()
            .any(|id| self.retirements.loose.contains_key(id))
    }

    pub fn has_stand_in(&self, permission: &Permission) -> bool {
        permission
            .groups()
            .any(|id| self.retirements.has_stand_in(id))
    }

    /// Notes a rule that other work makes, and that stays.
    pub fn note_staying(&mut self, permission: &Permission, details: &Details) {
        let live = Live {
            details: details.clone(),
            holder: RuleHolder::Unowned,
            is_given_up: false,
        };
        self.live.insert(permission.clone(), live);
    }

    /// The temporary object that the state has for a rule.
    pub fn temporary_of(&self, permission: &Permission) -> Option<ResourceInstance> {
        match &self.live.get(permission)?.holder {
            RuleHolder::Temporary(address) => Some(address.clone()),
            RuleHolder::Planned(..) | RuleHolder::Unowned => None,
        }
    }

    /// Makes a rule that exists a temporary object, before anything else happens.
    pub fn store_now(&mut self, permission: &Permission) {
        let Some(live) = self.live.get_mut(permission) else {
            return;
        };
        if !matches!(live.holder, RuleHolder::Temporary(_)) {
            let object = self.list.temporary_rule(permission, &live.details);
            live.holder = RuleHolder::Temporary(object.address.clone());
            self.list.stores.push(object);
        }
    }

    pub fn edit_inline(&mut self, group: &'a Change, is_required: bool) {
        self.edited
            .entry(&group.address)
            .or_insert((group, false))
            .1 |= is_required;
    }

    /// What work on a rule has to do with other work.
    fn relate(&self, permission: &Permission, work: &mut Work) {
        work.links.push(permission.group.clone());
        // The same rule may be moving between two groups that a member in another state has both of.
        work.links.push(format!("{:?}", permission.rule));
        match &permission.rule.peer {
            Peer::Group(peer) => work.links.push(members_of(peer)),
            Peer::PrefixList(list) => work.links.push(list.clone()),
            Peer::Ipv4(_) | Peer::Ipv6(_) => {}
        }
    }

    pub fn note_grant(&self, permission: &Permission, details: &Details, work: &mut Work) {
        work.adds.push(self.list.claim(permission, details));
        work.grants.push((permission.clone(), details.clone()));
        work.provides.push(Milestone::Added(permission.clone()));
        // A stand-in is ready once it has the rules of the old group. Those about the new group come much later.
        let filled = permission
            .groups()
            .filter(|id| !self.retirements.is_stand_in(id));
        work.provides
            .extend(filled.map(|id| Milestone::Filled(id.to_owned())));
        self.relate(permission, work);
    }

    pub fn note_revocation(&self, permission: &Permission, work: &mut Work) {
        work.removes.push(self.list.fact(permission));
        work.revokes.push(permission.clone());
        // A rule that this rollout adds for a while must be there before it can be removed.
        work.needs.push(Milestone::Added(permission.clone()));
        for id in permission
            .groups()
            .filter(|id| self.retirements.is_going(id))
        {
            work.provides.push(Milestone::Unused(id.to_owned()));
            // It must be gone before members move in, and not after they have left.
            if self.stray.contains(permission) {
                continue;
            }
            // The model judges all its members. It still removes last, but may do so earlier to keep a move from leaking.
            if self.retirements.has_only_known_members(id) {
                continue;
            }
            // An old group keeps its rules, and is admitted, for as long as anything is in it. A rule between two is idle
            // once either is empty, and one that must free its name cannot wait for the other.
            if self.retirements.has_stand_in(id) || !self.has_stand_in(permission) {
                work.needs.push(Milestone::Drained(id.to_owned()));
            }
        }
        if let Peer::PrefixList(list) = &permission.rule.peer {
            work.provides.push(Milestone::Unused(list.clone()));
        }
        self.relate(permission, work);
    }

    /// Work that creates one rule by itself. If it `is_stored`, the state knows it before AWS does.
    pub fn addition(
        &mut self,
        permission: &Permission,
        details: &Details,
        is_stored: bool,
        is_given_up: bool,
    ) -> Work {
        let words = self.list.words(permission, details);
        let mut work = Work::new(StageKind::Widen, format!("{words} is added"));
        let target = self.list.rule(permission, details, None, false);
        work.steps.push((
            Op::Create {
                target,
                is_stored: false,
                withheld: None,
            },
            words,
        ));
        self.note_grant(permission, details, &mut work);
        let mut holder = RuleHolder::Unowned;
        if is_stored {
            let object = self.list.temporary_rule(permission, details);
            holder = RuleHolder::Temporary(object.address.clone());
            work.stored_ahead.push(object);
        }
        self.live.insert(
            permission.clone(),
            Live {
                details: details.clone(),
                holder,
                is_given_up,
            },
        );
        work
    }

    /// Work that gives a rule which exists the description in `details`. `None` if it has that.
    pub fn new_description(&self, permission: &Permission, details: &Details) -> Option<Work> {
        let live = self.live.get(permission)?;
        if live.details.description == details.description {
            return None;
        }
        let words = format!(
            "the description of {}",
            self.list.words(permission, details)
        );
        let mut work = Work::new(StageKind::Widen, format!("{words} changes"));
        let edits = vec![Edit::Set {
            attribute: "description".into(),
            value: Value::string(&details.description).with_marks(details.marks),
        }];
        let target = self.list.rule(permission, &live.details, None, true);
        work.steps.push((Op::Patch { target, edits }, words));
        work.links.push(permission.group.clone());
        work.is_required = true;
        Some(work)
    }

    pub fn remove(&mut self, permission: &Permission) {
        let Some(Live {
            details, holder, ..
        }) = self.live.remove(permission)
        else {
            return;
        };
        let words = self.list.words(permission, &details);
        let names_other_retired = permission
            .peer_group()
            .is_some_and(|peer| peer != permission.group && self.retirements.is_going(peer));
        let names_list = matches!(permission.rule.peer, Peer::PrefixList(_));
        // AWS deletes a group's rules with it. One that names another group which goes, or a prefix
        // list, could hold up the deletion of that.
        let goes_with_group = self.retirements.is_going(&permission.group)
            && !names_other_retired
            && !names_list
            && !self.stray.contains(permission);
        let mut work = Work::new(StageKind::Narrow, format!("{words} is removed"));
        match holder {
            RuleHolder::Planned(change, revoked) => {
                work = Work::deleting(StageKind::Narrow, change);
                // The resource's destruction revokes all its rules, so none may be removed a second
                // time.
                for other in revoked {
                    if self.live.remove(other).is_some() {
                        self.note_revocation(other, &mut work);
                    }
                }
            }
            RuleHolder::Temporary(_) | RuleHolder::Unowned if goes_with_group => {
                let temporary = match holder {
                    RuleHolder::Temporary(address) => Some(address),
                    RuleHolder::Planned(..) | RuleHolder::Unowned => None,
                };
                let rules = self.list.going_with.entry(permission.group.clone());
                rules.or_default().push((permission.clone(), temporary));
                return;
            }
            RuleHolder::Temporary(address) => {
                let target = Target {
                    address,
                    provider: details.account_region.provider.clone(),
                    source: Source::Stored,
                };
                work.steps.push((Op::Destroy(target), words));
                work.is_required = true;
            }
            RuleHolder::Unowned => work.steps.push((
                Op::Destroy(self.list.rule(permission, &details, None, true)),
                words,
            )),
        }
        self.note_revocation(permission, &mut work);
        if let Some(group) = self.holdings.unlisted.get(permission) {
            self.edit_inline(group, false);
        }
        work.provides
            .push(Milestone::Edited(permission.group.clone()));
        self.list.push(work);
    }

    pub fn remove_given_up(&mut self) {
        let given_up = self.live.iter().filter(|(permission, live)| {
            live.is_given_up && !self.holdings.wanted.contains_key(permission)
        });
        let given_up: Vec<Permission> =
            given_up.map(|(permission, _)| permission.clone()).collect();
        for permission in &given_up {
            self.remove(permission);
        }
    }
}
