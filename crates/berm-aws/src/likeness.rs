//! Tells a change to a stored value from another spelling of it.

use berm_traffic::Protocol;
use berm_value::{Value, View};

/// Providers read back an empty value, a zero or false where they stored null, which is no change.
pub fn means_the_same(before: &Value, after: &Value) -> bool {
    if before == after
        || (is_blank(before) && is_blank(after))
        || (before.is_null() && is_zero(after))
    {
        return true;
    }
    if let (View::Set(old), View::Set(new)) = (before.view(), after.view()) {
        // What the provider has filled in may have changed the order of the items.
        return old.len() == new.len()
            && old
                .iter()
                .all(|old| new.iter().any(|new| means_the_same(old, new)))
            && new
                .iter()
                .all(|new| old.iter().any(|old| means_the_same(old, new)));
    }
    let names = |value: &Value| {
        value
            .as_fields()
            .map(|fields| Vec::from_iter(fields.keys().cloned()))
    };
    let count = before.children().count();
    count > 0
        && count == after.children().count()
        && names(before) == names(after)
        && before
            .children()
            .zip(after.children())
            .all(|((step, before), (_, after))| {
                means_the_same(before, after) || is_respelled(step.as_name(), before, after)
            })
}

/// The provider reads the protocol of an ACL entry back as a number, and its action in lower case.
fn is_respelled(name: Option<&str>, before: &Value, after: &Value) -> bool {
    let (Some(before), Some(after)) = (before.as_str(), after.as_str()) else {
        return false;
    };
    let is_all = |text: &str| text == "-1" || text.eq_ignore_ascii_case("all");
    match (name, Protocol::parse(before)) {
        (Some("protocol"), Some(protocol)) => Protocol::parse(after) == Some(protocol),
        (Some("protocol"), None) => is_all(before) && is_all(after),
        (Some("action"), _) => before.eq_ignore_ascii_case(after),
        _ => false,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || value.as_seq().is_some_and(<[Value]>::is_empty)
        || value.as_fields().is_some_and(|fields| fields.is_empty())
}

fn is_zero(value: &Value) -> bool {
    value.as_bool() == Some(false)
        || value.as_number().and_then(|number| number.as_i64()) == Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::object;
    use berm_value::Type;

    #[test]
    fn only_what_the_provider_fills_in_is_no_change() {
        let entries = |entries: [(Option<i64>, i64); 2]| {
            let entries = entries.map(|(code, number)| {
                let code = code.map_or(Value::null(Type::Number), Value::number);
                object([("icmp_code", code), ("rule_no", Value::number(number))])
            });
            Value::set(entries[0].ty(), entries.into())
        };
        let stored = entries([(None, 100), (Some(0), 200)]);
        assert!(means_the_same(
            &stored,
            &entries([(Some(0), 200), (Some(0), 100)])
        ));
        assert!(!means_the_same(
            &stored,
            &entries([(Some(3), 100), (Some(0), 200)])
        ));
        assert!(!means_the_same(
            &stored,
            &entries([(Some(0), 100), (Some(0), 300)])
        ));
    }
}
