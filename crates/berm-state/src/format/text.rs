//! Changes the white space of valid JSON. It does not recurse, and numbers keep every digit.

use std::fmt::Write;

/// Each character, and whether it is part of a string.
fn scan(json: &str) -> impl Iterator<Item = (char, bool)> {
    let mut inside = false;
    let mut escaped = false;
    json.chars().map(move |c| {
        let quoted = inside || c == '"';
        inside ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        (c, quoted)
    })
}

/// Go escapes these for the sake of HTML.
fn push_quoted(out: &mut String, c: char) {
    if matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}') {
        write!(out, "\\u{:04x}", u32::from(c)).ok();
    } else {
        out.push(c);
    }
}

pub fn compact(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let mut rest = json;
    while let Some((token, after)) = Some(rest.trim_ascii_start())
        .filter(|rest| !rest.is_empty())
        .map(first_token)
    {
        match token
            .bytes()
            .any(|byte| matches!(byte, b'<' | b'>' | b'&' | 0x80..))
        {
            true => {
                for c in token.chars() {
                    push_quoted(&mut out, c);
                }
            }
            false => out.push_str(token),
        }
        rest = after;
    }
    // A copy has no spare room, and a state keeps thousands of these.
    out.as_str().to_owned()
}

/// Splits at the first white space that is outside a string.
fn first_token(json: &str) -> (&str, &str) {
    let mut inside = false;
    let mut escaped = false;
    let end = json.bytes().position(|byte| {
        inside ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !inside && byte.is_ascii_whitespace()
    });
    json.split_at_checked(end.unwrap_or(json.len()))
        .unwrap_or((json, ""))
}

/// Lines are indented no deeper than this, which keeps the size of the output linear.
const MAX_INDENT: usize = 200;

/// Two spaces a level, with a last newline.
pub fn indent(json: &str) -> String {
    let mut out = String::with_capacity(json.len() * 2);
    let new_line = |out: &mut String, depth: usize| {
        out.push('\n');
        for _ in 0..depth.min(MAX_INDENT) {
            out.push_str("  ");
        }
    };
    let mut depth = 0usize;
    let mut just_opened = false;
    for (c, quoted) in scan(json).filter(|&(c, quoted)| quoted || !c.is_ascii_whitespace()) {
        let closes = !quoted && matches!(c, '}' | ']');
        depth = depth.saturating_sub(closes.into());
        if closes != just_opened {
            new_line(&mut out, depth);
        }
        just_opened = !quoted && matches!(c, '{' | '[');
        depth += usize::from(just_opened);
        push_quoted(&mut out, c);
        match c {
            ',' if !quoted => new_line(&mut out, depth),
            ':' if !quoted => out.push(' '),
            _ => {}
        }
    }
    out.push('\n');
    out
}
