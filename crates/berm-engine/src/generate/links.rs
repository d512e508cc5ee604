//! Decides which strings are written as references to other resources.

use super::{Conventions, Generator, Subject, hcl};
use crate::{Console, Handle};
use berm_address::{ConfigResource, ResourceInstance};
use berm_diagnostic::Source;
use berm_syntax::parse_expression;
use berm_value::{Step, Str, Value, View};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// An id this long, with a digit in it, is taken to mean its object wherever it stands.
const DISTINCTIVE_LENGTH: usize = 8;

#[derive(Clone)]
struct Link {
    /// `None` if the object is in a module that has no output for it.
    expression: Option<String>,
    owner: ResourceInstance,
    /// The lowest is the best: an `id` before other attributes, and a short type before the parts that share its id.
    rank: (bool, usize),
}

#[derive(Default)]
pub struct Links {
    by_value: HashMap<String, Vec<Link>>,
    /// The references that have been written between generated blocks.
    edges: BTreeMap<ConfigResource, BTreeSet<ConfigResource>>,
    /// The objects in modules whose ids had to be written out.
    pub unreachable: BTreeSet<ResourceInstance>,
}

fn attribute(address: &ResourceInstance, name: &str) -> String {
    format!("{}.{name}", hcl::address(address))
}

impl Links {
    pub async fn new(
        generator: &Generator<'_>,
        subjects: &[Subject],
        conventions: Option<&dyn Conventions>,
    ) -> Self {
        let mut links = Self::default();
        for subject in subjects {
            let address = &subject.address;
            links.add(address, &subject.handle, conventions, &|name, _| {
                Some(attribute(address, name))
            });
        }
        if !generator.neighbours.is_empty() {
            links.add_neighbours(generator, conventions).await;
        }
        links
    }

    /// Adds the ids of one object. `express` gives the reference for the name and the value of an attribute.
    fn add(
        &mut self,
        owner: &ResourceInstance,
        handle: &Handle,
        conventions: Option<&dyn Conventions>,
        express: &dyn Fn(&str, &str) -> Option<String>,
    ) {
        let others = conventions.map_or(&[][..], |conventions| conventions.other_ids(&handle.kind));
        for name in ["id"].iter().chain(others) {
            let Some(id) = handle.value().get(name).and_then(plain_text) else {
                continue;
            };
            self.by_value.entry(id.to_owned()).or_default().push(Link {
                expression: express(name, id),
                owner: owner.clone(),
                rank: (*name != "id", handle.kind.len()),
            });
        }
    }

    /// Adds the objects that the configuration has already. What cannot be evaluated gets no reference.
    async fn add_neighbours(
        &mut self,
        generator: &Generator<'_>,
        conventions: Option<&dyn Conventions>,
    ) {
        let (console, _) = Console::stored(
            generator.engine,
            generator.state,
            generator.variables,
            &Value::clone,
        )
        .await;
        let evaluate = |text: &str| {
            let expr = parse_expression(&Source::new("", text)).ok()?;
            console.evaluate(&expr).ok()
        };
        let graph = generator.object_reader.graph();
        let placeholders: HashSet<_> = generator
            .placeholders
            .iter()
            .filter_map(|address| graph.resource(address))
            .collect();
        // A reference to what depends on a generated block could close a cycle.
        let is_downstream = |id| {
            graph
                .upstream_resources(id)
                .iter()
                .any(|upstream| placeholders.contains(upstream))
        };
        let downstream = graph.nodes().iter().filter(|node| is_downstream(node.id));
        let downstream_calls: HashSet<&Str> = downstream
            .filter_map(|node| node.module.calls().first())
            .collect();
        let mut outputs = HashMap::new();
        for call in generator.object_reader.config().root().calls.keys() {
            let expression = format!("module.{call}");
            if !downstream_calls.contains(call)
                && let Some(value) = evaluate(&expression)
            {
                gather(&value, &expression, &mut outputs);
            }
        }
        for handle in &generator.neighbours {
            let Some(address) = &handle.address else {
                continue;
            };
            if graph.resource(&address.config()).is_none_or(is_downstream) {
                continue;
            }
            if !address.resource.module.is_root() {
                self.add(address, handle, conventions, &|_, id| {
                    outputs.get(id).cloned()
                });
            } else if evaluate(&hcl::address(address)).is_some() {
                self.add(address, handle, conventions, &|name, _| {
                    Some(attribute(address, name))
                });
            }
        }
    }

