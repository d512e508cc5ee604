//! Gathers what the resources of one version state, and settles it into claims.

use super::aliases::Aliases;
use super::resource::{Resource, entries};
use super::setting::setting_of;
use berm_traffic::{Claim, Fact, Id};
use berm_value::Value;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use std::sync::Arc;

/// How a resource comes to state a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The fact is all that the resource is, such as a route or a rule.
    Own,
    /// The configuration lists it in an argument.
    Inline,
    /// The provider has read it into an argument that the configuration does not set.
    Mirror,
}

#[derive(Clone)]
pub struct Statement {
    pub claim: Claim,
    pub standing: Standing,
    pub is_fresh: bool,
    /// Other resources that the fact rests on, such as the Elastic IP of an interface.
    pub supports: Vec<Arc<str>>,
}

pub struct Scene<'a> {
    pub aliases: &'a Aliases,
    pub statements: Vec<Statement>,
    resources: &'a [Resource],
    by_kind: HashMap<&'a str, Vec<&'a Resource>>,
    by_id: HashMap<Id, &'a Resource>,
    /// The facts that an argument of the configuration lists, whether or not another resource owns them.
    inline: HashSet<Fact>,
    /// The version before this one.
    pub former: Option<&'a Scene<'a>>,
}

impl<'a> Scene<'a> {
    /// A scene in which nothing is stated yet.
    pub fn new(resources: &'a [Resource], aliases: &'a Aliases) -> Self {
        let mut by_kind: HashMap<&str, Vec<&Resource>> = HashMap::new();
        let mut by_id = HashMap::with_capacity(resources.len());
        for resource in resources {
            by_kind.entry(resource.kind()).or_default().push(resource);
            let Some(id) = resource.text("id").map(|id| aliases.resolve(id)) else {
                continue;
            };
            // What manages an object says more than what reads or accepts it.
            if resource.is_data()
                || resource.kind().ends_with("_accepter")
                || resource.kind().ends_with("_options")
            {
                by_id.entry(id).or_insert(resource);
            } else {
                by_id.insert(id, resource);
            }
        }
        Self {
            aliases,
            statements: Vec::new(),
            resources,
            by_kind,
            by_id,
            inline: HashSet::new(),
            former: None,
        }
    }

