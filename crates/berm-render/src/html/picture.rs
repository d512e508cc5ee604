//! The order of a plan as a drawing: a column for each stage, and a line from each box to those that it waits for.

use berm_explain::{Work, WorkKind};

use super::escape;
use crate::style::counted;

const MAX_STAGES: usize = 50;
/// The last box of a longer column stands for the rest.
const MAX_ROWS: usize = 8;
const MAX_LABEL: usize = 26;
const WIDTH: usize = 190;
const HEIGHT: usize = 40;
const COLUMN: usize = WIDTH + 28;
const ROW: usize = HEIGHT + 8;
const TOP: usize = 22;

pub(super) fn picture(stages: &[Vec<Work>]) -> String {
    let shown = stages.get(..MAX_STAGES).unwrap_or(stages);
    let mut lines = String::new();
    let mut boxes = String::new();
    for (column, works) in shown.iter().enumerate() {
        boxes += &format!(
            "<text class=\"stage\" x=\"{}\" y=\"12\">Stage {}</text>",
            column * COLUMN + 1,
            column + 1
        );
        let (own, rest) = works.split_at(if works.len() > MAX_ROWS {
            MAX_ROWS - 1
        } else {
            works.len()
        });
        boxes.extend(
            own.iter()
                .enumerate()
                .map(|(row, work)| single(column, row, work)),
        );
        if !rest.is_empty() {
            let instances = counted(rest.iter().map(|work| work.instances).sum(), "instance");
            let label = labelled(&format!("{} more", rest.len()), &instances);
            boxes += &format!(
                "<g class=\"move\" transform=\"{}\">{label}</g>",
                corner(column, own.len())
            );
        }
        let row = |at: usize| at.min(MAX_ROWS - 1);
        let edges = works
            .iter()
            .enumerate()
            .flat_map(|(to, work)| work.waits_for.iter().map(move |from| (row(*from), row(to))));
        lines.extend(
            edges
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .map(|(from, to)| line(column, from, to)),
        );
    }
    let rows = shown
        .iter()
        .map(Vec::len)
        .max()
        .unwrap_or_default()
        .min(MAX_ROWS);
    let width = shown.len() * COLUMN - (COLUMN - WIDTH) + 2;
    let height = TOP + rows * ROW;
    // It shrinks to fit the page, as long as it can be read.
    let least = width * 3 / 4;
    let more = match stages.len() - shown.len() {
        0 => String::new(),
        more => format!(" Not drawn: {}.", counted(more, "later stage")),
    };
    format!(
        "<figure><div><svg viewBox=\"0 0 {width} {height}\" style=\"max-width: {width}px; min-width: {least}px\" \
         role=\"group\" aria-label=\"The order of the changes\">\
         {lines}{boxes}</svg></div><figcaption>Each box waits for those that lead to it. Choose one to see its \
         changes.{more}</figcaption></figure>"
    )
}

fn corner(column: usize, row: usize) -> String {
    format!("translate({} {})", column * COLUMN + 1, TOP + row * ROW)
}

fn single(
    column: usize,
    row: usize,
    Work {
        block,
        kind,
        instances,
        ..
    }: &Work,
) -> String {
    let (class, verb) = match kind {
        WorkKind::Destroy => ("destroy", "destroy"),
        WorkKind::DestroyAfterwards => ("destroy", "destroy the old"),
        WorkKind::Create => ("create", "create"),
        WorkKind::Update => ("update", "update"),
        WorkKind::Read => ("read", "read"),
    };
    let note = if *instances == 1 {
        verb.to_owned()
    } else {
        format!("{verb} × {instances}")
    };
    let note = if block.module.is_root() {
        note
    } else {
        format!("{note} in {}", block.module.calls().join("."))
    };
    format!(
        "<g class=\"{class}\" transform=\"{}\" data-block=\"{name}\" role=\"button\" tabindex=\"0\"><title>{name}</title>{}</g>",
        corner(column, row),
        labelled(&block.name.to_string(), &note),
        name = escape(block),
    )
}

/// A long text loses its middle.
fn labelled(name: &str, note: &str) -> String {
    let [name, note] =
        [name, note].map(
            |text| match text.chars().count().saturating_sub(MAX_LABEL) {
                0 => escape(text),
                excess => {
                    let end = text.chars().skip(MAX_LABEL / 2 + excess + 1);
                    escape(String::from_iter(
                        text.chars().take(MAX_LABEL / 2).chain(['…']).chain(end),
                    ))
                }
            },
        );
    format!(
        "<rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"6\"/><text class=\"note\" x=\"10\" y=\"16\">{note}</text>\
         <text x=\"10\" y=\"31\">{name}</text>"
    )
}

fn line(column: usize, from: usize, to: usize) -> String {
    let right = column * COLUMN + 1;
    let [start, end] = [from, to].map(|row| TOP + row * ROW + HEIGHT / 2);
    let left = right.saturating_sub(COLUMN - WIDTH);
    let middle = left.midpoint(right);
    format!(
        "<path d=\"M{left} {start}C{middle} {start} {middle} {end} {right} {end}m-6 -4l6 4l-6 4\"/>"
    )
}
