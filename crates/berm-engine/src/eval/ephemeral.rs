//! Ephemeral resources: opened when reached, renewed while the walk lasts, and closed in reverse order.

use super::{Each, Frame, Pinning, Subject, Walk};
use crate::Outcome;
use crate::resource_context::ResourceContext;
use crate::schedule::all;
use berm_address::{InstanceKey, Mode};
use berm_config::Node;
use berm_plan::Operation;
use berm_provider::Lease;
use berm_state::Slot;
use berm_value::{Marks, Value};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

const RENEWAL_TICK: Duration = Duration::from_millis(250);

pub(super) struct OpenEphemeral {
    node: berm_config::NodeId,
    slot: Slot,
    provider_key: InstanceKey,
    lease: RefCell<Lease>,
}

impl Walk<'_> {
    /// Opens each instance whose configuration is known, unless `wait` says that it cannot be opened yet.
    pub async fn open_ephemerals(
        &self,
        node: &Node,
        wait: impl Fn(&Frame, &Each) -> bool,
    ) -> Outcome {
        let resource = &ResourceContext::of_node(self, node)?;
        let instances = resource.expand_all()?;
        let opening = instances
            .iter()
            .map(|(frame, each)| self.open(resource, node, frame, each, wait(frame, each)));
        all(resource.width(), opening).await
    }

    async fn open(
        &self,
        resource: &ResourceContext<'_>,
        node: &Node,
        frame: &Frame,
        each: &Each,
        wait: bool,
    ) -> Outcome {
        let slot = resource.slot(frame, each);
        let subject = Subject::instance(node, frame, &slot.address);
        let scope = self.scope(frame, each).pinning(Pinning::Nothing);
        self.check_before(&subject, &scope)?;
        let config = resource.config(&slot, &scope)?;
        let mut value = Value::unknown(resource.schema.block.ty());
        if config.is_wholly_known() && !wait {
            let resource = resource.bind(frame, each).await?;
            let _turn = resource.turn(&slot).await?;
            resource.validate(&slot, &config).await?;
            let progress = resource.begin(&slot, Operation::Open, None);
            let opened = resource.answer(
                &slot,
                &[&config],
                resource
                    .provider(&slot)?
                    .open_ephemeral(resource.kind(), &config)
                    .await,
            )?;
            let provider_key = resource.provider.key.clone();
            let lease = RefCell::new(opened.lease);
            let open = OpenEphemeral {
                node: node.id,
                slot: slot.clone(),
                provider_key,
                lease,
            };
            self.ephemerals.borrow_mut().push(Rc::new(open));
            progress.finish(None);
            value = opened.value;
        }
        let value = resource
            .mark_like(&value, &config)
            .with_marks(Marks::EPHEMERAL);
        frame.set_instance(&slot.address.resource.name, &each.key, value.clone());
        self.check_after(&subject, &scope, &value)
    }

    /// Runs `work`, keeps what it opens alive meanwhile, and closes all of that afterwards.
    pub async fn with_ephemerals(&self, work: impl Future<Output = ()>) {
        let has_any = |node: &Node| {
            node.block()
                .is_some_and(|block| block.name.mode == Mode::Ephemeral)
        };
        if !self.engine.graph.nodes().iter().any(has_any) {
            return work.await;
        }
        tokio::select! {
            () = work => {}
            () = self.keep_renewing() => {}
        }
        for open in self.ephemerals.take().iter().rev() {
            self.close(open).await.ok();
        }
    }

    async fn keep_renewing(&self) {
        loop {
            tokio::time::sleep(RENEWAL_TICK).await;
            let is_due = |open: &&Rc<OpenEphemeral>| {
                open.lease
                    .borrow()
                    .renew_at
                    .is_some_and(|at| at <= SystemTime::now())
            };
            let due: Vec<_> = self
                .ephemerals
                .borrow()
                .iter()
                .filter(is_due)
                .cloned()
                .collect();
            for open in due {
                open.lease.borrow_mut().renew_at = None;
                self.renew(&open).await.ok();
            }
        }
    }

    async fn renew(&self, open: &OpenEphemeral) -> Outcome {
        let resource = ResourceContext::of_node(self, self.engine.graph.node(open.node))?;
        let resource = resource.bind_key(&open.slot, &open.provider_key).await?;
        let progress = resource.begin(&open.slot, Operation::Renew, None);
        let private = open.lease.borrow().private.clone();
        let lease = resource.answer(
            &open.slot,
            &[],
            resource
                .provider(&open.slot)?
                .renew_ephemeral(resource.kind(), &private)
                .await,
        )?;
        open.lease.replace(lease);
        progress.finish(None);
        Ok(())
    }

    async fn close(&self, open: &OpenEphemeral) -> Outcome {
        let resource = ResourceContext::of_node(self, self.engine.graph.node(open.node))?;
        let resource = resource.bind_key(&open.slot, &open.provider_key).await?;
        let progress = resource.begin(&open.slot, Operation::Close, None);
        let private = open.lease.take().private;
        resource.report(
            &open.slot,
            &[],
            resource
                .provider(&open.slot)?
                .close_ephemeral(resource.kind(), &private)
                .await,
        )?;
        progress.finish(None);
        Ok(())
    }
}
