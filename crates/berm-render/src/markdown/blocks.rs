//! Users' text as code, and within the room that a comment has.

use crate::style::StyledText;

/// For each list other than that of the changes, and for one diff.
pub(super) const SHARE: usize = 6000;

pub(super) fn fitting(items: Vec<String>, room: usize) -> String {
    let mut text = String::new();
    for (at, item) in items.iter().enumerate() {
        if text.len() + item.len() > room {
            return format!(
                "{text}\nAnd {} more, which `berm show` lists.\n",
                items.len() - at
            );
        }
        text += item;
    }
    text
}

/// A code span. Nothing inside it is read as Markdown, as a mention or as a link.
pub(super) fn code(text: impl std::fmt::Display) -> String {
    let text = text.to_string().replace(['\n', '\r'], " ");
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn longest_ticks(text: &str) -> usize {
    text.split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}

/// GitHub colours a line by its first column, so each symbol moves there.
pub(super) fn fenced(text: &StyledText) -> String {
    let mut body = String::new();
    let mut offset = 0;
    for plain in text.plain().split_inclusive('\n') {
        let content = plain.trim_start_matches(' ');
        let indent = plain.len() - content.len();
        let line = match content.split_at_checked(2) {
            // A line of a user's text may begin with the same character, but has no style.
            Some((mark @ ("+ " | "- " | "~ "), rest)) if text.has_span_at(offset + indent) => {
                format!("{}{}{rest}", mark.replace('~', "!"), " ".repeat(indent))
            }
            _ => plain.to_owned(),
        };
        offset += plain.len();
        if body.len() + line.len() > SHARE / 2 {
            body += "  # (the rest is left out)\n";
            break;
        }
        body += &line;
    }
    block("diff", &body)
}

/// A fenced code block. Nothing in `body` can end the block.
pub(super) fn block(language: &str, body: &str) -> String {
    let fence = "`".repeat(longest_ticks(body).max(2) + 1);
    let line_end = if body.ends_with('\n') { "" } else { "\n" };
    format!("{fence}{language}\n{body}{line_end}{fence}\n")
}

pub(super) fn shortened(text: &str, room: usize) -> String {
    match text.get(..text.floor_char_boundary(room)) {
        Some(start) if text.len() > room => format!("{start}… (`berm show` has the rest)"),
        _ => text.to_owned(),
    }
}
