//! The results of conditions, as plans and states list them.

use super::address::KeyJson;
use berm_address::{ConfigResource, ResourceInstance};
use berm_state::{CheckObject, CheckResult, CheckStatus};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct CheckJson<'a> {
    address: BlockAddress<'a>,
    status: CheckStatus,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    instances: Vec<InstanceJson<'a>>,
}

#[derive(Serialize)]
struct BlockAddress<'a> {
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<&'static str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    module: String,
    name: String,
    to_display: &'a str,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    resource_type: Option<String>,
}

#[derive(Serialize)]
struct InstanceJson<'a> {
    address: InstanceAddress<'a>,
    status: CheckStatus,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem<'a>>,
}

#[derive(Serialize)]
struct InstanceAddress<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    instance_key: Option<KeyJson>,
    #[serde(skip_serializing_if = "str::is_empty")]
    module: String,
    to_display: &'a str,
}

#[derive(Serialize)]
struct Problem<'a> {
    message: &'a str,
}

pub(super) fn checks(results: &[CheckResult]) -> Vec<CheckJson<'_>> {
    let mut results: Vec<_> = results.iter().collect();
    results.sort_by_key(|result| &result.config_addr);
    results.into_iter().map(check).collect()
}

fn check(result: &CheckResult) -> CheckJson<'_> {
    let mut objects: Vec<_> = result.objects.iter().flatten().collect();
    objects.sort_by_key(|object| &object.object_addr);
    let instances = objects.into_iter().map(|object| instance(result, object));
    CheckJson {
        address: block_address(result),
        status: result.status,
        instances: instances.collect(),
    }
}

fn block_address(result: &CheckResult) -> BlockAddress<'_> {
    let kind = match result.object_kind.as_str() {
        "output" => "output_value",
        kind => kind,
    };
    let to_display = &result.config_addr;
    if kind == "resource"
        && let Ok(resource) = to_display.parse::<ConfigResource>()
    {
        return BlockAddress {
            kind,
            mode: Some(resource.name.mode.as_str()),
            module: resource.module.to_string(),
            name: resource.name.name.to_string(),
            to_display,
            resource_type: Some(resource.name.kind.to_string()),
        };
    }
    let (module, name) = split(to_display);
    BlockAddress {
        kind,
        mode: None,
        module: module.to_owned(),
        name: name.to_owned(),
        to_display,
        resource_type: None,
    }
}

fn instance<'a>(result: &CheckResult, object: &'a CheckObject) -> InstanceJson<'a> {
    let to_display = &object.object_addr;
    let address = match to_display.parse::<ResourceInstance>() {
        Ok(address) if result.object_kind == "resource" => InstanceAddress {
            instance_key: KeyJson::of(&address.key),
            module: address.resource.module.to_string(),
            to_display,
        },
        _ => InstanceAddress {
            instance_key: None,
            module: split(to_display).0.to_owned(),
            to_display,
        },
    };
    let messages = object.failure_messages.iter();
    let mut problems: Vec<_> = messages.map(|message| Problem { message }).collect();
    problems.sort_by_key(|problem| problem.message);
    InstanceJson {
        address,
        status: object.status,
        problems,
    }
}

/// The module and the name in an address such as `module.a.output.b`.
fn split(address: &str) -> (&str, &str) {
    let mut parts = address.rsplitn(3, '.');
    let name = parts.next().unwrap_or_default();
    (parts.nth(1).unwrap_or_default(), name)
}
