//! The changes of a plan's JSON: to resources, to outputs, and those that are deferred.

use super::address::LocalName;
use super::value::{Mask, PathJson, ValueJson};
use super::write::EmptyObject;
use berm_address::{ConfigResource, DeposedKey, ResourceInstance};
use berm_plan::{Action, Change, Deferral, Deferred, Importing, OutputChange, Reason};
use berm_state::State;
use berm_value::Value;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct ResourceChangeJson<'a> {
    address: &'a ResourceInstance,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<&'a ResourceInstance>,
    #[serde(skip_serializing_if = "str::is_empty")]
    module_address: String,
    #[serde(flatten)]
    name: LocalName,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<&'a DeposedKey>,
    change: ChangeJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action_reason: Option<&'static str>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    actions: &'static [&'static str],
    before: ValueJson<'a>,
    after: ValueJson<'a>,
    after_unknown: AfterUnknown<'a, EmptyObject>,
    before_sensitive: Mask<'a>,
    after_sensitive: Mask<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replace_paths: Vec<PathJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    importing: Option<ImportingJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before_identity: Option<ValueJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_identity: Option<ValueJson<'a>>,
}

impl<'a> ResourceChangeJson<'a> {
    pub fn new(change: &'a Change, prior_state: &State) -> Self {
        // Terraform plans the successor of a tainted object as a new one, which has no identity before it. The change's
        // reason does not tell, since `replace_triggered_by` takes its place.
        let replaces_tainted = change.action.is_replace()
            && prior_state
                .current(&change.address)
                .is_some_and(|prior| prior.tainted);
        // Nor does Terraform give the identity of an object that it only forgets.
        let before_identity = if replaces_tainted || change.action == Action::Forget {
            None
        } else {
            change.before_identity.as_ref()
        };
        let actions = if change.forgets_prior {
            &["create", "forget"]
        } else {
            action_words(change.action)
        };
        Self {
            address: &change.address,
            previous_address: change.moved_from.as_ref(),
            module_address: change.address.resource.module.to_string(),
            name: LocalName::new(&change.address, &change.provider.source),
            deposed: change.deposed.as_ref(),
            change: ChangeJson {
                actions,
                before: ValueJson(&change.before),
                after: ValueJson(&change.after),
                after_unknown: AfterUnknown::new(&change.after, EmptyObject {}),
                before_sensitive: Mask::sensitive(&change.before),
                after_sensitive: Mask::sensitive(&change.after),
                replace_paths: change.replace_paths.iter().map(PathJson).collect(),
                importing: change.importing.as_ref().map(ImportingJson::new),
                before_identity: identity_json(before_identity),
                after_identity: identity_json(change.after_identity.as_ref()),
            },
            action_reason: change.reason.map(reason_word),
        }
    }
}

/// An identity, unless it is null.
pub(super) fn identity_json(identity: Option<&Value>) -> Option<ValueJson<'_>> {
    identity
        .filter(|identity| !identity.is_null())
        .map(ValueJson)
}

/// The mask of what is unknown. A value that is wholly known has `{}` for a resource, and false for an output.
#[derive(Serialize)]
#[serde(untagged)]
enum AfterUnknown<'a, T> {
    Nothing(T),
    Parts(Mask<'a>),
}

impl<'a, T> AfterUnknown<'a, T> {
    fn new(after: &'a Value, nothing: T) -> Self {
        if after.is_wholly_known() {
            Self::Nothing(nothing)
        } else {
            Self::Parts(Mask::unknown(after))
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum ImportingJson<'a> {
    Id {
        id: &'a str,
    },
    Identity {
        identity: ValueJson<'a>,
    },
    /// The id is sensitive.
    Hidden {},
}

impl<'a> ImportingJson<'a> {
    pub fn new(importing: &'a Importing) -> Self {
        match importing {
            Importing::Id(id) => Self::Id { id },
            Importing::Identity(identity) => Self::Identity {
                identity: ValueJson(identity),
            },
        }
    }
}

#[derive(Serialize)]
pub(super) struct OutputChangeJson<'a> {
    actions: &'static [&'static str],
    before: ValueJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<ValueJson<'a>>,
    after_unknown: AfterUnknown<'a, bool>,
    before_sensitive: bool,
    after_sensitive: bool,
}

