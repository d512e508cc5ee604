//! For one target, what each sender gets through.

use super::set::EndSet;
use crate::bounds::{Bounds, Truth};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// Sets of senders that share no end, each with its own bounds. A sender in none of them gets nothing through.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Senders {
    cells: BTreeMap<Bounds, EndSet>,
    /// The senders of all cells together.
    all: EndSet,
}

impl Senders {
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub fn all(&self) -> &EndSet {
        &self.all
    }

    pub fn cells(&self) -> impl Iterator<Item = (&Bounds, &EndSet)> {
        self.cells.iter()
    }

    pub fn cell(&self, allowed: &Bounds) -> Option<&EndSet> {
        self.cells.get(allowed)
    }

    pub fn into_cells(self) -> Vec<(Bounds, EndSet)> {
        self.cells.into_iter().collect()
    }

    /// Lets `senders` get `allowed` through, besides what they already do.
    pub fn allow(&mut self, allowed: &Bounds, senders: &EndSet) {
        if allowed.is_closed() || senders.is_empty() {
            return;
        }
        let mut known = senders & &self.all;
        if known.is_empty() {
            return self.insert(allowed.clone(), senders.clone());
        }
        let mut widened = vec![(allowed.clone(), senders - &known)];
        for (bounds, members) in &mut self.cells {
            if known.is_empty() {
                break;
            }
            if members.is_disjoint(&known) {
                continue;
            }
            let common = &known & &*members;
            *members -= &common;
            known -= &common;
            widened.push((bounds.or(allowed), common));
        }
        if widened.len() > 1 {
            self.cells.retain(|_, members| !members.is_empty());
        }
        for (bounds, members) in widened {
            self.file(bounds, members);
        }
        self.all |= senders;
    }

    /// Adds senders that are in no cell yet.
    pub fn insert(&mut self, allowed: Bounds, senders: EndSet) {
        if !allowed.is_closed() {
            self.all |= &senders;
            self.file(allowed, senders);
        }
    }

    /// Puts senders into a cell, and leaves `all` to the caller.
    fn file(&mut self, allowed: Bounds, senders: EndSet) {
        if senders.is_empty() {
            return;
        }
        match self.cells.entry(allowed) {
            Entry::Vacant(entry) => _ = entry.insert(senders),
            Entry::Occupied(mut entry) => *entry.get_mut() |= &senders,
        }
    }

    /// Lets each sender get through what it does in `other` too, if `condition` holds.
    pub fn allow_all(&mut self, other: Self, condition: Truth) {
        if self.is_empty() && condition == Truth::Yes {
            *self = other;
            return;
        }
        for (allowed, senders) in other.cells {
            self.allow(&allowed.given(condition), &senders);
        }
    }

    /// What only some of the senders get through.
    pub fn among(&self, senders: &EndSet) -> Self {
        let mut part = Self {
            cells: BTreeMap::new(),
            all: &self.all & senders,
        };
        if !part.all.is_empty() {
            for (allowed, members) in &self.cells {
                part.file(allowed.clone(), members & senders);
            }
        }
        part
    }

    /// What passes both.
    pub fn and(&self, other: &Self) -> Self {
        let shared = &self.all & &other.all;
        let mut both = Self {
            cells: BTreeMap::new(),
            all: shared.clone(),
        };
        if shared.is_empty() {
            return both;
        }
        // Few cells of either side have senders of the other, so those are picked out first.
        let theirs: Vec<_> = other
            .cells
            .iter()
            .filter(|(_, members)| !members.is_disjoint(&shared))
            .collect();
        for (ours, members) in &self.cells {
            let mut left = members & &shared;
            for (theirs, others) in &theirs {
                if left.is_empty() {
                    break;
                }
                let common = &left & others;
                if common.is_empty() {
                    continue;
                }
                left -= &common;
                let allowed = ours.and(theirs);
                if allowed.is_closed() {
                    both.all -= &common;
                } else {
                    both.file(allowed, common);
                }
            }
        }
        both
    }

    /// Splits the senders into sets that have the same bounds in each version.
    pub fn overlay(versions: &[Self]) -> Vec<(Vec<Bounds>, EndSet)> {
        let mut everyone = EndSet::new();
        for version in versions {
            everyone |= &version.all;
        }
        if everyone.is_empty() {
            return Vec::new();
        }
        let mut sets = vec![(Vec::new(), everyone)];
        for version in versions {
            let mut refined = Vec::new();
            for (earlier, members) in sets {
                let mut add = |allowed: &Bounds, senders: EndSet| {
                    if !senders.is_empty() {
                        refined.push((
                            [earlier.as_slice(), std::slice::from_ref(allowed)].concat(),
                            senders,
                        ));
                    }
                };
                add(&Bounds::closed(), &members - &version.all);
                for (allowed, senders) in &version.cells {
                    add(allowed, &members & senders);
                }
            }
            sets = refined;
        }
        sets
    }
}
