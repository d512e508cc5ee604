//! What a name in an expression refers to.

use berm_address::{InstanceKey, Mode, Part, ResourceName};
use berm_diagnostic::{Diagnostic, Span};
use berm_syntax::Traversal;
use berm_value::{Step, Str, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    Variable(Str),
    Local(Str),
    Resource(ResourceName),
    Module(Str),
    CountIndex,
    EachKey,
    EachValue,
    SelfObject,
    /// The instance that triggers an action.
    Caller,
    List(ResourceName),
    PathModule,
    PathRoot,
    PathCwd,
    Workspace,
    Applying,
}

impl Reference {
    /// Reads what a traversal refers to, and returns how many of `steps` belong to the name.
    pub fn parse(root: &str, steps: &[Step], span: &Span) -> Result<(Self, usize), Diagnostic> {
        let invalid = |detail: String| Diagnostic::error("Invalid reference", detail).at(span);
        let name = |index: usize, form: &str| match steps.get(index) {
            Some(Step::Attr(name)) => Ok(name.clone()),
            _ => Err(invalid(format!(
                "{root:?} alone has no value. A reference to it is written as {root}.{form}."
            ))),
        };
        let resource = |mode| {
            Ok((
                Self::Resource(ResourceName {
                    mode,
                    kind: name(0, "TYPE.NAME")?,
                    name: name(1, "TYPE.NAME")?,
                }),
                2,
            ))
        };
        let reference = match root {
            "self" => return Ok((Self::SelfObject, 0)),
            "caller" => return Ok((Self::Caller, 0)),
            "list" => {
                let name = ResourceName {
                    mode: Mode::Managed,
                    kind: name(0, "TYPE.NAME")?,
                    name: name(1, "TYPE.NAME")?,
                };
                return Ok((Self::List(name), 2));
            }
            "action" => {
                return Err(invalid(
                    "An action has no value. Only an action_trigger can name it.".to_owned(),
                ));
            }
            "data" => return resource(Mode::Data),
            "ephemeral" => return resource(Mode::Ephemeral),
            "resource" => return resource(Mode::Managed),
            "var" => Self::Variable(name(0, "NAME")?),
            "local" => Self::Local(name(0, "NAME")?),
            "module" => Self::Module(name(0, "NAME")?),
            "count" | "each" | "path" | "terraform" => match (root, &*name(0, "ATTRIBUTE")?) {
                ("count", "index") => Self::CountIndex,
                ("each", "key") => Self::EachKey,
                ("each", "value") => Self::EachValue,
                ("path", "module") => Self::PathModule,
                ("path", "root") => Self::PathRoot,
                ("path", "cwd") => Self::PathCwd,
                ("terraform", "workspace") => Self::Workspace,
                ("terraform", "applying") => Self::Applying,
                (_, other) => {
                    return Err(invalid(format!(
                        "{root:?} has no attribute named {other:?}."
                    )));
                }
            },
            _ => Self::Resource(ResourceName {
                mode: Mode::Managed,
                kind: root.into(),
                name: name(0, "NAME")?,
            }),
        };
        Ok((reference, 1))
    }
}

/// The instance key that a value stands for: a string, or a whole number that is not negative.
pub fn instance_key(value: &Value) -> Option<InstanceKey> {
    match value.as_str() {
        Some(text) => Some(InstanceKey::Str(text.into())),
        None => Some(InstanceKey::Int(
            value.as_number()?.as_i64()?.try_into().ok()?,
        )),
    }
}

pub(crate) fn address_parts(traversal: &Traversal) -> Result<Vec<Part>, String> {
    let steps = traversal.steps.iter().map(|step| match step {
        Step::Attr(name) => Ok(Part::Name(name.clone())),
        Step::Index(key) => instance_key(key)
            .map(Part::Key)
            .ok_or("a key is a string or a whole number".to_owned()),
    });
    [Ok(Part::Name(traversal.root.clone()))]
        .into_iter()
        .chain(steps)
        .collect()
}
