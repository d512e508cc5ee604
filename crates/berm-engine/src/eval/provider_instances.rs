//! The instances of a `provider` block that has `for_each`. Each is configured when something first uses it.

use super::{Each, Expansion, Frame, Walk};
use crate::Outcome;
use berm_address::{InstanceKey, ProviderConfig};
use berm_config::{Node, NodeId, ProviderKey};
use berm_diagnostic::Diagnostic;
use berm_value::{Type, Value, convert};
use std::collections::HashMap;
use std::rc::Rc;
use tokio::sync::OnceCell;

pub(super) struct ProviderInstances {
    expansion: Expansion,
    reuse: bool,
    configured: HashMap<InstanceKey, OnceCell<Configured>>,
}

struct Configured {
    outcome: Outcome,
    /// The errors of an instance whose configuration is not known yet. They are held for each block that uses it.
    refusal: Vec<Diagnostic>,
}

impl Walk<'_> {
    /// Does nothing for a block without `for_each`.
    pub fn expand_provider(&self, block: &ProviderConfig, reuse: bool) -> Outcome {
        let Some(expr) = self
            .engine
            .config
            .provider_block(block)
            .and_then(|declared| declared.repetition.expr())
        else {
            return Ok(());
        };
        let expansion = self.expand_now(expr, &self.provider_frame(block))?;
        let configured = expansion
            .instances()
            .into_iter()
            .map(|each| (each.key, OnceCell::new()))
            .collect();
        let instances = ProviderInstances {
            expansion,
            reuse,
            configured,
        };
        self.provider_instances
            .borrow_mut()
            .insert(block.clone(), Rc::new(instances));
        Ok(())
    }

    /// The instances of a block that is expanded, and otherwise the block itself.
    pub fn instances_of_provider(&self, block: &ProviderConfig) -> Vec<ProviderConfig> {
        match self.provider_instances.borrow().get(block) {
            Some(all) => all
                .expansion
                .instances()
                .into_iter()
                .map(|each| block.with_key(each.key))
                .collect(),
            None => vec![block.clone()],
        }
    }

    pub(super) fn provider_each(&self, address: &ProviderConfig) -> Option<Each> {
        self.provider_instances
            .borrow()
            .get(&address.block())?
            .expansion
            .instance(&address.key)
    }

    /// Makes the instance ready for the block `user`. `None` if there is no such instance.
    pub async fn configure_instance(
        &self,
        address: &ProviderConfig,
        user: Option<NodeId>,
    ) -> Option<Outcome> {
        let all = self
            .provider_instances
            .borrow()
            .get(&address.block())?
            .clone();
        let configure = async || {
            let outcome = self.configure_process(address, all.reuse).await;
            let refusal = match self.engine.graph.provider(address) {
                Some(node) => self.diagnostics.withdraw(node),
                None => Vec::new(),
            };
            Configured { outcome, refusal }
        };
        let configured = all
            .configured
            .get(&address.key)?
            .get_or_init(configure)
            .await;
        Some(
            self.report_or_hold(address, user, configured.refusal.clone())
                .and(configured.outcome),
        )
    }

    /// The key of the provider instance that an instance of `node` names. `None` if it is not known.
    pub fn provider_key(
        &self,
        node: &Node,
        frame: &Frame,
        each: &Each,
    ) -> Outcome<Option<InstanceKey>> {
        let Some(key) = &node.provider_key else {
            return Ok(Some(InstanceKey::None));
        };
        let value = self.evaluate_key(key, frame, each)?;
        let text = convert(&value, &Type::String)
            .ok()
            .filter(|text| !text.is_null() && text.marks().in_language().is_empty());
        let text = text.ok_or_else(|| {
            let detail = "The key must be a string, and neither sensitive nor ephemeral.";
            self.fail(Diagnostic::error("Invalid provider instance key", detail).at(&key.expr.span))
        })?;
        Ok(text.as_str().map(|text| InstanceKey::Str(text.into())))
    }

    fn evaluate_key(&self, key: &ProviderKey, frame: &Frame, each: &Each) -> Outcome<Value> {
        let evaluate =
            |frame, each| self.ok(berm_lang::evaluate(&key.expr, &self.scope(frame, each)));
        let Some(call) = &key.call else {
            return evaluate(frame, each);
        };
        let (caller, each) =
            self.require(frame.caller(), "a provider key belongs to no module call")?;
        if frame.address.path() == *call {
            evaluate(&caller, each)
        } else {
            self.evaluate_key(key, &caller, each)
        }
    }
}
