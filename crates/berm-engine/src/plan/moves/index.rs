//! Finds the routes that overlap another without a look at all the others.

use super::route::{Name, Route};
use berm_address::InstanceKey;
use std::collections::{BTreeSet, HashMap};

/// A tree with one level for each step of a route.
pub(super) struct RouteIndex<T> {
    items: BTreeSet<T>,
    below: HashMap<Name, HashMap<Option<InstanceKey>, RouteIndex<T>>>,
}

impl<T> Default for RouteIndex<T> {
    fn default() -> Self {
        Self {
            items: BTreeSet::new(),
            below: HashMap::new(),
        }
    }
}

impl<T: Clone + Ord> RouteIndex<T> {
    pub fn insert(&mut self, route: &Route, item: T) {
        self.at(route).items.insert(item);
    }

    pub fn remove(&mut self, route: &Route, item: &T) {
        self.at(route).items.remove(item);
    }

    fn at(&mut self, route: &Route) -> &mut Self {
        let mut node = self;
        for (name, key) in route.steps() {
            node = node
                .below
                .entry(name.clone())
                .or_default()
                .entry(key.clone())
                .or_default();
        }
        node
    }

    /// The items at every route for which `Route::overlaps` holds.
    pub fn overlapping(&self, route: &Route) -> BTreeSet<T> {
        let mut found = BTreeSet::new();
        let mut pending = vec![(self, route.steps())];
        while let Some((node, steps)) = pending.pop() {
            found.extend(node.items.iter().cloned());
            let Some(((name, key), rest)) = steps.split_first() else {
                // All that lies under the route's end overlaps it.
                pending.extend(
                    node.below
                        .values()
                        .flat_map(HashMap::values)
                        .map(|child| (child, steps)),
                );
                continue;
            };
            let Some(by_key) = node.below.get(name) else {
                continue;
            };
            if key.is_none() {
                pending.extend(by_key.values().map(|child| (child, rest)));
            } else {
                pending.extend(
                    [by_key.get(key), by_key.get(&None)]
                        .into_iter()
                        .flatten()
                        .map(|child| (child, rest)),
                );
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_exactly_the_routes_that_overlap() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || {
            let steps = (0..random.usize(1..4)).map(|_| {
                let name = Name::Module(if random.bool() { "a" } else { "b" }.into());
                (
                    name,
                    random.bool().then(|| InstanceKey::Int(random.u64(0..2))),
                )
            });
            Route(steps.collect())
        };
        let routes: Vec<Route> = (0..100).map(|_| draw()).collect();
        let mut index = RouteIndex::default();
        for (number, route) in routes.iter().enumerate() {
            index.insert(route, number);
        }
        for wanted in &routes {
            let expected = (0..routes.len())
                .filter(|number| routes[*number].overlaps(wanted))
                .collect();
            assert_eq!(index.overlapping(wanted), expected, "{wanted:?}");
        }
    }
}
