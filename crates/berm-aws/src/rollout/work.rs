//! What tactics propose: pieces of work, each with its steps and with what it does to the facts.

use super::context::Context;
use super::permission::{Details, Permission};
use super::temporary::{Addresses, rule_arguments, rule_object, unstored};
use crate::fields::text;
use crate::network::{Aliases, Versions, rule_fact};
use crate::rules::{MANY_PEERS, PREFIX_LIST, is_group};
use berm_address::{Mode, ResourceInstance};
use berm_config::NodeId;
use berm_plan::{Action, Apply, Change, Op, Placeholders, Source, Target};
use berm_state::Slot;
use berm_traffic::{Claim, Fact, Layer, StageKind};
use foldhash::{HashMap, HashMapExt};
use std::sync::Arc;
use std::time::Duration;

/// Something that work brings about, and that other work may need.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Milestone {
    /// The changes of a block are made. The engine follows references by itself, so this only sorts work into stages.
    Block(NodeId),
    Made(ResourceInstance),
    Added(Permission),
    /// The rules that this resource or group declares all exist.
    Supplied(ResourceInstance),
    /// All work on the inline lists of the group with this id is done.
    Edited(String),
    /// The new group with this id has its rules, and is admitted where it is wanted.
    Filled(String),
    /// The members that the state knows have been told to leave the group with this id.
    Left(String),
    /// No interface is in it.
    Drained(String),
    /// No rule or entry that has a resource is in the group or prefix list, and no other group's rule names it.
    Unused(String),
    Deleted(String),
    /// The name, number or range that this object has held is free for another.
    Freed(String),
    /// This shared object exists with all its targets, so that users can turn to it.
    Ready(String),
    /// So many writers have had their turn at one end.
    Turn(Arc<str>, usize),
}

pub struct Work {
    pub layer: Layer,
    pub kind: StageKind,
    /// Whether all its facts change in one call.
    pub is_atomic: bool,
    /// They run one after the other. Each has its subject.
    pub steps: Vec<(Op, String)>,
    /// What is going on meanwhile, as a clause.
    pub activity: String,
    pub adds: Vec<Claim>,
    pub removes: Vec<Fact>,
    /// What holds both before and after a switch, though no one fact says so.
    pub meanwhile: Vec<Claim>,
    pub grants: Vec<(Permission, Details)>,
    pub revokes: Vec<Permission>,
    pub provides: Vec<Milestone>,
    pub needs: Vec<Milestone>,
    /// Planned destructions that keep their usual place, and that it waits for.
    pub waits_for: Vec<Slot>,
    /// Work that shares a link keeps in step. Other work does not wait for it.
    pub links: Vec<String>,
    /// Objects to store before they are created, so that any later run finds them, with or without the journal.
    pub stored_ahead: Vec<Target>,
    /// The prefix list in which it takes an entry's room, or frees that.
    pub list_room: Option<(String, i64)>,
    /// The role in which it takes the room of a managed policy, or frees that.
    pub role_room: Option<(String, i64)>,
    /// How long its effect takes to spread, if longer than in EC2.
    pub settles: Option<Duration>,
    /// What the user can do if no order makes it safe.
    pub remedy: Option<&'static str>,
    /// Whether it changes traffic in a way that no fact describes.
    pub is_blind: bool,
    /// Whether the ordinary apply would get it wrong even if nothing else changed.
    pub is_required: bool,
    /// Whether it only helps other work to be safe.
    pub is_optional: bool,
    /// The instance that it changes in place, and that could be replaced instead.
    pub in_place: Option<ResourceInstance>,
}

impl Work {
    pub fn new(kind: StageKind, activity: String) -> Self {
        Self {
            layer: Layer::Groups,
            kind,
            is_atomic: false,
            steps: Vec::new(),
            activity,
            adds: Vec::new(),
            removes: Vec::new(),
            meanwhile: Vec::new(),
            grants: Vec::new(),
            revokes: Vec::new(),
            provides: Vec::new(),
            needs: Vec::new(),
            waits_for: Vec::new(),
            links: Vec::new(),
            stored_ahead: Vec::new(),
            list_room: None,
            role_room: None,
            settles: None,
            remedy: None,
            is_blind: false,
            is_required: false,
            is_optional: false,
            in_place: None,
        }
    }

