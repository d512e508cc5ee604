//! Guesses the arguments of an instance that stays as it is.

use berm_value::{Value, View};

/// `template`, which is a block's arguments as validation has seen them, with each unknown part taken from `stored`.
/// `None` if the parts of the two cannot be paired.
pub(crate) fn guess_config(template: &Value, stored: &Value) -> Option<Value> {
    if template.is_wholly_known() {
        return Some(template.clone());
    }
    match (template.view(), stored.view()) {
        (View::Object(attributes), View::Object(_)) => {
            let mut guessed = Vec::new();
            for (name, attribute) in attributes.iter() {
                guessed.push((name.clone(), guess_config(attribute, stored.get(name)?)?));
            }
            Some(Value::object(guessed))
        }
        // A stored block also has the arguments that the provider filled in, so it cannot be taken whole.
        (View::List(blocks) | View::Set(blocks), _) if blocks.iter().any(is_object) => {
            let stored_blocks = stored.as_seq()?;
            let is_unordered = matches!(template.view(), View::Set([_, _, ..]));
            if is_unordered || blocks.len() != stored_blocks.len() {
                return None;
            }
            let mut guessed = Vec::new();
            for (block, stored_block) in blocks.iter().zip(stored_blocks) {
                guessed.push(guess_config(block, stored_block)?);
            }
            Some(stored.with_items(guessed))
        }
        _ => Some(stored.clone()),
    }
}

fn is_object(value: &Value) -> bool {
    matches!(value.view(), View::Object(_))
}

#[cfg(test)]
mod tests {
    use super::*;
    use berm_value::Type;

    fn rule(peer: Value, note: Value) -> Value {
        Value::object([("note".into(), note), ("peer".into(), peer)])
    }

    fn group(id: Value, rules: Vec<Value>) -> Value {
        let rules = Value::set(rules[0].ty(), rules);
        Value::object([("id".into(), id), ("rules".into(), rules)])
    }

    fn unset() -> Value {
        Value::null(Type::String)
    }

    fn unknown() -> Value {
        Value::unknown(Type::String)
    }

    #[test]
    fn only_what_the_block_sets_is_taken_from_the_state() {
        let template = group(unset(), vec![rule(unknown(), unset())]);
        let stored_rule = rule(Value::string("a"), Value::string(""));
        let stored = group(Value::string("sg-1"), vec![stored_rule]);
        let written = group(unset(), vec![rule(Value::string("a"), unset())]);
        assert_eq!(guess_config(&template, &stored), Some(written));
    }

    #[test]
    fn a_literal_wins_over_the_state() {
        let template = rule(unknown(), Value::string("new"));
        let stored = rule(Value::string("a"), Value::string("old"));
        let written = rule(Value::string("a"), Value::string("new"));
        assert_eq!(guess_config(&template, &stored), Some(written));
    }

    #[test]
    fn several_blocks_of_a_set_cannot_be_paired() {
        let notes = [Value::string("x"), Value::string("y")];
        let written = notes.clone().map(|note| rule(unknown(), note));
        let stored = notes.map(|note| rule(Value::string("a"), note));
        let template = group(unset(), written.into());
        assert_eq!(
            guess_config(&template, &group(unset(), stored.into())),
            None
        );
    }
}
