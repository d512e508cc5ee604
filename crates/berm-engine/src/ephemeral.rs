//! Ephemeral resources: opened when reached, renewed while the walk lasts, and closed in reverse order.

use crate::Outcome;
use crate::eval::{Each, Frame, Pinning, Subject, Walk};
use crate::resource_context::ResourceContext;
use crate::schedule::all;
use berm_address::{InstanceKey, Mode};
use berm_config::{Node, NodeId};
use berm_plan::Operation;
use berm_provider::Lease;
use berm_state::Slot;
use berm_value::{Marks, Value};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

const RENEWAL_TICK: Duration = Duration::from_millis(250);

/// The ephemeral resources that one walk has opened, in that order.
#[derive(Default)]
pub(crate) struct Ephemerals {
    open: RefCell<Vec<Rc<OpenEphemeral>>>,
}

struct OpenEphemeral {
    node: NodeId,
    slot: Slot,
    provider_key: InstanceKey,
    lease: RefCell<Lease>,
}

impl Ephemerals {
    /// Opens each instance of a block whose configuration is known, unless it `must_wait`.
    pub async fn open_block(
        &self,
        walk: &Walk<'_>,
        node: &Node,
        must_wait: impl Fn(&Frame, &Each) -> bool,
    ) -> Outcome {
        let resource = &ResourceContext::of_node(walk, node)?;
        let instances = resource.expand_all()?;
        let opening = instances
            .iter()
            .map(|(frame, each)| self.open(resource, node, frame, each, must_wait(frame, each)));
        all(resource.width(), opening).await
    }

    async fn open(
        &self,
        resource: &ResourceContext<'_>,
        node: &Node,
        frame: &Frame,
        each: &Each,
        must_wait: bool,
    ) -> Outcome {
        let walk = resource.walk;
        let slot = resource.slot(frame, each);
        let subject = Subject::instance(node, frame, &slot.address);
        let scope = walk.scope(frame, each).pinning(Pinning::Nothing);
        walk.checks.check_preconditions(&subject, &scope)?;
        let config = resource.config(&slot, &scope)?;
        let mut value = Value::unknown(resource.schema.block.ty());
        if config.is_wholly_known() && !must_wait {
            let resource = resource.bind(frame, each).await?;
            let _turn = resource.turn(&slot).await?;
            resource.validate(&slot, &config).await?;
            let progress = resource.begin(&slot, Operation::Open, None);
            let provider = resource.provider(&slot)?;
            let reply = provider.open_ephemeral(resource.kind(), &config).await;
            let opened = resource.answer(&slot, &[&config], reply)?;
            self.open.borrow_mut().push(Rc::new(OpenEphemeral {
                node: node.id,
                slot: slot.clone(),
                provider_key: resource.provider.key.clone(),
                lease: RefCell::new(opened.lease),
            }));
            progress.finish(None);
            value = opened.value;
        }
        let value = resource
            .mark_like(&value, &config)
            .with_marks(Marks::EPHEMERAL);
        frame.set_instance(&slot.address.resource.name, &each.key, value.clone());
        walk.checks.check_postconditions(&subject, &scope, &value)
    }

    /// Runs `work`, keeps what it opens alive meanwhile, and closes all of that afterwards.
    pub async fn keep_open_during(&self, walk: &Walk<'_>, work: impl Future<Output = ()>) {
        let mut blocks = walk.engine.graph.nodes().iter().filter_map(Node::block);
        if !blocks.any(|block| block.name.mode == Mode::Ephemeral) {
            return work.await;
        }
        tokio::select! {
            () = work => {}
            () = self.keep_renewing(walk) => {}
        }
        self.close_all(walk).await;
    }

    /// Closes the last one first, since it may depend on an earlier one.
    pub async fn close_all(&self, walk: &Walk<'_>) {
        for open in self.open.take().iter().rev() {
            // A failure is reported, and is no reason to leave the others open.
            open.close(walk).await.ok();
        }
    }

    async fn keep_renewing(&self, walk: &Walk<'_>) {
        loop {
            tokio::time::sleep(RENEWAL_TICK).await;
            let mut due = self.open.borrow().clone();
            due.retain(|open| open.is_due());
            for open in due {
                // A renewal that fails is reported once, and not retried at every tick.
                open.lease.borrow_mut().renew_at = None;
                open.renew(walk).await.ok();
            }
        }
    }
}

impl OpenEphemeral {
    fn is_due(&self) -> bool {
        let renew_at = self.lease.borrow().renew_at;
        renew_at.is_some_and(|time| time <= SystemTime::now())
    }

    async fn renew(&self, walk: &Walk<'_>) -> Outcome {
        let resource = ResourceContext::of_node(walk, walk.engine.graph.node(self.node))?;
        let resource = resource.bind_key(&self.slot, &self.provider_key).await?;
        let progress = resource.begin(&self.slot, Operation::Renew, None);
        let private = self.lease.borrow().private.clone();
        let provider = resource.provider(&self.slot)?;
        let reply = provider.renew_ephemeral(resource.kind(), &private).await;
        self.lease.replace(resource.answer(&self.slot, &[], reply)?);
        progress.finish(None);
        Ok(())
    }

    async fn close(&self, walk: &Walk<'_>) -> Outcome {
        let resource = ResourceContext::of_node(walk, walk.engine.graph.node(self.node))?;
        let resource = resource.bind_key(&self.slot, &self.provider_key).await?;
        let progress = resource.begin(&self.slot, Operation::Close, None);
        let private = self.lease.take().private;
        let provider = resource.provider(&self.slot)?;
        let problems = provider.close_ephemeral(resource.kind(), &private).await;
        resource.report(&self.slot, &[], problems)?;
        progress.finish(None);
        Ok(())
    }
}
