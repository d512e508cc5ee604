//! Merges the ends on one side of the drawing into few enough boxes to read.

use berm_traffic::End;
use std::collections::{BTreeMap, BTreeSet};

use super::places::{Places, SubnetName};

const MAX_VPCS: usize = 5;
const MAX_SUBNET_FRAMES: usize = 8;
const MAX_NODES: usize = 20;
/// With more boxes than this, ends that differ only in their subnets share one.
const CROWDED: usize = 10;

/// One box: the ends of one place that take part in the same flows.
pub(super) struct Node<'a> {
    pub place: SubnetName<'a>,
    pub ends: Vec<&'a End>,
    /// Positions among the flows that are drawn.
    pub flows: BTreeSet<usize>,
    /// It stands for what has no room, and only some of its ends take part in each of its flows.
    pub is_rest: bool,
}

impl<'a> Node<'a> {
    fn empty(place: SubnetName<'a>) -> Self {
        Self {
            place,
            ends: Vec::new(),
            flows: BTreeSet::new(),
            is_rest: false,
        }
    }
}

/// The nodes of one column. `sides` has the senders, or the targets, of each flow. The nodes are sorted by place, and
/// what is outside is first.
pub(super) fn nodes<'a>(places: &Places<'a>, sides: &[Vec<&'a End>]) -> Vec<Node<'a>> {
    let mut flows_of: BTreeMap<&End, BTreeSet<usize>> = BTreeMap::new();
    for (flow, ends) in sides.iter().enumerate() {
        for end in ends {
            flows_of.entry(end).or_default().insert(flow);
        }
    }
    let mut alike: BTreeMap<_, Vec<&End>> = BTreeMap::new();
    for (end, flows) in flows_of {
        let kind = match end {
            End::Range {
                is_internet: true, ..
            } => 0,
            End::Resource(_) => 1,
            End::Service(_) => 2,
            End::Members(_) => 3,
            End::Range { .. } => 4,
        };
        alike
            .entry((flows, kind, places.of(end)))
            .or_default()
            .push(end);
    }
    let is_crowded = alike.len() > CROWDED;
    let mut merged: BTreeMap<_, Node> = BTreeMap::new();
    for ((flows, kind, place), ends) in alike {
        let subnets = if is_crowded {
            Vec::new()
        } else {
            place.subnets.clone()
        };
        let key = (
            flows.clone(),
            kind,
            place.vpc,
            place.subnets.is_empty(),
            subnets,
        );
        let node = merged.entry(key).or_insert_with(|| {
            Node::empty(SubnetName {
                vpc: place.vpc,
                subnets: Vec::new(),
            })
        });
        node.place.subnets.extend(place.subnets);
        node.place.subnets.sort_unstable();
        node.place.subnets.dedup();
        node.ends.extend(ends);
        node.flows = flows;
    }
    // They are in the order of their flows here, so those of the gravest flows get the room.
    let mut nodes = fitted(merged.into_values().collect());
    nodes.sort_by_cached_key(|node| {
        (
            node.place.vpc,
            node.place.subnets.is_empty(),
            node.place.subnets.clone(),
        )
    });
    nodes
}

/// A node that has no room joins the rest of the narrowest place around it that is drawn.
fn fitted(exact: Vec<Node>) -> Vec<Node> {
    let mut vpcs = BTreeSet::new();
    let mut subnet_frames = BTreeSet::new();
    let mut nodes = Vec::new();
    let mut rests: BTreeMap<SubnetName, Node> = BTreeMap::new();
    for node in exact {
        let has_room = nodes.len() < MAX_NODES || node.ends.iter().any(|end| end.is_internet());
        let SubnetName { vpc, subnets } = &node.place;
        let place = if vpc.is_some() && !admit(&mut vpcs, vpc, MAX_VPCS) {
            SubnetName::default()
        } else if !subnets.is_empty() && !admit(&mut subnet_frames, subnets, MAX_SUBNET_FRAMES) {
            SubnetName {
                vpc: *vpc,
                subnets: Vec::new(),
            }
        } else {
            node.place.clone()
        };
        if has_room && place == node.place {
            nodes.push(node);
        } else {
            let rest = rests.entry(place.clone()).or_insert_with(|| Node {
                is_rest: true,
                ..Node::empty(place)
            });
            rest.ends.extend(node.ends);
            rest.flows.extend(node.flows);
        }
    }
    nodes.extend(rests.into_values());
    nodes
}

/// Whether a frame is drawn. The first `most` that are asked about are.
fn admit<T: Clone + Ord>(drawn: &mut BTreeSet<T>, frame: &T, most: usize) -> bool {
    if drawn.len() < most {
        drawn.insert(frame.clone());
    }
    drawn.contains(frame)
}
