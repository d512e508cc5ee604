//! Security group rules of all three types, from the provider's lists of ingress and egress rules.

use super::scope::{IDS_PER_CALL, Scope, Stored, agree, by_id, filter, group_by};
use crate::fields::{flag, integer, items, text, texts};
use berm_engine::Confirmed;
use berm_value::Value;
use futures::future::{join_all, join3};
use std::collections::{BTreeMap, HashMap};

const INGRESS: &str = "aws_vpc_security_group_ingress_rule";
const EGRESS: &str = "aws_vpc_security_group_egress_rule";
const OLDER: &str = "aws_security_group_rule";

/// Fewer rules of one direction are not worth its list.
const MIN_PER_LIST: usize = 3;
const PORTS: [&str; 2] = ["from_port", "to_port"];

pub async fn confirm(scope: &Scope<'_>, rules: Vec<Stored<'_>>) -> Vec<Confirmed> {
    let groups = Vec::from_iter(group_by(rules, |rule| {
        text(rule.value, "security_group_id")
    }));
    join_all(
        groups
            .chunks(IDS_PER_CALL)
            .map(|groups| confirm_groups(scope, groups)),
    )
    .await
    .concat()
}

async fn confirm_groups(scope: &Scope<'_>, groups: &[(&str, Vec<Stored<'_>>)]) -> Vec<Confirmed> {
    let ids: Vec<&str> = groups.iter().map(|(id, _)| *id).collect();
    let rules: Vec<&Stored> = groups.iter().flat_map(|(_, rules)| rules).collect();
    let egress_count = rules.iter().filter(|rule| is_egress(rule)).count();
    let older_egress_count = rules
        .iter()
        .filter(|rule| is_egress(rule) && rule.kind == OLDER)
        .count();
    let needs_all = older_egress_count >= MIN_PER_LIST;
    let list = async |kind: &str, is_needed: bool| {
        if is_needed {
            scope
                .list(kind, "filter", filter("group-id", &ids), rules.len())
                .await
        } else {
            None
        }
    };
    let all_ids = async {
        if !needs_all {
            return None;
        }
        scope
            .look_up(
                "aws_vpc_security_group_rules",
                "filter",
                filter("group-id", &ids),
            )
            .await
    };
    let ingress = list(
        INGRESS,
        needs_all || rules.len() - egress_count >= MIN_PER_LIST,
    );
    let (ingress, egress, all_ids) =
        join3(ingress, list(EGRESS, egress_count >= MIN_PER_LIST), all_ids).await;
    // A list that failed confirms nothing, as an empty one does.
    let ingress = ingress.unwrap_or_default();
    let egress = egress.unwrap_or_default();
    let listed = Listed::new(&ingress, &egress, all_ids.as_ref());
    rules
        .into_iter()
        .filter(|rule| listed.confirms(rule))
        .map(|rule| rule.confirmed(""))
        .collect()
}

fn is_egress(rule: &Stored) -> bool {
    rule.kind == EGRESS || text(rule.value, "type") == Some("egress")
}

/// What tells a rule from the others of its direction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RuleKey<'a> {
    group: &'a str,
    protocol: &'a str,
    /// `None` for all protocols, where AWS and the provider write different numbers for no port.
    ports: Option<(i64, i64)>,
    peer: &'a str,
}

impl<'a> RuleKey<'a> {
    fn new(rule: &'a Value, protocol: &str, peer: &'a str) -> Option<Self> {
        let protocol = text(rule, protocol)?;
        let ports = match protocol {
            "-1" => None,
            _ => Some((integer(rule, "from_port")?, integer(rule, "to_port")?)),
        };
        Some(Self {
            group: text(rule, "security_group_id")?,
            protocol,
            ports,
            peer,
        })
    }

    fn of_listed(rule: &'a Value) -> Option<Self> {
        let peers = [
            "cidr_ipv4",
            "cidr_ipv6",
            "prefix_list_id",
            "referenced_security_group_id",
        ];
        Self::new(
            rule,
            "ip_protocol",
            peers.iter().find_map(|name| text(rule, name))?,
        )
    }
}

/// The listed rules of one direction.
struct Direction<'a> {
    by_id: BTreeMap<&'a str, &'a Value>,
    by_key: HashMap<RuleKey<'a>, Vec<&'a Value>>,
}

