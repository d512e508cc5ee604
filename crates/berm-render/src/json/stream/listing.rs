//! The messages of `query -json`.

use super::line::info;
use crate::json::value::ValueJson;
use berm_address::ResourceInstance;
use berm_plan::{Listing, redacted};
use berm_value::Value;
use serde::Serialize;

#[derive(Serialize)]
struct ListMessage<'a, C> {
    address: &'a str,
    resource_type: &'a str,
    #[serde(flatten)]
    content: C,
}

#[derive(Serialize)]
struct Start<'a> {
    input_config: ValueJson<'a>,
}

#[derive(Serialize)]
struct Found<'a> {
    display_name: &'a str,
    identity: ValueJson<'a>,
    identity_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_object: Option<ValueJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    import_config: Option<String>,
}

#[derive(Serialize)]
struct Complete {
    total: usize,
}

pub(super) fn start(address: &ResourceInstance, config: &Value) -> String {
    let start = Start {
        input_config: ValueJson(config),
    };
    list_line(address, "Starting query...", "list_start", start)
}

pub(super) fn results(
    listing: &Listing,
    generated: impl Fn(usize) -> Option<(String, String)>,
) -> String {
    let mut lines = String::new();
    for (index, found) in listing.found.iter().enumerate() {
        let (config, import_config) = generated(index).unzip();
        let object = found.object.as_ref().map(redacted);
        let content = Found {
            display_name: &found.display_name,
            identity: ValueJson(&found.identity),
            identity_version: listing.identity_version,
            resource_object: object.as_ref().map(ValueJson),
            config,
            import_config,
        };
        lines += &list_line(
            &listing.address,
            "Result found",
            "list_resource_found",
            content,
        );
    }
    let complete = Complete {
        total: listing.found.len(),
    };
    lines + &list_line(&listing.address, "List complete", "list_complete", complete)
}

fn list_line(list: &ResourceInstance, words: &str, kind: &str, content: impl Serialize) -> String {
    let address = format!("list.{list}");
    let message = ListMessage {
        address: &address,
        resource_type: list.kind(),
        content,
    };
    info(&format!("{address}: {words}"), kind, kind, message)
}
