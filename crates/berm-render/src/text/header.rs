//! The comments above a resource in a plan, which say what happens to it and why.

use berm_address::{InstanceKey, Mode, ResourceInstance};
use berm_plan::{Action, Change, Importing, Reason};
use berm_value::text::go_quote;

use crate::json::value::ValueJson;
use crate::json::write::compact;
use crate::style::{BOLD, CYAN, GREEN, RED, StyledText, YELLOW};

/// `resource "aws_vpc" "main"`.
pub(crate) fn opening(address: &ResourceInstance) -> String {
    let keyword = if address.mode() == Mode::Data {
        "data"
    } else {
        "resource"
    };
    format!(
        "{keyword} {} {}",
        go_quote(address.kind()),
        go_quote(&address.resource.name.name)
    )
}

/// Three columns wide.
pub(crate) fn symbol(action: Action) -> StyledText {
    let mut text = match action {
        Action::NoOp => "   ".into(),
        Action::Create => StyledText::around("  ", GREEN, '+', ""),
        Action::Update => StyledText::around("  ", YELLOW, '~', ""),
        Action::Delete => StyledText::around("  ", RED, '-', ""),
        Action::DeleteThenCreate => StyledText::around("", RED, '-', "/"),
        Action::CreateThenDelete => StyledText::around("", GREEN, '+', "/"),
        Action::Read => StyledText::around(" ", CYAN, "<=", ""),
        Action::Forget => StyledText::around(" ", RED, '.', ""),
    };
    match action {
        Action::DeleteThenCreate => text.paint(GREEN, '+'),
        Action::CreateThenDelete => text.paint(RED, '-'),
        _ => {}
    }
    text
}

/// The comment above a change. `drift` says that the change has happened already, outside berm.
pub(crate) fn header(change: &Change, drift: bool, cause: Option<&str>) -> StyledText {
    let margin = if change.action == Action::Forget {
        " # "
    } else {
        "  # "
    };
    let mut text = StyledText::default();
    match &change.moved_from {
        Some(from) if change.action == Action::NoOp => {
            text.paint(BOLD, format_args!("{margin}{from}"));
            text += " has moved to ";
            text.paint(BOLD, change.slot());
        }
        _ => {
            text.paint(BOLD, format_args!("{margin}{}", change.slot()));
            text += " ";
            text.append(&fate(change, drift));
        }
    }
    text += "\n";
    for note in notes(change, cause) {
        text += &format!("{margin}{note}\n");
    }
    if change.importing.is_some() && change.action.is_replace() {
        text.append(&StyledText::around(
            margin,
            YELLOW,
            "Warning: this will destroy the imported resource",
            "\n",
        ));
    }
    text
}

fn fate(change: &Change, drift: bool) -> StyledText {
    let alarm = |before: &str, words: &str, after: &str| {
        StyledText::around(before, RED.bold(), words, after)
    };
    match (change.action, change.reason) {
        (Action::Update, _) if drift => "has changed".into(),
        (Action::Delete, _) if drift => "has been deleted".into(),
        (Action::NoOp, _) => "will be imported".into(),
        (Action::Create, _) if change.forgets_prior => alarm(
            "will be created anew, and the old object ",
            "will not be destroyed",
            "",
        ),
        (Action::Create, _) => "will be created".into(),
        (Action::Read, _) => "will be read during apply".into(),
        (Action::Update, _) => "will be updated in-place".into(),
        (Action::Delete, _) => alarm("will be ", "destroyed", ""),
        (Action::Forget, _) => alarm(
            "will no longer be managed by berm, but ",
            "will not be destroyed",
            "",
        ),
        (_, Some(Reason::ReplaceBecauseTainted)) => {
            alarm("is tainted, so must be ", "replaced", "")
        }
        (_, Some(Reason::ReplaceByRequest)) => alarm("will be ", "replaced", ", as requested"),
        (_, Some(Reason::ReplaceToKeepTraffic)) => alarm(
            "will be ",
            "replaced",
            ", since a change in place would cut traffic",
        ),
        (_, Some(Reason::ReplaceByTriggers)) => alarm(
            "will be ",
            "replaced",
            " due to changes in replace_triggered_by",
        ),
        _ => alarm("must be ", "replaced", ""),
    }
}

fn notes(change: &Change, cause: Option<&str>) -> Vec<String> {
    let mut notes = Vec::new();
    // tfcmt looks for these on the line after the header.
    if change.action != Action::NoOp {
        notes.extend(
            change
                .moved_from
                .iter()
                .map(|from| format!("(moved from {from})")),
        );
        notes.extend(change.importing.iter().map(|importing| match importing {
            _ if change.import_is_secret => "(imported from a sensitive value)".to_owned(),
            Importing::Id(id) => format!("(imported from {})", go_quote(id)),
            Importing::Identity(identity) => {
                format!("(imported by identity {})", compact(&ValueJson(identity)))
            }
        }));
    }
    notes.extend(cause.map(|cause| format!("({cause})")));
    if change.removal_is_implied {
        let custom = if change.action == Action::Forget {
            "the lock file or the state is OpenTofu's, which forgets such objects; Terraform would destroy it"
        } else {
            "Terraform destroys such objects; set destroy = false in its lifecycle block to keep it"
        };
        notes.push(format!(
            "(its removed block does not set destroy, and {custom})"
        ));
    } else if change.action == Action::Forget || change.forgets_prior {
        notes.push("(destroy = false is set in the configuration)".to_owned());
    } else {
        notes.extend(
            change
                .reason
                .and_then(|reason| because(change, reason))
                .map(|cause| format!("({cause})")),
        );
    }
    if change.deposed.is_some() {
        notes.push("(left over from a partially-failed replacement of this instance)".to_owned());
    }
    notes
}

fn because(change: &Change, reason: Reason) -> Option<String> {
    let ResourceInstance { resource, key } = &change.address;
    Some(match (reason, key) {
        (Reason::DeleteBecauseNoResourceConfig, _) => {
            format!("because {} is not in configuration", resource.name)
        }
        (Reason::DeleteBecauseNoModule, _) => {
            format!("because {} is not in configuration", resource.module)
        }
        (Reason::DeleteBecauseNoMoveTarget, _) => {
            format!(
                "because {} was moved to {}, which is not in configuration",
                change.moved_from.as_ref()?,
                change.address
            )
        }
        (Reason::DeleteBecauseWrongRepetition, InstanceKey::None) => {
            "because resource uses count or for_each".to_owned()
        }
        (Reason::DeleteBecauseWrongRepetition, InstanceKey::Int(_)) => {
            "because resource does not use count".to_owned()
        }
        (Reason::DeleteBecauseWrongRepetition, _) => {
            "because resource does not use for_each".to_owned()
        }
        (Reason::DeleteBecauseCountIndex, _) => {
            format!("because index {key} is out of range for count")
        }
        (Reason::DeleteBecauseEnabledFalse, _) => "because enabled is false".to_owned(),
        (Reason::DeleteBecauseEachKey, _) => format!("because key {key} is not in for_each map"),
        (Reason::ReadBecauseConfigUnknown, _) => "config refers to values not yet known".to_owned(),
        (Reason::ReadBecauseDependencyPending, _) => {
            "depends on a resource or a module with changes pending".to_owned()
        }
        (Reason::ReadBecauseCheckNested, _) => {
            "config will be reloaded to verify a check block".to_owned()
        }
        _ => return None,
    })
}
