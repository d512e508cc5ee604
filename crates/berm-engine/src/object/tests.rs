//! Computed blocks, which no provider at hand has yet.

use super::*;
use berm_config::IgnoreChanges;
use berm_value::schema::{Attribute, NestedBlock};
use berm_value::{Type, json};

/// Each nesting, with its value when it has no block, when it has one, and when it has another.
const NESTINGS: [(Nesting, [&str; 3]); 5] = [
    (Nesting::Single, ["null", r#"{"n":1}"#, r#"{"n":2}"#]),
    (
        Nesting::Group,
        [r#"{"n":null}"#, r#"{"n":1}"#, r#"{"n":2}"#],
    ),
    (Nesting::List, ["[]", r#"[{"n":1}]"#, r#"[{"n":2}]"#]),
    (Nesting::Set, ["[]", r#"[{"n":1}]"#, r#"[{"n":2}]"#]),
    (Nesting::Map, ["{}", r#"{"a":{"n":1}}"#, r#"{"a":{"n":2}}"#]),
];

fn holding(nesting: Nesting, block: Block) -> Block {
    let mut outer = Block::default();
    let nested = NestedBlock {
        nesting,
        block,
        ..NestedBlock::default()
    };
    outer.blocks.insert("part".into(), nested);
    outer
}

fn schema(nesting: Nesting, computed: bool) -> Block {
    let mut block = Block::of([("n", Attribute::optional(Type::Number))]);
    block.computed = computed;
    holding(nesting, block)
}

fn object(schema: &Block, part: &str) -> Value {
    json::decode(&format!(r#"{{"part":{part}}}"#), &schema.ty()).unwrap()
}

fn with_unknown_part(schema: &Block) -> Value {
    Value::object([("part".into(), Value::unknown(schema.blocks["part"].ty()))])
}

#[test]
fn a_computed_block_keeps_its_prior_value_unless_one_is_written() {
    for (nesting, parts) in NESTINGS {
        let computed = schema(nesting, true);
        let [none, one, other] = parts.map(|part| object(&computed, part));
        let unknown = with_unknown_part(&computed);
        assert_eq!(proposed(&computed, &one, &none), one, "{nesting:?}");
        assert_eq!(proposed(&computed, &one, &other), other, "{nesting:?}");
        assert_eq!(proposed(&computed, &one, &unknown), unknown, "{nesting:?}");
        assert_eq!(proposed_unknown(&computed, &none), unknown, "{nesting:?}");
        let ignoring = ignore_changes(&IgnoreChanges::All, &computed, &one, &other);
        assert_eq!(proposed(&computed, &one, &ignoring), one, "{nesting:?}");

        let ordinary = schema(nesting, false);
        assert_eq!(proposed(&ordinary, &one, &none), none, "{nesting:?}");
    }
}

#[test]
fn a_provider_may_plan_a_computed_block_only_where_none_is_written() {
    for (nesting, parts) in NESTINGS {
        let computed = schema(nesting, true);
        let ordinary = schema(nesting, false);
        let [none, one, other] = parts.map(|part| object(&computed, part));
        let unknown = with_unknown_part(&computed);
        let absent = Value::null(computed.ty());
        let is_valid =
            |schema, config, planned| invalid_plan(schema, &absent, config, planned).is_none();
        assert!(is_valid(&computed, &none, &one), "{nesting:?}");
        assert!(is_valid(&computed, &none, &unknown), "{nesting:?}");
        // The elements of sets cannot be paired, so they are not checked.
        if nesting != Nesting::Set {
            assert!(!is_valid(&computed, &other, &one), "{nesting:?}");
            assert!(!is_valid(&ordinary, &none, &one), "{nesting:?}");
        }
        assert_eq!(unfulfilled(&computed, &unknown, &one), None, "{nesting:?}");
        assert!(
            unfulfilled(&computed, &one, &other).is_some(),
            "{nesting:?}"
        );
    }
}

#[test]
fn an_element_of_a_set_is_recognised_although_its_block_was_computed() {
    for (nesting, [none, one, _]) in NESTINGS {
        let outer = holding(Nesting::Set, schema(nesting, true));
        let prior = object(&outer, &format!(r#"[{{"part":{one}}}]"#));
        let config = object(&outer, &format!(r#"[{{"part":{none}}}]"#));
        assert_eq!(proposed(&outer, &prior, &config), prior, "{nesting:?}");
    }
}
