//! The rules that exist and those that the configuration wants, each with its owner.

use super::context::Context;
use super::permission::{Details, Permission};
use super::temporary::is_temporary;
use crate::account_region::{AccountRegion, unchecked};
use crate::drift::Secrets;
use crate::fields::{items, text};
use crate::rules::{DIRECTIONS, Declared, Group, Peer, Rule, is_group, is_rule};
use berm_address::ResourceInstance;
use berm_diagnostic::Diagnostic;
use berm_engine::Review;
use berm_plan::{Action, Change};
use berm_state::Slot;
use berm_value::{Marks, Value};
use std::collections::{BTreeMap, BTreeSet};

pub struct Holding<'a> {
    pub details: Details,
    /// The rule resources that the state has for it. None for an inline rule, or one made by hand.
    pub owners: Vec<Owner<'a>>,
}

#[derive(Clone)]
pub struct Owner<'a> {
    pub slot: Slot,
    /// The change by which it gives the rule up.
    pub leaving: Option<&'a Change>,
}

pub struct Wish<'a> {
    pub details: Details,
    pub by: Wisher<'a>,
}

#[derive(Clone)]
pub enum Wisher<'a> {
    /// A rule resource that is created, or changed into this rule.
    Resource(&'a Change),
    /// A group that lists it.
    Inline(&'a Change),
    /// A rule resource that has it, and that the plan leaves as it is.
    Staying,
    /// Nothing in the plan: it follows a group that is replaced. If it had an owner, that takes it over in a later plan.
    Carried { had_owner: bool },
}

/// A rule resource whose rules change.
pub struct Edit<'a> {
    pub change: &'a Change,
    pub before: Vec<Permission>,
    /// `None` while some part of them is unknown.
    pub after: Option<Vec<Permission>>,
    /// Where `after` is not known, the rules that exist and that it is sure to have.
    pub kept: Vec<Kept>,
}

/// A rule, and the item of a list of peers that stands for it.
pub struct Kept {
    pub permission: Permission,
    pub argument: &'static str,
    pub item: Value,
}

#[derive(Default)]
pub struct Holdings<'a> {
    pub existing: BTreeMap<Permission, Holding<'a>>,
    pub wanted: BTreeMap<Permission, Wish<'a>>,
    pub edits: Vec<Edit<'a>>,
    /// For each group that is updated, the rules that leave its inline lists.
    pub unlisted: BTreeMap<Permission, &'a Change>,
    /// The rules of unread resources that AWS does not list.
    pub unconfirmed: BTreeSet<Permission>,
    /// The stored groups that the plan has not refreshed, and that AWS no longer has.
    pub deleted_groups: BTreeSet<String>,
    /// The groups whose rules are all in `existing`.
    known_groups: BTreeSet<String>,
    /// Two rule resources that want one rule.
    duplicates: Vec<(Permission, &'a Change, ResourceInstance)>,
}

const PEER_LISTS: [&str; 3] = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids"];
const PEER_ARGUMENTS: [&str; 9] = [
    "cidr_blocks",
    "ipv6_cidr_blocks",
    "prefix_list_ids",
    "source_security_group_id",
    "self",
    "cidr_ipv4",
    "cidr_ipv6",
    "prefix_list_id",
    "referenced_security_group_id",
];

/// The rules that a rule resource stands for. `None` while some part of them is unknown.
pub fn permissions(kind: &str, value: &Value) -> Option<Vec<Permission>> {
    if PEER_ARGUMENTS
        .iter()
        .filter_map(|name| value.get(name))
        .any(|peer| !peer.is_wholly_known())
    {
        return None;
    }
    let Declared {
        group, mut rules, ..
    } = Declared::new(kind, value)?;
    rules.sort();
    rules.dedup();
    (!rules.is_empty()).then(|| {
        rules
            .into_iter()
            .map(|rule| Permission {
                group: group.clone(),
                rule,
            })
            .collect()
    })
}

fn details(account_region: AccountRegion, value: &Value) -> Details {
    Details {
        description: text(value, "description").unwrap_or_default().to_owned(),
        marks: value.deep_marks(),
        account_region,
    }
}