    /// The planned create or update of an instance.
    pub fn applying(context: &Context, kind: StageKind, change: &Change, apply: Apply) -> Self {
        let verb = if change.action == Action::Update {
            "changes"
        } else {
            "is created"
        };
        let mut work = Self::new(kind, format!("{} {verb}", change.address));
        work.add_apply(context, change, apply);
        work
    }

    pub fn add_apply(&mut self, context: &Context, change: &Change, apply: Apply) {
        // An update that leaves out all that changes has nothing to show.
        let subject = if apply.withheld.is_empty() {
            change.address.to_string()
        } else {
            String::new()
        };
        self.steps.push((Op::Apply(apply), subject));
        self.follow_references(context, &change.address);
        self.provides.extend(
            context
                .object_reader
                .graph()
                .resource(&change.address.config())
                .map(Milestone::Block),
        );
        if change.action.creates() {
            self.provides.push(Milestone::Made(change.address.clone()));
        }
    }

    /// The planned destruction of an object, at the time that the rollout chooses.
    pub fn deleting(kind: StageKind, change: &Change) -> Self {
        let mut work = Self::new(kind, format!("{} is destroyed", change.slot()));
        work.steps.push((
            Op::Delete {
                slot: change.slot(),
                is_held: true,
            },
            old_object(change),
        ));
        work
    }

    /// Says that it exchanges these facts in one call, so that the old ones hold or else the new.
    pub fn exchange(&mut self, removed: Vec<Claim>, added: Vec<Claim>) {
        if !removed.is_empty() && !added.is_empty() {
            self.meanwhile = removed.iter().chain(&added).cloned().collect();
        }
        self.removes = removed.into_iter().map(|claim| claim.fact).collect();
        self.adds = added;
        self.is_atomic = true;
    }

    pub fn changes_facts(&self) -> bool {
        !self.adds.is_empty() || !self.removes.is_empty() || self.kind == StageKind::Switch
    }

    /// Traffic may still take a gateway or a table that states no fact, as one that has been put aside.
    pub fn deletes_path(&self) -> bool {
        let mut ops = self.steps.iter().map(|(op, _)| op);
        self.layer == Layer::Paths && ops.any(|op| matches!(op, Op::Delete { .. }))
    }

    /// Whether no fact says what it does, as with a new rule that is not known yet. A removal may have to wait for it.
    pub fn has_unknown_effect(&self) -> bool {
        let fills_group = self
            .provides
            .iter()
            .any(|milestone| matches!(milestone, Milestone::Filled(_)));
        self.is_blind || (self.adds.is_empty() && fills_group)
    }

    /// Has it come no earlier than the work on what the instance refers to.
    pub fn follow_references(&mut self, context: &Context, address: &ResourceInstance) {
        let graph = context.object_reader.graph();
        let Some(block) = graph.resource(&address.config()) else {
            return;
        };
        let upstream = graph.upstream_resources(block);
        self.needs
            .extend(upstream.iter().copied().map(Milestone::Block));
        // A group in a ring is complete only after all that the groups which it lists refer to.
        if let Some(split) = &graph.node(block).split {
            for other in graph.upstream_resources(split.completion) {
                // Of those groups themselves it needs only the ids, and not their work.
                if graph.node(*other).split.is_none() {
                    self.needs.push(Milestone::Block(*other));
                }
            }
        }
    }
}

/// The object that a change destroys, in words.
pub fn old_object(change: &Change) -> String {
    if change.action.is_replace() {
        format!("the old {}", change.address)
    } else {
        change.slot().to_string()
    }
}