impl<'a> OutputChangeJson<'a> {
    pub fn new(change: &'a OutputChange) -> Self {
        Self {
            actions: action_words(change.action),
            before: ValueJson(&change.before),
            after: change.after.is_known().then_some(ValueJson(&change.after)),
            after_unknown: AfterUnknown::new(&change.after, false),
            before_sensitive: change.sensitive,
            after_sensitive: change.sensitive,
        }
    }
}

#[derive(Serialize)]
pub(super) struct DeferredChangeJson<'a> {
    #[serde(flatten)]
    deferral: DeferralJson,
    resource_change: DeferredBlock<'a>,
}

/// A resource change without its `change`, since nothing is planned for the block.
#[derive(Serialize)]
struct DeferredBlock<'a> {
    address: &'a ConfigResource,
    #[serde(skip_serializing_if = "str::is_empty")]
    module_address: String,
    mode: &'static str,
    #[serde(rename = "type")]
    kind: &'a str,
    name: &'a str,
}

impl<'a> DeferredChangeJson<'a> {
    pub fn new(deferred: &'a Deferred) -> Self {
        let block = &deferred.block;
        Self {
            deferral: DeferralJson::new(deferred),
            resource_change: DeferredBlock {
                address: block,
                module_address: block.module.to_string(),
                mode: block.name.mode.as_str(),
                kind: &block.name.kind,
                name: &block.name.name,
            },
        }
    }
}

/// What the plan and the stream both say of a deferred block.
#[derive(Serialize)]
pub(super) struct DeferralJson {
    reason: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    at_risk: Vec<AtRiskJson>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replace: Vec<String>,
}

#[derive(Serialize)]
struct AtRiskJson {
    address: String,
    depends_on: String,
}

impl DeferralJson {
    pub fn new(deferred: &Deferred) -> Self {
        let reason = match deferred.reason {
            Deferral::InstanceCountUnknown => "instance_count_unknown",
            Deferral::ProviderConfigUnknown => "provider_config_unknown",
            Deferral::DeferredPrereq => "deferred_prereq",
        };
        let at_risk = deferred.at_risk.iter().map(|instance| AtRiskJson {
            address: instance.address.to_string(),
            depends_on: instance.depends_on.to_string(),
        });
        Self {
            reason,
            at_risk: at_risk.collect(),
            replace: deferred.replace.iter().map(ToString::to_string).collect(),
        }
    }
}

fn action_words(action: Action) -> &'static [&'static str] {
    match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    }
}

pub(super) fn reason_word(reason: Reason) -> &'static str {
    match reason {
        Reason::ReplaceBecauseTainted => "replace_because_tainted",
        Reason::ReplaceBecauseCannotUpdate => "replace_because_cannot_update",
        Reason::ReplaceByRequest => "replace_by_request",
        Reason::ReplaceToKeepTraffic => "replace_to_keep_traffic",
        Reason::ReplaceByTriggers => "replace_by_triggers",
        Reason::DeleteBecauseNoResourceConfig => "delete_because_no_resource_config",
        Reason::DeleteBecauseWrongRepetition => "delete_because_wrong_repetition",
        Reason::DeleteBecauseCountIndex => "delete_because_count_index",
        Reason::DeleteBecauseEnabledFalse => "delete_because_enabled_false",
        Reason::DeleteBecauseEachKey => "delete_because_each_key",
        Reason::DeleteBecauseNoModule => "delete_because_no_module",
        Reason::DeleteBecauseNoMoveTarget => "delete_because_no_move_target",
        Reason::ReadBecauseConfigUnknown => "read_because_config_unknown",
        Reason::ReadBecauseDependencyPending => "read_because_dependency_pending",
        Reason::ReadBecauseCheckNested => "read_because_check_nested",
    }
}
