//! Sets of ends, by their numbers in the universe.
//!
//! Most operations pair a handful of ends with thousands. So a set keeps only its words that are not zero, and the
//! words of the smaller set are looked up in the larger. Roaring bitmaps walk both, and are many times slower here.

use std::ops::{BitAnd, BitOrAssign, Sub, SubAssign};

/// The position of a word among all words, and its bits.
type Word = (u32, u64);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct EndSet {
    /// In the order of their positions.
    words: Vec<Word>,
}

/// Moves on in `words` to the first at or after `position`, and returns the bits at `position`.
#[inline]
fn seek(words: &mut &[Word], position: u32) -> u64 {
    if let [(first, _), rest @ ..] = *words
        && *first < position
    {
        // Positions rise by at least one, so the word is no further away than this. In a full set it is right there.
        let furthest = ((position - first - 1) as usize).min(rest.len());
        let (near, _) = rest.split_at(furthest);
        let is_full = near.last().is_none_or(|(last, _)| *last < position);
        let skipped = if is_full {
            furthest
        } else {
            near.partition_point(|(own, _)| *own < position)
        };
        *words = rest.split_at(skipped).1;
    }
    match words.first() {
        Some((own, bits)) if *own == position => *bits,
        _ => 0,
    }
}

impl EndSet {
    pub fn new() -> Self {
        Self::default()
    }

    /// Quicker than uniting many sets one by one.
    pub fn union(sets: &[&Self]) -> Self {
        if let [only] = sets {
            return (*only).clone();
        }
        let last = sets.iter().filter_map(|set| set.words.last()).max();
        let mut dense = vec![0; last.map_or(0, |(position, _)| *position as usize + 1)];
        for (position, bits) in sets.iter().flat_map(|set| &set.words) {
            if let Some(word) = dense.get_mut(*position as usize) {
                *word |= bits;
            }
        }
        let words = (0..).zip(dense).filter(|(_, bits)| *bits != 0);
        Self {
            words: words.collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn len(&self) -> usize {
        self.words
            .iter()
            .map(|(_, bits)| bits.count_ones() as usize)
            .sum()
    }

    pub fn min(&self) -> Option<u32> {
        self.iter().next()
    }

    pub fn contains(&self, number: u32) -> bool {
        seek(&mut self.words.as_slice(), number / 64) & (1 << (number % 64)) != 0
    }

    pub fn insert(&mut self, number: u32) {
        let position = number / 64;
        let bit = 1 << (number % 64);
        let index = self.words.partition_point(|(own, _)| *own < position);
        match self.words.get_mut(index) {
            Some((own, known)) if *own == position => *known |= bit,
            _ => self.words.insert(index, (position, bit)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.words.iter().flat_map(|(position, bits)| {
            let mut left = *bits;
            std::iter::from_fn(move || {
                let bit = (left != 0).then(|| left.trailing_zeros())?;
                left &= left - 1;
                Some(position * 64 + bit)
            })
        })
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.common_words(other).next().is_none()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        let mut theirs = other.words.as_slice();
        self.words
            .iter()
            .all(|(position, bits)| bits & !seek(&mut theirs, *position) == 0)
    }

    fn common_words<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = Word> {
        let (small, large) = if self.words.len() <= other.words.len() {
            (self, other)
        } else {
            (other, self)
        };
        let mut large = large.words.as_slice();
        let common = small
            .words
            .iter()
            .map(move |(position, bits)| (*position, bits & seek(&mut large, *position)));
        common.filter(|(_, bits)| *bits != 0)
    }

    /// Whether it is quicker to look each word of `other` up than to walk both sets.
    fn dwarfs(&self, other: &Self) -> bool {
        self.words.len() > 8 * other.words.len()
    }
}

impl BitAnd for &EndSet {
    type Output = EndSet;

    fn bitand(self, other: Self) -> EndSet {
        let mut words = Vec::new();
        for word in self.common_words(other) {
            if words.is_empty() {
                words.reserve_exact(self.words.len().min(other.words.len()));
            }
            words.push(word);
        }
        EndSet { words }
    }
}

impl Sub for &EndSet {
    type Output = EndSet;

    fn sub(self, other: Self) -> EndSet {
        let mut left = self.clone();
        left -= other;
        left
    }
}

impl SubAssign<&Self> for EndSet {
    fn sub_assign(&mut self, other: &Self) {
        if self.dwarfs(other) {
            for (position, bits) in &other.words {
                let Ok(index) = self.words.binary_search_by_key(position, |(own, _)| *own) else {
                    continue;
                };
                match self.words.get_mut(index) {
                    Some((_, known)) if *known & !bits != 0 => *known &= !bits,
                    _ => _ = self.words.remove(index),
                }
            }
            return;
        }
        let mut theirs = other.words.as_slice();
        self.words.retain_mut(|(position, bits)| {
            *bits &= !seek(&mut theirs, *position);
            *bits != 0
        });
    }
}

impl BitOrAssign<&Self> for EndSet {
    fn bitor_assign(&mut self, other: &Self) {
        let mut missing = Vec::new();
        let mut index = 0;
        for (position, bits) in &other.words {
            let mut rest = self.words.split_at(index).1;
            let is_known = seek(&mut rest, *position) != 0;
            index = self.words.len() - rest.len();
            match self.words.get_mut(index) {
                Some((_, known)) if is_known => *known |= bits,
                _ => missing.push((index, (*position, *bits))),
            }
        }
        // Room is made from the back, so that each word moves only once.
        let mut end = self.words.len();
        self.words.resize(end + missing.len(), (0, 0));
        for (earlier, (index, word)) in missing.into_iter().enumerate().rev() {
            self.words.copy_within(index..end, index + earlier + 1);
            if let Some(room) = self.words.get_mut(index + earlier) {
                *room = word;
            }
            end = index;
        }
    }
}

impl FromIterator<u32> for EndSet {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut set = Self::new();
        for number in numbers {
            set.insert(number);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn operations_agree_with_those_of_plain_sets() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let [a, b]: [BTreeSet<u32>; 2] = std::array::from_fn(|_| {
                let size = random.choice([0, 1, 3, 30, 300]).unwrap();
                let limit = random.choice([70, 2000]).unwrap();
                (0..size).map(|_| random.u32(..limit)).collect()
            });
            let set = |plain: &BTreeSet<u32>| plain.iter().rev().copied().collect::<EndSet>();
            let mut united = set(&a);
            united |= &set(&b);
            assert_eq!(united, set(&(&a | &b)));
            assert_eq!(EndSet::union(&[&set(&a), &set(&b)]), united);
            assert_eq!(&set(&a) & &set(&b), set(&(&a & &b)));
            assert_eq!(&set(&a) - &set(&b), set(&(&a - &b)));
            assert_eq!(set(&a).is_disjoint(&set(&b)), a.is_disjoint(&b));
            assert_eq!(set(&a).is_subset(&set(&b)), a.is_subset(&b));
            assert!(set(&a).iter().eq(a.iter().copied()) && set(&a).len() == a.len());
            assert!(b.iter().all(|number| united.contains(*number)));
        }
    }
}
