//! Names for resource blocks, made from any text.

use berm_address::{Mode, ResourceName};
use berm_config::Module;
use std::collections::HashSet;

const MAX_LENGTH: usize = 64;

/// The names that are in use in the root module.
#[derive(Default)]
pub struct TakenNames(HashSet<ResourceName>);

impl TakenNames {
    pub fn of(root: &Module) -> Self {
        let imported = root.imports.iter().map(|import| &import.target.name);
        Self(root.resources.keys().chain(imported).cloned().collect())
    }

    pub fn reserve(&mut self, name: ResourceName) -> bool {
        self.0.insert(name)
    }

    /// A name like `text` that no other resource of this type has.
    pub fn take(&mut self, kind: &str, text: &str) -> String {
        let words = text
            .split(|character: char| !character.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut stem = Vec::from_iter(words).join("_").to_ascii_lowercase();
        stem.truncate(MAX_LENGTH);
        if !stem.starts_with(|character: char| character.is_ascii_alphabetic()) {
            stem = format!("{}_{stem}", kind.rsplit('_').next().unwrap_or(kind));
        }
        let stem = stem.trim_end_matches('_');
        let mut names = [stem.to_owned()]
            .into_iter()
            .chain((2_u64..).map(|number| format!("{stem}_{number}")));
        let resource = |name: &str| ResourceName {
            mode: Mode::Managed,
            kind: kind.into(),
            name: name.into(),
        };
        names
            .find(|name| self.reserve(resource(name)))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::TakenNames;

    #[test]
    fn any_text_gives_a_name_of_its_own() {
        let mut names = TakenNames::default();
        let texts = [
            "Web Tier",
            "web-tier",
            "web_tier_2",
            "1a",
            "東京",
            "",
            "${x}\"\n",
        ];
        let expected = [
            "web_tier",
            "web_tier_2",
            "web_tier_2_2",
            "subnet_1a",
            "subnet",
            "subnet_2",
            "x",
        ];
        assert_eq!(texts.map(|text| names.take("aws_subnet", text)), expected);
        assert_eq!(names.take("aws_vpc", "web tier"), "web_tier");
    }
}
