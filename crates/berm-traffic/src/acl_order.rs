//! Finds an order for the changes to one list of a network ACL, in which each packet gets its old or its new verdict.
//!
//! No call exchanges an entry for another with the same number. Where deleting it first would matter, a copy of the new
//! entry stands under a free number meanwhile.

use crate::{Cidr, Services};
use std::collections::{BTreeMap, BTreeSet};

/// AWS's default quota of entries in each direction of an ACL.
pub const ACL_QUOTA: usize = 20;
const HIGHEST_NUMBER: i64 = 32766;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AclEntry {
    pub services: Services,
    pub range: Cidr,
    pub allows: bool,
}

/// The entries of one direction, by number.
pub type AclList = BTreeMap<i64, AclEntry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AclStep {
    pub number: i64,
    pub entry: AclEntry,
    pub is_addition: bool,
    /// For a temporary entry, the number that the new list has its original under.
    pub copy_of: Option<i64>,
    /// The positions of the earlier steps that must be done first. Any order that keeps to these is safe.
    pub waits_for: Vec<usize>,
}

/// A safe order of steps from one ACL to another. `None` if there is none, as when the numbers leave no room for a copy.
pub fn order_acl(before: &AclList, after: &AclList) -> Option<Vec<AclStep>> {
    let start = AclAttempt::new(before, after);
    // A list that is fuller than the default shows that the quota is raised, though not how far.
    let quota = if before.len().max(after.len()) > ACL_QUOTA {
        usize::MAX
    } else {
        ACL_QUOTA
    };
    // An addition that AWS refuses cuts nothing, so exceeding the quota is better than having no order.
    let mut steps = start
        .clone()
        .entry_by_entry(quota)
        .or_else(|| start.clone().entry_by_entry(usize::MAX))
        .or_else(|| start.clone().copy_ahead())
        .or_else(|| start.copy_behind())?;
    let additions = steps.iter().filter(|step| step.is_addition).count();
    add_waits(&mut steps, before.len() + additions > quota);
    Some(steps)
}

/// Two steps may change places if no packet matches both, or if both move its verdict the same way.
fn add_waits(steps: &mut [AclStep], is_short_of_room: bool) {
    let planned = steps.to_vec();
    for (position, step) in steps.iter_mut().enumerate() {
        for (earlier_position, earlier) in planned.iter().enumerate().take(position) {
            let share_packets = step.entry.range.intersection(earlier.entry.range).is_some()
                && step.entry.services.overlaps(&earlier.entry.services);
            let is_same_way = step.is_addition == earlier.is_addition
                && step.entry.allows == earlier.entry.allows;
            let needs_its_room = is_short_of_room && step.is_addition && !earlier.is_addition;
            if step.number == earlier.number || (share_packets && !is_same_way) || needs_its_room {
                step.waits_for.push(earlier_position);
            }
        }
    }
}

#[derive(Clone)]
struct AclAttempt<'a> {
    before: &'a AclList,
    after: &'a AclList,
    current: AclList,
    /// For the number of each copy, that of its original.
    copies: BTreeMap<i64, i64>,
    steps: Vec<AclStep>,
    /// For each range that an entry names, what must stay allowed for it, and the most that may be.
    bounds: Vec<(Cidr, Services, Services)>,
}

impl<'a> AclAttempt<'a> {
    fn new(before: &'a AclList, after: &'a AclList) -> Self {
        let ranges: BTreeSet<Cidr> = before
            .values()
            .chain(after.values())
            .map(|entry| entry.range)
            .collect();
        let mut bounds = Vec::new();
        for range in ranges {
            let old = allowed(before, range);
            let new = allowed(after, range);
            bounds.push((range, old.and(&new), old.or(&new)));
        }
        Self {
            before,
            after,
            current: before.clone(),
            copies: BTreeMap::new(),
            steps: Vec::new(),
            bounds,
        }
    }

    /// Takes the step if it is safe. Returns whether it is.
    fn take(
        &mut self,
        number: i64,
        entry: &AclEntry,
        is_addition: bool,
        copy_of: Option<i64>,
    ) -> bool {
        let mut next = self.current.clone();
        if !is_addition {
            next.remove(&number);
        } else if next.insert(number, entry.clone()).is_some() {
            return false;
        }
        for (range, least, most) in &self.bounds {
            let now = allowed(&next, *range);
            if !now.covers(least) || !most.covers(&now) {
                return false;
            }
        }
        self.current = next;
        match copy_of {
            Some(original) if is_addition => self.copies.insert(number, original),
            _ => self.copies.remove(&number),
        };
        self.steps.push(AclStep {
            number,
            entry: entry.clone(),
            is_addition,
            copy_of,
            waits_for: Vec::new(),
        });
        true
    }

    /// The new entries that are still to be added, from the top.
    fn missing(&self) -> Vec<(i64, &'a AclEntry)> {
        let missing = self
            .after
            .iter()
            .filter(|(number, entry)| self.current.get(number) != Some(entry));
        missing.map(|(number, entry)| (*number, entry)).collect()
    }

