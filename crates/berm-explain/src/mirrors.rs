//! The secrets that an object lists although another resource has set them.
//!
//! A provider reads into a security group all its rules, and into a route table all its routes, without the marks that
//! those have in their own resources. So a list is hidden if it holds a secret of a resource that names its object.

use berm_state::{Attributes, State};
use berm_traffic::{Cidr, Claim, Fact, Peer, Range};
use berm_value::{Marks, Path, Value, json};
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub(crate) struct Mirrors {
    /// For the id of an object, the secrets of the resources that name it.
    by_id: HashMap<String, HashSet<String>>,
    /// Those of the secrets that are ranges.
    ranges: HashSet<String>,
}

impl Mirrors {
    pub fn add_state(&mut self, state: &State) {
        for (_, _, object) in state.objects() {
            let paths = object.sensitive_paths.iter().chain(&object.hidden_paths);
            // A path into a set cannot be followed without the schema, so the whole attribute counts.
            let tops: Vec<Path> = paths
                .map(|path| Path(path.0.iter().take(1).cloned().collect()))
                .collect();
            // An object that cannot be read is reported by whatever plans or shows it.
            if !tops.is_empty()
                && let Attributes::Json(text) = &object.attributes
                && let Ok(value) = json::decode_implied(text)
            {
                self.add(&value.mark_paths(&tops, Marks::SENSITIVE));
            }
        }
    }

    pub fn add(&mut self, object: &Value) {
        if !object.deep_marks().is_secret() {
            return;
        }
        let mut secrets = Vec::new();
        gather_secrets(object, false, &mut secrets);
        let mut ids = Vec::new();
        for (name, value) in object.as_fields().into_iter().flatten() {
            if name.ends_with("_id") {
                ids.extend(value.as_str().filter(|id| !id.is_empty()));
            }
        }
        if !ids.is_empty() {
            self.insert(&ids, &secrets);
        }
    }

    /// Takes the secrets of the rules that only their group lists, since the refresh has dropped their resource.
    pub fn add_rules(&mut self, claims: &[Claim]) {
        for claim in claims {
            let Fact::Rule(rule) = &claim.fact else {
                continue;
            };
            let mut secrets = Vec::new();
            // `0.0.0.0/0` is marked with any inline list that holds a secret, and would hide the other list too.
            if claim.hides_ranges
                && let Peer::Range(Range::Known(range)) = &rule.peer
                && range.prefix_len() > 0
            {
                secrets.push(range.to_string());
            }
            if claim.hides_ports && !rule.services.is_all() {
                for (_, spans) in rule.services.by_protocol() {
                    secrets.extend(spans.iter().map(|(first, _)| first.to_string()));
                }
            }
            if !secrets.is_empty() {
                self.insert(&[&rule.group], &secrets);
            }
        }
    }

    fn insert(&mut self, ids: &[&str], secrets: &[String]) {
        for id in ids {
            let of_object = self.by_id.entry((*id).to_owned()).or_default();
            of_object.extend(secrets.iter().cloned());
        }
        for secret in secrets {
            if secret
                .parse::<Cidr>()
                .is_ok_and(|range| range.prefix_len() > 0)
            {
                self.ranges.insert(secret.clone());
            }
        }
    }

    /// The attributes of an object that list a secret of another resource.
    pub fn lists_in(&self, object: &Value) -> Vec<Path> {
        let Some(secrets) = object
            .get("id")
            .and_then(Value::as_str)
            .and_then(|id| self.by_id.get(id))
        else {
            return Vec::new();
        };
        let mut paths = Vec::new();
        for (step, value) in object.children() {
            if value.as_seq().is_some() && holds_any(value, secrets) {
                paths.push(Path(vec![step]));
            }
        }
        paths
    }

    /// Whether a value that was taken from such an object has a list of blocks with a secret range.
    ///
    /// Without the object's id, a port or a word is too likely to turn up by chance.
    pub fn is_copied_into(&self, value: &Value) -> bool {
        if self.by_id.is_empty() || value.marks().is_secret() {
            return false;
        }
        let mut items = value.as_seq().unwrap_or_default().iter();
        items.any(|item| item.as_fields().is_some() && holds_any(item, &self.ranges))
            || !self.lists_in(value).is_empty()
            || value
                .children()
                .any(|(_, child)| self.is_copied_into(child))
    }
}

fn gather_secrets(value: &Value, is_inside: bool, secrets: &mut Vec<String>) {
    let is_secret = is_inside || value.marks().is_secret();
    if is_secret {
        secrets.extend(canonical(value));
    }
    for (_, child) in value.children() {
        gather_secrets(child, is_secret, secrets);
    }
}

fn holds_any(value: &Value, secrets: &HashSet<String>) -> bool {
    canonical(value).is_some_and(|text| secrets.contains(&text))
        || value.children().any(|(_, child)| holds_any(child, secrets))
}

/// A string or a number, in the one spelling that a cloud may read it back in.
fn canonical(value: &Value) -> Option<String> {
    let Some(text) = value.as_str() else {
        return value.as_number().map(ToString::to_string);
    };
    if text.is_empty() {
        return None;
    }
    Some(
        text.parse::<Cidr>()
            .map_or_else(|_| text.to_lowercase(), |range| range.to_string()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::Step;

    #[test]
    fn a_list_is_hidden_if_it_has_a_secret_of_a_resource_that_names_its_object() {
        let rule =
            json::decode_implied(r#"{"table_id": "t", "ranges": ["10.1.2.3/8"], "port": 22}"#)
                .unwrap();
        let path = |name: &str| Path(vec![Step::Attr(name.into())]);
        let mut mirrors = Mirrors::default();
        mirrors.add(&rule.mark_paths(&[path("ranges")], Marks::SENSITIVE));
        let lists = r#""ingress": [{"range": "10.0.0.0/8"}], "egress": [{"range": "0.0.0.0/0", "port": 22}]"#;
        let holder =
            |id: &str| json::decode_implied(&format!(r#"{{"id": "{id}", {lists}}}"#)).unwrap();
        assert_eq!(mirrors.lists_in(&holder("t")), [path("ingress")]);
        assert_eq!(mirrors.lists_in(&holder("another")), []);
        let list = |name: &str| holder("t").get(name).unwrap().clone();
        assert!(mirrors.is_copied_into(&Value::tuple(vec![holder("t")])));
        assert!(mirrors.is_copied_into(&list("ingress")));
        assert!(!mirrors.is_copied_into(&list("egress")));
    }
}
