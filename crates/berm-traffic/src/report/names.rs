//! Turns sets of numbered ends into lists of names and ranges.

use super::HiddenRanges;
use super::traffic::{End, Traffic};
use crate::bulk::{EndSet, Label, Universe};
use foldhash::HashMap;
use std::hash::Hash;

#[derive(Default)]
pub(crate) struct Namer {
    /// Each end, and each list of ends, with the position that it has in the report.
    ends: HashMap<End, usize>,
    lists: HashMap<Vec<u32>, usize>,
    /// The positions of the present universe's resources, by their numbers in it.
    resources: Vec<Option<u32>>,
    /// The sets of the present universe that have a list already, with whether `0.0.0.0/0` is hidden in it.
    named: HashMap<(EndSet, bool), usize>,
}

impl Namer {
    /// Forgets the numbers of the ends, since each address family numbers them anew.
    pub fn begin_family(&mut self, universe: &Universe) {
        self.named.clear();
        self.resources = vec![None; universe.resources.len()];
    }

    /// A report with the ends and their lists, and no flows yet.
    pub fn into_traffic(self) -> Traffic {
        Traffic {
            ends: in_order(self.ends),
            lists: in_order(self.lists),
            ..Traffic::default()
        }
    }

    /// The position of the list that names `set`.
    pub fn name(&mut self, universe: &Universe, hidden: HiddenRanges, set: &EndSet) -> usize {
        let key = (set.clone(), hidden.hides_anywhere);
        if let Some(position) = self.named.get(&key) {
            return *position;
        }
        let mut list = Vec::with_capacity(set.len());
        for number in set.iter().map(|number| number as usize) {
            // The resources are numbered first.
            let Some((known, name)) = self
                .resources
                .get_mut(number)
                .zip(universe.resources.get(number))
            else {
                break;
            };
            list.push(*known.get_or_insert_with(|| {
                position_of(&mut self.ends, End::Resource(name.clone())) as u32
            }));
        }
        // A resource has a number for each of its interfaces.
        list.dedup();
        for end in other_ends(universe, hidden, set) {
            list.push(position_of(&mut self.ends, end) as u32);
        }
        let position = position_of(&mut self.lists, list);
        self.named.insert(key, position);
        position
    }
}

/// A new item gets the next position.
fn position_of<T: Eq + Hash>(positions: &mut HashMap<T, usize>, item: T) -> usize {
    let next = positions.len();
    *positions.entry(item).or_insert(next)
}

fn in_order<T>(positions: HashMap<T, usize>) -> Vec<T> {
    let mut items = Vec::from_iter(positions);
    items.sort_unstable_by_key(|(_, position)| *position);
    items.into_iter().map(|(item, _)| item).collect()
}

pub(crate) fn list(universe: &Universe, hidden: HiddenRanges, set: &EndSet) -> Vec<End> {
    let resources = set
        .iter()
        .map_while(|number| universe.resources.get(number as usize));
    let mut ends: Vec<End> = resources.cloned().map(End::Resource).collect();
    ends.dedup();
    ends.extend(other_ends(universe, hidden, set));
    ends
}

/// The ends of `set` that are no resources.
fn other_ends(universe: &Universe, hidden: HiddenRanges, set: &EndSet) -> Vec<End> {
    let mut ends = Vec::new();
    for number in set
        .iter()
        .skip_while(|number| (*number as usize) < universe.resources.len())
    {
        let Some(track) = universe.track(number) else {
            continue;
        };
        // A piece inside another of the set is named with that one.
        if track.parent.is_some_and(|parent| set.contains(parent)) {
            continue;
        }
        let mut except = Vec::new();
        let mut pending: Vec<u32> = track.children.iter().rev().copied().collect();
        while let Some(number) = pending.pop() {
            let Some(piece) = universe.track(number) else {
                continue;
            };
            if set.contains(number) {
                pending.extend(piece.children.iter().rev());
            } else {
                except.push(hidden.shown(piece.range));
            }
        }
        ends.push(match &track.label {
            Label::Resource(name) => End::Resource(name.clone()),
            Label::GroupMembers(name) => End::Members(name.clone()),
            Label::Service(name) => End::Service(name.clone()),
            Label::SubnetMembers(name) if except.is_empty() => End::Members(name.clone()),
            Label::SubnetMembers(_) | Label::Range => End::Range {
                range: hidden.shown(track.range),
                except,
                is_internet: track.is_on_internet(),
            },
        });
    }
    ends.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.cmp(b)));
    ends.dedup();
    ends
}

/// What the state knows by name says most, so it comes first.
fn rank(end: &End) -> u8 {
    match end {
        End::Resource(_) => 0,
        End::Service(_) => 1,
        End::Members(_) => 2,
        End::Range { .. } => 3,
    }
}
