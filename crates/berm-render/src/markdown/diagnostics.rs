//! A saved plan's errors and warnings in a comment.

use super::blocks::{SHARE, block, code, fitting, shortened};
use crate::saved_diagnostics::notices;
use berm_plan::SavedDiagnostic;

pub(super) fn diagnostics(diagnostics: &[SavedDiagnostic]) -> String {
    let notices = notices(diagnostics);
    // With many, each gets less room, so that a long one does not push the others out.
    let room = (SHARE / notices.len().max(1)).clamp(400, SHARE / 2);
    let mut items = Vec::new();
    for notice in notices {
        let mut item = format!(
            "\n**{}:** {}\n",
            notice.level(),
            code(shortened(&notice.diagnostic.summary, 400))
        );
        let body = notice.body();
        if !body.is_empty() {
            item += &format!("\n{}", block("text", &shortened(&body, room)));
        }
        items.push(item);
    }
    fitting(items, 2 * SHARE)
}
