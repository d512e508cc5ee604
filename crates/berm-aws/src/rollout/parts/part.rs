//! One route, ACL entry, attachment or other part, as the arguments of a resource of its own.

use super::kinds::{IdForm, InlineList, Item, PartKind};
use crate::account_region::AccountRegion;
use crate::fields::{integer, items, object, text};
use crate::rollout::context::Context;
use crate::rollout::identity;
use crate::rollout::temporary::{number_for, unstored};
use berm_address::{Mode, ProviderConfig, ResourceInstance};
use berm_plan::{Source, Target};
use berm_value::{Marks, Value};

/// The id of a note, after its prefix. It has the form of AWS's ids, and no object has it.
const NOTE_ID: &str = "00000000000000000";

#[derive(Clone)]
pub struct Part {
    pub kind: &'static PartKind,
    /// An object of the arguments that are set.
    pub arguments: Value,
    pub account_region: AccountRegion,
}

/// The type, the provider configuration where names count only within an account, and the arguments of the key.
pub type Key = (&'static str, Option<ProviderConfig>, Vec<String>);

impl Part {
    pub fn of_resource(kind: &'static PartKind, provider: &ProviderConfig, value: &Value) -> Self {
        let arguments = kind
            .key
            .iter()
            .chain(kind.content)
            .filter_map(|name| Some((*name, value.get(name)?.clone())));
        Self::new(kind, AccountRegion::new(provider, value), arguments)
    }

    /// The parts in an inline list. `None` if the list, or an item of it, is not known yet.
    pub fn listed(
        kind: &'static PartKind,
        list: &InlineList,
        account_region: &AccountRegion,
        holder: &Value,
    ) -> Option<Vec<Self>> {
        let Some(whole) = holder.get(list.attribute) else {
            return Some(Vec::new());
        };
        if !whole.is_wholly_known() {
            return None;
        }
        let (holder_argument, holder_attribute) = list.holder;
        let mut parts = Vec::new();
        for item in items(holder, list.attribute) {
            let mut arguments = Vec::new();
            match list.item {
                Item::Text(argument) => arguments.push((argument, item.clone())),
                Item::Object(renamed) => {
                    for name in kind.key.iter().chain(kind.content) {
                        let field = renamed
                            .iter()
                            .find(|(_, argument)| argument == name)
                            .map_or(name, |(field, _)| field);
                        arguments.extend(item.get(field).map(|value| (*name, value.clone())));
                    }
                }
            }
            // An empty block is how a configuration says that there is none.
            if arguments.iter().all(|(_, value)| is_blank(value)) {
                continue;
            }
            for (_, value) in &mut arguments {
                *value = value.with_marks(whole.marks() | item.marks());
            }
            arguments.push((holder_argument, holder.get(holder_attribute)?.clone()));
            if kind.key.contains(&"egress") {
                arguments.push(("egress", Value::bool(list.attribute == "egress")));
            }
            parts.push(Self::new(kind, account_region.clone(), arguments));
        }
        Some(parts)
    }

    fn new<'n>(
        kind: &'static PartKind,
        account_region: AccountRegion,
        arguments: impl IntoIterator<Item = (&'n str, Value)>,
    ) -> Self {
        Self {
            kind,
            account_region,
            arguments: object(arguments.into_iter().filter(|(_, value)| !is_blank(value))),
        }
    }

    /// The same part with another value of one argument.
    pub fn with(&self, argument: &str, value: Value) -> Self {
        let others = self.fields().filter(|(name, _)| *name != argument);
        Self::new(
            self.kind,
            self.account_region.clone(),
            others.chain([(argument, value)]),
        )
    }

    fn fields(&self) -> impl Iterator<Item = (&str, Value)> {
        self.arguments
            .as_fields()
            .into_iter()
            .flatten()
            .map(|(name, value)| (&**name, value.clone()))
    }

    pub fn text(&self, argument: &str) -> Option<&str> {
        text(&self.arguments, argument)
    }

    /// What tells this part from any other. `None` while some of that is not known.
    pub fn key(&self) -> Option<Key> {
        let has_id = self
            .kind
            .key
            .first()
            .is_some_and(|name| name.ends_with("_id") || name.ends_with("_arn"));
        let scope = (!has_id).then(|| self.account_region.provider.clone());
        Some((
            self.kind.name,
            scope,
            identity::key(self.kind.name, &self.arguments)?,
        ))
    }

    fn key_marks(&self) -> Marks {
        let arguments = self
            .kind
            .key
            .iter()
            .filter_map(|name| self.arguments.get(name));
        arguments.fold(Marks::default(), |marks, argument| marks | argument.marks())
    }

    pub fn is_secret(&self) -> bool {
        self.arguments.deep_marks().is_secret()
    }

    /// The part's arguments, for a step that creates it.
    pub fn to_create(&self, context: &Context) -> Target {
        self.target(context, unstored(Mode::Managed, self.kind.name), None)
    }

    /// The part as an object that exists. `None` if only its create can give its id.
    pub fn to_object(&self, context: &Context, address: ResourceInstance) -> Option<Target> {
        let (.., key) = self.key()?;
        let id = match self.kind.id {
            IdForm::Any(prefix) => Value::string(format!("{prefix}{}", number_for(&key.join(" ")))),
            IdForm::Joined => Value::string(key.join(":")).with_marks(self.key_marks()),
            IdForm::Assigned | IdForm::Noted { .. } => return None,
        };
        self.arguments
            .is_wholly_known()
            .then(|| self.target(context, address, Some(id)))
    }

    /// A note that the part may exist. `None` if its type needs none, or its subnet is new and so goes with it.
    pub fn to_note(&self, context: &Context, address: ResourceInstance) -> Option<Target> {
        let IdForm::Noted { prefix, .. } = self.kind.id else {
            return None;
        };
        let subnet = self.text("subnet_id")?;
        if context.is_new(subnet) || !self.arguments.is_wholly_known() {
            return None;
        }
        let id = Value::string(format!("{prefix}{NOTE_ID}"));
        Some(self.target(context, address, Some(id)))
    }

    fn target(&self, context: &Context, address: ResourceInstance, id: Option<Value>) -> Target {
        let attributes = self.fields().chain(id.map(|id| ("id", id)));
        let described = self.account_region.arguments(
            context.object_reader,
            Mode::Managed,
            self.kind.name,
            attributes,
        );
        Target {
            address,
            provider: self.account_region.provider.clone(),
            source: Source::Described(described),
        }
    }
}

/// Whether a stored association is only a note.
pub fn is_note(object: &Value) -> bool {
    text(object, "id").is_some_and(|id| id.ends_with(NOTE_ID))
}

/// The provider gives an empty string for much that is unset.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str() == Some("")
}

