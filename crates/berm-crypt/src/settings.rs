//! The structure of the `encryption` block. Nothing is evaluated here.

use berm_diagnostic::{Diagnostic, Diagnostics, Source};
use berm_syntax::{Block, Body, Shape};
use std::collections::{BTreeMap, BTreeSet};

/// Holds the body of an `encryption` block, in either syntax.
pub const VARIABLE: &str = "TF_ENCRYPTION";

const BLOCKS: [(&str, usize); 5] = [
    ("key_provider", 2),
    ("method", 2),
    ("state", 0),
    ("plan", 0),
    ("remote_state_data_sources", 0),
];
const SOURCES: [(&str, usize); 2] = [("default", 0), ("remote_state_data_source", 1)];

/// Each block under its type and labels, with dots between: `method.aes_gcm.main`, `state`, `default`.
#[derive(Default)]
pub struct Settings {
    pub(crate) blocks: BTreeMap<String, Block>,
}

impl Settings {
    /// Merges the `encryption` blocks. Each overrides the arguments of those before it, and `variable` comes last.
    pub fn read(bodies: &[Body], variable: Option<&str>) -> Result<Self, Diagnostics> {
        let mut settings = Self::default();
        let mut problems = Diagnostics::new();
        bodies
            .iter()
            .for_each(|body| settings.add(body, &BLOCKS, &mut problems));
        if let Some(text) = variable.map(|text| text.trim_start_matches('\u{feff}').trim()) {
            let parse = if text.starts_with('{') {
                berm_syntax::parse_json
            } else {
                berm_syntax::parse
            };
            let (body, malformed) = parse(&Source::new(VARIABLE, text));
            if malformed.has_errors() {
                problems.extend(malformed);
            } else {
                settings.add(&body, &BLOCKS, &mut problems);
            }
        }
        problems.into_result(settings).map_err(without_the_variable)
    }

    fn add(&mut self, body: &Body, shape: &[(&str, usize)], problems: &mut Diagnostics) {
        let (content, malformed) = body.content(&Shape::new(&[], shape));
        problems.extend(malformed);
        let mut seen = BTreeSet::new();
        for block in content.blocks {
            let name = [&block.kind]
                .into_iter()
                .chain(&block.labels)
                .map(|part| &**part)
                .collect::<Vec<_>>()
                .join(".");
            problems.extend(unsupported(&block));
            if !seen.insert(name.clone()) {
                problems.push(
                    Diagnostic::error("Duplicate block", format!("{name} is declared twice."))
                        .at(&block.span),
                );
            } else if name == "remote_state_data_sources" {
                self.add(&block.body, &SOURCES, problems);
            } else if let Some(earlier) = self.blocks.get_mut(&name) {
                earlier.body = earlier.body.overridden_by(block.body);
            } else {
                self.blocks.insert(name, block);
            }
        }
    }
}

fn unsupported(block: &Block) -> Option<Diagnostic> {
    let (what, known) = match &*block.kind {
        "key_provider" => ("key provider", ["pbkdf2", "aws_kms"]),
        "method" => ("encryption method", ["aes_gcm", "unencrypted"]),
        _ => return None,
    };
    let kind = block
        .labels
        .first()
        .map(|kind| &**kind)
        .filter(|kind| !known.contains(kind))?;
    let detail = format!(
        "berm has no {kind:?} {what}. It has {}.",
        known.join(" and ")
    );
    Some(Diagnostic::error(format!("Unsupported {what}"), detail).at(&block.span))
}

/// Names a line of the variable in place of quoting it, since that is where passphrases are kept.
pub(crate) fn without_the_variable(problems: Diagnostics) -> Diagnostics {
    let hide = |mut problem: Diagnostic| {
        if let Some(span) = problem.span.take_if(|span| &*span.source.name == VARIABLE) {
            problem.detail = format!("In {VARIABLE} line {}: {}", span.line(), problem.detail);
        }
        problem
    };
    problems.into_iter().map(hide).collect()
}