    /// What to write for `text` in an argument of `from`. A reference that would close a cycle is not offered.
    pub fn reference(&mut self, from: &Subject, argument: &str, text: &str) -> Option<String> {
        let candidates = self.by_value.get(text)?;
        let own_rank = candidates
            .iter()
            .find(|link| link.owner == from.address)
            .map(|link| link.rank);
        let others = || candidates.iter().filter(|link| link.owner != from.address);
        let best = others().min_by_key(|link| link.rank)?;
        let is_ambiguous = others().any(|link| link.rank == best.rank && link.owner != best.owner);
        // A default route table has its own id as an argument, and its VPC has the same in another attribute.
        let is_own = own_rank.is_some_and(|own| own.0 == best.rank.0 && own <= best.rank);
        if is_ambiguous || is_own || !is_meant(argument, text, best.owner.kind()) {
            return None;
        }
        let source = from.address.config();
        let target = best.owner.config();
        if self.reaches(&target, &source) {
            return None;
        }
        if best.expression.is_none() {
            self.unreachable.insert(best.owner.clone());
        }
        self.edges.entry(source).or_default().insert(target);
        best.expression.clone()
    }

    fn reaches(&self, start: &ConfigResource, goal: &ConfigResource) -> bool {
        let mut pending = vec![start];
        let mut seen = BTreeSet::new();
        while let Some(block) = pending.pop() {
            if block == goal {
                return true;
            }
            pending.extend(
                self.edges
                    .get(block)
                    .into_iter()
                    .flatten()
                    .filter(|next| seen.insert(*next)),
            );
        }
        false
    }
}

fn plain_text(value: &Value) -> Option<&str> {
    value
        .as_str()
        .filter(|text| !text.is_empty() && value.marks().is_empty())
}

/// An id such as `web` or `5` may equal a value by chance, so then the argument's name must agree.
fn is_meant(argument: &str, id: &str, kind: &str) -> bool {
    let last_word = |name: &str| {
        name.rsplit('_')
            .next()
            .unwrap_or_default()
            .trim_end_matches('s')
            .to_owned()
    };
    (id.len() >= DISTINCTIVE_LENGTH && id.contains(|character: char| character.is_ascii_digit()))
        || [last_word(kind), "id".to_owned()].contains(&last_word(argument))
}

/// Finds the shortest expression for each string in `value`. The elements of a set have none.
fn gather(value: &Value, expression: &str, found: &mut HashMap<String, String>) {
    if let Some(text) = plain_text(value)
        && found
            .get(text)
            .is_none_or(|known| known.len() > expression.len())
    {
        found.insert(text.to_owned(), expression.to_owned());
    }
    if value.marks().is_empty() && !matches!(value.view(), View::Set(_)) {
        let step_text = |step: &Step| step.as_name().map_or_else(|| step.to_string(), hcl::member);
        for (step, part) in value.children() {
            gather(part, &format!("{expression}{}", step_text(&step)), found);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_meant;

    #[test]
    fn a_short_id_needs_an_argument_that_names_it() {
        for (argument, id, kind, expected) in [
            ("description", "sg-0a1b2c3d", "aws_security_group", true),
            ("description", "web", "aws_iam_role", false),
            ("roles", "web", "aws_iam_role", true),
            ("zone_id", "5", "dns_zone", true),
            ("length", "5", "random_integer", false),
        ] {
            assert_eq!(is_meant(argument, id, kind), expected, "{argument} = {id}");
        }
    }
}