/// A stored value as a configuration could have it: with null for each empty string, and without empty blocks.
pub fn without_blanks(value: &Value) -> Value {
    if is_blank(value) {
        return Value::null(value.ty());
    }
    let value = value.map_children(without_blanks);
    let Some(items) = value.as_seq() else {
        return value;
    };
    let is_empty_block = |item: &Value| {
        item.as_fields()
            .is_some_and(|fields| fields.values().all(Value::is_null))
    };
    value.with_items(
        items
            .iter()
            .filter(|item| !is_empty_block(item))
            .cloned()
            .collect(),
    )
}

/// A part in words that hold no secret.
pub fn words(part: &Part) -> String {
    let noun = part.kind.noun;
    if part.is_secret() {
        return format!("one {noun} with sensitive values");
    }
    if let Some(number) = integer(&part.arguments, "rule_number") {
        let direction = if crate::fields::flag(&part.arguments, "egress") {
            "outbound"
        } else {
            "inbound"
        };
        return format!("the {direction} {noun} {number}");
    }
    let telling = part
        .kind
        .key
        .iter()
        .rev()
        .find_map(|name| part.text(name))
        .unwrap_or_default();
    let preposition = match noun {
        "route" => " to",
        "attachment" | "association" => " of",
        _ => "",
    };
    format!("the {noun}{preposition} {telling}")
}
