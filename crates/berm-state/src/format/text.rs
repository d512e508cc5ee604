//! Changes the white space of valid JSON. It does not recurse, and numbers keep every digit.

use berm_value::json::escape_html;

/// Lines are indented no deeper than this, which keeps the size of the output linear.
const MAX_INDENT: usize = 200;

/// No white space between tokens.
pub fn compact(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    let mut rest = json.trim_ascii_start();
    while !rest.is_empty() {
        let (run, after) = split_before(rest, |byte| byte.is_ascii_whitespace());
        out.push_str(run);
        rest = after.trim_ascii_start();
    }
    // A copy has no spare room, and a state keeps thousands of these.
    escape_html(out).as_str().to_owned()
}

/// Two spaces a level, with a last newline.
pub fn indent(json: &str) -> String {
    let mut out = String::with_capacity(json.len() * 2);
    let mut depth = 0usize;
    let mut just_opened = false;
    for token in tokens(json) {
        let closes = matches!(token, "}" | "]");
        if closes {
            depth = depth.saturating_sub(1);
        }
        // An empty object or array stays on one line.
        if closes != just_opened {
            start_line(&mut out, depth);
        }
        out.push_str(token);
        just_opened = matches!(token, "{" | "[");
        match token {
            "{" | "[" => depth += 1,
            "," => start_line(&mut out, depth),
            ":" => out.push(' '),
            _ => {}
        }
    }
    out.push('\n');
    escape_html(out)
}

fn start_line(out: &mut String, depth: usize) {
    out.push('\n');
    for _ in 0..depth.min(MAX_INDENT) {
        out.push_str("  ");
    }
}

/// Each string, number, keyword and mark of punctuation.
fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let is_punctuation = |byte| matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':');
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let (token, after) = if is_punctuation(rest.bytes().next()?) {
            rest.split_at_checked(1)?
        } else {
            split_before(rest, |byte| {
                is_punctuation(byte) || byte.is_ascii_whitespace()
            })
        };
        rest = after;
        Some(token)
    })
}

/// Splits before the first byte outside a string that passes `is_end`.
fn split_before(json: &str, is_end: impl Fn(u8) -> bool) -> (&str, &str) {
    let mut in_string = false;
    let mut is_escaped = false;
    let end = json.bytes().position(|byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !in_string && is_end(byte)
    });
    json.split_at_checked(end.unwrap_or(json.len()))
        .unwrap_or((json, ""))
}
