//! Plans, state, values, events and diagnostics, as text, HTML and Markdown for people, and as Terraform's JSON for programs.
//!
//! Everything here returns a string, and nothing prints. Text carries ANSI styles, which the caller strips when
//! colour is off, and ends with a line end unless it is empty or a single value. JSON has no final line end.

mod diagram;
mod diff;
mod html;
mod json;
mod markdown;
mod query;
mod reach;
mod review;
mod saved_diagnostics;
mod schemas;
mod stored;
pub mod style;
#[cfg(test)]
mod tests;
mod text;
mod traffic;

pub use diagram::Diagram;
pub use html::review_html;
pub use json::diagnostic::{failure_json, validation_json};
pub use json::plan::plan_json;
pub use json::schema::schemas_json;
pub use json::state::{instance_json, outputs_json, state_json};
pub use json::stream::Stream;
pub use json::traffic::traffic_json;
pub use markdown::review_markdown;

pub use query::listings_text;
pub use reach::{Question, reach_json, reach_text, reaching_json, reaching_text};
pub use review::{Origin, Review};
pub use schemas::ProviderSchemas;
pub use text::deferred::deferral_words;
pub use text::diagnostic::diagnostics_text;
pub use text::explanation::explanation_text;
pub use text::plan::{apply_summary, plan_text, review_text};
pub use text::progress::Progress;
pub use text::state::{instance_text, revealed_state_text, state_text, visible_outputs};
pub use text::traffic::traffic_text;
pub use text::value::{outputs_text, type_text, value_text};
