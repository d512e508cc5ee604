//! The instances of each module that a walk has found so far.

use super::Frame;
use berm_address::ModulePath;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

pub(super) struct Modules {
    root: Arc<Frame>,
    frames: RefCell<HashMap<ModulePath, Vec<Arc<Frame>>>>,
}

impl Modules {
    pub fn new(root: Arc<Frame>) -> Self {
        let frames = HashMap::from([(ModulePath::root(), vec![root.clone()])]);
        Self {
            root,
            frames: RefCell::new(frames),
        }
    }

    /// The instances of a module. There are none until its call has been expanded.
    pub fn frames(&self, module: &ModulePath) -> Vec<Arc<Frame>> {
        let frames = self.frames.borrow();
        frames.get(module).cloned().unwrap_or_default()
    }

    /// The frame in which the `provider` blocks of a module are evaluated. Such a module is never repeated.
    pub fn provider_frame(&self, module: &ModulePath) -> Arc<Frame> {
        let frames = self.frames.borrow();
        let first = frames.get(module).and_then(|frames| frames.first());
        first.unwrap_or(&self.root).clone()
    }

    pub fn add(&self, module: &ModulePath, instances: Vec<Arc<Frame>>) {
        let mut frames = self.frames.borrow_mut();
        frames.entry(module.clone()).or_default().extend(instances);
    }
}
