//! Names the block that a place in a file belongs to.

use std::sync::Arc;

use berm_diagnostic::{Outline, Source, Span};
use berm_value::text::go_quote;

use crate::body::Form;
use crate::json::properties;
use crate::{Expr, ExprKind, TokenKind, parse, parse_json, tokens};

const NATIVE_ENDINGS: [&str; 3] = [".tf", ".tofu", ".hcl"];
const JSON_ENDINGS: [&str; 4] = [".tf.json", ".tofu.json", ".tftest.json", ".tofutest.json"];

/// The block around the start of `span`, and the offset at which it begins. That is the outermost one in native syntax,
/// as in `resource "a" "b"`, and the innermost object or array in JSON, as in `resource.a.b`.
pub fn enclosing_block(span: &Span) -> Option<(&str, u32)> {
    let outline = span.source.outline(|| outline(&span.source));
    let (range, name) = outline
        .iter()
        .rfind(|(range, _)| range.contains(&span.start))?;
    Some((name, range.start))
}

fn outline(source: &Arc<Source>) -> Outline {
    let is_named = |ending: &&str| source.name.ends_with(ending);
    let mut outline = Outline::new();
    if NATIVE_ENDINGS.iter().any(is_named) {
        add_blocks(source, &mut outline);
    } else if JSON_ENDINGS.iter().any(is_named)
        && let Form::Json(root) = &parse_json(source).0.form
    {
        for property in properties(root) {
            add_json(property.value, property.name.to_owned(), &mut outline);
        }
    }
    outline
}

fn add_blocks(source: &Arc<Source>, outline: &mut Outline) {
    // The tree keeps only the header of a block, so its end is found among the tokens.
    let mut ends: Vec<u32> = Vec::new();
    let mut depth = 0_usize;
    for token in tokens(&source.text) {
        if token.kind == TokenKind::OpenBrace {
            depth += 1;
        } else if token.kind == TokenKind::CloseBrace {
            depth = depth.saturating_sub(1);
            if depth == 0 {
                ends.push(token.end);
            }
        }
    }
    let (body, _) = parse(source);
    let (_, blocks) = body.written();
    for block in blocks {
        let mut name = block.kind.to_string();
        for label in &block.labels {
            name += &format!(" {}", go_quote(label));
        }
        let closing = ends.partition_point(|end| *end <= block.span.end);
        let end = ends.get(closing).copied().unwrap_or(u32::MAX);
        outline.push((block.span.start..end, name));
    }
}

fn add_json(value: &Expr, path: String, outline: &mut Outline) {
    let range = value.span.start..value.span.end;
    match &*value.kind {
        ExprKind::JsonObject(_) => {
            outline.push((range, path.clone()));
            for property in properties(value) {
                add_json(property.value, format!("{path}.{}", property.name), outline);
            }
        }
        ExprKind::Tuple(items) => {
            outline.push((range, path.clone()));
            for (index, item) in items.iter().enumerate() {
                add_json(item, format!("{path}[{index}]"), outline);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_block_around_a_place_is_named() {
        for (file, text, expected) in [
            (
                "a.tf",
                "locals {}\nb \"c\" d {\n e {\n f = \"${{}}\"\n }\n g = HERE\n}",
                Some("b \"c\" \"d\""),
            ),
            ("a.tf", "locals {\n a = HERE\n}\nb {}", Some("locals")),
            ("a.tf", "locals {}\na = HERE\n", None),
            ("a.tf", "b {\n a = = HERE\n}\n", Some("b")),
            ("a.tftpl", "b {\n a = HERE\n}\n", None),
            (
                "a.tf.json",
                r#"{"resource": {"a": {"b": {"c": "HERE"}}}}"#,
                Some("resource.a.b"),
            ),
            (
                "a.tf.json",
                r#"{"locals": {"b": ["HERE"]}}"#,
                Some("locals.b"),
            ),
        ] {
            let span = Span {
                start: text.find("HERE").unwrap() as u32,
                ..Source::new(file, text).span()
            };
            assert_eq!(
                enclosing_block(&span).map(|(name, _)| name),
                expected,
                "{text}"
            );
        }
    }
}
