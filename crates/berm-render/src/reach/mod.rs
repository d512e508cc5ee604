//! The answers of `berm reach`.

mod json;
mod text;

pub use json::{reach_json, reaching_json};
pub use text::{reach_text, reaching_text};

use berm_address::ResourceInstance;
use berm_config::Config;
use berm_diagnostic::Span;
use berm_traffic::Services;

pub struct Question<'a> {
    /// `None` asks for all that reaches `to`.
    pub from: Option<&'a str>,
    pub to: &'a str,
    pub services: &'a Services,
    /// Each name of the question that is no end itself, with the end that it stands for.
    pub stand_ins: Vec<(&'a str, &'a str)>,
    /// What the answer leaves out of account, each a clause.
    pub unchecked: &'a [String],
    pub config: &'a Config,
}

impl Question<'_> {
    /// The block of a resource, unless the configuration no longer has it.
    fn span(&self, address: &str) -> Option<&Span> {
        let address: ResourceInstance = address.parse().ok()?;
        Some(&self.config.resource(&address.config())?.span)
    }
}