    pub fn resources(&self) -> &'a [Resource] {
        self.resources
    }

    /// The managed resources of these types.
    pub fn managed(&self, kinds: &[&str]) -> Vec<&'a Resource> {
        self.of_kinds(kinds, false)
    }

    pub fn data(&self, kinds: &[&str]) -> Vec<&'a Resource> {
        self.of_kinds(kinds, true)
    }

    fn of_kinds(&self, kinds: &[&str], is_data: bool) -> Vec<&'a Resource> {
        let resources = kinds
            .iter()
            .filter_map(|kind| self.by_kind.get(*kind))
            .flatten()
            .copied();
        resources
            .filter(|resource| resource.is_data() == is_data)
            .collect()
    }

    pub fn find(&self, id: &str) -> Option<&'a Resource> {
        self.by_id.get(id).copied()
    }

    pub fn id(&self, object: &Value, name: &str) -> Option<Id> {
        self.aliases.id_of(object.get(name)?)
    }

    pub fn ids(&self, object: &Value, name: &str) -> Vec<Id> {
        entries(object, name)
            .iter()
            .filter_map(|item| self.aliases.id_of(item))
            .collect()
    }

    pub fn state(&mut self, resource: &Resource, fact: Fact) -> &mut Claim {
        self.push(resource, Standing::Own, fact)
    }

    /// States a fact that an argument lists, which other resources may own.
    pub fn state_listed(&mut self, resource: &Resource, argument: &str, fact: Fact) -> &mut Claim {
        self.push(
            resource,
            if resource.declares(argument) {
                Standing::Inline
            } else {
                Standing::Mirror
            },
            fact,
        )
    }

    /// States a fact that follows from what `source` says.
    pub fn state_for(&mut self, source: Arc<str>, fact: Fact) {
        let claim = Claim::new(source, fact);
        self.statements.push(Statement {
            claim,
            standing: Standing::Own,
            is_fresh: true,
            supports: Vec::new(),
        });
    }

    fn push(&mut self, resource: &Resource, standing: Standing, fact: Fact) -> &mut Claim {
        let claim = Claim::new(resource.name.clone(), fact);
        let statement = Statement {
            claim,
            standing,
            is_fresh: resource.is_fresh,
            supports: Vec::new(),
        };
        &mut self.statements.push_mut(statement).claim
    }

    /// States that the resource's own object exists, and gives its id.
    pub fn state_object(&mut self, resource: &Resource) -> Option<Id> {
        let id = self.id(&resource.value, "id")?;
        self.state(
            resource,
            Fact::Object {
                id: id.clone(),
                name: resource.name.clone(),
            },
        );
        Some(id)
    }

    /// States that an object exists which AWS makes together with the resource, unless another resource manages it.
    pub fn state_default(&mut self, resource: &Resource, attribute: &str) -> Option<Id> {
        let id = self.id(&resource.value, attribute)?;
        if self.find(&id).is_none_or(Resource::is_data) {
            self.state(
                resource,
                Fact::Object {
                    id: id.clone(),
                    name: format!("{}.{attribute}", resource.name).into(),
                },
            );
        }
        Some(id)
    }

    /// Drops what a resource of its own states, if an update takes it out of an inline list.
    ///
    /// The plan has no change for a separate route or entry that the inline ones of its table or ACL push out. The
    /// same goes for a group's rules, unless a rollout `keeps_rules` in place.
    pub fn drop_pushed_out(&mut self, keeps_rules: bool) {
        let Some(former) = self.former else { return };
        if former.inline.is_empty() {
            return;
        }
        let new: HashSet<&str> = self
            .resources
            .iter()
            .filter(|resource| resource.is_new)
            .map(|resource| &*resource.name)
            .collect();
        let mut pushed_out: HashSet<(&str, &Fact)> = HashSet::new();
        for Statement {
            claim, standing, ..
        } in &former.statements
        {
            let is_kept = new.contains(&*claim.source)
                || (keeps_rules && matches!(claim.fact, Fact::Rule(_)));
            let is_unlisted =
                former.inline.contains(&claim.fact) && !self.inline.contains(&claim.fact);
            if *standing == Standing::Own && is_unlisted && !is_kept {
                pushed_out.insert((&claim.source, &claim.fact));
            }
        }
        self.statements
            .retain(|stated| !pushed_out.contains(&(&*stated.claim.source, &stated.claim.fact)));
    }

    /// Leaves one statement of each fact, and drops mirrors of what has lost its owner.
    pub fn settle(&mut self) {
        let former = self
            .former
            .into_iter()
            .flat_map(|former| &former.statements);
        let had_owner: HashSet<&Fact> = former
            .filter(|stated| stated.standing == Standing::Own)
            .map(|stated| &stated.claim.fact)
            .collect();
        let mut ranked: Vec<&Statement> = self.statements.iter().collect();
        ranked.sort_by_key(|stated| stated.standing);
        let mut settled: Vec<Statement> = Vec::new();
        let mut positions: HashMap<&Fact, usize> = HashMap::with_capacity(ranked.len());
        let mut taken = HashSet::new();
        for stated in ranked {
            let fact = &stated.claim.fact;
            if stated.standing == Standing::Inline {
                self.inline.insert(fact.clone());
            }
            if let Some(first) = positions
                .get(fact)
                .and_then(|position| settled.get_mut(*position))
            {
                first.claim.hides_ranges |= stated.claim.hides_ranges;
                first.claim.hides_ports |= stated.claim.hides_ports;
                continue;
            }
            let mut stated = stated.clone();
            let setting = setting_of(fact);
            if stated.standing != Standing::Mirror {
                taken.extend(setting);
            } else if had_owner.contains(fact)
                || setting.is_some_and(|setting| taken.contains(&setting))
            {
                continue;
            } else if !stated.is_fresh && is_a_part(fact) {
                let doubt = format!(
                    "{} listed it when it was last read, and nothing declares it (run `berm refresh` if it is gone, \
                     and declare it if it is not)",
                    stated.claim.source
                );
                stated.claim.doubt = Some(doubt.into());
            }
            positions.insert(fact, settled.len());
            settled.push(stated);
        }
        self.statements = settled;
    }
}

/// Whether a fact is of a kind that a resource of its own may have taken away since its mirror was read.
fn is_a_part(fact: &Fact) -> bool {
    matches!(
        fact,
        Fact::Rule(_) | Fact::AclEntry { .. } | Fact::Route { .. } | Fact::PrefixListEntry { .. }
    )
}

pub fn unknown_value(resource: &Resource) -> Option<Arc<str>> {
    Some(
        format!(
            "{} has a value that is known only after apply",
            resource.name
        )
        .into(),
    )
}
