//! An `import` block for each result of a query.

use berm_address::{InstanceKey, ResourceInstance, ResourceName};
use berm_config::Config;
use berm_diagnostic::Diagnostic;
use berm_plan::Listing;
use berm_syntax::quote;
use berm_value::{Value, View};
use std::collections::{BTreeMap, BTreeSet};

/// The name and the block of each result, by its list and its index there.
#[derive(Default)]
pub struct QueryImports(BTreeMap<(ResourceInstance, usize), (ResourceName, String)>);

impl QueryImports {
    /// A result is named after its list, the place of the list's instance and its index, as in Terraform, unless that name is taken.
    pub fn new(listings: &[Listing], config: &Config) -> Result<Self, Diagnostic> {
        let root = config.root();
        let imported = root.imports.iter().map(|import| &import.target.name);
        let mut taken: BTreeSet<ResourceName> =
            root.resources.keys().chain(imported).cloned().collect();
        let mut all = Self::default();
        let mut instances_seen: BTreeMap<&ResourceName, usize> = BTreeMap::new();
        for Listing { address, found, .. } in listings {
            let list = &address.resource.name;
            let missing = || {
                Diagnostic::error(
                    "Internal error",
                    format!("This is a fault in berm: list.{list} has no block."),
                )
            };
            let provider = &root.lists.get(list).ok_or_else(missing)?.provider;
            let mut stem = list.name.to_string();
            if address.key != InstanceKey::None {
                let seen = instances_seen.entry(list).or_default();
                stem = format!("{stem}_{seen}");
                *seen += 1;
            }
            let mut number = 0;
            for (index, found) in found.iter().enumerate() {
                let name = loop {
                    let name = ResourceName {
                        name: format!("{stem}_{number}").into(),
                        ..list.clone()
                    };
                    number += 1;
                    if taken.insert(name.clone()) {
                        break name;
                    }
                };
                let mut block = format!(
                    "import {{\n  to       = {name}\n  provider = {provider}\n  identity = {{\n"
                );
                let fields: Vec<_> = found
                    .identity
                    .as_fields()
                    .into_iter()
                    .flatten()
                    .filter(|(_, value)| !value.is_null())
                    .collect();
                let width = fields
                    .iter()
                    .map(|(name, _)| name.len())
                    .max()
                    .unwrap_or_default();
                for (name, value) in fields {
                    block += &format!("    {:width$} = {}\n", &**name, literal(value));
                }
                all.0
                    .insert((address.clone(), index), (name, block + "  }\n}"));
            }
        }
        Ok(all)
    }

    pub fn text(&self) -> String {
        self.0
            .values()
            .map(|(_, block)| format!("{block}\n"))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The block of one result among the generated `resources`, and its import block.
    pub fn blocks_of(
        &self,
        list: &ResourceInstance,
        index: usize,
        resources: &str,
    ) -> Option<(String, String)> {
        let (name, import) = self.0.get(&(list.clone(), index))?;
        let header = format!("resource \"{}\" \"{}\" {{", name.kind, name.name);
        let mut block = Vec::new();
        for line in resources
            .lines()
            .skip_while(|line| !line.starts_with(&header))
        {
            block.push(line);
            // Only the brace that closes a block at the top has no indent.
            if line.ends_with('}') && !line.starts_with(' ') {
                break;
            }
        }
        Some((block.join("\n"), import.clone()))
    }
}

/// An identity holds only strings, numbers, bools and lists of those.
fn literal(value: &Value) -> String {
    match value.view() {
        View::String(text) => quote(text),
        View::Number(number) => number.to_string(),
        View::Bool(flag) => flag.to_string(),
        View::List(items) => format!(
            "[{}]",
            items.iter().map(literal).collect::<Vec<_>>().join(", ")
        ),
        _ => "null".to_owned(),
    }
}
