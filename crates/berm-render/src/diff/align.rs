//! Pairing the elements of two sequences.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// The largest table of the exact, quadratic method. Past it, a near-linear one gives a diff that may be longer.
const MAX_CELLS: usize = 1 << 20;

/// A position on each side. One is missing for an element that is added or removed.
pub(super) type Match = (Option<usize>, Option<usize>);

/// Equal elements as equal numbers.
fn numbered<T: Eq + Hash>(old: Vec<T>, new: Vec<T>) -> [Vec<usize>; 2] {
    let mut numbers = HashMap::new();
    [old, new].map(|side| {
        let number = |item| {
            let next = numbers.len();
            *numbers.entry(item).or_insert(next)
        };
        side.into_iter().map(number).collect()
    })
}

/// For each old element, the first equal new one that is not yet taken.
fn partners(old: &[usize], new: &[usize]) -> Vec<Option<usize>> {
    let mut places: HashMap<usize, VecDeque<usize>> = HashMap::new();
    for (at, item) in new.iter().enumerate() {
        places.entry(*item).or_default().push_back(at);
    }
    old.iter()
        .map(|item| places.get_mut(item)?.pop_front())
        .collect()
}

/// The old elements of a set, then those that only the new one has.
pub(super) fn as_sets<T: Eq + Hash>(old: Vec<T>, new: Vec<T>) -> Vec<Match> {
    let [old, new] = numbered(old, new);
    let partners = partners(&old, &new);
    let taken: std::collections::HashSet<usize> = partners.iter().flatten().copied().collect();
    let added = (0..new.len())
        .filter(|at| !taken.contains(at))
        .map(|at| (None, Some(at)));
    partners
        .into_iter()
        .enumerate()
        .map(|(at, partner)| (Some(at), partner))
        .chain(added)
        .collect()
}

/// Lists of one length pair by position, unless the new one still has every old element. Others keep as many
/// elements as they can, and between those, `alike` says whether an old element became a new one.
pub(super) fn as_lists<T: Eq + Hash>(
    old: Vec<T>,
    new: Vec<T>,
    alike: impl Fn(usize, usize) -> bool,
) -> Vec<Match> {
    let [old, new] = numbered(old, new);
    let present: std::collections::HashSet<&usize> = new.iter().collect();
    if old == new || old.len() == new.len() && !old.iter().all(|item| present.contains(item)) {
        return (0..old.len()).map(|at| (Some(at), Some(at))).collect();
    }
    let mut matches = Vec::new();
    let mut x = 0;
    let mut y = 0;
    for kept in common(&old, &new).into_iter().map(Some).chain([None]) {
        let before_kept =
            |side: &[usize], at: usize| side.get(at).is_some_and(|item| Some(*item) != kept);
        while before_kept(&old, x) {
            let became = before_kept(&new, y) && alike(x, y);
            matches.push((Some(x), became.then_some(y)));
            x += 1;
            y += usize::from(became);
        }
        while before_kept(&new, y) {
            matches.push((None, Some(y)));
            y += 1;
        }
        matches.extend(kept.map(|_| (Some(x), Some(y))));
        x += 1;
        y += 1;
    }
    matches
}

/// A subsequence of both: the longest, if they are short enough.
fn common(old: &[usize], new: &[usize]) -> Vec<usize> {
    if old.len().saturating_mul(new.len()) <= MAX_CELLS {
        return longest_common(old, new);
    }
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let (start, old) = old.split_at(head);
    let (_, new) = new.split_at(head);
    let tail = old
        .iter()
        .rev()
        .zip(new.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let (old, end) = old.split_at(old.len() - tail);
    let (new, _) = new.split_at(new.len() - tail);
    let middle = if old.len().saturating_mul(new.len()) <= MAX_CELLS {
        longest_common(old, new)
    } else {
        in_order(old, new)
    };
    [start, &middle, end].concat()
}

/// A longest common subsequence. Of several that are equally long, the choice decides which elements a plan shows as
/// kept. The `similar` crate makes another choice: between `[a, b]` and `[b, a]` it keeps `a`, and this keeps `b`.
fn longest_common(old: &[usize], new: &[usize]) -> Vec<usize> {
    // The cell for (x, y) has the answer's length for the first x old and first y new elements.
    let cell = |x: usize, y: usize| y * (old.len() + 1) + x;
    let mut table = vec![0_u32; cell(old.len(), new.len()) + 1];
    for (y, b) in new.iter().enumerate() {
        for (x, a) in old.iter().enumerate() {
            table[cell(x + 1, y + 1)] = if a == b {
                table[cell(x, y)] + 1
            } else {
                table[cell(x, y + 1)].max(table[cell(x + 1, y)])
            };
        }
    }
    let mut found = Vec::new();
    let mut x = old.len();
    let mut y = new.len();
    while x > 0 && y > 0 {
        if old[x - 1] == new[y - 1] {
            found.push(old[x - 1]);
            x -= 1;
            y -= 1;
        } else if table[cell(x - 1, y)] > table[cell(x, y - 1)] {
            x -= 1;
        } else {
            y -= 1;
        }
    }
    found.reverse();
    found
}

/// The longest run of old elements whose partners are in order too, found by patience sorting.
fn in_order(old: &[usize], new: &[usize]) -> Vec<usize> {
    let mut piles = Vec::<usize>::new();
    let mut previous = HashMap::new();
    for partner in partners(old, new).into_iter().flatten() {
        let pile = piles.partition_point(|top| *top < partner);
        previous.extend(pile.checked_sub(1).map(|left| (partner, piles[left])));
        match piles.get_mut(pile) {
            Some(top) => *top = partner,
            None => piles.push(partner),
        }
    }
    let mut found: Vec<_> = std::iter::successors(piles.pop(), |at| previous.get(at).copied())
        .map(|at| new[at])
        .collect();
    found.reverse();
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn visits_each_in_order(matches: &[Match], old: usize, new: usize) -> bool {
        matches.iter().filter_map(|pair| pair.0).eq(0..old)
            && matches.iter().filter_map(|pair| pair.1).eq(0..new)
    }

    #[test]
    fn long_lists_keep_what_they_share() {
        let old: Vec<usize> = (0..5000).collect();
        let new: Vec<usize> = [9999]
            .into_iter()
            .chain((0..5000).filter(|n| n % 100 != 99))
            .collect();
        let matches = as_lists(old.clone(), new.clone(), |_, _| false);
        assert!(visits_each_in_order(&matches, old.len(), new.len()));
        assert_eq!(
            matches
                .iter()
                .filter(|(x, y)| x.is_none() || y.is_none())
                .count(),
            51
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_element_is_lost(old in prop::collection::vec(0..5_usize, 0..9), new in prop::collection::vec(0..5_usize, 0..9)) {
            prop_assert!(visits_each_in_order(&as_lists(old.clone(), new.clone(), |x, y| x != y), old.len(), new.len()));
            let mut rest = old.iter();
            prop_assert!(longest_common(&old, &new).iter().all(|item| rest.any(|other| other == item)));
        }
    }
}
