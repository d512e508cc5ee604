//! `show -json` for a plan.

use super::actions::InvocationJson;
use super::address::LocalName;
use super::changes::{DeferredChangeJson, OutputChangeJson, ResourceChangeJson, identity_json};
use super::checks::{CheckJson, checks};
use super::configuration::ConfigurationJson;
use super::diagnostic::SavedDiagnosticJson;
use super::modules::ModuleTree;
use super::state::StateJson;
use super::traffic::TrafficJson;
use super::value::{Mask, PathJson, ValueJson};
use super::write::{Object, compact};
use crate::ProviderSchemas;
use crate::schemas::resource_schema;
use berm_address::ResourceInstance;
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_plan::{Action, Change, Plan};
use berm_state::TERRAFORM_VERSION;
use berm_value::json::TypeJson;
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct PlanJson<'a> {
    format_version: &'static str,
    terraform_version: &'static str,
    #[serde(skip_serializing_if = "Object::is_empty")]
    variables: Object<VariableJson<'a>>,
    planned_values: PlannedValues<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_drift: Vec<ResourceChangeJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resource_changes: Vec<ResourceChangeJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deferred_changes: Vec<DeferredChangeJson<'a>>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    output_changes: Object<OutputChangeJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    action_invocations: Vec<InvocationJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prior_state: Option<StateJson<'a>>,
    configuration: ConfigurationJson<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    relevant_attributes: Vec<RelevantAttribute<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<CheckJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    traffic: Option<TrafficJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    berm_steps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<SavedDiagnosticJson<'a>>,
    timestamp: &'a str,
    applyable: bool,
    complete: bool,
    errored: bool,
}

#[derive(Serialize)]
struct VariableJson<'a> {
    value: ValueJson<'a>,
}

#[derive(Serialize)]
struct RelevantAttribute<'a> {
    resource: String,
    attribute: PathJson<'a>,
}

/// A plan as JSON. `config` is the plan's own configuration. Sensitive values are in the result, with masks that say so.
pub fn plan_json(
    plan: &Plan,
    config: &Config,
    schemas: &ProviderSchemas,
) -> Result<String, Diagnostic> {
    Ok(compact(&PlanJson::new(plan, config, schemas)?))
}

impl<'a> PlanJson<'a> {
    pub fn new(
        plan: &'a Plan,
        config: &'a Config,
        schemas: &'a ProviderSchemas,
    ) -> Result<Self, Diagnostic> {
        let mut variables = Object::default();
        for (name, variable) in &config.root().variables {
            if let Some(value) = plan.variables.get(name).or(variable.default.as_ref()) {
                let value = ValueJson(value);
                variables.insert(name, VariableJson { value });
            }
        }
        let mut output_changes = Object::default();
        for (name, change) in &plan.outputs {
            output_changes.insert(name, OutputChangeJson::new(change));
        }
        let mut relevant_attributes = Vec::new();
        for (address, path) in &plan.relevant_attributes {
            relevant_attributes.push(RelevantAttribute {
                resource: address.to_string(),
                attribute: PathJson(path),
            });
        }
        let network = plan.network.as_ref();
        let change_json = |change| ResourceChangeJson::new(change, &plan.prior_state);
        Ok(Self {
            format_version: "1.2",
            terraform_version: TERRAFORM_VERSION,
            variables,
            planned_values: PlannedValues::new(plan, schemas)?,
            resource_drift: plan.drift.iter().map(change_json).collect(),
            resource_changes: plan.changes.iter().map(change_json).collect(),
            deferred_changes: plan.deferred.iter().map(DeferredChangeJson::new).collect(),
            output_changes,
            action_invocations: plan.invocations.iter().map(InvocationJson::new).collect(),
            prior_state: StateJson::new(&plan.prior_state, schemas)?,
            configuration: ConfigurationJson::new(config, schemas)?,
            relevant_attributes,
            checks: checks(&plan.checks),
            traffic: network.map(|network| TrafficJson::new(&network.traffic)),
            berm_steps: berm_plan::step_words(plan),
            diagnostics: plan
                .diagnostics
                .iter()
                .map(SavedDiagnosticJson::new)
                .collect(),
            timestamp: &plan.timestamp,
            applyable: !plan.errored && plan.has_changes(),
            complete: plan.is_complete(),
            errored: plan.errored,
        })
    }
}

#[derive(Serialize)]
struct PlannedValues<'a> {
    #[serde(skip_serializing_if = "Object::is_empty")]
    outputs: Object<PlannedOutput<'a>>,
    root_module: ModuleTree<PlannedResource<'a>>,
}

#[derive(Serialize)]
struct PlannedOutput<'a> {
    sensitive: bool,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    ty: Option<TypeJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<ValueJson<'a>>,
}

impl<'a> PlannedValues<'a> {
    fn new(plan: &'a Plan, schemas: &ProviderSchemas) -> Result<Self, Diagnostic> {
        let mut kept: Vec<&Change> = plan.changes.iter().collect();
        kept.retain(|change| change.action != Action::Delete && change.deposed.is_none());
        kept.sort_by_cached_key(|change| change.address.to_string());
        let mut root_module = ModuleTree::root();
        for change in kept {
            let resource = PlannedResource::new(change, schemas)?;
            root_module.add(&change.address.resource.module, resource);
        }
        let mut outputs = Object::default();
        for (name, change) in &plan.outputs {
            if change.action == Action::Delete {
                continue;
            }
            let known = change.after.is_wholly_known().then_some(&change.after);
            let output = PlannedOutput {
                sensitive: change.sensitive,
                ty: known.map(|value| TypeJson(value.ty())),
                value: known.map(ValueJson),
            };
            outputs.insert(name, output);
        }
        Ok(Self {
            outputs,
            root_module,
        })
    }
}

#[derive(Serialize)]
struct PlannedResource<'a> {
    address: &'a ResourceInstance,
    #[serde(flatten)]
    name: LocalName,
    schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<ValueJson<'a>>,
    sensitive_values: Mask<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<ValueJson<'a>>,
}

impl<'a> PlannedResource<'a> {
    fn new(change: &'a Change, schemas: &ProviderSchemas) -> Result<Self, Diagnostic> {
        let address = &change.address;
        let source = &change.provider.source;
        let schema = resource_schema(schemas, source, &address.resource.name)?;
        let values = ValueJson(&change.after);
        let has_values =
            change.after.is_known() && !change.after.is_null() && !values.is_empty_object();
        let identity = identity_json(change.after_identity.as_ref());
        let identity_schema = identity.and(schema.identity.as_ref());
        Ok(Self {
            address,
            name: LocalName::new(address, source),
            schema_version: schema.version,
            values: has_values.then_some(values),
            sensitive_values: Mask::sensitive(&change.after),
            identity_schema_version: identity_schema.map(|schema| schema.version),
            identity,
        })
    }
}
