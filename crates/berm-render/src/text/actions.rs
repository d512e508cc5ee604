//! The actions of a plan, and their progress.

use berm_address::ActionInstance;
use berm_diagnostic::Diagnostic;
use berm_plan::{Invocation, InvocationStage, Trigger};
use berm_value::text::go_quote;

use crate::diff::{Diff, Pair, write_diff};
use crate::review::Review;
use crate::style::{BOLD, StyledText};

pub(crate) const ACTIONS_TITLE: &str = "Actions to invoke";

/// The invocations, with empty lines between them.
pub(crate) fn invocations(review: &Review) -> Result<StyledText, Diagnostic> {
    let mut text = StyledText::default();
    for invocation in &review.plan.invocations {
        if !text.is_empty() {
            text += "\n";
        }
        text.append(&invocation_text(review, invocation)?);
    }
    Ok(text)
}

fn invocation_text(
    review: &Review,
    Invocation {
        action,
        provider,
        config,
        trigger,
        caller,
    }: &Invocation,
) -> Result<StyledText, Diagnostic> {
    let name = &action.0.resource.name;
    let schema = review
        .schemas
        .get(&provider.source)
        .and_then(|schemas| schemas.action(&name.kind));
    let missing = || {
        Diagnostic::error(
            "Missing schema",
            format!("{} has no action {}.", provider.source, name.kind),
        )
    };
    let config = if review.show_sensitive {
        config.unmarked_deep()
    } else {
        config.clone()
    };
    let null = berm_value::Value::null(config.ty());
    let body = write_diff(
        &Diff::of_block(
            Pair::new(&null, &config),
            &schema.ok_or_else(missing)?.block,
        ),
        false,
    );
    let when = match (trigger, caller) {
        (Some(trigger), _) => {
            format!(" on {} of {}", trigger.event.keyword(), trigger.resource)
        }
        (None, Some(caller)) => format!(" for {}", caller.resource),
        (None, None) => String::new(),
    };
    let mut text = StyledText::default();
    text.paint(BOLD, format_args!("  # {action}"));
    text += &format!(" will be invoked{when}\n");
    text += &format!(
        "    action {} {} ",
        go_quote(&name.kind),
        go_quote(&name.name)
    );
    text.append(&body);
    text += "\n";
    Ok(text)
}

/// The words for a stage of an action, without styles or a line end.
pub(crate) fn stage_line(
    action: &ActionInstance,
    trigger: Option<&Trigger>,
    stage: &InvocationStage,
) -> String {
    let cause = trigger.map_or_else(|| "CLI".to_owned(), |trigger| trigger.resource.to_string());
    let subject = format!("{action} (triggered by {cause})");
    match stage {
        InvocationStage::Started => format!("Action started: {subject}"),
        InvocationStage::Progress(message) => format!("Action {subject}: {}", message.trim()),
        InvocationStage::Complete => format!("Action complete: {subject}"),
        InvocationStage::Failed(_) => format!("Action failed: {subject}"),
    }
}