/// The rules in the lists of a group.
pub fn listed(
    id: &str,
    value: &Value,
    account_region: &AccountRegion,
) -> Vec<(Permission, Details)> {
    let mut found = Vec::new();
    for (rule, description) in Group::rules_of(value, id) {
        let marks = value
            .get(direction(&rule))
            .map(Value::deep_marks)
            .unwrap_or_default();
        found.push((
            Permission {
                group: id.to_owned(),
                rule,
            },
            Details {
                description,
                marks,
                account_region: account_region.clone(),
            },
        ));
    }
    found
}

pub fn direction(rule: &Rule) -> &'static str {
    let [ingress, egress] = DIRECTIONS;
    if rule.egress { egress } else { ingress }
}

impl<'a> Holdings<'a> {
    pub fn of(context: &Context<'a>) -> Self {
        let mut holdings = Self::default();
        for change in context.changes(is_group) {
            holdings.add_group(
                &change.before,
                &AccountRegion::new(&change.provider, &change.before),
            );
        }
        for (_, handle) in context.unplanned(|address| is_group(address.kind())) {
            holdings.add_group(handle.value(), &AccountRegion::of(&handle));
        }
        for (address, handle) in context.unplanned(|address| is_rule(address.kind())) {
            holdings.add_staying(
                Slot::current(address),
                handle.value(),
                AccountRegion::of(&handle),
            );
        }
        for change in context.changes(is_rule) {
            holdings.add_rule_resource(context, change);
        }
        // Owners come before wishes, since a wish is checked against every owner that stays.
        for position in 0..holdings.edits.len() {
            holdings.add_wishes(context, position);
        }
        for position in 0..holdings.edits.len() {
            holdings.add_partial_wishes(context, position);
        }
        for change in context.changes(is_group) {
            holdings.add_inline_lists(context, change);
        }
        holdings.mark_secret_ports(context);
        holdings
    }

    /// A rule made by hand has no marks, and may still have a port that is sensitive in a declared one.
    fn mark_secret_ports(&mut self, context: &Context) {
        let secrets = Secrets::of(context.plan());
        for (permission, holding) in &mut self.existing {
            if holding.owners.is_empty()
                && secrets.hidden_in(&permission.group, &permission.rule).ports
            {
                holding.details.marks |= Marks::SENSITIVE;
            }
        }
    }

    fn add_group(&mut self, value: &Value, account_region: &AccountRegion) {
        let Some(id) = text(value, "id") else { return };
        self.known_groups.insert(id.to_owned());
        for (permission, details) in listed(id, value, account_region) {
            self.existing.entry(permission).or_insert(Holding {
                details,
                owners: Vec::new(),
            });
        }
    }

    fn add_owner(&mut self, permission: &Permission, mut details: Details, owner: Owner<'a>) {
        let Some(holding) = self.existing.get_mut(permission) else {
            let owners = vec![owner];
            self.existing
                .insert(permission.clone(), Holding { details, owners });
            return;
        };
        // A rule that is secret for any of its owners stays so.
        details.marks |= holding.details.marks;
        holding.details = details;
        holding.owners.push(owner);
    }

    fn add_staying(&mut self, slot: Slot, value: &Value, account_region: AccountRegion) {
        let details = details(account_region, value);
        for permission in permissions(slot.address.kind(), value).unwrap_or_default() {
            self.add_owner(
                &permission,
                details.clone(),
                Owner {
                    slot: slot.clone(),
                    leaving: None,
                },
            );
            // A temporary object wants nothing. It only keeps the rule known.
            if !is_temporary(&slot.address) {
                self.wanted.insert(
                    permission,
                    Wish {
                        details: details.clone(),
                        by: Wisher::Staying,
                    },
                );
            }
        }
    }

