//! Sorts the differences between versions by what they mean, and merges those that read as one.

use super::versions::{AFTER, BEFORE, FIRST_DURING};
use crate::Services;
use crate::bounds::Bounds;
use crate::bulk::{EndSet, Universe};
use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Opens,
    Cuts,
    Interrupts,
    MayOpen,
    MayCut,
    MayLeak,
}

pub(crate) struct Finding {
    pub kind: Kind,
    pub services: Services,
    pub senders: EndSet,
    pub targets: EndSet,
}

/// What the bounds of one pair of ends mean, given in the order of the versions.
pub(crate) fn classify(versions: &[Bounds]) -> Vec<(Kind, Services)> {
    let (Some(before), Some(after)) = (versions.get(BEFORE), versions.get(AFTER)) else {
        return Vec::new();
    };
    let opens = after.certain.without(&before.certain);
    // A flow counts as cut only if it is closed for certain.
    let cuts = before.certain.without(&after.possible);
    let may_open = after.possible.without(&before.possible).without(&opens);
    let may_cut = before
        .possible
        .without(&after.possible)
        .or(&before.certain.without(&after.certain))
        .without(&cuts);
    let kept = before.certain.and(&after.certain);
    let allowed = before.possible.or(&after.possible);
    let mut interrupts = Services::none();
    let mut may_leak = Services::none();
    for during in versions.iter().skip(FIRST_DURING) {
        interrupts = interrupts.or(&kept.without(&during.certain));
        may_leak = may_leak.or(&during.possible.without(&allowed));
    }
    let mut found = vec![
        (Kind::Opens, opens),
        (Kind::Cuts, cuts),
        (Kind::Interrupts, interrupts),
        (Kind::MayOpen, may_open),
        (Kind::MayCut, may_cut),
        (Kind::MayLeak, may_leak),
    ];
    found.retain(|(_, services)| !services.is_empty());
    found
}

pub(crate) struct Findings {
    internet: EndSet,
    merger: Merger,
}

impl Findings {
    pub fn new(universe: &Universe) -> Self {
        let internet = universe
            .numbered()
            .filter(|(_, track)| track.is_on_internet())
            .map(|(number, _)| number);
        Self {
            internet: internet.collect(),
            merger: Merger::default(),
        }
    }

    /// The internet never shares an entry with other ends, since it is what a reviewer looks for.
    pub fn add(&mut self, kind: Kind, services: &Services, senders: EndSet, targets: &EndSet) {
        let is_to_internet = !targets.is_disjoint(&self.internet);
        let from_internet = &senders & &self.internet;
        for senders in [&senders - &from_internet, from_internet] {
            self.merger
                .add((kind, services.clone(), is_to_internet), senders, targets);
        }
    }

    /// Entries with the same senders are one, and then so are those with the same targets.
    pub fn merged(self) -> Vec<Finding> {
        let mut by_targets = Merger::default();
        for ((kind, services, _), senders, targets) in self.merger.into_entries() {
            let is_from_internet = !senders.is_disjoint(&self.internet);
            by_targets.add((kind, services, is_from_internet), targets, &senders);
        }
        let entries = by_targets.into_entries();
        entries
            .map(|((kind, services, _), targets, senders)| Finding {
                kind,
                services,
                senders,
                targets,
            })
            .collect()
    }
}

type Key = (Kind, Services, bool);

/// Unites the second sets of the entries whose key and first set are equal.
#[derive(Default)]
struct Merger {
    /// Each with its position in the order of their coming.
    entries: HashMap<(Key, EndSet), (usize, EndSet)>,
}

impl Merger {
    fn add(&mut self, key: Key, shared: EndSet, united: &EndSet) {
        if shared.is_empty() || united.is_empty() {
            return;
        }
        let position = self.entries.len();
        self.entries
            .entry((key, shared))
            .or_insert((position, EndSet::new()))
            .1 |= united;
    }

    fn into_entries(self) -> impl Iterator<Item = (Key, EndSet, EndSet)> {
        let mut entries: Vec<_> = self.entries.into_iter().collect();
        entries.sort_unstable_by_key(|(_, (position, _))| *position);
        entries
            .into_iter()
            .map(|((key, shared), (_, united))| (key, shared, united))
    }
}
