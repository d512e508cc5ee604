//! Checks each class of confirmed objects against the ordinary read of one of them.
//!
//! A read changes even an object that nobody has touched: a provider may turn null into an empty map, or add an identity
//! after an upgrade. No bulk answer shows that, so it is learnt from the sample, and only as far as it is harmless.

use super::{Candidate, Priority};
use crate::Outcome;
use crate::object::map_fields;
use berm_address::ProviderConfig;
use berm_provider::RemoteObject;
use berm_value::{Str, Value, View};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use tokio::sync::OnceCell;

/// Confirmed objects that a read treats alike.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    provider: ProviderConfig,
    kind: Str,
    advised: String,
    attributes: Vec<Shape>,
    identity: Option<Vec<Shape>>,
    private: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Shape {
    Null,
    Zero,
    Keys(Vec<Str>),
    Set,
}

impl Class {
    pub fn new(provider: &ProviderConfig, candidate: &Candidate, advised: String) -> Self {
        let RemoteObject {
            value,
            private,
            identity,
        } = &candidate.object;
        Self {
            provider: provider.clone(),
            kind: candidate.kind.clone(),
            advised,
            attributes: shapes(value),
            identity: identity.as_ref().map(shapes),
            private: private.clone(),
        }
    }
}

fn shapes(object: &Value) -> Vec<Shape> {
    object
        .as_fields()
        .into_iter()
        .flat_map(|fields| fields.values())
        .map(shape)
        .collect()
}

fn shape(value: &Value) -> Shape {
    match value.view() {
        View::Null => Shape::Null,
        View::Bool(false) | View::List([]) | View::Set([]) => Shape::Zero,
        View::Number(number) if number.as_i64() == Some(0) => Shape::Zero,
        View::String(text) if text.is_empty() => Shape::Zero,
        View::Map(fields) if fields.is_empty() => Shape::Zero,
        View::Map(fields) => Shape::Keys(fields.keys().cloned().collect()),
        _ => Shape::Set,
    }
}

/// The attributes that a read turns from null to their zero value, or back.
#[derive(Debug)]
struct Normalization(BTreeMap<Str, Value>);

impl Normalization {
    /// `None` if the read has changed anything else.
    fn between(before: &RemoteObject, now: &RemoteObject) -> Option<Self> {
        if now.private != before.private || now.identity != before.identity {
            return None;
        }
        let is_blank = |value| matches!(shape(value), Shape::Null | Shape::Zero);
        let mut changed = BTreeMap::new();
        for (name, old) in before.value.as_fields()?.iter() {
            let new = now.value.get(name)?;
            if new == old {
                continue;
            }
            if !is_blank(old) || !is_blank(new) {
                return None;
            }
            changed.insert(name.clone(), new.unmarked_deep());
        }
        Some(Self(changed))
    }

    fn apply(&self, before: &RemoteObject) -> RemoteObject {
        let value = map_fields(&before.value.unmarked_deep(), |name, old| {
            self.0.get(name).unwrap_or(old).clone()
        });
        RemoteObject {
            value,
            ..before.clone()
        }
    }
}

#[derive(Default)]
pub(crate) struct Samples(RefCell<HashMap<Class, Rc<OnceCell<Option<Normalization>>>>>);

pub(crate) enum Sampled {
    /// The result of the object's own read.
    Read(Outcome<RemoteObject>),
    /// What its read would give, without marks.
    Unchanged(RemoteObject),
}

impl Samples {
    /// Calls `read` for the first object of a class, and for every other too if that one turns out to have changed.
    pub async fn read(
        &self,
        class: Class,
        before: &RemoteObject,
        read: impl AsyncFn(Priority) -> Outcome<RemoteObject>,
    ) -> Sampled {
        let sample = self.0.borrow_mut().entry(class).or_default().clone();
        let mut own = None;
        let learn = async || {
            let now = own.insert(read(Priority::Urgent).await);
            Normalization::between(before, now.as_ref().ok()?)
        };
        let normalization = sample.get_or_init(learn).await;
        match (own, normalization) {
            (Some(now), _) => Sampled::Read(now),
            (None, Some(normalization)) => Sampled::Unchanged(normalization.apply(before)),
            (None, None) => Sampled::Read(read(Priority::Normal).await),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_address::ProviderSource;
    use berm_value::Type;
    use futures::FutureExt;
    use std::cell::Cell;

    fn object(id: &str, note: Option<&str>) -> RemoteObject {
        let note = note.map_or(Value::null(Type::String), Value::string);
        RemoteObject::new(Value::object([
            ("id".into(), Value::string(id)),
            ("note".into(), note),
        ]))
    }

    /// Refreshes confirmed objects with a provider that does `read`. Gives the results, and the number of reads.
    fn refresh(
        stored: &[RemoteObject],
        read: impl Fn(&RemoteObject) -> RemoteObject,
    ) -> (Vec<RemoteObject>, usize) {
        let provider = ProviderConfig::new(Default::default(), ProviderSource::builtin(), None);
        let samples = Samples::default();
        let reads = Cell::new(0);
        let mut results = Vec::new();
        for before in stored {
            let class = Class::new(
                &provider,
                &Candidate {
                    kind: "a".into(),
                    object: before.clone(),
                },
                String::new(),
            );
            let counted = async |_| {
                reads.set(reads.get() + 1);
                Ok(read(before))
            };
            results.push(
                match samples.read(class, before, counted).now_or_never().unwrap() {
                    Sampled::Read(now) => now.unwrap(),
                    Sampled::Unchanged(now) => now,
                },
            );
        }
        (results, reads.get())
    }

    fn with_note(before: &RemoteObject, note: &str) -> RemoteObject {
        object(
            before.value.get("id").unwrap().as_str().unwrap(),
            Some(note),
        )
    }

    #[test]
    fn one_read_for_each_shape_shows_what_becomes_of_null() {
        let stored = [
            object("a", None),
            object("b", Some("x")),
            object("c", None),
            object("d", Some("y")),
        ];
        let read = |before: &RemoteObject| {
            with_note(
                before,
                before.value.get("note").unwrap().as_str().unwrap_or(""),
            )
        };
        assert_eq!(
            refresh(&stored, read),
            (stored.iter().map(read).collect(), 2)
        );
    }

    #[test]
    fn any_other_change_to_the_sample_has_its_whole_class_read() {
        let stored = [object("a", None), object("b", None), object("c", None)];
        let changes: [fn(&RemoteObject) -> RemoteObject; 4] = [
            |before| with_note(before, "filled in"),
            |before| RemoteObject::new(Value::null(before.value.ty())),
            |before| RemoteObject {
                private: b"new".into(),
                ..before.clone()
            },
            |before| RemoteObject {
                identity: Some(before.value.clone()),
                ..before.clone()
            },
        ];
        for read in changes {
            assert_eq!(
                refresh(&stored, read),
                (stored.iter().map(read).collect(), 3)
            );
        }
    }
}
