//! Finding the source of a part of a decoded value.

use berm_diagnostic::Span;
use berm_syntax::{Body, Expr, Shape};
use berm_value::{Path, Step};

/// The innermost thing written in `body` that lies on `path`. `None` if not even the first step is written.
pub fn locate(body: &Body, path: &Path) -> Option<Span> {
    in_body(body, &path.0)
}

fn in_body(body: &Body, steps: &[Step]) -> Option<Span> {
    let (first, rest) = steps.split_first()?;
    let name = first.as_name()?;
    let (content, _, _) = body.partial(&Shape::new(&[name], &[(name, 0), ("dynamic", 1)]));
    if let Some(attribute) = content.attributes.get(name) {
        return Some(in_expr(&attribute.expr, rest));
    }
    let blocks: Vec<_> = content
        .blocks
        .iter()
        .filter(|block| &**block.generated_kind() == name)
        .collect();
    let (position, rest) = match rest.split_first() {
        Some((step @ Step::Index(_), rest)) => (step.as_index(), rest),
        _ => (None, rest),
    };
    // Only the values of the `for_each` arguments could tell which `dynamic` block made a given element.
    let all_static = blocks.iter().all(|block| &*block.kind == name);
    let block = match (blocks.as_slice(), position) {
        ([only], _) => only,
        (_, Some(position)) if all_static => blocks.get(position)?,
        _ => return blocks.first().map(|block| block.span.clone()),
    };
    let inner = match block
        .body
        .partial(&Shape::new(&[], &[("content", 0)]))
        .0
        .blocks
        .first()
    {
        Some(template) if !all_static => in_body(&template.body, rest),
        _ => in_body(&block.body, rest),
    };
    inner.or_else(|| Some(block.span.clone()))
}

fn in_expr(expr: &Expr, steps: &[Step]) -> Span {
    let inner = steps.split_first().and_then(|(step, rest)| {
        let part = match (step.as_index(), step.as_name()) {
            (Some(position), _) => expr.as_list()?.into_iter().nth(position)?,
            (_, name) => {
                let named = |key: &Expr| key.as_string().or(key.as_keyword().as_deref()) == name;
                expr.as_map()?
                    .into_iter()
                    .find(|(key, _)| name.is_some() && named(key))?
                    .1
            }
        };
        Some(in_expr(&part, rest))
    });
    inner.unwrap_or_else(|| expr.span.clone())
}