impl<'a> Direction<'a> {
    fn new(rules: &'a [Value]) -> Self {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        for rule in rules {
            if let Some(key) = RuleKey::of_listed(rule) {
                by_key.entry(key).or_default().push(rule);
            }
        }
        Self {
            by_id: by_id(rules),
            by_key,
        }
    }
}

struct Listed<'a> {
    ingress: Direction<'a>,
    egress: Direction<'a>,
    /// Whether the two lists hold every rule that the data source, which does report its errors, has counted.
    is_complete: bool,
}

impl<'a> Listed<'a> {
    fn new(ingress: &'a [Value], egress: &'a [Value], all_ids: Option<&Value>) -> Self {
        let ingress = Direction::new(ingress);
        let egress = Direction::new(egress);
        let is_listed = |id: &str| ingress.by_id.contains_key(id) || egress.by_id.contains_key(id);
        let is_complete = all_ids
            .is_some_and(|all| !items(all, "ids").is_empty() && texts(all, "ids").all(is_listed));
        Self {
            ingress,
            egress,
            is_complete,
        }
    }

    fn confirms(&self, rule: &Stored<'a>) -> bool {
        let direction = if is_egress(rule) {
            &self.egress
        } else {
            &self.ingress
        };
        if rule.kind == OLDER {
            return self.confirms_older(rule, direction);
        }
        let Some(listed) = text(rule.value, "id").and_then(|id| direction.by_id.get(id)) else {
            return false;
        };
        // A read keeps a port null where AWS gives -1, and the list does not.
        let same_port = |name: &str| match integer(rule.value, name) {
            None => matches!(integer(listed, name), None | Some(-1)),
            stored => stored == integer(listed, name),
        };
        agree(rule.value, listed, &PORTS) && PORTS.into_iter().all(same_port)
    }

    /// An `aws_security_group_rule` stands for one rule for each of its peers. Its read looks them up by their
    /// permissions, and takes from them only the description and, if there is just one, the id.
    fn confirms_older(&self, stored: &Stored<'a>, direction: &Direction<'a>) -> bool {
        let rule = stored.value;
        // The read replaces an id that an import has left, and the ports of a rule for all protocols.
        let is_imported = text(rule, "id").is_none_or(|id| id.contains('_'));
        let has_ports = PORTS.iter().any(|name| integer(rule, name) != Some(0));
        if is_imported || (text(rule, "protocol") == Some("-1") && has_ports) {
            return false;
        }
        let Some(peers) = peers(rule) else {
            return false;
        };
        let mut found = Vec::new();
        for peer in peers {
            let Some(key) = RuleKey::new(rule, "protocol", peer) else {
                return false;
            };
            let Some([listed]) = direction.by_key.get(&key).map(Vec::as_slice) else {
                return false;
            };
            if !is_same_description(rule, listed) {
                return false;
            }
            found.push((key, text(listed, "id")));
        }
        let stored_id = text(rule, "security_group_rule_id");
        match found.as_slice() {
            [] => false,
            // For an egress rule, the provider may take the id of an ingress rule with the same permission.
            [(key, id)] if is_egress(stored) => {
                *id == stored_id && self.is_complete && !self.ingress.by_key.contains_key(key)
            }
            [(_, id)] => *id == stored_id,
            _ => stored_id.is_none(),
        }
    }
}

/// The peers of a rule. `None` if it has both `self` and a source group, which its read may count as one peer or as two.
fn peers(rule: &Value) -> Option<Vec<&str>> {
    let lists = ["cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids"];
    let mut peers: Vec<&str> = lists.iter().flat_map(|name| texts(rule, name)).collect();
    let own = text(rule, "security_group_id")?;
    match (flag(rule, "self"), text(rule, "source_security_group_id")) {
        (true, Some(source)) if source != own => return None,
        (true, _) => peers.push(own),
        (false, source) => peers.extend(source),
    }
    Some(peers)
}

/// A read leaves the description alone if AWS has none, and stores an empty one if AWS gives that.
fn is_same_description(rule: &Value, listed: &Value) -> bool {
    match listed.get("description").and_then(Value::as_str) {
        None => text(rule, "description").is_none(),
        given => given == rule.get("description").and_then(Value::as_str),
    }
}
