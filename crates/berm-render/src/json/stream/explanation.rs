//! The message of `explain -json`.

use super::line::info;
use berm_diagnostic::Span;
use berm_explain::{Explanation, Statement};
use serde::Serialize;

#[derive(Serialize)]
struct ExplanationJson<'a> {
    #[serde(flatten)]
    subject: StatementJson<'a>,
    causes: Vec<StatementJson<'a>>,
    effects: Vec<EffectJson<'a>>,
}

#[derive(Serialize)]
struct EffectJson<'a> {
    #[serde(flatten)]
    statement: StatementJson<'a>,
    depth: usize,
}

#[derive(Serialize)]
struct StatementJson<'a> {
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

impl<'a> StatementJson<'a> {
    fn new(statement: &'a Statement) -> Self {
        let span = statement.place.as_ref();
        Self {
            text: statement.text.trim_start(),
            filename: span.map(|span| &*span.source.name),
            line: span.map(Span::line),
        }
    }
}

pub(super) fn explanation(explanation: &Explanation) -> String {
    let effects = explanation.effects.iter().map(|effect| EffectJson {
        statement: StatementJson::new(&effect.statement),
        depth: effect.depth,
    });
    let content = ExplanationJson {
        subject: StatementJson::new(&explanation.subject),
        causes: explanation.causes.iter().map(StatementJson::new).collect(),
        effects: effects.collect(),
    };
    info(
        &explanation.subject.text,
        "explanation",
        "explanation",
        content,
    )
}
