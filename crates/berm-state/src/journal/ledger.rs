//! Applies entries to the state in memory, and turns them into the changes that the journal stores.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berm_address::ProviderConfig;

use super::change::{Change, digest, raw};
use crate::format::write;
use crate::{CheckResult, Entry, FormatError, Intent, Object, Output, Slot, State};

type Result = std::result::Result<(), FormatError>;

pub struct Ledger {
    pub state: State,
    /// Changes that `state` has and the disk has not.
    pub unwritten: Vec<Change>,
    pub unanswered: BTreeMap<Slot, Intent>,
}

impl Ledger {
    pub fn new(state: State) -> Self {
        Self {
            state,
            unwritten: Vec::new(),
            unanswered: BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, entry: Entry) -> Result {
        match entry {
            Entry::Intend {
                address,
                deposed,
                intent,
            } => {
                let slot = Slot { address, deposed };
                self.unanswered.insert(slot.clone(), intent);
                self.unwritten.push(Change::Intent { slot, intent });
            }
            Entry::Settle { address, deposed } => self.settle(Slot { address, deposed }),
            Entry::SetObject {
                address,
                deposed,
                provider,
                object,
            } => {
                self.answer(Slot { address, deposed }, Some((&provider, &object)))?;
            }
            Entry::RemoveObject { address, deposed } => {
                self.answer(Slot { address, deposed }, None)?
            }
            Entry::Depose { address, key } => {
                self.shift(
                    Slot::current(address.clone()),
                    Slot {
                        address,
                        deposed: Some(key),
                    },
                )?;
            }
            Entry::SetOutput { name, output } => self.put_output(name, Some(output))?,
            Entry::RemoveOutput { name } => self.put_output(name, None)?,
            Entry::SetCheckResults(results) => self.put_checks(results),
            Entry::Replace(state) => self.replace(state)?,
        }
        Ok(())
    }

    pub fn put_lineage(&mut self, to: String, serial: u64) {
        let from = std::mem::replace(&mut self.state.lineage, to.clone());
        if from != to || serial > self.state.serial {
            self.state.serial = self.state.serial.max(serial);
            self.unwritten.push(Change::Lineage { from, to, serial });
        }
    }

    /// Stores or removes an object, which ends any doubt about it.
    fn answer(&mut self, slot: Slot, new: Option<(&ProviderConfig, &Arc<Object>)>) -> Result {
        self.put_object(slot.clone(), new)?;
        self.settle(slot);
        Ok(())
    }

    fn settle(&mut self, slot: Slot) {
        if self.unanswered.remove(&slot).is_some() {
            self.unwritten.push(Change::Settled { slot });
        }
    }

    fn get(&self, slot: &Slot) -> Option<(&ProviderConfig, &Arc<Object>)> {
        self.state
            .provider(&slot.address.resource)
            .zip(self.state.object(&slot.address, slot.deposed.as_ref()))
    }

    /// Moves an object to another slot. It never overwrites, since that would forget an object.
    fn shift(&mut self, from: Slot, to: Slot) -> Result {
        let (Some((provider, object)), None) = (self.get(&from), self.get(&to)) else {
            return Ok(());
        };
        let provider = provider.clone();
        let object = object.clone();
        self.put_object(to, Some((&provider, &object)))?;
        self.put_object(from, None)
    }

    fn put_object(&mut self, slot: Slot, new: Option<(&ProviderConfig, &Arc<Object>)>) -> Result {
        let old = self.get(&slot);
        if old == new {
            return Ok(());
        }
        // All that can fail comes first, so that the state never has a change which the journal
        // lacks.
        let before = old
            .map(|(_, object)| write::object(object))
            .transpose()?
            .as_deref()
            .map(digest);
        let after = new
            .map(|(provider, object)| Ok((provider.clone(), raw(&write::object(object)?)?)))
            .transpose()?;
        match new {
            Some((provider, object)) => self.state.set_object(
                &slot.address,
                slot.deposed.as_ref(),
                provider,
                object.clone(),
            ),
            None => drop(
                self.state
                    .remove_object(&slot.address, slot.deposed.as_ref()),
            ),
        }
        self.unwritten.push(Change::Object {
            slot,
            before,
            after,
        });
        Ok(())
    }

    fn put_output(&mut self, name: String, new: Option<Output>) -> Result {
        let old = self.state.outputs.get(&name);
        if old == new.as_ref() {
            return Ok(());
        }
        let before = old.map(write::output).transpose()?.as_deref().map(digest);
        let after = new
            .as_ref()
            .map(|output| raw(&write::output(output)?))
            .transpose()?;
        match new {
            Some(output) => self.state.outputs.insert(
                name.clone(),
                Output {
                    value: output.value.unmarked_deep(),
                    ..output
                },
            ),
            None => self.state.outputs.remove(&name),
        };
        self.unwritten.push(Change::Output {
            name,
            before,
            after,
        });
        Ok(())
    }

    fn put_checks(&mut self, results: Vec<CheckResult>) {
        // Terraform lists the blocks in no fixed order, so order alone is no change.
        let old = &self.state.check_results;
        let by_address: BTreeMap<_, _> = old
            .iter()
            .map(|result| (&result.config_addr, result))
            .collect();
        if old.len() != results.len()
            || results
                .iter()
                .any(|new| by_address.get(&new.config_addr) != Some(&new))
        {
            self.state.check_results = results.clone();
            self.unwritten.push(Change::Checks(results));
        }
    }

    fn replace(&mut self, new: State) -> Result {
        let gone = self.state.objects().map(|(slot, ..)| slot);
        let gone: Vec<_> = gone
            .filter(|slot| new.object(&slot.address, slot.deposed.as_ref()).is_none())
            .collect();
        for (slot, provider, object) in new.objects() {
            // An object that appears has been imported, which ends any doubt about its creation.
            if self.get(&slot).is_none() {
                self.settle(slot.clone());
            }
            self.put_object(slot, Some((provider, object)))?;
        }
        for slot in gone {
            self.put_object(slot, None)?;
        }
        for (address, resource) in &mut self.state.resources {
            resource.extra = new
                .resources
                .get(address)
                .map(|new| new.extra.clone())
                .unwrap_or_default();
        }
        let names = self.state.outputs.keys().chain(new.outputs.keys());
        let names: BTreeSet<String> = names.cloned().collect();
        for name in names {
            let output = new.outputs.get(&name).cloned();
            self.put_output(name, output)?;
        }
        self.put_checks(new.check_results);
        self.state.extra = new.extra;
        if !new.lineage.is_empty() {
            self.put_lineage(new.lineage, new.serial);
        }
        Ok(())
    }
}
