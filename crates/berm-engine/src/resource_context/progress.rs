//! Announces the start and the end of each operation on an object.

use crate::EngineContext;
use berm_plan::{Event, Operation};
use berm_state::Slot;
use berm_value::{Str, Value};
use std::time::Instant;

/// An operation that has been announced. Dropping it announces that it failed.
pub(crate) struct Progress<'a> {
    engine: &'a EngineContext<'a>,
    slot: Option<Slot>,
    operation: Operation,
    started: Instant,
}

impl<'a> Progress<'a> {
    pub(super) fn begin(
        engine: &'a EngineContext<'a>,
        slot: &Slot,
        operation: Operation,
        object: Option<&Value>,
    ) -> Self {
        engine.emit(Event::Started {
            slot: slot.clone(),
            operation,
            id: object.and_then(identify),
        });
        Self {
            engine,
            slot: Some(slot.clone()),
            operation,
            started: Instant::now(),
        }
    }

    pub fn finish(mut self, object: Option<&Value>) {
        if let Some(slot) = self.slot.take() {
            let id = object.and_then(identify);
            let elapsed = self.started.elapsed();
            self.engine.emit(Event::Finished {
                slot,
                operation: self.operation,
                id,
                elapsed,
            });
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            self.engine.emit(Event::Failed {
                slot,
                operation: self.operation,
                elapsed: self.started.elapsed(),
            });
        }
    }
}

fn identify(object: &Value) -> Option<(Str, String)> {
    ["id", "name"].into_iter().find_map(|name| {
        let attribute = object
            .get(name)
            .filter(|attribute| (attribute.marks() | object.marks()).is_empty())?;
        let text = attribute.as_str()?;
        (!spells_out_secret(text, object)).then(|| (name.into(), text.to_owned()))
    })
}

/// Providers make many an id of the object's arguments, and do not mark it where one of those is sensitive.
fn spells_out_secret(id: &str, object: &Value) -> bool {
    /// A shorter string is too likely to turn up by chance.
    const MIN_LENGTH: usize = 4;
    let secrets = object
        .children()
        .filter(|(_, attribute)| attribute.marks().is_secret());
    let mut texts = secrets.filter_map(|(_, attribute)| attribute.as_str());
    texts.any(|secret| secret.len() >= MIN_LENGTH && id.contains(secret))
}
