use super::pattern::{Pattern, PatternStep};
use super::provider::ProviderName;
use super::reader::{Reader, label};
use super::repetition::Repetition;
use berm_address::{Mode, ResourceName};
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Body, Expr, Shape};
use serde::{Deserialize, Serialize};

/// An operation of a provider that leaves nothing in the state.
#[derive(Clone, Debug)]
pub struct ActionBlock {
    /// Its type and its name.
    pub name: ResourceName,
    /// The `config` block, which the provider's schema describes.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: ProviderName,
    pub span: Span,
}

/// An `action_trigger` block in a resource's `lifecycle`.
#[derive(Clone, Debug)]
pub struct ActionTrigger {
    pub events: Vec<ActionEvent>,
    pub condition: Option<Expr>,
    pub actions: Vec<ActionReference>,
    pub on_failure: OnFailure,
}

#[derive(Clone, Debug)]
pub struct ActionReference {
    pub name: ResourceName,
    pub key: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActionEvent {
    BeforeDestroy,
    AfterDestroy,
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnFailure {
    Halt,
    Continue,
    Taint,
}

impl ActionEvent {
    pub const ALL: [Self; 6] = [
        Self::BeforeDestroy,
        Self::AfterDestroy,
        Self::BeforeCreate,
        Self::AfterCreate,
        Self::BeforeUpdate,
        Self::AfterUpdate,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::BeforeDestroy => "before_destroy",
            Self::AfterDestroy => "after_destroy",
            Self::BeforeCreate => "before_create",
            Self::AfterCreate => "after_create",
            Self::BeforeUpdate => "before_update",
            Self::AfterUpdate => "after_update",
        }
    }

    pub fn is_before(self) -> bool {
        matches!(
            self,
            Self::BeforeDestroy | Self::BeforeCreate | Self::BeforeUpdate
        )
    }

    pub fn is_destroy(self) -> bool {
        matches!(self, Self::BeforeDestroy | Self::AfterDestroy)
    }
}

impl ActionBlock {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let name = ResourceName {
            mode: Mode::Managed,
            kind: label(block, 0, diagnostics)?,
            name: label(block, 1, diagnostics)?,
        };
        let shape = Shape::new(&["count", "for_each", "provider"], &[("config", 0)]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let provider = reader
            .optional("provider")
            .and_then(|expr| ProviderName::read(&mut reader, &expr));
        Some(Self {
            body: reader
                .single("config")
                .map_or_else(|| Body::empty(block.span.clone()), |config| config.body),
            repetition: Repetition::read(&mut reader, None),
            provider: provider.unwrap_or_else(|| ProviderName::implied(&name.kind)),
            span: block.span.clone(),
            name,
        })
    }

    /// Whether its `config` reads the object that triggers it.
    pub fn uses_caller(&self) -> bool {
        let references = self.body.traversals();
        references.iter().any(|used| &*used.root == "caller")
    }

    /// The action's name among the resources of its module. No resource has it, since no type has a dot.
    pub fn scoped_name(&self) -> ResourceName {
        ResourceName {
            kind: format!("action.{}", self.name.kind).into(),
            ..self.name.clone()
        }
    }
}

impl ActionTrigger {
    pub(crate) fn read_all(lifecycle: &mut Reader) -> Vec<Self> {
        let blocks = lifecycle.blocks("action_trigger");
        blocks
            .iter()
            .map(|block| Self::read(block, lifecycle.diagnostics))
            .collect()
    }

    fn read(block: &Block, diagnostics: &mut Diagnostics) -> Self {
        let shape = Shape::new(&["events", "condition", "actions", "on_failure"], &[]);
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let listed_events = reader.list("events");
        let listed_actions = reader.list("actions");
        if listed_events.is_empty() || listed_actions.is_empty() {
            reader.error(
                &block.span,
                "Invalid action_trigger block",
                "It needs at least one event and one action.",
            );
        }
        let mut events = Vec::new();
        for expr in listed_events {
            let keyword = expr.as_keyword();
            match ActionEvent::ALL
                .into_iter()
                .find(|event| keyword.as_deref() == Some(event.keyword()))
            {
                Some(event) if events.contains(&event) => {
                    reader.error(&expr.span, "Duplicate event", "It is listed already.")
                }
                Some(event) => events.push(event),
                None => {
                    let detail = format!(
                        "The events are {}.",
                        ActionEvent::ALL.map(ActionEvent::keyword).join(", ")
                    );
                    reader.error(&expr.span, "Invalid event", detail);
                }
            }
        }
        let mut actions = Vec::new();
        for expr in listed_actions {
            match ActionReference::read(&expr) {
                Some(action) => actions.push(action),
                None => reader.error(
                    &expr.span,
                    "Invalid action reference",
                    "An action is written as action.TYPE.NAME, with a key if it repeats.",
                ),
            }
        }
        Self {
            events,
            condition: reader.optional("condition"),
            actions,
            on_failure: read_on_failure(&mut reader),
        }
    }

    /// The condition and the keys.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.condition
            .iter()
            .chain(self.actions.iter().filter_map(|action| action.key.as_ref()))
    }
}

fn read_on_failure(reader: &mut Reader) -> OnFailure {
    let Some(expr) = reader.optional("on_failure") else {
        return OnFailure::Halt;
    };
    match expr.as_keyword().as_deref() {
        Some("halt") => OnFailure::Halt,
        Some("continue") => OnFailure::Continue,
        Some("taint") => OnFailure::Taint,
        _ => {
            reader.error(
                &expr.span,
                "Invalid keyword",
                "\"on_failure\" must be halt, continue or taint.",
            );
            OnFailure::Halt
        }
    }
}

impl ActionReference {
    fn read(expr: &Expr) -> Option<Self> {
        let pattern = Pattern::read(expr)?;
        let [
            PatternStep::Name(word),
            PatternStep::Name(kind),
            PatternStep::Name(name),
            rest @ ..,
        ] = pattern.steps.as_slice()
        else {
            return None;
        };
        let key = match rest {
            [] => None,
            [PatternStep::Key(key)] => Some(key.clone()),
            _ => return None,
        };
        let name = ResourceName {
            mode: Mode::Managed,
            kind: kind.clone(),
            name: name.clone(),
        };
        (&**word == "action").then(|| Self {
            name,
            key,
            span: expr.span.clone(),
        })
    }
}