pub struct Worklist<'a> {
    context: &'a Context<'a>,
    pub works: Vec<Work>,
    /// Creates that need no order. They are only stored ahead.
    pub unordered: Vec<Work>,
    /// The waits that must pass before any route or ACL changes.
    pub path_checks: Vec<Op>,
    /// What the state gains and loses before anything else happens.
    pub stores: Vec<Target>,
    pub releases: Vec<Slot>,
    /// The rules of the released objects, which no planned destruction revokes.
    pub handed_on: Vec<Fact>,
    /// For each group that goes, the members that are destroyed in their usual place.
    pub departing: HashMap<String, Vec<Slot>>,
    /// For each group that goes, the rules that vanish with it, each with its temporary object if it has one.
    pub going_with: HashMap<String, Vec<(Permission, Option<ResourceInstance>)>>,
    /// What roles and listeners use, and what that offers them, before the plan.
    pub services_before: Vec<Claim>,
    /// The same, after the plan.
    pub services_after: Vec<Claim>,
    /// Pairs of links, of which work on the first must keep in step with work on the second.
    pub ties: Vec<(String, String)>,
    /// How many managed policies each role has before the plan, and after it.
    pub role_policies: HashMap<String, [i64; 2]>,
    /// The position of the work that makes each planned create or update.
    applied_by: HashMap<ResourceInstance, usize>,
    pub addresses: Addresses<'a>,
    pub placeholders: Placeholders,
    /// What steps call each group, prefix list and subnet, by id.
    pub names: HashMap<String, String>,
    aliases: Aliases,
    /// What each resource states before the plan, and after it.
    stated: [HashMap<Arc<str>, Vec<Claim>>; 2],
    wanted_claims: HashMap<Fact, Claim>,
}

