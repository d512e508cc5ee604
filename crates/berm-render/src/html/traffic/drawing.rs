//! The flows that change, as a drawing: the senders on the left and the targets on the right, each in its VPC and subnet.
//!
//! Every flow is one label in the middle. A flow from m ends to n then takes m + n lines, and none crosses a box.

use berm_plan::NetworkChange;
use berm_traffic::{End, Flow};

use super::column::{self, Anchor, Column, TOP, clipped};
use super::nodes::{Node, nodes};
use super::places::Places;
use crate::html::escape;
use crate::style::counted;
use crate::traffic::{Line, Sign, flow_count};

const MAX_FLOWS: usize = 16;
const WIDTH: usize = 1160;
const LABEL_WIDTH: usize = 150;
const LABEL_LEFT: usize = (WIDTH - LABEL_WIDTH) / 2;
const LABEL_HEIGHT: usize = 20;
const LABEL_PITCH: usize = LABEL_HEIGHT + 7;
const MAX_LABEL: usize = 19;

/// The drawing of the traffic. It is empty if no line is about a flow.
pub(super) fn drawing(network: &NetworkChange, lines: &[Line]) -> String {
    let traffic = &network.traffic;
    let drawn = chosen(lines);
    if drawn.is_empty() {
        return String::new();
    }
    let places = Places::new(network);
    let senders: Vec<Vec<&End>> = drawn
        .iter()
        .map(|(_, flow)| traffic.senders(flow))
        .collect();
    let targets: Vec<Vec<&End>> = drawn
        .iter()
        .map(|(_, flow)| traffic.targets(flow))
        .collect();
    let senders = nodes(&places, &senders);
    let targets = nodes(&places, &targets);
    let right_edge = WIDTH - column::WIDTH - 1;
    let left = Column::draw(&places, &senders, 1);
    let right = Column::draw(&places, &targets, right_edge);
    let height = left
        .bottom
        .max(right.bottom)
        .max(TOP + drawn.len() * LABEL_PITCH);
    let wires: Vec<Wires> = (0..drawn.len())
        .map(|flow| Wires {
            from: anchors(&senders, &left, flow),
            to: anchors(&targets, &right, flow),
        })
        .collect();
    let mut flows = String::new();
    for (((line, _), wires), y) in drawn.iter().zip(&wires).zip(label_heights(&wires, height)) {
        flows += &flow(line, wires, y);
    }
    let mut caption = "Point at a flow to follow it.".to_owned();
    if senders.iter().chain(&targets).any(|node| node.is_rest) {
        caption += " A line to “more ends” is about some of them.";
    }
    let left_out = flow_count(traffic).saturating_sub(drawn.len());
    if left_out > 0 {
        caption += &format!(" Not drawn: {}.", counted(left_out, "more flow"));
    }
    format!(
        "<figure><div><svg viewBox=\"0 0 {WIDTH} {height}\" style=\"min-width: {}px\" role=\"group\" \
         aria-label=\"The flows that change\"><text class=\"stage\" x=\"1\" y=\"12\">From</text>\
         <text class=\"stage\" x=\"{right_edge}\" y=\"12\">To</text>{}{}{flows}{}{}</svg></div>\
         <figcaption>{caption}</figcaption></figure>\n",
        WIDTH * 3 / 4,
        left.frames,
        right.frames,
        left.boxes,
        right.boxes,
    )
}

/// The kinds of flow take turns, so that many of one do not hide another.
fn chosen<'l, 't>(lines: &'l [Line<'t>]) -> Vec<(&'l Line<'t>, &'t Flow)> {
    let mut turns = Vec::new();
    for same_sign in lines.chunk_by(|a, b| a.sign == b.sign) {
        turns.extend(
            same_sign
                .iter()
                .filter_map(|line| Some((line, line.flow?)))
                .enumerate(),
        );
    }
    turns.sort_by_key(|(turn, _)| *turn);
    turns.truncate(MAX_FLOWS);
    turns.into_iter().map(|(_, drawn)| drawn).collect()
}

/// The boxes that one flow joins.
struct Wires<'c> {
    from: Vec<&'c Anchor>,
    to: Vec<&'c Anchor>,
}

fn anchors<'c>(nodes: &[Node], column: &'c Column, flow: usize) -> Vec<&'c Anchor> {
    let own = nodes
        .iter()
        .zip(&column.anchors)
        .filter(|(node, _)| node.flows.contains(&flow));
    own.map(|(_, anchor)| anchor).collect()
}

/// The height of each label. Each label stands midway between its boxes, as far as the others leave room.
fn label_heights(wires: &[Wires], height: usize) -> Vec<usize> {
    let middle = |anchors: &[&Anchor]| {
        anchors.iter().map(|anchor| anchor.y).sum::<usize>() / anchors.len().max(1)
    };
    let wishes = wires
        .iter()
        .map(|wires| middle(&wires.from).midpoint(middle(&wires.to)));
    let mut wishes: Vec<(usize, usize)> = wishes.zip(0..).collect();
    wishes.sort_unstable();
    let mut heights = Vec::new();
    let mut highest = TOP + LABEL_HEIGHT / 2;
    for (rank, (wish, flow)) in wishes.into_iter().enumerate() {
        let lowest = (height + LABEL_HEIGHT / 2).saturating_sub((wires.len() - rank) * LABEL_PITCH);
        let y = wish.min(lowest).max(highest);
        heights.push((flow, y));
        highest = y + LABEL_PITCH;
    }
    heights.sort_unstable();
    heights.into_iter().map(|(_, y)| y).collect()
}

fn flow(line: &Line, wires: &Wires, y: usize) -> String {
    // A line bends only between the columns, so that it crosses no other box.
    let bend = |from_x: usize, from_y: usize, to_x: usize, to_y: usize| {
        let middle = from_x.midpoint(to_x);
        format!("C{middle} {from_y} {middle} {to_y} {to_x} {to_y}")
    };
    let left_edge = column::WIDTH + 1;
    let right_edge = WIDTH - left_edge;
    let label_right = LABEL_LEFT + LABEL_WIDTH;
    let mut path = String::new();
    for from in &wires.from {
        path += &format!(
            "M{} {}H{left_edge}{}",
            from.right,
            from.y,
            bend(left_edge, from.y, LABEL_LEFT, y)
        );
    }
    let mut arrows = String::new();
    for to in &wires.to {
        path += &format!(
            "M{label_right} {y}{}H{}",
            bend(label_right, y, right_edge, to.y),
            to.left
        );
        arrows += &format!("M{} {}m-6 -4l6 4l-6 4", to.left, to.y);
    }
    // The dashes tell the kinds apart without their colours.
    let dashes = match line.sign {
        Sign::Opens => "none",
        Sign::Cuts => "7 4",
        Sign::Interrupts => "9 3 2 3",
        Sign::Unchecked => "2 3",
    };
    format!(
        "<g class=\"flow {word}\" tabindex=\"0\"><title>{word}: {}\n{}\n{}</title>\
         <path d=\"{path}\" stroke-dasharray=\"{dashes}\"/><path d=\"{arrows}\"/>\
         <rect x=\"{LABEL_LEFT}\" y=\"{}\" width=\"{LABEL_WIDTH}\" height=\"{LABEL_HEIGHT}\" rx=\"10\"/>\
         <text x=\"{}\" y=\"{}\">{} {}</text></g>",
        escape(&line.ends),
        escape(&line.services),
        escape(&line.cause),
        y - LABEL_HEIGHT / 2,
        WIDTH / 2,
        y + 4,
        line.sign.symbol(),
        clipped(&line.services, MAX_LABEL),
        word = line.sign.word(),
    )
}
