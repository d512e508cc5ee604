//! The colours of the text output.

mod text;

pub(crate) use text::StyledText;

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const BOLD_GREEN: Style = GREEN.bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const DIM: Style = AnsiColor::BrightBlack.on_default();

/// Styles text that only a terminal shows. What HTML and Markdown show too is a [`StyledText`].
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `1 attribute`, `2 attributes`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Spells out the control characters with which a value could move the cursor, or restyle what follows.
pub(crate) fn harmless(text: &str) -> String {
    let spelled = |c: char| {
        if c.is_control() && c != '\t' {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    if text.contains(char::is_control) {
        text.chars().map(spelled).collect()
    } else {
        text.to_owned()
    }
}