impl<'a> Worklist<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let mut names = HashMap::new();
        for (address, handle) in context.unplanned(|address| is_group(address.kind())) {
            names.extend(text(handle.value(), "id").map(|id| (id.to_owned(), address.to_string())));
        }
        for change in
            context.changes(|kind| is_group(kind) || kind == PREFIX_LIST || kind == "aws_subnet")
        {
            if let Some(id) = text(&change.before, "id") {
                names.insert(id.to_owned(), old_object(change));
            }
            if let Some(id) = context.id_after(change) {
                let age = if change.action.is_replace() {
                    "the new "
                } else {
                    ""
                };
                names.insert(id.to_owned(), format!("{age}{}", change.address));
            }
        }
        Self {
            context,
            works: Vec::new(),
            unordered: Vec::new(),
            path_checks: Vec::new(),
            stores: Vec::new(),
            releases: Vec::new(),
            handed_on: Vec::new(),
            departing: HashMap::new(),
            going_with: HashMap::new(),
            services_before: Vec::new(),
            services_after: Vec::new(),
            ties: Vec::new(),
            role_policies: HashMap::new(),
            applied_by: HashMap::new(),
            addresses: Addresses::new(&context.plan().prior_state),
            placeholders: context.foresight.placeholders.clone(),
            names,
            aliases: Aliases::default(),
            stated: Default::default(),
            wanted_claims: HashMap::new(),
        }
    }

    pub fn index(&mut self, versions: &Versions) {
        self.aliases = versions.aliases.clone();
        for (statements, stated) in [&versions.before, &versions.after]
            .into_iter()
            .zip(&mut self.stated)
        {
            for statement in statements {
                let claim = &statement.claim;
                for source in statement.supports.iter().chain([&claim.source]) {
                    stated
                        .entry(source.clone())
                        .or_default()
                        .push(claim.clone());
                }
            }
        }
        let is_part = |fact: &Fact| matches!(fact, Fact::Rule(_) | Fact::PrefixListEntry { .. });
        let parts = versions
            .after
            .iter()
            .filter(|stated| is_part(&stated.claim.fact));
        self.wanted_claims = parts
            .map(|stated| (stated.claim.fact.clone(), stated.claim.clone()))
            .collect();
    }

    /// The claims that a resource makes or supports before the plan.
    pub fn stated_before(&self, source: &str) -> &[Claim] {
        let [before, _] = &self.stated;
        before.get(source).map_or(&[], Vec::as_slice)
    }

    pub fn stated_after(&self, source: &str) -> &[Claim] {
        let [_, after] = &self.stated;
        after.get(source).map_or(&[], Vec::as_slice)
    }

    /// Whether a rule or an entry of a prefix list exists after the plan.
    pub fn is_wanted(&self, fact: &Fact) -> bool {
        self.wanted_claims.contains_key(fact)
    }

    pub fn push(&mut self, mut work: Work) {
        let ops = work.steps.iter().map(|(op, _)| op);
        let made: Vec<ResourceInstance> = ops
            .flat_map(|op| op.prerequisites(&self.placeholders))
            .cloned()
            .collect();
        // A step that names the id of a new object cannot run before that object is made.
        for address in made {
            work.follow_references(self.context, &address);
            work.needs.push(Milestone::Made(address));
        }
        for (op, _) in &work.steps {
            if let Op::Apply(apply) = op {
                self.applied_by
                    .insert(apply.address.clone(), self.works.len());
            }
        }
        self.works.push(work);
    }

    /// The work that makes the planned create or update. Several tactics may have a say in it, and the first makes it.
    pub fn applying(
        &mut self,
        change: &Change,
        layer: Layer,
        kind: StageKind,
    ) -> Option<&mut Work> {
        if !self.applied_by.contains_key(&change.address) {
            let work = Work::applying(
                self.context,
                kind,
                change,
                Apply::new(change.address.clone()),
            );
            self.push(Work { layer, ..work });
        }
        self.works.get_mut(*self.applied_by.get(&change.address)?)
    }

    pub fn name<'s>(&'s self, id: &'s str) -> &'s str {
        self.names.get(id).map_or(id, String::as_str)
    }

    /// An id as the traffic model has it.
    pub fn model_id(&self, id: &str) -> berm_traffic::Id {
        self.aliases.resolve(id)
    }

    pub fn fact(&self, permission: &Permission) -> Fact {
        rule_fact(&self.aliases, &permission.group, &permission.rule)
    }

    pub fn claim(&self, permission: &Permission, details: &Details) -> Claim {
        let fact = self.fact(permission);
        self.wanted_claims
            .get(&fact)
            .cloned()
            .unwrap_or_else(|| rule_claim(self.name(&permission.group), fact, details))
    }

    /// A rule and its group in words.
    pub fn words(&self, permission: &Permission, details: &Details) -> String {
        if details.marks.is_secret() {
            let group = self
                .names
                .get(&permission.group)
                .map_or("its group", String::as_str);
            return format!("a rule with sensitive values in {group}");
        }
        let peer = permission.rule.peer.as_str();
        let rule = permission.rule.to_string().replace(peer, self.name(peer));
        self.placeholders
            .describe(&format!("{rule} in {}", self.name(&permission.group)))
    }

    /// A rule as the arguments of an `aws_security_group_rule`, or as such an object if it `exists`.
    pub fn rule(
        &self,
        permission: &Permission,
        details: &Details,
        address: Option<ResourceInstance>,
        exists: bool,
    ) -> Target {
        let mut attributes = rule_arguments(
            permission,
            details,
            self.context.spelling(permission.rule.peer.as_str()),
        );
        if exists {
            attributes = rule_object(attributes, permission);
        }
        Target {
            address: address.unwrap_or_else(|| unstored(Mode::Managed, MANY_PEERS)),
            provider: details.account_region.provider.clone(),
            source: Source::Described(details.account_region.arguments(
                self.context.object_reader,
                Mode::Managed,
                MANY_PEERS,
                attributes,
            )),
        }
    }

    /// The rule as a temporary object of the state.
    pub fn temporary_rule(&mut self, permission: &Permission, details: &Details) -> Target {
        let address = self
            .addresses
            .fresh(MANY_PEERS, &details.account_region.provider);
        self.rule(permission, details, Some(address), true)
    }
}

pub fn rule_claim(source: &str, fact: Fact, details: &Details) -> Claim {
    let is_secret = details.marks.is_secret();
    Claim {
        hides_ranges: is_secret,
        hides_ports: is_secret,
        ..Claim::new(source, fact)
    }
}

/// Links the switches into and out of a group with the rules that name it.
pub fn members_of(group: &str) -> String {
    format!("members of {group}")
}
