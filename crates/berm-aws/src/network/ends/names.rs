//! Finds what an end refers to by name: its launch template, its subnet group, or a group of the default VPC.

use crate::fields::{integer, items, text};
use crate::network::resource::Resource;
use crate::network::scene::Scene;
use berm_value::Value;
use foldhash::{HashMap, HashMapExt};

/// What an instance or an autoscaling group is launched from.
#[derive(Clone, Copy)]
pub enum Template<'a> {
    None,
    Seen(&'a Resource),
    /// One of another state, or an earlier version than the state shows.
    Unseen,
}

impl<'a> Template<'a> {
    pub fn resource(self) -> Option<&'a Resource> {
        match self {
            Self::Seen(template) => Some(template),
            Self::None | Self::Unseen => None,
        }
    }
}

/// The managed resources that have such a name, by their type, and by both their name and their id.
pub struct Names<'a>(HashMap<(&'a str, &'a str), Vec<&'a Resource>>);

impl<'a> Names<'a> {
    pub fn of(scene: &Scene<'a>) -> Self {
        let mut names: HashMap<_, Vec<&Resource>> = HashMap::new();
        for resource in scene
            .resources()
            .iter()
            .filter(|resource| !resource.is_data() && is_named(resource.kind()))
        {
            let name = resource.text("name");
            let id = resource.text("id").filter(|id| Some(*id) != name);
            for key in [name, id].into_iter().flatten() {
                names
                    .entry((resource.kind(), key))
                    .or_default()
                    .push(resource);
            }
        }
        Self(names)
    }

    /// The resource that `user` means by `name`. `None` if there is none, or no telling which of several it is.
    pub fn find(&self, kind: &str, name: &str, user: &Resource) -> Option<&'a Resource> {
        let mut candidates = self.0.get(&(kind, name))?.clone();
        // A name is unique only in one region of one account. Another account is usually another module's.
        if let Some(region) = user.text("region") {
            candidates.retain(|candidate| candidate.text("region").is_none_or(|own| own == region));
        }
        if candidates.len() > 1 {
            candidates.retain(|candidate| {
                candidate.address.resource.module == user.address.resource.module
            });
        }
        if let [only] = candidates[..] {
            Some(only)
        } else {
            None
        }
    }

    pub fn subnet_group(&self, name: &str, user: &Resource) -> Option<&'a Resource> {
        let service = user.kind().split('_').nth(1)?;
        let own = self.find(&format!("aws_{service}_subnet_group"), name, user);
        // These services share the subnet groups of RDS.
        if own.is_none() && matches!(service, "rds" | "docdb" | "neptune") {
            return self.find("aws_db_subnet_group", name, user);
        }
        own
    }

    pub fn template(&self, resource: &Resource) -> Template<'a> {
        if let Some(name) = resource.text("launch_configuration") {
            return self
                .find("aws_launch_configuration", name, resource)
                .map_or(Template::Unseen, Template::Seen);
        }
        let value = &resource.value;
        let mixed = items(value, "mixed_instances_policy")
            .iter()
            .flat_map(|policy| items(policy, "launch_template"));
        let specifications = mixed
            .chain(items(value, "launch_template_config"))
            .flat_map(|template| items(template, "launch_template_specification"));
        let Some(reference) = items(value, "launch_template")
            .iter()
            .chain(specifications)
            .next()
        else {
            // An autoscaling group always has one.
            return if resource.kind() == "aws_autoscaling_group" {
                Template::Unseen
            } else {
                Template::None
            };
        };
        let arguments = ["id", "launch_template_id", "name", "launch_template_name"];
        let mut names = arguments
            .into_iter()
            .filter_map(|argument| text(reference, argument));
        match names.find_map(|name| self.find("aws_launch_template", name, resource)) {
            Some(template) if is_latest_version(reference, template) => Template::Seen(template),
            _ => Template::Unseen,
        }
    }
}

/// Whether ends refer to objects of this type by a name.
fn is_named(kind: &str) -> bool {
    let kinds = [
        "aws_security_group",
        "aws_launch_template",
        "aws_launch_configuration",
    ];
    kinds.contains(&kind) || kind.ends_with("_subnet_group")
}

/// A launch template's attributes are those of its latest version.
fn is_latest_version(reference: &Value, template: &Resource) -> bool {
    // A new template has only one version, and an unknown version is the one that this plan makes.
    let Some(latest) = integer(&template.value, "latest_version") else {
        return true;
    };
    if reference
        .get("version")
        .is_some_and(|version| !version.is_known())
    {
        return true;
    }
    match text(reference, "version") {
        Some("$Latest") => true,
        Some("$Default") | None => integer(&template.value, "default_version") == Some(latest),
        Some(number) => number.parse() == Ok(latest),
    }
}
