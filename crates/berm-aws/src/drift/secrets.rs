//! The parts of a rule made by hand that are sensitive in a declared one.

use crate::fields::{integer, items, text};
use crate::rules::{DIRECTIONS, Rule, is_group, is_rule};
use crate::secrecy::secret_ids_and_ranges;
use berm_plan::Plan;
use berm_value::Value;
use std::collections::HashSet;

const PORT_ARGUMENTS: [&str; 2] = ["from_port", "to_port"];

#[derive(Default)]
pub struct Secrets<'p> {
    peers: HashSet<String>,
    /// Each with the id of its group. The same number in another group tells nothing.
    ports: HashSet<(&'p str, i64)>,
}

/// What the words and the blocks of one rule leave out.
#[derive(Clone, Copy)]
pub struct Hidden {
    pub peer: bool,
    pub ports: bool,
}

impl<'p> Secrets<'p> {
    pub fn of(plan: &'p Plan) -> Self {
        let mut secrets = Self::default();
        // What the refresh has read is left out: an inline list that is sensitive marks the rules made by hand too.
        for change in &plan.changes {
            let group = text(&change.before, "id");
            secrets.add(change.address.kind(), group, &change.after);
            // A rule whose group is replaced names that only as it was.
            if is_rule(change.address.kind()) {
                secrets.add(change.address.kind(), group, &change.before);
            }
        }
        for drift in &plan.drift {
            let group = text(&drift.before, "id");
            secrets.add(drift.address.kind(), group, &drift.before);
        }
        secrets
    }

    fn add(&mut self, kind: &str, id: Option<&'p str>, object: &'p Value) {
        if !object.deep_marks().is_secret() {
            return;
        }
        self.peers.extend(secret_ids_and_ranges(object));
        if is_rule(kind)
            && let Some(group) = text(object, "security_group_id")
        {
            self.add_ports(group, object, false);
        }
        if is_group(kind)
            && let Some(group) = id
        {
            for direction in DIRECTIONS {
                let list = object.get(direction);
                let is_secret = list.is_some_and(|list| list.marks().is_secret());
                for rule in items(object, direction) {
                    self.add_ports(group, rule, is_secret);
                }
            }
        }
    }

    fn add_ports(&mut self, group: &'p str, rule: &Value, is_inside_secret: bool) {
        for name in PORT_ARGUMENTS {
            let is_marked = rule.get(name).is_some_and(|port| port.marks().is_secret());
            // 0 and -1 stand for no port.
            if (is_inside_secret || is_marked)
                && let Some(port @ 1..) = integer(rule, name)
            {
                self.ports.insert((group, port));
            }
        }
    }

    pub fn hidden_in(&self, group: &str, rule: &Rule) -> Hidden {
        let is_secret = |port| self.ports.contains(&(group, port));
        Hidden {
            peer: self.peers.contains(rule.peer.as_str()),
            ports: is_secret(rule.ports.0) || is_secret(rule.ports.1),
        }
    }
}
