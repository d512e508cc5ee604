//! The second pass: goes through the blocks, and rewrites the arguments that Terraform itself reads.

use crate::Upgraded;
use crate::edits::Edits;
use crate::expressions::{Position, Rewriter};
use crate::facts::{Facts, argument, bare};
use crate::forms::{has, is_switch};
use berm_syntax::{Attribute, Block, Body, Expr, ExprKind, is_identifier, quote};

pub fn rewrite(file: &Body, facts: &Facts, edits: &mut Edits, upgraded: &mut Upgraded) {
    let mut rewriter = Rewriter {
        facts,
        edits,
        is_quoted: false,
    };
    for block in file
        .written()
        .1
        .iter()
        .filter(|block| !has("moved removed import", &block.kind))
    {
        let text = |name| {
            argument(&block.body, name)
                .and_then(|expr| Some((expr.as_string()?.to_owned(), expr.span.clone())))
        };
        match &*block.kind {
            "module" => upgraded.calls.extend(
                text("source")
                    .map(|(source, _)| source)
                    .filter(|source| source.starts_with('.')),
            ),
            "terraform" => upgraded.required_versions.extend(text("required_version")),
            _ => {}
        }
        if block.labels.iter().any(|label| !is_identifier(label)) {
            let detail = "A name must now start with a letter or `_`. Rename it, and use `berm state mv` if it is stored.";
            rewriter
                .edits
                .note_at(&block.span, "A name that is no longer valid", detail);
        }
        self::block(&mut rewriter, block, true);
    }
}

fn block(rewriter: &mut Rewriter, block: &Block, is_top: bool) {
    let (attributes, blocks) = block.body.written();
    for Attribute { name, expr, .. } in attributes {
        let items = || expr.as_list().unwrap_or_default();
        if is_switch(name) && !has("locals module", &block.kind) {
            switch(rewriter.edits, expr);
        }
        match (&*block.kind, &**name) {
            ("variable", "type") if is_top => {
                variable_type(rewriter.edits, expr, argument(&block.body, "default"))
            }
            ("resource" | "data", "provider") if is_top => unquote(rewriter.edits, expr),
            ("provisioner", "when" | "on_failure") => unquote(rewriter.edits, expr),
            (_, "depends_on") if is_top => items()
                .iter()
                .for_each(|item| unquote(rewriter.edits, item)),
            ("resource" | "data", "count") if is_top => rewriter.count(expr),
            ("module", "providers") if is_top => {
                expr.as_map()
                    .iter()
                    .flatten()
                    .for_each(|(inside, outside)| {
                        unquote(rewriter.edits, inside);
                        unquote(rewriter.edits, outside);
                    })
            }
            ("lifecycle", "ignore_changes") => ignored(rewriter.edits, expr, &items()),
            ("lifecycle", "replace_triggered_by") => {}
            _ => rewriter.expression(expr, Position::Line),
        }
    }
    if &*block.kind == "resource" && is_top {
        check_connections(rewriter.edits, block);
    }
    blocks
        .iter()
        .for_each(|inner| self::block(rewriter, inner, false));
}

/// A 1 or 0 that is the value, or a result of it, becomes `true` or `false`.
fn switch(edits: &mut Edits, expr: &Expr) {
    let is_digit = |expr: &Expr| has("0 1", bare(expr).span.text());
    let expr = bare(expr);
    match &*expr.kind {
        ExprKind::Conditional(_, yes, no) if is_digit(yes) && is_digit(no) => {
            [yes, no]
                .into_iter()
                .for_each(|result| switch(edits, result));
        }
        _ if is_digit(expr) => edits.set(&expr.span, (expr.span.text() == "1").to_string()),
        _ => {}
    }
}

/// A dotted path in quotes becomes a reference.
fn unquote(edits: &mut Edits, expr: &Expr) {
    let Some(text) = expr.as_string() else { return };
    let mut parts = text.trim_end_matches(".*").split('.');
    let root = parts
        .next()
        .filter(|root| is_identifier(root))
        .map(str::to_owned);
    let reference = parts.fold(root, |path, part| match part.parse::<u64>() {
        Ok(index) => Some(format!("{}[{index}]", path?)),
        Err(_) if is_identifier(part) => Some(format!("{}.{part}", path?)),
        Err(_) => None,
    });
    match reference {
        Some(reference) => edits.set(&expr.span, reference),
        None => edits.note_at(
            &expr.span,
            "Not a reference",
            "A reference without quotes must stand here.",
        ),
    }
}

