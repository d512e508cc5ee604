//! Turns the arguments that were found into resource blocks, with references for ids and variables for secrets.

use super::arguments::is_block_like;
use super::fit::Fit;
use super::hcl::{self, Body};
use super::links::Links;
use super::{Generator, Subject, repeat};
use crate::Variables;
use berm_address::{InstanceKey, ProviderConfig, Resource};
use berm_config::{Module, ProviderName};
use berm_diagnostic::{Diagnostic, Diagnostics, Source};
use berm_syntax::{format, quote};
use berm_value::schema::{Attribute, Block, Nesting};
use berm_value::{Str, Type, Value, View};
use std::collections::{BTreeMap, BTreeSet};

const HEADER: &str =
    "# berm generated this file from objects that exist. Review it before you apply.\n";

struct ConfigWriter<'a> {
    root: &'a Module,
    links: Links,
    generated: Generated,
    /// Variables and locals that go before the block that is being written.
    preamble: Vec<String>,
    locals: BTreeSet<String>,
}

pub fn write(generator: &Generator, fits: &[Fit], links: Links) -> Result<Generated, Diagnostics> {
    let root = generator.object_reader.config().root();
    let mut writer = ConfigWriter {
        root,
        links,
        generated: Generated::default(),
        preamble: Vec::new(),
        locals: BTreeSet::new(),
    };
    let mut by_resource: BTreeMap<&Resource, Vec<&Fit>> = BTreeMap::new();
    for fit in fits.iter() {
        by_resource
            .entry(&fit.subject.address.resource)
            .or_default()
            .push(fit);
    }
    let mut parts = vec![HEADER.to_owned()];
    let mut errors = Diagnostics::new();
    for mut instances in fits
        .iter()
        .filter_map(|fit| by_resource.remove(&fit.subject.address.resource))
    {
        instances.sort_by_key(|fit| &fit.subject.address);
        let text = writer.resource(&instances)?;
        if let Some(unfit) = instances.iter().find(|fit| fit.errors.has_errors()) {
            let address = &unfit.subject.address;
            let text = format(&Source::new("", &text)).unwrap_or(text.clone());
            let detail = format!(
                "The provider accepts no set of the values that it reads. This is the nearest:\n\n{text}"
            );
            let error = Diagnostic::error(format!("Cannot generate {address}"), detail);
            errors.extend(unfit.errors.clone());
            errors
                .push(error.hint("Copy the block into your configuration, and correct it there."));
        }
        parts.push(text);
    }
    let ConfigWriter {
        links,
        mut generated,
        ..
    } = errors.into_result(writer)?;
    if !links.unreachable.is_empty() {
        let lines: String = links
            .unreachable
            .iter()
            .map(|address| format!("\n  {address}"))
            .collect();
        let detail = format!(
            "No module output gives the ids of these objects, so they are written out:\n{lines}"
        );
        let warning = Diagnostic::warning("Some ids are not references", detail);
        generated
            .warnings
            .push(warning.hint("Add outputs for them, and generate again."));
    }
    generated.text = format(&Source::new(
        "generated configuration",
        hcl::paragraphs(parts),
    ))?;
    Ok(generated)
}

