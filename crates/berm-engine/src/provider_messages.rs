//! Turns what a provider says into a diagnostic that is safe to show.

use crate::secrets::Secrets;
use berm_diagnostic::{Diagnostic, Span};
use berm_provider::ProviderDiagnostic;
use berm_syntax::Body;
use berm_value::Value;

/// Places the complaint of a stand-in in its block, without the secrets of `config`.
pub fn explain_in_block(
    problem: ProviderDiagnostic,
    body: &Body,
    header: &Span,
    config: &Value,
) -> Diagnostic {
    translate(
        problem,
        Some((body, header)),
        &[config],
        &Secrets::default(),
    )
}

/// Places a provider's message in `block`, and cuts the run's secrets out of it. Those of `sent` join them.
pub(crate) fn translate(
    problem: ProviderDiagnostic,
    block: Option<(&Body, &Span)>,
    sent: &[&Value],
    secrets: &Secrets,
) -> Diagnostic {
    for value in sent {
        secrets.note(value);
    }
    let hide = |text| secrets.cut_out_of(text);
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