    fn add_rule_resource(&mut self, context: &Context<'a>, change: &'a Change) {
        let kind = change.address.kind();
        let before = permissions(kind, &change.before).unwrap_or_default();
        let after = if change.action == Action::Delete {
            Some(Vec::new())
        } else {
            permissions(kind, context.after(change))
        };
        let account_region = AccountRegion::new(&change.provider, &change.before);
        let keeps_rules = match change.action {
            // To forget a resource is to leave its rules in AWS.
            Action::NoOp | Action::Forget => true,
            Action::Update => after.as_ref() == Some(&before),
            _ => false,
        };
        if keeps_rules {
            return self.add_staying(change.slot(), &change.before, account_region);
        }
        for permission in &before {
            let owner = Owner {
                slot: change.slot(),
                leaving: Some(change),
            };
            self.add_owner(
                permission,
                details(account_region.clone(), &change.before),
                owner,
            );
        }
        self.edits.push(Edit {
            change,
            before,
            after,
            kept: Vec::new(),
        });
    }

    fn add_wishes(&mut self, context: &Context<'a>, position: usize) {
        let Some(Edit {
            change,
            after: Some(after),
            ..
        }) = self.edits.get(position)
        else {
            return;
        };
        let value = context.after(change);
        let details = details(AccountRegion::new(&change.provider, value), value);
        for permission in after {
            let staying = self
                .existing
                .get(permission)
                .into_iter()
                .flat_map(|holding| &holding.owners);
            let mut staying = staying
                .filter(|owner| owner.leaving.is_none() && !is_temporary(&owner.slot.address));
            let other = match self.wanted.get(permission).map(|wish| &wish.by) {
                Some(Wisher::Resource(other)) => Some(other.address.clone()),
                // What is only forgotten may be declared anew, as a rule made by hand may.
                _ => staying
                    .find(|owner| !is_forgotten(context, &owner.slot))
                    .map(|owner| owner.slot.address.clone()),
            };
            match other {
                Some(other) => self.duplicates.push((permission.clone(), change, other)),
                None => {
                    _ = self.wanted.insert(
                        permission.clone(),
                        Wish {
                            details: details.clone(),
                            by: Wisher::Resource(change),
                        },
                    )
                }
            }
        }
    }

    /// A resource with a peer that is known only after apply keeps the rules for its other peers.
    fn add_partial_wishes(&mut self, context: &Context<'a>, position: usize) {
        let Some(Edit {
            change,
            after: None,
            ..
        }) = self.edits.get(position)
        else {
            return;
        };
        let change = *change;
        let value = context.after(change);
        let Some(declared) = Declared::new(change.address.kind(), value) else {
            return;
        };
        let details = details(AccountRegion::new(&change.provider, value), value);
        let mut kept = Vec::new();
        for argument in PEER_LISTS {
            for item in items(value, argument) {
                let Some(text) = item.as_str() else { continue };
                let peer = if argument == "prefix_list_ids" {
                    Peer::PrefixList(text.into())
                } else {
                    Peer::range(text)
                };
                let Some(rule) = declared.rules.iter().find(|rule| rule.peer == peer) else {
                    continue;
                };
                let permission = Permission {
                    group: declared.group.clone(),
                    rule: rule.clone(),
                };
                if change.action.creates()
                    && self.is_given_up(&permission)
                    && !self.wanted.contains_key(&permission)
                {
                    let wish = Wish {
                        details: details.clone(),
                        by: Wisher::Resource(change),
                    };
                    self.wanted.insert(permission.clone(), wish);
                    kept.push(Kept {
                        permission,
                        argument,
                        item: item.clone(),
                    });
                }
            }
        }
        if let Some(edit) = self.edits.get_mut(position) {
            edit.kept = kept;
        }
    }

    fn add_inline_lists(&mut self, context: &Context<'a>, change: &'a Change) {
        let Some(id) = context.id_after(change) else {
            return;
        };
        let after = context.after(change);
        let account_region = AccountRegion::new(&change.provider, after);
        let kept = listed(id, after, &account_region);
        // A list that is not wholly known may keep any of its rules.
        if change.action == Action::Update && has_known_lists(after) {
            let kept: BTreeSet<&Permission> =
                kept.iter().map(|(permission, _)| permission).collect();
            for (permission, _) in listed(id, &change.before, &account_region) {
                if !kept.contains(&permission) {
                    self.unlisted.insert(permission, change);
                }
            }
        }
        for (permission, details) in kept {
            // A list that only mirrors other resources wants nothing itself.
            if context.enforces(change, direction(&permission.rule)) {
                self.wanted.entry(permission).or_insert(Wish {
                    details,
                    by: Wisher::Inline(change),
                });
            }
        }
    }

