//! Turns what a provider says into a diagnostic that is safe to show.

use berm_diagnostic::{Diagnostic, Span};
use berm_provider::ProviderDiagnostic;
use berm_syntax::Body;
use berm_value::Value;

/// A shorter secret is too likely to be part of an ordinary word to be cut out of a message.
const MIN_SECRET_BYTES: usize = 4;

/// Places the complaint of a stand-in in its block, without the secrets of `config`.
pub fn explain_in_block(
    problem: ProviderDiagnostic,
    body: &Body,
    header: &Span,
    config: &Value,
) -> Diagnostic {
    translate(problem, Some((body, header)), &[config])
}

/// Places a provider's message in `block`, and cuts the secrets of `sent` out of it.
pub(crate) fn translate(
    problem: ProviderDiagnostic,
    block: Option<(&Body, &Span)>,
    sent: &[&Value],
) -> Diagnostic {
    let hide = |text| without_secrets(text, sent);
    let span = block.map(|(body, header)| {
        problem
            .path
            .and_then(|path| berm_lang::locate(body, &path))
            .unwrap_or_else(|| header.clone())
    });
    Diagnostic {
        severity: problem.severity,
        span,
        ..Diagnostic::error(hide(problem.summary), hide(problem.detail))
    }
}

pub(crate) fn without_secrets(text: String, sent: &[&Value]) -> String {
    let mut secrets = Vec::new();
    for value in sent {
        gather_secrets(value, false, &mut secrets);
    }
    // The longest first, since it may hold a shorter one.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(text, |text, secret| {
        text.replace(secret, "(sensitive value)")
    })
}

fn gather_secrets<'v>(value: &'v Value, is_secret: bool, secrets: &mut Vec<&'v str>) {
    let is_secret = is_secret || !value.marks().is_empty();
    if is_secret || !value.deep_marks().is_empty() {
        secrets.extend(value.as_str().filter(|text| text.len() >= MIN_SECRET_BYTES));
        for (_, child) in value.children() {
            gather_secrets(child, is_secret, secrets);
        }
    }
}
