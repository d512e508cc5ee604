//! `berm explain`.

use berm_explain::{Explanation, Statement};

use crate::style::{BOLD, DIM, paint};

/// Deeper effects are indented no further.
const MAX_INDENT: usize = 16;

/// An explanation for a terminal. It starts with an empty line.
pub fn explanation_text(
    Explanation {
        subject,
        causes,
        effects,
    }: &Explanation,
) -> String {
    let line = |indent: usize, Statement { text, place }: &Statement| {
        let place = place
            .as_ref()
            .map(|place| paint(DIM, format_args!(" ({place})")))
            .unwrap_or_default();
        format!("{}{text}{place}\n", "  ".repeat(indent.min(MAX_INDENT)))
    };
    let title = Statement {
        text: paint(BOLD, &subject.text),
        place: subject.place.clone(),
    };
    let mut text = format!("\n{}", line(0, &title));
    text.extend(causes.iter().map(|cause| line(1, cause)));
    if !effects.is_empty() {
        text += &format!("\n{}\n", paint(BOLD, "It sets off:"));
        text.extend(
            effects
                .iter()
                .map(|effect| line(effect.depth + 1, &effect.statement)),
        );
    }
    text
}
