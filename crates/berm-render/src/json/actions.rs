//! Actions, in a plan's JSON and in the stream.

use berm_address::ActionInstance;
use berm_plan::{Invocation, Trigger};

use super::address::resource;
use super::value::{sensitive_mask, unknown_mask};
use super::{Fields, Json, instance_key};

pub(super) fn invocation(
    Invocation {
        action,
        provider,
        config,
        trigger,
    }: &Invocation,
) -> Fields {
    let name = &action.0.resource.name;
    let fields = Fields::new()
        .set("address", Json::of(action))
        .set("type", &name.kind)
        .set("name", &name.name)
        .set("config_values", config)
        .set("config_sensitive", sensitive_mask(config))
        .set("config_unknown", unknown_mask(config))
        .set("provider_name", Json::of(&provider.source));
    let Some(trigger) = trigger else {
        return fields.set("invoke_action_trigger", Fields::new());
    };
    let cause = Fields::new()
        .set("triggering_resource_address", Json::of(&trigger.resource))
        .set("action_trigger_event", &format!("{:?}", trigger.event));
    fields.set("lifecycle_action_trigger", with_indexes(cause, trigger))
}

/// For a `planned_action_invocation` message.
pub(super) fn planned(
    Invocation {
        action, trigger, ..
    }: &Invocation,
) -> Fields {
    let fields = Fields::new().set("action_addr", address(action));
    let Some(trigger) = trigger else {
        return fields.set("action_trigger", Fields::new());
    };
    let cause = Fields::new()
        .set("triggering_resource", resource(&trigger.resource))
        .set("triggering_event", &format!("{:?}", trigger.event));
    fields.set("lifecycle_trigger", with_indexes(cause, trigger))
}

/// For the messages of an action's progress.
pub(super) fn hook(action: &ActionInstance, trigger: Option<&Trigger>) -> Fields {
    let fields = Fields::new().set("action", address(action));
    let Some(trigger) = trigger else {
        return fields.set("invoke", Fields::new());
    };
    let cause = Fields::new()
        .set("resource", resource(&trigger.resource))
        .set("trigger_index", trigger.block_index)
        .set("actions_index", trigger.list_index)
        .set("trigger_event", &format!("{:?}", trigger.event));
    fields.set("lifecycle", cause)
}

fn with_indexes(fields: Fields, trigger: &Trigger) -> Fields {
    fields
        .set("action_trigger_block_index", trigger.block_index)
        .set("actions_list_index", trigger.list_index)
}

fn address(action: &ActionInstance) -> Fields {
    let block = &action.0.resource;
    Fields::new()
        .set("addr", Json::of(action))
        .set("module", Json::of(&block.module))
        .set("action", &action.local_name())
        .set(
            "implied_provider",
            block.name.kind.split('_').next().unwrap_or_default(),
        )
        .set("action_type", &block.name.kind)
        .set("action_name", &block.name.name)
        .set(
            "action_key",
            instance_key(&action.0.key).unwrap_or_else(Json::null),
        )
}
