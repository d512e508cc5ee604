//! Draws one side of the network: its VPCs, their subnets, and the ends in them.

use berm_traffic::{Cidr, End, Family, UNKNOWN};

use super::nodes::Node;
use super::places::Places;
use crate::html::escape;
use crate::style::counted;
use crate::traffic::{by_block, ends_words, some};

pub(super) const WIDTH: usize = 400;
const INSET: usize = 8;
const HEADER: usize = 22;
const NODE_HEIGHT: usize = 22;
const GAP: usize = 5;
/// The characters that fit in the narrowest box.
const MAX_LABEL: usize = 52;

/// Where the lines of a node meet it.
pub(super) struct Anchor {
    pub left: usize,
    pub right: usize,
    pub y: usize,
}

pub(super) struct Column {
    pub frames: String,
    pub boxes: String,
    /// One for each node.
    pub anchors: Vec<Anchor>,
    pub bottom: usize,
}

impl Column {
    /// Draws one column of nodes. `nodes` are sorted by place.
    pub fn draw(places: &Places, nodes: &[Node], left: usize) -> Self {
        let mut column = Self {
            frames: String::new(),
            boxes: String::new(),
            anchors: Vec::new(),
            bottom: TOP,
        };
        for in_vpc in nodes.chunk_by(|a, b| a.place.vpc == b.place.vpc) {
            let vpc = in_vpc.first().and_then(|node| node.place.vpc);
            column.framed(
                places,
                "vpc",
                vpc.as_slice(),
                (left, WIDTH),
                |column, area| {
                    for in_subnet in in_vpc.chunk_by(|a, b| a.place.subnets == b.place.subnets) {
                        let subnets = in_subnet
                            .first()
                            .map(|node| node.place.subnets.as_slice())
                            .unwrap_or_default();
                        column.framed(places, "subnet", subnets, area, |column, area| {
                            for node in in_subnet {
                                column.node(node, area);
                            }
                        });
                    }
                },
            );
            column.bottom += GAP;
        }
        column
    }

    /// Draws `content` in a frame. Without names, the content is drawn with no frame. An area is a left edge and a
    /// width.
    fn framed(
        &mut self,
        places: &Places,
        class: &str,
        names: &[&str],
        (left, width): (usize, usize),
        content: impl FnOnce(&mut Self, (usize, usize)),
    ) {
        let (title, range) = match names {
            [] => return content(self, (left, width)),
            [UNKNOWN] => ("a VPC that is not known".to_owned(), String::new()),
            [name] => ((*name).to_owned(), places.range_words(name)),
            _ => (
                brief(&by_block(names.iter().copied())),
                counted(names.len(), class),
            ),
        };
        let top = self.bottom;
        let behind = self.frames.len();
        self.bottom += HEADER;
        content(self, (left + INSET, width - 2 * INSET));
        self.bottom += INSET - GAP;
        let frame = format!(
            "<g class=\"{class}\"><title>{}</title><rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{}\" rx=\"7\"/>\
             <text x=\"{}\" y=\"{y}\">{}</text><text class=\"range\" x=\"{}\" y=\"{y}\">{range}</text></g>",
            escape(&title),
            self.bottom - top,
            left + INSET,
            clipped(&title, MAX_LABEL.saturating_sub(range.chars().count())),
            left + width - INSET,
            y = top + 15,
        );
        self.frames.insert_str(behind, &frame);
        self.bottom += GAP;
    }

    fn node(&mut self, node: &Node, (left, width): (usize, usize)) {
        let class = match node.ends.first() {
            _ if node.is_rest => "rest",
            Some(End::Range {
                is_internet: true, ..
            }) => "internet",
            Some(End::Members(_) | End::Range { .. }) => "unseen",
            _ => "known",
        };
        let top = self.bottom;
        self.boxes += &format!(
            "<g class=\"end {class}\"><title>{}</title>\
             <rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{NODE_HEIGHT}\" rx=\"5\"/>\
             <text x=\"{}\" y=\"{}\">{}</text></g>",
            escape(ends_words(node.ends.iter().copied())),
            left + INSET,
            top + 15,
            label(node),
        );
        self.anchors.push(Anchor {
            left,
            right: left + width,
            y: top + NODE_HEIGHT / 2,
        });
        self.bottom += NODE_HEIGHT + GAP;
    }
}

/// The names, or the first of them if they would not fit beside a count.
fn brief(names: &[String]) -> String {
    let all = some(names);
    match names {
        [first, _, ..] if all.chars().count() > MAX_LABEL - 12 => format!("{first}, …"),
        _ => all,
    }
}

/// All the names if they fit, or else the first and a count.
fn label(node: &Node) -> String {
    if node.is_rest {
        return counted(node.ends.len(), "more end");
    }
    let is_of_subnet =
        |end: &&End| matches!(end, End::Members(name) if node.place.subnets.contains(&&**name));
    if node.ends.iter().all(is_of_subnet) {
        return "members that are not in this state".to_owned();
    }
    let mut words = ends_words(node.ends.iter().copied());
    // The internet has a box for each family.
    if let [End::Range { range, .. }] = node.ends.as_slice()
        && *range == Some(Cidr::everything(Family::V6))
    {
        words += " over IPv6";
    }
    if node.ends.len() == 1 || words.chars().count() <= MAX_LABEL {
        return clipped(&words, MAX_LABEL);
    }
    let others = format!(" and {} more", node.ends.len() - 1);
    clipped(
        &ends_words(node.ends.first().copied()),
        MAX_LABEL - others.len(),
    ) + &others
}

pub(super) const TOP: usize = 22;

/// Escaped, and without its middle if it has more than `most` characters.
pub(super) fn clipped(text: &str, most: usize) -> String {
    let excess = text.chars().count().saturating_sub(most);
    if excess == 0 {
        return escape(text);
    }
    let start = text.chars().take(most / 3);
    let end = text.chars().skip(most / 3 + excess + 1);
    escape(String::from_iter(start.chain(['…']).chain(end)))
}
