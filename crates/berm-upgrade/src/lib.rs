//! Rewrites the syntax of Terraform 0.11 as today's. It reads no disk, and needs no provider.
//!
//! The first pass works on tokens, since old files may not parse, and settles what is a block and what a map. The
//! second works on the tree. Both only replace spans, so comments stay. A file that either changes is then formatted.

mod arguments;
mod edits;
mod expressions;
mod facts;
mod forms;
mod structure;
#[cfg(test)]
mod tests;
mod upgraded;

pub use upgraded::Upgraded;

use berm_diagnostic::{Diagnostic, Diagnostics, Source};
use berm_syntax::{Body, format, parse};
use edits::Edits;
use facts::Facts;
use std::sync::Arc;

/// A larger file is not searched for old syntax just to explain an error.
const MAX_EXPLAINED_BYTES: usize = 1 << 20;

/// Upgrades the `.tf` and `.tfvars` files of one folder together, as each may use what another declares.
pub fn upgrade(files: &[Arc<Source>]) -> Result<Upgraded, Diagnostics> {
    let mut upgraded = Upgraded::default();
    let mut errors = Diagnostics::new();
    let parsed = files
        .iter()
        .filter_map(|file| errors.take(restructure(file, &mut upgraded.notes)))
        .collect();
    let parsed: Vec<(Arc<Source>, Body)> = errors.into_result(parsed)?;
    let facts = Facts::of(parsed.iter().map(|(_, body)| body));
    let mut has_requirements = facts.has_requirements;
    for (file, (source, body)) in files.iter().zip(&parsed) {
        let mut edits = Edits::new(source);
        arguments::rewrite(body, &facts, &mut edits, &mut upgraded);
        arguments::move_versions(body, &facts, &mut has_requirements, &mut edits);
        let text = edits.finish(&mut upgraded.notes);
        let text = if text == with_line_feeds(&file.text) {
            file.text.clone()
        } else if is_crlf(&file.text) {
            format(&Source::new(&file.name, text))?.replace('\n', "\r\n")
        } else {
            format(&Source::new(&file.name, text))?
        };
        upgraded.texts.push(text);
    }
    Ok(upgraded)
}

fn restructure(
    file: &Arc<Source>,
    notes: &mut Diagnostics,
) -> Result<(Arc<Source>, Body), Diagnostics> {
    let mut edits = Edits::new(&Source::new(&file.name, with_line_feeds(&file.text)));
    structure::rewrite(&mut edits);
    let source = Source::new(&file.name, edits.finish(notes));
    let (body, problems) = parse(&source);
    problems.into_result((source, body))
}

fn is_crlf(text: &str) -> bool {
    text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count()
}

fn with_line_feeds(text: &str) -> String {
    if is_crlf(text) {
        text.replace("\r\n", "\n")
    } else {
        text.to_owned()
    }
}

/// Adds a hint to each problem that is on a line which an upgrade would rewrite.
pub fn explain(problems: &mut [Diagnostic]) {
    // Needless interpolation is harmless, so it explains nothing.
    let essence = |line: &str| {
        String::from_iter(
            line.replace("\"${", "")
                .replace("}\"", "")
                .split_whitespace(),
        )
    };
    let mut upgraded = std::collections::HashMap::new();
    for problem in problems {
        let Some(span) = problem
            .span
            .as_ref()
            .filter(|span| problem.is_error() || span.text().starts_with('"'))
        else {
            continue;
        };
        let source = &span.source;
        if source.text.len() > MAX_EXPLAINED_BYTES
            || !(source.name.ends_with(".tf") || source.name.ends_with(".tfvars"))
        {
            continue;
        }
        let lines = upgraded.entry(source.name.clone()).or_insert_with(|| {
            let text = upgrade(std::slice::from_ref(source)).ok()?.texts.pop()?;
            // If only the upgrade makes the file parse, no line counts as unchanged.
            let parses = !parse(source).1.has_errors();
            let lines = if parses { text.lines() } else { "".lines() };
            Some(lines.map(essence).collect::<std::collections::HashSet<_>>())
        });
        let line = source
            .text
            .get(source.line_start(span.line())..)
            .and_then(|rest| rest.lines().next());
        if lines
            .as_ref()
            .zip(line)
            .is_some_and(|(lines, line)| !lines.contains(&essence(line)))
        {
            problem.hint = Some(
                "This is the syntax of Terraform 0.11. `berm upgrade` rewrites it.".to_owned(),
            );
        }
    }
}
