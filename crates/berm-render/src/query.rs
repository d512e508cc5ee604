//! The results of a query, as a table.

use berm_plan::Listing;
use berm_value::Value;

use crate::json::value::ValueJson;
use crate::json::write::compact;

/// A line for each result: its list, its identity and its name.
pub fn listings_text(listings: &[Listing]) -> String {
    let mut text = String::new();
    for listing in listings {
        let identities: Vec<_> = listing
            .found
            .iter()
            .map(|found| identity_words(&found.identity))
            .collect();
        let width = identities
            .iter()
            .map(|identity| identity.chars().count())
            .max()
            .unwrap_or_default();
        for (found, identity) in listing.found.iter().zip(identities) {
            // The name is whatever somebody has tagged the object with.
            let name = found.display_name.replace(char::is_control, " ");
            text += &format!("list.{}   {identity:width$}   {name}\n", listing.address);
        }
        if !listing.found.is_empty() {
            text.push('\n');
        }
    }
    text
}

fn identity_words(identity: &Value) -> String {
    let word = |(name, value): (&berm_value::Str, &Value)| match value.as_str() {
        Some(text) => format!("{name}={}", text.replace(char::is_control, " ")),
        None => format!("{name}={}", compact(&ValueJson(value))),
    };
    identity
        .as_fields()
        .into_iter()
        .flatten()
        .map(word)
        .collect::<Vec<_>>()
        .join(",")
}