    /// The old entries that are still to be removed, from the bottom.
    fn outdated(&self) -> Vec<(i64, &'a AclEntry)> {
        let mut outdated = Vec::new();
        for (number, entry) in self.before.iter().rev() {
            if self.after.get(number) != Some(entry) && self.current.get(number) == Some(entry) {
                outdated.push((*number, entry));
            }
        }
        outdated
    }

    fn add_one(&mut self) -> bool {
        self.missing()
            .into_iter()
            .any(|(number, entry)| self.take(number, entry, true, None))
    }

    fn remove_one(&mut self) -> bool {
        self.outdated()
            .into_iter()
            .any(|(number, entry)| self.take(number, entry, false, None))
    }

    /// A copy goes only once its original is in place, or the same copy would be made again and again.
    fn remove_one_copy(&mut self) -> bool {
        for (number, original) in self.copies.clone().into_iter().rev() {
            let Some(entry) = self.after.get(&original) else {
                continue;
            };
            if self.current.get(&original) == Some(entry)
                && self.take(number, entry, false, Some(original))
            {
                return true;
            }
        }
        false
    }

    fn is_free(&self, number: i64) -> bool {
        [self.before, self.after, &self.current]
            .iter()
            .all(|list| !list.contains_key(&number))
    }

    /// Adds a copy beside the number of its original, if that lets an old entry go.
    fn add_one_copy(&mut self) -> bool {
        for (original, entry) in self.missing() {
            let behind = (original..=HIGHEST_NUMBER).find(|number| self.is_free(*number));
            let ahead = (1..original).rev().find(|number| self.is_free(*number));
            for number in [behind, ahead].into_iter().flatten() {
                let mut trial = self.clone();
                if trial.take(number, entry, true, Some(original)) && trial.remove_one() {
                    *self = trial;
                    return true;
                }
            }
        }
        false
    }

    /// Takes whichever step is safe, and makes a copy only when none is.
    fn entry_by_entry(mut self, quota: usize) -> Option<Vec<AclStep>> {
        while self.current != *self.after {
            let has_room = self.current.len() < quota;
            let has_moved_on = self.remove_one_copy()
                || (has_room && self.add_one())
                || self.remove_one()
                || (has_room && self.add_one_copy());
            if !has_moved_on {
                return None;
            }
        }
        Some(self.steps)
    }

    fn changed_numbers(&self) -> BTreeSet<i64> {
        self.missing()
            .into_iter()
            .chain(self.outdated())
            .map(|(number, _)| number)
            .collect()
    }

    /// Copies the whole stretch that changes to the numbers just ahead of it, where the copy decides first.
    fn copy_ahead(self) -> Option<Vec<AclStep>> {
        let changed = self.changed_numbers();
        let mut first = *changed.first()?;
        let last = *changed.last()?;
        loop {
            let size = i64::try_from(self.after.range(first..=last).count()).ok()?;
            let taken = (1..first)
                .rev()
                .take_while(|number| *number >= first - size)
                .find(|n| !self.is_free(*n));
            match taken {
                // An entry that stays is in the way, so the stretch must take it in.
                Some(number) => first = number,
                None if first > size => return self.through_copy(first, last, first - size),
                None => return None,
            }
        }
    }

    /// Copies the new list from its first change on to the end, where the copy decides once the old entries are gone.
    fn copy_behind(self) -> Option<Vec<AclStep>> {
        let first = *self.changed_numbers().first()?;
        let last = *self.before.keys().chain(self.after.keys()).max()?;
        self.through_copy(first, last, last + 1)
    }

    /// Lists grow from the top and shrink from the bottom, so that a packet meets all that should come ahead of an entry.
    fn through_copy(mut self, first: i64, last: i64, copy_start: i64) -> Option<Vec<AclStep>> {
        let copies: Vec<(i64, (&i64, &AclEntry))> =
            (copy_start..).zip(self.after.range(first..=last)).collect();
        let mut is_safe = true;
        for (number, (original, entry)) in &copies {
            is_safe &=
                *number <= HIGHEST_NUMBER && self.take(*number, entry, true, Some(**original));
        }
        for (number, entry) in self.outdated() {
            is_safe &= self.take(number, entry, false, None);
        }
        for (number, entry) in self.missing() {
            is_safe &= self.take(number, entry, true, None);
        }
        for (number, (original, entry)) in copies.iter().rev() {
            is_safe &= self.take(*number, entry, false, Some(**original));
        }
        is_safe.then_some(self.steps)
    }
}

/// What the list allows for the addresses of `range` that are in no narrower range of an entry.
fn allowed(list: &AclList, range: Cidr) -> Services {
    let mut allowed = Services::none();
    let mut denied = Services::none();
    for entry in list.values().filter(|entry| entry.range.contains(range)) {
        if entry.allows {
            allowed = allowed.or(&entry.services.without(&denied));
        } else {
            denied = denied.or(&entry.services);
        }
    }
    allowed
}