impl ConfigWriter<'_> {
    /// The text of one resource block. `instances` is in the order of its keys.
    fn resource(&mut self, instances: &[&Fit]) -> Result<String, Diagnostic> {
        let Some(Fit { subject: first, .. }) = instances.first() else {
            return Ok(String::new());
        };
        let name = &first.address.resource.name;
        let provider = provider_name(self.root, &first.handle.provider, &name.kind);
        let provider = provider
            .map(|name| format!("provider = {name}\n"))
            .unwrap_or_default();
        let mut bodies = Vec::new();
        for fit in instances {
            // Terraform reads a collection of objects as blocks only where no attribute has a schema of its own.
            let as_blocks = !fit
                .schema
                .block
                .any_attribute(&|attribute| attribute.nested.is_some());
            bodies.push(self.body(fit.subject, &fit.schema.block, &fit.config, as_blocks));
            self.warn(fit);
        }
        let (repetition, body) = self.repeated(instances, &bodies)?;
        let ignored: BTreeSet<String> = instances
            .iter()
            .flat_map(|fit| &fit.ignored)
            .map(Str::to_string)
            .collect();
        let lifecycle = format!(
            "ignore_changes = {}\n",
            hcl::list(&Vec::from_iter(ignored.iter().cloned()))
        );
        let lifecycle = if ignored.is_empty() {
            String::new()
        } else {
            hcl::block("lifecycle", &lifecycle)
        };
        let content = hcl::paragraphs([repetition + &provider, body.text(), lifecycle]);
        let imports = instances.iter().filter_map(|Fit { subject, .. }| {
            let to = hcl::address(&subject.address);
            let id = quote(subject.import_id.as_ref()?);
            Some(hcl::block("import", &format!("to = {to}\nid = {id}\n")))
        });
        let block = hcl::block(
            &format!("resource {} {}", quote(&name.kind), quote(&name.name)),
            &content,
        );
        Ok(hcl::paragraphs(
            self.preamble.drain(..).chain(imports).chain([block]),
        ))
    }

    /// The line with `count` or `for_each`, and the body that serves every instance.
    fn repeated(
        &mut self,
        instances: &[&Fit],
        bodies: &[Body],
    ) -> Result<(String, Body), Diagnostic> {
        let Some(resource) = instances.first().map(|fit| &fit.subject.address.resource) else {
            return Ok(Default::default());
        };
        let keys: Vec<_> = instances
            .iter()
            .map(|fit| &fit.subject.address.key)
            .collect();
        if let ([InstanceKey::None], [body]) = (keys.as_slice(), bodies) {
            return Ok((String::new(), body.clone()));
        }
        let table = unused(
            &format!("{}_{}", resource.name.kind, resource.name.name),
            |name| self.root.locals.contains_key(name) || self.locals.contains(name),
        );
        let bodies: Vec<_> = bodies.iter().collect();
        let labels: Option<Vec<&Str>> = keys
            .iter()
            .map(|key| match key {
                InstanceKey::Str(label) => Some(label),
                _ => None,
            })
            .collect();
        let (line, body, rows) = if let Some(labels) = labels {
            let (body, rows) = repeat::merge(&bodies, "each.value");
            let rows = hcl::object(labels.into_iter().zip(rows.into_iter().map(hcl::object)));
            (format!("for_each = local.{table}\n"), body, rows)
        } else if keys
            .iter()
            .zip(0..)
            .all(|(key, index)| **key == InstanceKey::Int(index))
        {
            let (body, rows) = repeat::merge(&bodies, &format!("local.{table}[count.index]"));
            let rows = hcl::list(&Vec::from_iter(rows.into_iter().map(hcl::object)));
            (format!("count = length(local.{table})\n"), body, rows)
        } else {
            let detail = format!(
                "The keys of {resource} must be all strings, or the numbers from 0 with no gap."
            );
            return Err(Diagnostic::error("Cannot generate these instances", detail));
        };
        self.preamble
            .push(hcl::block("locals", &format!("{table} = {rows}\n")));
        self.locals.insert(table);
        Ok((line, body))
    }

    fn warn(&mut self, fit: &Fit) {
        let mut warn = |summary: &str, names: Vec<&str>, why: &str| {
            let detail = format!("{} {why}: {}.", fit.subject.address, names.join(", "));
            self.generated
                .warnings
                .extend((!names.is_empty()).then(|| Diagnostic::warning(summary, detail)));
        };
        let why = "ignores changes to what is secret, or plans a change whatever its value";
        warn(
            "Some arguments are ignored",
            fit.ignored.iter().map(|name| &**name).collect(),
            why,
        );
        let why = "will be changed whatever its arguments, in";
        warn(
            "An import does not plan clean",
            fit.changing.iter().map(|name| &**name).collect(),
            why,
        );
    }

    fn body(&mut self, subject: &Subject, schema: &Block, object: &Value, as_blocks: bool) -> Body {
        let mut body = Body::default();
        for (name, value) in object.as_fields().into_iter().flatten() {
            let attribute = schema.attributes.get(name);
            let has_objects = is_block_like(&value.ty()) && value.children().next().is_some();
            let (nesting, inner) = match (schema.blocks.get(name), attribute) {
                (Some(nested), _) => (nested.nesting, &nested.block),
                _ if as_blocks
                    && has_objects
                    && !attribute.is_some_and(|attribute| attribute.sensitive) =>
                {
                    (Nesting::List, &Block::default())
                }
                _ if value.is_null() && !attribute.is_some_and(|attribute| attribute.required) => {
                    continue;
                }
                _ => {
                    body.arguments
                        .insert(name.clone(), self.argument(subject, name, attribute, value));
                    continue;
                }
            };
            let objects: Vec<(Option<Str>, &Value)> = match nesting {
                Nesting::Single | Nesting::Group => {
                    Vec::from_iter((!value.is_null()).then_some((None, value)))
                }
                Nesting::Map => value
                    .children()
                    .map(|(key, item)| (key.as_name().map(Str::from), item))
                    .collect(),
                Nesting::List | Nesting::Set => {
                    value.children().map(|(_, item)| (None, item)).collect()
                }
            };
            for (label, object) in objects {
                let block = self.body(subject, inner, object, as_blocks);
                body.blocks
                    .entry(name.clone())
                    .or_default()
                    .push((label, block));
            }
        }
        body
    }

    fn argument(
        &mut self,
        subject: &Subject,
        name: &str,
        attribute: Option<&Attribute>,
        value: &Value,
    ) -> String {
        let nested = match attribute {
            _ if value.is_null() => return "null".to_owned(),
            Some(Attribute {
                sensitive: true, ..
            }) => return self.secret(subject, name, value),
            Some(Attribute {
                nested: Some(nested),
                ..
            }) => nested,
            _ => return self.expression(subject, name, value),
        };
        let mut object =
            |object: &Value| {
                let fields = object
                    .as_fields()
                    .into_iter()
                    .flatten()
                    .filter(|(_, field)| !field.is_null());
                let schema = &nested.attributes.attributes;
                hcl::object(fields.map(|(name, field)| {
                    (name, self.argument(subject, name, schema.get(name), field))
                }))
            };
        match (nested.nesting, value.as_fields()) {
            (Nesting::Single | Nesting::Group, _) => object(value),
            (_, Some(fields)) => hcl::object(fields.iter().map(|(key, item)| (key, object(item)))),
            (_, None) => hcl::list(&Vec::from_iter(
                value.children().map(|(_, item)| object(item)),
            )),
        }
    }

    fn expression(&mut self, subject: &Subject, argument: &str, value: &Value) -> String {
        match value.view() {
            View::Null | View::Unknown => "null".to_owned(),
            View::Bool(flag) => flag.to_string(),
            View::Number(number) => number.to_string(),
            View::String(text) => self
                .links
                .reference(subject, argument, text)
                .unwrap_or_else(|| quote(text)),
            View::List(items) | View::Set(items) | View::Tuple(items) => {
                hcl::list(&Vec::from_iter(
                    items
                        .iter()
                        .map(|item| self.expression(subject, argument, item)),
                ))
            }
            View::Map(fields) | View::Object(fields) => hcl::object(
                fields
                    .iter()
                    .map(|(key, field)| (key, self.expression(subject, key, field))),
            ),
        }
    }

    /// The variable has no default, so that no object is ever made with a stand-in for its secret.
    fn secret(&mut self, subject: &Subject, argument: &str, value: &Value) -> String {
        let name = unused(
            &format!("{}_{argument}", subject.address.resource.name.name),
            |name| {
                self.root.variables.contains_key(name) || self.generated.secrets.contains_key(name)
            },
        );
        let ty = if value.ty() == Type::String {
            "string"
        } else {
            "any"
        };
        self.preamble.push(hcl::block(
            &format!("variable {}", quote(&name)),
            &format!("type = {ty}\nsensitive = true\n"),
        ));
        self.generated
            .secrets
            .insert(name.as_str().into(), value.clone());
        let detail = format!(
            "{} needs {argument}, which is sensitive, so it is read from var.{name}.",
            subject.address
        );
        let warning = Diagnostic::warning("A secret was left out", detail);
        self.generated
            .warnings
            .push(warning.hint(format!("Set TF_VAR_{name} for later plans.")));
        format!("var.{name}")
    }
}

fn unused(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut names = [wanted.to_owned()]
        .into_iter()
        .chain((2_u64..).map(|number| format!("{wanted}_{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// What `provider` must be set to, or `None` if the type implies it.
fn provider_name(root: &Module, provider: &ProviderConfig, kind: &str) -> Option<ProviderName> {
    let implied = ProviderName::implied(kind);
    let locals = [&implied.local]
        .into_iter()
        .chain(root.settings.required_providers.keys());
    let local = locals
        .chain([&provider.source.name])
        .find(|local| root.provider_source(local) == provider.source)?;
    Some(ProviderName {
        local: local.clone(),
        alias: provider.alias.clone(),
    })
    .filter(|name| *name != implied)
}

#[derive(Debug, Default)]
pub struct Generated {
    pub text: String,
    /// The values of the variables that `text` declares in place of secrets.
    pub secrets: Variables,
    pub warnings: Diagnostics,
}
