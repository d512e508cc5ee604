//! All that configuration is written from: the providers, the state and the import blocks.

use crate::plan::ImportRequest;
use crate::{EngineContext, Handle, ObjectReader, Variables};
use berm_address::ConfigResource;
use berm_state::State;
use std::collections::BTreeSet;

pub struct Generator<'a> {
    pub object_reader: ObjectReader<'a>,
    /// The objects that have a resource block and are stored, or about to be imported.
    pub neighbours: Vec<Handle>,
    pub(super) engine: &'a EngineContext<'a>,
    pub(super) state: &'a State,
    pub(super) variables: &'a Variables,
    pub(super) placeholders: &'a BTreeSet<ConfigResource>,
    pub(super) requests: Vec<ImportRequest>,
}