/// The elements are strings unless the default shows otherwise, or nothing.
fn variable_type(edits: &mut Edits, ty: &Expr, default: Option<&Expr>) {
    let entries = default
        .and_then(Expr::as_map)
        .map(|pairs| pairs.into_iter().map(|(_, value)| value).collect());
    let elements: Vec<Expr> = default
        .and_then(Expr::as_list)
        .or(entries)
        .unwrap_or_default();
    let is_flat = !elements.is_empty()
        && elements
            .iter()
            .all(|element| matches!(*bare(element).kind, ExprKind::Literal(_)));
    match ty.as_string() {
        Some("string") => edits.set(&ty.span, "string"),
        Some(kind @ ("list" | "map")) => edits.set(
            &ty.span,
            format!("{kind}({})", if is_flat { "string" } else { "any" }),
        ),
        _ => {}
    }
}

/// 0.11 matched these against flat keys, in which `%` and `#` count the elements and a set's keys are hashes.
fn ignored(edits: &mut Edits, list: &Expr, items: &[Expr]) {
    if let [only] = items
        && only.as_string() == Some("*")
        && !list.span.text().contains(['#', '/'])
    {
        return edits.set(&list.span, "all");
    }
    for item in items {
        let Some(text) = item
            .as_string()
            .map(|text| text.trim_end_matches(['%', '#', '*', '.']))
        else {
            continue;
        };
        let is_hash = |part: &str| part.len() > 3 && part.parse::<u64>().is_ok();
        match text.split_once('.') {
            _ if text.is_empty() || text.split('.').any(is_hash) => {
                let detail =
                    "Name the whole argument in its place, or write `ignore_changes = all`.";
                edits.note_at(&item.span, "This cannot be ignored by itself", detail);
            }
            Some((map, key)) if !key.starts_with(|first: char| first.is_ascii_digit()) => {
                edits.set(&item.span, format!("{map}[{}]", quote(key)));
            }
            _ => unquote(
                edits,
                &Expr::literal(berm_value::Value::string(text), item.span.clone()),
            ),
        }
    }
}

/// Notes each connection that lacks a `host`. In 0.11 the resource supplied the address.
fn check_connections(edits: &mut Edits, resource: &Block) {
    let connection = |block: &'_ Block| {
        block
            .body
            .written()
            .1
            .iter()
            .find(|nested| &*nested.kind == "connection")
            .cloned()
    };
    let has_host = |block: &Block| {
        connection(block).is_some_and(|nested| argument(&nested.body, "host").is_some())
    };
    for provisioner in resource
        .body
        .written()
        .1
        .iter()
        .filter(|nested| &*nested.kind == "provisioner")
    {
        let is_remote = provisioner
            .labels
            .iter()
            .any(|label| &**label != "local-exec");
        if is_remote && !has_host(resource) && !has_host(provisioner) {
            let detail = "A connection no longer finds its address. Set `host` in it, perhaps to self.public_ip.";
            edits.note_at(&provisioner.span, "A connection needs a host", detail);
        }
    }
}

/// Moves each `version` out of its provider block. The first file that has one gets the module's `required_providers`.
pub fn move_versions(file: &Body, facts: &Facts, has_requirements: &mut bool, edits: &mut Edits) {
    let providers = file
        .written()
        .1
        .iter()
        .filter(|block| &*block.kind == "provider");
    let versions = providers
        .flat_map(|block| block.body.written().0)
        .filter(|attribute| &*attribute.name == "version");
    for Attribute { span, .. } in versions.filter(|attribute| attribute.expr.as_string().is_some())
    {
        if facts.has_requirements {
            edits.note_at(
                span,
                "A version in a provider block",
                "Move it into the module's `required_providers`.",
            );
            continue;
        }
        let line_start = span.source.line_start(span.line()) as u32;
        let is_alone = edits.text(line_start, span.start).trim().is_empty()
            && edits.text(span.end, span.end + 1) == "\n";
        if is_alone {
            edits.replace(line_start, span.end + 1, "")
        } else {
            edits.set(span, "")
        }
        if !std::mem::replace(has_requirements, true) {
            let entry = |(name, versions): (_, &Vec<&str>)| {
                let distinct = std::collections::BTreeSet::from_iter(versions.iter().copied());
                format!(
                    "{name} = {{\nversion = {}\n}}\n",
                    quote(&Vec::from_iter(distinct).join(", "))
                )
            };
            let entries: String = facts.versions.iter().map(entry).collect();
            let gap = if span.source.text.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            edits.insert(
                span.source.span().end,
                format!("{gap}terraform {{\nrequired_providers {{\n{entries}}}\n}}\n"),
            );
        }
    }
}
