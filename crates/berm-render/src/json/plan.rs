//! `show -json` for a plan.

use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Deferral, Deferred, Importing, OutputChange, Plan, Reason};
use berm_state::TERRAFORM_VERSION;
use berm_value::Value;

use super::checks::checks;
use super::configuration::configuration;
use super::diagnostic::saved_diagnostic;
use super::modules::{ModuleTree, identify};
use super::state::state_fields;
use super::traffic::traffic_fields;
use super::value::{sensitive_mask, unknown_mask};
use super::{Fields, Json};
use crate::ProviderSchemas;
use crate::schemas::resource_schema;

/// `config` is the plan's own configuration. Sensitive values are in the result, with masks that say so.
pub fn plan_json(
    plan: &Plan,
    config: &Config,
    schemas: &ProviderSchemas,
) -> Result<String, Diagnostic> {
    let variables = config
        .root()
        .variables
        .iter()
        .filter_map(|(name, variable)| {
            Some((
                name,
                Fields::new().set(
                    "value",
                    plan.variables.get(name).or(variable.default.as_ref())?,
                ),
            ))
        });
    let outputs = plan
        .outputs
        .iter()
        .map(|(name, change)| (name, output_change(change)));
    let relevant = plan.relevant_attributes.iter();
    let relevant = relevant.map(|(address, path)| {
        Fields::new()
            .set("resource", Json::of(address))
            .set("attribute", path)
    });
    let fields = Fields::new()
        .set("format_version", "1.2")
        .set("terraform_version", TERRAFORM_VERSION)
        .nonempty("variables", Json::object(variables))
        .set("planned_values", planned_values(plan, schemas)?)
        .nonempty(
            "resource_drift",
            Json::array(plan.drift.iter().map(resource_change)),
        )
        .nonempty(
            "resource_changes",
            Json::array(plan.changes.iter().map(resource_change)),
        )
        .nonempty(
            "deferred_changes",
            Json::array(plan.deferred.iter().map(deferred_change)),
        )
        .nonempty("output_changes", Json::object(outputs))
        .nonempty(
            "action_invocations",
            Json::array(plan.invocations.iter().map(super::actions::invocation)),
        )
        .optional("prior_state", state_fields(&plan.prior_state, schemas)?)
        .set("configuration", configuration(config, schemas)?)
        .nonempty("relevant_attributes", Json::array(relevant))
        .nonempty("checks", checks(&plan.checks))
        .optional(
            "traffic",
            plan.network
                .as_ref()
                .map(|network| traffic_fields(&network.traffic)),
        )
        .nonempty("berm_steps", Json::array(plan.step_words().iter()))
        .nonempty(
            "diagnostics",
            Json::array(plan.diagnostics.iter().map(saved_diagnostic)),
        )
        .set("timestamp", &plan.timestamp)
        .set("applyable", !plan.errored && plan.has_changes())
        .set("complete", plan.is_complete())
        .set("errored", plan.errored);
    Ok(Json::from(fields).0)
}

fn planned_values(plan: &Plan, schemas: &ProviderSchemas) -> Result<Fields, Diagnostic> {
    let mut modules = ModuleTree::default();
    let mut kept: Vec<_> = plan
        .changes
        .iter()
        .filter(|c| c.action != Action::Delete && c.deposed.is_none())
        .collect();
    kept.sort_by_cached_key(|change| change.address.to_string());
    for change in kept {
        let address = &change.address;
        let source = &change.provider.source;
        let schema = resource_schema(schemas, source, &address.resource.name)?;
        let identity = change
            .after_identity
            .as_ref()
            .filter(|identity| !identity.is_null());
        let fields = identify(
            Fields::new().set("address", Json::of(address)),
            address,
            source,
        )
        .set("schema_version", schema.version)
        .optional(
            "values",
            Some(Json::from(&change.after)).filter(|json| !matches!(&*json.0, "null" | "{}")),
        )
        .set("sensitive_values", sensitive_mask(&change.after))
        .optional(
            "identity_schema_version",
            identity
                .and(schema.identity.as_ref())
                .map(|schema| schema.version),
        )
        .optional("identity", identity);
        modules.add(&address.resource.module, fields);
    }
    let outputs = plan
        .outputs
        .iter()
        .filter(|(_, change)| change.action != Action::Delete)
        .map(|(name, change)| {
            let known = Some(&change.after).filter(|value| value.is_wholly_known());
            (
                name,
                Fields::new()
                    .set("sensitive", change.sensitive)
                    .optional("type", known.map(Value::ty).as_ref())
                    .optional("value", known),
            )
        });
    Ok(Fields::new()
        .nonempty("outputs", Json::object(outputs))
        .set("root_module", modules.finish("")))
}