    /// Reads the groups of other states that get a rule, since it may be there already.
    pub async fn look_up_foreign_groups(&mut self, context: &Context<'a>, review: &mut Review) {
        let mut foreign: BTreeMap<&str, &AccountRegion> = BTreeMap::new();
        for (permission, wish) in &self.wanted {
            let is_new = context
                .foresight
                .placeholders
                .in_text(&permission.group)
                .next()
                .is_some();
            if !is_new
                && !self.known_groups.contains(&permission.group)
                && !self.existing.contains_key(permission)
            {
                foreign.insert(&permission.group, &wish.details.account_region);
            }
        }
        let reading = foreign.into_iter().map(async |(id, account_region)| {
            (
                account_region.clone(),
                Group::fetch(context.object_reader, account_region, id).await,
            )
        });
        for (account_region, fetched) in futures::future::join_all(reading).await {
            match fetched {
                Ok(group) => self.add_group(group.handle.value(), &account_region),
                Err(problems) => review
                    .diagnostics
                    .push(unchecked("for rules that exist already", &problems)),
            }
        }
    }

    pub fn declared_twice(&self, context: &Context) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (permission, change, other) in &self.duplicates {
            let rule = rule_words(context, &[permission], change.after.deep_marks());
            let detail = format!(
                "{} and {other} both declare {rule}. AWS would refuse the second.",
                change.address
            );
            let error = Diagnostic::error("The rule is declared twice", detail)
                .hint("Keep it in one of them.");
            errors.push(context.located(&change.address, error));
        }
        errors
    }

    /// Whether `existing` has taken in the lists of the group.
    pub fn knows_group(&self, id: &str) -> bool {
        self.known_groups.contains(id)
    }

    pub fn existing_in<'s>(&'s self, group: &str) -> impl Iterator<Item = &'s Permission> {
        in_group(&self.existing, group).map(|(permission, _)| permission)
    }

    pub fn wanted_in<'s>(
        &'s self,
        group: &str,
    ) -> impl Iterator<Item = (&'s Permission, &'s Wish<'a>)> {
        in_group(&self.wanted, group)
    }

    /// Whether a planned change takes the rule away from its owner.
    pub fn is_given_up(&self, permission: &Permission) -> bool {
        let owners = self
            .existing
            .get(permission)
            .into_iter()
            .flat_map(|holding| &holding.owners);
        owners.into_iter().any(|owner| owner.leaving.is_some())
            || self.unlisted.contains_key(permission)
    }
}

fn in_group<'m, T>(
    rules: &'m BTreeMap<Permission, T>,
    group: &str,
) -> impl Iterator<Item = (&'m Permission, &'m T)> {
    // No rule has an empty protocol, so this one comes before all of them.
    let first = Rule {
        egress: false,
        protocol: String::new(),
        ports: (0, 0),
        peer: Peer::Ipv4(String::new()),
    };
    let from_there = rules.range(
        Permission {
            group: group.to_owned(),
            rule: first,
        }..,
    );
    from_there.take_while(move |(permission, _)| permission.group == group)
}

fn is_forgotten(context: &Context, slot: &Slot) -> bool {
    context
        .change_of(&slot.address)
        .is_some_and(|change| change.action == Action::Forget)
}

pub fn has_known_lists(group: &Value) -> bool {
    DIRECTIONS
        .iter()
        .filter_map(|name| group.get(name))
        .all(Value::is_wholly_known)
}

/// Rules in words, unless they are sensitive.
pub fn rule_words(context: &Context, permissions: &[&Permission], marks: Marks) -> String {
    if marks.is_secret() {
        return "a rule with sensitive values".to_owned();
    }
    let rules: Vec<String> = permissions
        .iter()
        .map(|permission| permission.rule.to_string())
        .collect();
    context.foresight.placeholders.describe(&rules.join(", "))
}
