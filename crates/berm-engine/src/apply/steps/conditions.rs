//! What a step waits for.

use berm_plan::Condition;
use berm_value::Value;

pub(super) fn fill(condition: &Condition, fill: &dyn Fn(&Value) -> Value) -> Condition {
    match condition {
        Condition::Includes(wanted) => Condition::Includes(fill(wanted)),
        Condition::IsEmpty(_) => condition.clone(),
    }
}

pub(super) fn holds(condition: &Condition, object: &Value) -> bool {
    match condition {
        // An attribute that the provider does not have says nothing, and so is not empty.
        Condition::IsEmpty(name) => object
            .get(name)
            .is_some_and(|list| list.is_null() || list.as_seq().is_some_and(<[Value]>::is_empty)),
        Condition::Includes(wanted) => includes(object, wanted),
    }
}

/// The items that keep a list from being empty, a line each, to follow a sentence.
pub(super) fn obstacle(condition: &Condition, object: &Value) -> String {
    let Condition::IsEmpty(name) = condition else {
        return String::new();
    };
    let list = object
        .get(name)
        // The lines go into an error message, which may hold no secret.
        .filter(|list| !list.deep_marks().is_secret());
    let items = list
        .and_then(Value::as_seq)
        .unwrap_or_default()
        .iter()
        .filter_map(Value::as_str);
    let lines: String = items.map(|item| format!("\n  {item}")).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}

fn includes(value: &Value, wanted: &Value) -> bool {
    if let Some(fields) = wanted.as_fields() {
        return fields
            .iter()
            .all(|(name, wanted)| value.get(name).is_some_and(|field| includes(field, wanted)));
    }
    if let Some(items) = wanted.as_seq() {
        let present = value.as_seq().unwrap_or_default();
        return items
            .iter()
            .all(|wanted| present.iter().any(|item| includes(item, wanted)));
    }
    value.unmarked() == wanted.unmarked()
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::json::decode_implied;

    #[test]
    fn an_object_may_have_more_than_is_wanted() {
        let group =
            decode_implied(r#"{"id": "g", "rules": [{"port": 1, "peers": ["a", "b"]}, {"port": 2, "peers": ["c"]}]}"#)
                .unwrap();
        let has = |wanted: &str| {
            holds(
                &Condition::Includes(decode_implied(wanted).unwrap()),
                &group,
            )
        };
        assert!(has(
            r#"{"rules": [{"port": 1, "peers": ["b"]}, {"port": 2}]}"#
        ));
        assert!(!has(r#"{"rules": [{"port": 2, "peers": ["b"]}]}"#));
        assert!(!holds(&Condition::IsEmpty("members".into()), &group));
    }
}