fn actions(action: Action) -> Json {
    let words: &[&str] = match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    };
    Json::array(words.iter().copied())
}

pub(super) fn reason(reason: Reason) -> &'static str {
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

pub(super) fn importing(importing: &Importing) -> Fields {
    match importing {
        Importing::Id(id) => Fields::new().set("id", id),
        Importing::Identity(identity) => Fields::new().set("identity", identity),
    }
}

fn resource_change(change: &Change) -> Fields {
    let Change {
        address,
        before,
        after,
        ..
    } = change;
    let identity = |identity: &Option<Value>| {
        identity
            .as_ref()
            .filter(|value| !value.is_null())
            .map(Json::from)
    };
    let details = Fields::new()
        .set(
            "actions",
            if change.forgets_prior {
                Json::array(["create", "forget"])
            } else {
                actions(change.action)
            },
        )
        .set("before", before)
        .set("after", after)
        .set(
            "after_unknown",
            if after.is_wholly_known() {
                Fields::new().into()
            } else {
                unknown_mask(after)
            },
        )
        .set("before_sensitive", sensitive_mask(before))
        .set("after_sensitive", sensitive_mask(after))
        .nonempty("replace_paths", Json::array(&change.replace_paths))
        .optional("importing", change.importing.as_ref().map(importing))
        .optional("before_identity", identity(&change.before_identity))
        .optional("after_identity", identity(&change.after_identity));
    let fields = Fields::new()
        .set("address", Json::of(address))
        .optional("previous_address", change.moved_from.as_ref().map(Json::of))
        .nonempty("module_address", Json::of(&address.resource.module));
    identify(fields, address, &change.provider.source)
        .optional("deposed", change.deposed.as_ref().map(Json::of))
        .set("change", details)
        .optional("action_reason", change.reason.map(reason))
}

fn deferral(reason: Deferral) -> &'static str {
    match reason {
        Deferral::InstanceCountUnknown => "instance_count_unknown",
        Deferral::ProviderConfigUnknown => "provider_config_unknown",
        Deferral::DeferredPrereq => "deferred_prereq",
    }
}

/// It has no `change`, since nothing is planned for the block.
fn deferred_change(deferred: &Deferred) -> Fields {
    let block = &deferred.block;
    let resource = Fields::new()
        .set("address", Json::of(block))
        .nonempty("module_address", Json::of(&block.module))
        .set("mode", block.name.mode.as_str())
        .set("type", &block.name.kind)
        .set("name", &block.name.name);
    deferral_fields(deferred).set("resource_change", resource)
}

/// What the plan and the stream both say of a deferred block.
pub(super) fn deferral_fields(deferred: &Deferred) -> Fields {
    let at_risk = deferred.at_risk.iter().map(|instance| {
        Fields::new()
            .set("address", Json::of(&instance.address))
            .set("depends_on", Json::of(&instance.depends_on))
    });
    Fields::new()
        .set("reason", deferral(deferred.reason))
        .nonempty("at_risk", Json::array(at_risk))
        .nonempty(
            "replace",
            Json::array(deferred.replace.iter().map(Json::of)),
        )
}

fn output_change(change: &OutputChange) -> Fields {
    let OutputChange { before, after, .. } = change;
    Fields::new()
        .set("actions", actions(change.action))
        .set("before", before)
        .optional("after", Some(after).filter(|after| after.is_known()))
        .set(
            "after_unknown",
            if after.is_wholly_known() {
                false.into()
            } else {
                unknown_mask(after)
            },
        )
        .set("before_sensitive", change.sensitive)
        .set("after_sensitive", change.sensitive)
}
