//! A plan's traffic in a comment. The signs stand in the first column, where GitHub colours a diff by them.

use super::blocks::{SHARE, block, shortened};
use crate::text::traffic::{MAX_LINES, columns};
use crate::traffic::{footnote, lines};
use berm_traffic::Traffic;

const ROOM: usize = 2 * SHARE;

pub(super) fn traffic(traffic: &Traffic) -> String {
    if traffic.is_empty() {
        return String::new();
    }
    let mut limit = MAX_LINES;
    let mut body = listing(traffic, limit);
    // Every kind of flow gives up lines, so that a long list of one does not hide another.
    while body.len() > ROOM && limit > 1 {
        limit /= 2;
        body = listing(traffic, limit);
    }
    format!(
        "\n#### Traffic\n\n{}",
        block("diff", &shortened(&body, ROOM))
    )
}

fn listing(traffic: &Traffic, limit: usize) -> String {
    let lines = lines(traffic, limit);
    let mut text = String::new();
    for (line, words) in lines.iter().zip(columns(&lines)) {
        text += &format!("{} {words}\n", line.sign.symbol());
    }
    if let Some(footnote) = footnote(&lines) {
        text += &format!("\n{footnote}\n");
    }
    text
}
