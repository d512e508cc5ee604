//! Judges every pair of ends at once, in several versions of a network.
//!
//! Pairs are never enumerated. Targets that no gate tells apart form a class, and for each class the senders are held
//! as a few sets, each of which gets the same services through.

mod atoms;
mod changes;
mod egress;
mod ends;
mod ingress;
mod senders;
mod set;
mod view;
mod ways;

pub(crate) use ends::{Label, Track, Universe};
pub(crate) use set::EndSet;

use crate::bounds::Bounds;
use changes::Changes;
use foldhash::{HashMap, HashMapExt};
use senders::Senders;
use view::{Scope, View};

/// How many classes of targets are judged before their results are handed on.
const BATCH: usize = 512;

/// Calls `found` with the senders, the targets, and what gets through in each version, wherever the versions differ.
pub(crate) fn differences(
    universe: &Universe,
    mut found: impl FnMut(&EndSet, &EndSet, &[Bounds]) + Send,
) {
    touched(universe, |senders, targets, allowed| {
        if allowed
            .iter()
            .any(|version| Some(version) != allowed.first())
        {
            found(senders, targets, allowed);
        }
    });
}

/// Calls `found` for all pairs that a change may bear on, even where the bounds stay as they were.
pub(crate) fn touched(
    universe: &Universe,
    mut found: impl FnMut(&EndSet, &EndSet, &[Bounds]) + Send,
) {
    let size = universe.tracks.len();
    let changes = Changes::of(universe);
    let mut views = berm_parallel::map(
        size,
        universe.networks.iter().enumerate(),
        |(version, network)| View::new(universe, network, version, &changes.senders),
    );
    let classes = if changes.senders.is_empty() && !changes.has_paths {
        classes(&views, &changes.targets)
    } else {
        classes(
            &views,
            &universe.numbered().map(|(number, _)| number).collect(),
        )
    };
    let scopes_by_segment = if changes.has_paths {
        scopes_by_segment(&mut views, &classes, &changes)
    } else {
        HashMap::new()
    };
    let mut jobs = Vec::new();
    for targets in &classes {
        let Some(example) = targets.min() else {
            continue;
        };
        let scope = if !targets.is_disjoint(&changes.targets) {
            Scope::Everyone
        } else if let Some(senders) = scopes_by_segment.get(&segments_of(&views, example)) {
            Scope::Among(senders)
        } else if !changes.senders.is_empty() {
            Scope::Changed
        } else {
            continue;
        };
        jobs.push(Job {
            targets,
            example,
            scope,
        });
    }
    // One batch is handed on while the next is judged.
    let mut judged = Vec::new();
    for batch in jobs.chunks(BATCH) {
        let hand_on = || hand_on(std::mem::take(&mut judged), &mut found);
        let (next, ()) = berm_parallel::join(batch.len(), || judge(&mut views, batch), hand_on);
        judged = next;
    }
    hand_on(judged, &mut found);
}

/// A class of targets, and which senders to judge for it.
struct Job<'j> {
    targets: &'j EndSet,
    example: u32,
    scope: Scope<'j>,
}

/// For the targets of each job, what the senders get through in each version.
fn judge<'j>(views: &mut [View], jobs: &[Job<'j>]) -> Vec<(&'j EndSet, Vec<Senders>)> {
    let by_version = berm_parallel::map(jobs.len(), views, |view| {
        let senders = jobs
            .iter()
            .map(|job| view.senders_to(job.example, job.scope));
        senders.collect::<Vec<_>>()
    });
    let mut judged: Vec<_> = jobs.iter().map(|job| (job.targets, Vec::new())).collect();
    for version in by_version {
        for ((_, versions), senders) in judged.iter_mut().zip(version) {
            versions.push(senders);
        }
    }
    judged
}

fn hand_on(
    judged: Vec<(&EndSet, Vec<Senders>)>,
    found: &mut impl FnMut(&EndSet, &EndSet, &[Bounds]),
) {
    for (targets, versions) in judged {
        for (allowed, senders) in Senders::overlay(&versions) {
            found(&senders, targets, &allowed);
        }
    }
}

/// Calls `found` with each class of `targets` and what the senders get through to it, in the first version.
pub(crate) fn senders_to(
    universe: &Universe,
    targets: &EndSet,
    mut found: impl FnMut(&EndSet, Vec<(Bounds, EndSet)>),
) {
    let Some(network) = universe.networks.first() else {
        return;
    };
    let mut view = View::new(universe, network, 0, &EndSet::new());
    for targets in classes(std::slice::from_ref(&view), targets) {
        if let Some(target) = targets.min() {
            found(
                &targets,
                view.senders_to(target, Scope::Everyone).into_cells(),
            );
        }
    }
}

/// The sets of targets that no version tells apart. Those with the same groups come in a row, and so share the work
/// on their inbound rules.
fn classes(views: &[View], targets: &EndSet) -> Vec<EndSet> {
    let keys = berm_parallel::map(targets.len(), targets.iter(), |target| {
        let classes = views.iter().map(|view| view.target_class(target));
        classes.collect::<Vec<_>>()
    });
    let mut classes: Vec<(usize, EndSet)> = Vec::new();
    let mut class_of = HashMap::with_capacity(keys.len());
    let mut rows = HashMap::new();
    for (target, key) in targets.iter().zip(&keys) {
        let class = *class_of.entry(key).or_insert(classes.len());
        if let Some((_, members)) = classes.get_mut(class) {
            members.insert(target);
            continue;
        }
        let groups = key.iter().flatten().next().map(|class| class.groups);
        let row = *rows.entry(groups).or_insert(class);
        classes.push((row, EndSet::from_iter([target])));
    }
    classes.sort_by_key(|(row, _)| *row);
    classes.into_iter().map(|(_, members)| members).collect()
}

/// The segment of an end in each version.
type SegmentByVersion = Vec<Option<usize>>;

fn segments_of(views: &[View], end: u32) -> SegmentByVersion {
    views.iter().map(|view| view.segment_of(end)).collect()
}

/// For the segments of the targets that do not change themselves, the senders that do or whose way there does.
/// A segment to which no way changes is left out.
fn scopes_by_segment(
    views: &mut [View],
    classes: &[EndSet],
    changes: &Changes,
) -> HashMap<SegmentByVersion, EndSet> {
    let mut examples: HashMap<SegmentByVersion, u32> = HashMap::new();
    for targets in classes {
        if let Some(target) = targets.min()
            && targets.is_disjoint(&changes.targets)
        {
            examples.entry(segments_of(views, target)).or_insert(target);
        }
    }
    // This is most of the work, and each view keeps the ways that it has followed.
    berm_parallel::map(examples.len(), &mut *views, |view| {
        for target in examples.values() {
            view.all_ways_to(*target);
        }
    });
    let mut scopes = HashMap::new();
    for (segments, target) in examples {
        let mut scope = unsettled_ways(views, target);
        if !scope.is_empty() {
            scope |= &changes.senders;
            scopes.insert(segments, scope);
        }
    }
    scopes
}

/// The senders whose way to the target is in doubt, or differs between the versions.
fn unsettled_ways(views: &mut [View], target: u32) -> EndSet {
    let ways: Vec<_> = views
        .iter_mut()
        .filter_map(|view| view.all_ways_to(target))
        .collect();
    let mut unsettled = EndSet::new();
    for (earlier, later) in ways.iter().zip(ways.iter().skip(1)) {
        unsettled |= &earlier.unsettled(later);
        unsettled |= &later.unsettled(earlier);
    }
    unsettled
}
