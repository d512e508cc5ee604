//! A resource instance, as the messages of the stream name it.

use super::{Fields, Json, instance_key};
use berm_address::ResourceInstance;

pub(super) fn resource(address: &ResourceInstance) -> Fields {
    Fields::new()
        .set("addr", Json::of(address))
        .set("module", Json::of(&address.resource.module))
        .set(
            "resource",
            &format!("{}{}", address.resource.name, address.key),
        )
        .set(
            "implied_provider",
            address.kind().split('_').next().unwrap_or_default(),
        )
        .set("resource_type", address.kind())
        .set("resource_name", &address.resource.name.name)
        .set(
            "resource_key",
            instance_key(&address.key).unwrap_or_else(Json::null),
        )
}
