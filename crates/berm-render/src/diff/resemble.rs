//! Telling which element of a set became which, so that one edited rule shows as one edit.

use std::collections::{HashMap, HashSet};

use berm_value::{Str, Value};

use super::align::Match;

/// How many of the new objects that share a field are considered. A field that more share tells little.
const MAX_CANDIDATES: usize = 8;

/// Null, or what a provider of the older kind may put in its place.
pub(super) fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("") || value.as_seq().is_some_and(<[Value]>::is_empty)
}

/// Joins each removed object to the added one that is most like it, if they have more in common than not.
pub(super) fn joined(matches: Vec<Match>, old: &[Value], new: &[Value]) -> Vec<Match> {
    let object = |side: &'_ [Value], at: usize| {
        side.get(at)
            .filter(|item| item.as_fields().is_some())
            .map(|_| at)
    };
    let removed: Vec<usize> = matches
        .iter()
        .filter(|(_, y)| y.is_none())
        .filter_map(|(x, _)| object(old, (*x)?))
        .collect();
    let added: Vec<usize> = matches
        .iter()
        .filter(|(x, _)| x.is_none())
        .filter_map(|(_, y)| object(new, (*y)?))
        .collect();
    if removed.is_empty() || added.is_empty() {
        return matches;
    }
    let mut holders: HashMap<(&Str, &Value), Vec<usize>> = HashMap::new();
    for &y in &added {
        for field in telling(new.get(y)) {
            holders.entry(field).or_default().push(y);
        }
    }
    let mut pairs = Vec::new();
    for &x in &removed {
        let sharing = telling(old.get(x)).filter_map(|field| holders.get(&field));
        let candidates: HashSet<usize> = sharing
            .flat_map(|all| all.iter().take(MAX_CANDIDATES))
            .copied()
            .collect();
        for y in candidates {
            let (same, different) = likeness(old.get(x), new.get(y));
            if same >= different || removed.len() + added.len() == 2 && 2 * same >= different {
                pairs.push((different, std::cmp::Reverse(same), x, y));
            }
        }
    }
    pairs.sort_unstable();
    let mut partners = HashMap::new();
    let mut taken = HashSet::new();
    for (.., x, y) in pairs {
        if !partners.contains_key(&x) && taken.insert(y) {
            partners.insert(x, y);
        }
    }
    let kept = matches
        .into_iter()
        .filter(|(x, y)| x.is_some() || y.is_none_or(|y| !taken.contains(&y)));
    kept.map(|(x, y)| (x, y.or_else(|| partners.get(&x?).copied())))
        .collect()
}

/// The fields that are set to something.
fn telling(object: Option<&Value>) -> impl Iterator<Item = (&Str, &Value)> {
    let fields = object.and_then(Value::as_fields).into_iter().flatten();
    fields
        .filter(|(_, value)| value.is_known() && !is_blank(value) && value.as_bool() != Some(false))
}

/// How many fields are set alike, and how many are not.
fn likeness(old: Option<&Value>, new: Option<&Value>) -> (usize, usize) {
    let same = telling(old)
        .filter(|(name, value)| new.and_then(|new| new.get(name)) == Some(value))
        .count();
    let names: HashSet<&Str> = telling(old)
        .chain(telling(new))
        .map(|(name, _)| name)
        .collect();
    (same, names.len() - same)
}
