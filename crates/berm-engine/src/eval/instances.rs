//! The instances of one block, and what tells them apart.

use berm_address::InstanceKey;
use berm_value::{Fields, Value};
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(crate) enum Expansion {
    Single,
    /// `enabled` is false.
    Disabled,
    Count(usize),
    ForEach(Arc<Fields>),
    Unknown,
}

/// What `count.index`, `each.key` and `each.value` give. The default makes all three unknown.
#[derive(Clone, Debug, Default)]
pub(crate) struct Each {
    pub key: InstanceKey,
    pub value: Option<Value>,
}

impl Each {
    pub const NONE: &Self = &Self {
        key: InstanceKey::None,
        value: None,
    };

    pub fn of_key(key: &InstanceKey) -> Self {
        Self {
            key: key.clone(),
            value: None,
        }
    }
}

impl Expansion {
    pub fn instances(&self) -> Vec<Each> {
        match self {
            Self::Single => vec![Each::default()],
            Self::Count(count) => (0..*count as u64)
                .map(|index| Each::of_key(&InstanceKey::Int(index)))
                .collect(),
            Self::ForEach(entries) => entries
                .iter()
                .map(|(key, value)| Each {
                    key: InstanceKey::Str(key.clone()),
                    value: Some(value.clone()),
                })
                .collect(),
            Self::Disabled | Self::Unknown => Vec::new(),
        }
    }

    pub fn instance(&self, key: &InstanceKey) -> Option<Each> {
        match (self, key) {
            (Self::Single, InstanceKey::None) => Some(Each::default()),
            (Self::Count(count), InstanceKey::Int(index)) => {
                (*index < *count as u64).then(|| Each::of_key(key))
            }
            (Self::ForEach(entries), InstanceKey::Str(name)) => Some(Each {
                key: key.clone(),
                value: Some(entries.get(name)?.clone()),
            }),
            _ => None,
        }
    }
}
