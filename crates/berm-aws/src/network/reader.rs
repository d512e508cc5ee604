//! Reads the resources of a network from a plan or a state, each with the arguments that its configuration sets.

use super::ends::is_end_kind;
use super::kinds::{is_modelled, is_unmodelled};
use super::members::{has_groups, is_member_kind};
use super::resource::Resource;
use berm_address::{ConfigResource, Mode, ResourceInstance, ResourceName};
use berm_config::{Config, IgnoreChanges};
use berm_diagnostic::Diagnostic;
use berm_state::{Attributes, Object, State};
use berm_value::{Step, Value, json};
use std::collections::HashMap;
use std::sync::Arc;

/// Whether an object of this type and value has any bearing on traffic.
pub fn is_relevant(name: &ResourceName, value: &Value) -> bool {
    is_modelled(name)
        || is_unmodelled(name)
        || (is_member_kind(name) && (is_end_kind(&name.kind) || has_groups(value)))
}

pub struct Reader<'a> {
    config: &'a Config,
    /// The evaluated arguments of the planned instances.
    arguments: Option<&'a HashMap<ResourceInstance, Value>>,
    declared: HashMap<ConfigResource, Arc<[Arc<str>]>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        config: &'a Config,
        arguments: Option<&'a HashMap<ResourceInstance, Value>>,
    ) -> Self {
        Self {
            config,
            arguments,
            declared: HashMap::new(),
        }
    }

    pub fn resource(
        &mut self,
        address: &ResourceInstance,
        value: Value,
        is_fresh: bool,
    ) -> Resource {
        let block = address.config();
        let mut declared = self
            .declared
            .entry(block)
            .or_insert_with_key(|block| written(self.config, block))
            .clone();
        if let Some(arguments) = self.arguments.and_then(|all| all.get(address)) {
            // An argument that is null, or a `dynamic` block that makes nothing, leaves the list to others.
            let is_set =
                |name: &&Arc<str>| arguments.get(name).is_some_and(|value| !value.is_null());
            if !declared.iter().all(|name| is_set(&name)) {
                declared = declared.iter().filter(is_set).cloned().collect();
            }
        }
        if address.kind().starts_with("aws_default_")
            && self.config.resource(&address.config()).is_some()
        {
            // These remove whatever their configuration does not list.
            let ignored = ignored_arguments(self.config, &address.config());
            let lists = ["ingress", "egress"]
                .into_iter()
                .filter(|name| !ignored(name))
                .map(Arc::from);
            declared = declared.iter().cloned().chain(lists).collect();
        }
        Resource {
            address: address.clone(),
            name: address.to_string().into(),
            value,
            declared,
            is_fresh,
            is_new: false,
        }
    }

    pub fn stored(
        &mut self,
        state: &State,
        wanted: &dyn Fn(&ResourceInstance) -> bool,
    ) -> Result<Vec<Resource>, Diagnostic> {
        let mut resources = Vec::new();
        for (slot, _, object) in state.objects() {
            let name = &slot.address.resource.name;
            let may_matter = is_modelled(name) || is_unmodelled(name) || is_member_kind(name);
            if !may_matter || !wanted(&slot.address) {
                continue;
            }
            let value = decode(object).map_err(|cause| {
                let error = Diagnostic::error(
                    "Cannot read the network",
                    format!("{slot} is stored {cause}."),
                );
                error.hint("Run `berm apply -refresh-only`, so that its provider upgrades it.")
            })?;
            if is_relevant(name, &value) {
                let is_fresh = name.mode == Mode::Data;
                resources.push(Resource {
                    name: slot.to_string().into(),
                    ..self.resource(&slot.address, value, is_fresh)
                });
            }
        }
        Ok(resources)
    }
}

/// The arguments and blocks that a resource block writes, and keeps in force.
fn written(config: &Config, block: &ConfigResource) -> Arc<[Arc<str>]> {
    let ignored = ignored_arguments(config, block);
    let names = config
        .resource(block)
        .map(|block| block.body.names())
        .unwrap_or_default();
    names.into_iter().filter(|name| !ignored(name)).collect()
}

fn ignored_arguments<'c>(
    config: &'c Config,
    block: &ConfigResource,
) -> impl Fn(&str) -> bool + use<'c> {
    let ignored = config
        .resource(block)
        .map(|block| &block.lifecycle.ignore_changes);
    move |name| match ignored {
        Some(IgnoreChanges::All) => true,
        Some(IgnoreChanges::Paths(paths)) => paths
            .iter()
            .any(|(path, _)| path.0.first().and_then(Step::as_name) == Some(name)),
        Some(IgnoreChanges::Nothing) | None => false,
    }
}

/// Reads a stored object without its schema, so that no provider is needed.
fn decode(object: &Object) -> Result<Value, String> {
    let Attributes::Json(text) = &object.attributes else {
        return Err("in the flat form of Terraform 0.11".to_owned());
    };
    let value = json::decode_implied(text)
        .map_err(|error| format!("in a form that is not JSON: {error}"))?;
    // A path into a set cannot be followed without the schema, so the whole attribute counts as sensitive.
    let paths = object.sensitive_paths.iter().chain(&object.hidden_paths);
    let tops: Vec<_> = paths
        .map(|path| berm_value::Path(path.0.iter().take(1).cloned().collect()))
        .collect();
    Ok(value.mark_paths(&tops, berm_value::Marks::SENSITIVE))
}
