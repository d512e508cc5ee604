//! Actions, in a plan's JSON and in the stream.

use super::address::{KeyJson, ResourceAddress, implied_provider};
use super::value::{Mask, ValueJson};
use berm_address::{ActionInstance, ModuleInstance, ProviderSource, ResourceInstance};
use berm_plan::{Invocation, InvocationStage, Trigger};
use serde::Serialize;

/// An entry of a plan's `action_invocations`.
#[derive(Serialize)]
pub(super) struct InvocationJson<'a> {
    address: String,
    #[serde(rename = "type")]
    kind: &'a str,
    name: &'a str,
    config_values: ValueJson<'a>,
    config_sensitive: Mask<'a>,
    config_unknown: Mask<'a>,
    provider_name: &'a ProviderSource,
    #[serde(flatten)]
    cause: InvocationCause<'a>,
}

#[derive(Serialize)]
enum InvocationCause<'a> {
    #[serde(rename = "invoke_action_trigger")]
    Flag {
        #[serde(skip_serializing_if = "Option::is_none")]
        calling_resource_address: Option<&'a ResourceInstance>,
    },
    #[serde(rename = "lifecycle_action_trigger")]
    Lifecycle {
        triggering_resource_address: &'a ResourceInstance,
        action_trigger_event: String,
        action_trigger_block_index: usize,
        actions_list_index: usize,
    },
}

impl<'a> InvocationJson<'a> {
    pub fn new(invocation: &'a Invocation) -> Self {
        let name = &invocation.action.0.resource.name;
        let cause = match &invocation.trigger {
            None => InvocationCause::Flag {
                calling_resource_address: invocation.caller.as_ref().map(|caller| &caller.resource),
            },
            Some(trigger) => InvocationCause::Lifecycle {
                triggering_resource_address: &trigger.resource,
                action_trigger_event: event_word(trigger),
                action_trigger_block_index: trigger.block_index,
                actions_list_index: trigger.list_index,
            },
        };
        Self {
            address: invocation.action.to_string(),
            kind: &name.kind,
            name: &name.name,
            config_values: ValueJson(&invocation.config),
            config_sensitive: Mask::sensitive(&invocation.config),
            config_unknown: Mask::unknown(&invocation.config),
            provider_name: &invocation.provider.source,
            cause,
        }
    }
}

/// The content of a `planned_action_invocation` message.
#[derive(Serialize)]
pub(super) struct PlannedInvocation<'a> {
    action_addr: ActionAddress<'a>,
    #[serde(flatten)]
    cause: PlannedCause<'a>,
}

#[derive(Serialize)]
enum PlannedCause<'a> {
    #[serde(rename = "action_trigger")]
    Flag {},
    #[serde(rename = "lifecycle_trigger")]
    Lifecycle {
        triggering_resource: ResourceAddress<'a>,
        triggering_event: String,
        action_trigger_block_index: usize,
        actions_list_index: usize,
    },
}

impl<'a> PlannedInvocation<'a> {
    pub fn new(invocation: &'a Invocation) -> Self {
        let cause = match &invocation.trigger {
            None => PlannedCause::Flag {},
            Some(trigger) => PlannedCause::Lifecycle {
                triggering_resource: ResourceAddress::new(&trigger.resource),
                triggering_event: event_word(trigger),
                action_trigger_block_index: trigger.block_index,
                actions_list_index: trigger.list_index,
            },
        };
        Self {
            action_addr: ActionAddress::new(&invocation.action),
            cause,
        }
    }
}

/// The content of a message about an action's progress.
#[derive(Serialize)]
pub(super) struct ActionHook<'a> {
    action: ActionAddress<'a>,
    #[serde(flatten)]
    cause: HookCause<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

#[derive(Serialize)]
enum HookCause<'a> {
    #[serde(rename = "invoke")]
    Flag {},
    #[serde(rename = "lifecycle")]
    Lifecycle {
        resource: ResourceAddress<'a>,
        trigger_index: usize,
        actions_index: usize,
        trigger_event: String,
    },
}

impl<'a> ActionHook<'a> {
    pub fn new(
        action: &'a ActionInstance,
        trigger: Option<&'a Trigger>,
        stage: &'a InvocationStage,
    ) -> Self {
        let cause = match trigger {
            None => HookCause::Flag {},
            Some(trigger) => HookCause::Lifecycle {
                resource: ResourceAddress::new(&trigger.resource),
                trigger_index: trigger.block_index,
                actions_index: trigger.list_index,
                trigger_event: event_word(trigger),
            },
        };
        let mut hook = Self {
            action: ActionAddress::new(action),
            cause,
            message: None,
            error: None,
        };
        match stage {
            InvocationStage::Progress(message) => hook.message = Some(message),
            InvocationStage::Failed(error) => hook.error = Some(error),
            InvocationStage::Started | InvocationStage::Complete => {}
        }
        hook
    }
}

#[derive(Serialize)]
struct ActionAddress<'a> {
    addr: String,
    module: &'a ModuleInstance,
    action: String,
    implied_provider: &'a str,
    action_type: &'a str,
    action_name: &'a str,
    action_key: Option<KeyJson>,
}

impl<'a> ActionAddress<'a> {
    fn new(action: &'a ActionInstance) -> Self {
        let block = &action.0.resource;
        Self {
            addr: action.to_string(),
            module: &block.module,
            action: action.local_name(),
            implied_provider: implied_provider(&block.name.kind),
            action_type: &block.name.kind,
            action_name: &block.name.name,
            action_key: KeyJson::of(&action.0.key),
        }
    }
}

/// Such as `AfterCreate`.
fn event_word(trigger: &Trigger) -> String {
    format!("{:?}", trigger.event)
}
