//! Route 53 records, from the data source that gives a whole zone. The provider's list reads each record again.

use super::scope::{Scope, Stored, group_by};
use crate::fields::{flag, integer, items, text, texts};
use berm_engine::Confirmed;
use berm_value::Value;
use futures::future::join_all;
use std::collections::{BTreeSet, HashMap};

/// A record's read makes two calls, and so does the look at the zone's size.
const MIN_PER_ZONE: usize = 4;
/// Route 53 gives at least this many records in one call.
const PAGE: i64 = 100;

pub async fn confirm(scope: &Scope<'_>, records: Vec<Stored<'_>>) -> Vec<Confirmed> {
    if !scope.reader.has_data_source("aws_route53_records") {
        return Vec::new();
    }
    let mut zones = group_by(records, |record| text(record.value, "zone_id"));
    zones.retain(|_, records| records.len() >= MIN_PER_ZONE);
    join_all(
        zones
            .iter()
            .map(|(zone, records)| confirm_zone(scope, zone, records)),
    )
    .await
    .concat()
}

async fn confirm_zone(scope: &Scope<'_>, id: &str, records: &[Stored<'_>]) -> Vec<Confirmed> {
    let Some(zone) = scope
        .look_up("aws_route53_zone", "zone_id", Value::string(id))
        .await
    else {
        return Vec::new();
    };
    // The data source has no limit, so a zone that is mostly others' would take more calls than it saves.
    let is_worthwhile = |size: i64| size / PAGE < records.len() as i64;
    if !integer(&zone, "resource_record_set_count").is_some_and(is_worthwhile) {
        return Vec::new();
    }
    let Some(zone) = scope
        .look_up("aws_route53_records", "zone_id", Value::string(id))
        .await
    else {
        return Vec::new();
    };
    let sets: HashMap<_, _> = items(&zone, "resource_record_sets")
        .iter()
        .filter_map(|set| Some((key(set, "name")?, set)))
        .collect();
    let mut confirmed = Vec::new();
    for record in records {
        let found = key(record.value, "fqdn").and_then(|key| sets.get(&key));
        if found.is_some_and(|set| is_same(record.value, set)) {
            confirmed.push(record.confirmed(""));
        }
    }
    confirmed
}

/// The name, the type and the set identifier. Route 53 writes some characters of a name as escapes, and those names
/// are left to the provider.
fn key<'v>(object: &'v Value, name: &str) -> Option<(&'v str, &'v str, Option<&'v str>)> {
    Some((
        plain_name(text(object, name)?)?,
        text(object, "type")?,
        text(object, "set_identifier"),
    ))
}

fn plain_name(name: &str) -> Option<&str> {
    let is_plain =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_.".contains(&byte);
    name.bytes()
        .all(is_plain)
        .then(|| name.strip_suffix('.').unwrap_or(name))
}

fn is_same(record: &Value, set: &Value) -> bool {
    let policy = |name: &str| items(record, name).first();
    let has = |name: &str| set.get(name).is_some_and(|value| !value.is_null());
    // These policies are rare, and are left to the record's own read.
    let is_by_location = [
        "cidr_routing_config",
        "geolocation",
        "geoproximity_location",
    ]
    .into_iter()
    .any(has)
        || [
            "cidr_routing_policy",
            "geolocation_routing_policy",
            "geoproximity_routing_policy",
        ]
        .into_iter()
        .any(|name| policy(name).is_some());
    !is_by_location
        && integer(record, "ttl").unwrap_or(0) == integer(set, "ttl").unwrap_or(0)
        && text(record, "health_check_id") == text(set, "health_check_id")
        && flag(record, "multivalue_answer_routing_policy") == flag(set, "multi_value_answer")
        && policy("weighted_routing_policy").and_then(|policy| integer(policy, "weight"))
            == integer(set, "weight")
        && policy("failover_routing_policy").and_then(|policy| text(policy, "type"))
            == text(set, "failover")
        && policy("latency_routing_policy").and_then(|policy| text(policy, "region"))
            == text(set, "region")
        && is_same_alias(
            policy("alias"),
            set.get("alias_target").filter(|target| !target.is_null()),
        )
        && values(set) == Some(texts(record, "records").collect())
}

fn is_same_alias(alias: Option<&Value>, target: Option<&Value>) -> bool {
    let (Some(alias), Some(target)) = (alias, target) else {
        return alias.is_none() && target.is_none();
    };
    let name = text(target, "dns_name").and_then(plain_name);
    name.is_some()
        && name == text(alias, "name")
        && text(alias, "zone_id") == text(target, "hosted_zone_id")
        && flag(alias, "evaluate_target_health") == flag(target, "evaluate_target_health")
}

/// The values of a record set as the provider stores them, which is without the outer quotes of a text.
fn values(set: &Value) -> Option<BTreeSet<&str>> {
    let is_text = matches!(text(set, "type"), Some("TXT" | "SPF"));
    let mut values = BTreeSet::new();
    for record in items(set, "resource_records") {
        let value = text(record, "value")?;
        values.insert(if is_text {
            value.strip_prefix('"')?.strip_suffix('"')?
        } else {
            value
        });
    }
    Some(values)
}
