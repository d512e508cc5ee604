//! Laws that every value obeys, and the wire formats' fixed points. The language's own rules are tested through the
//! recorded expressions of `berm-lang`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::schema::{Attribute, Block, NestedBlock, Nesting};
use crate::*;

fn number(text: &str) -> Number {
    Number::parse(text).unwrap()
}

fn parse(text: &str) -> Value {
    json::decode_implied(text).unwrap()
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::bool),
        any::<i64>().prop_map(Value::number),
        "-?[0-9]{1,30}\\.[0-9]{1,6}".prop_map(|text| Value::number(number(&text))),
        "(?s).{0,6}".prop_map(Value::string),
        Just(Value::null(Type::list(Type::Bool))),
        Just(Value::dynamic()),
        Just(Value::unknown(Type::String).not_null().with_prefix("arn:")),
        Just(Value::unknown(Type::set(Type::Number)).with_length(1, Some(3))),
    ];
    leaf.prop_recursive(4, 40, 4, |inner| {
        let items = || prop::collection::vec(inner.clone(), 0..4);
        let alike = |items: Vec<Value>| {
            Vec::from_iter(
                items
                    .iter()
                    .filter(|item| item.ty() == items[0].ty())
                    .cloned(),
            )
        };
        let named = |items: Vec<Value>| ["a", "é", "<"].map(Str::from).into_iter().zip(items);
        prop_oneof![
            items().prop_map(Value::tuple),
            items().prop_map(move |items| Value::object(named(items))),
            items().prop_map(move |items| Value::list(Type::Dynamic, alike(items))),
            items().prop_map(move |items| Value::set(Type::Dynamic, alike(items))),
            items().prop_map(move |items| Value::map(Type::Dynamic, named(alike(items)).collect())),
            inner.prop_map(|value| value.with_marks(Marks::SENSITIVE)),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn msgpack_keeps_values_types_and_refinements(value in values()) {
        for ty in [value.ty(), Type::Dynamic] {
            let back = msgpack::decode(&msgpack::encode(&value, &ty).unwrap(), &ty).unwrap();
            prop_assert_eq!((&back, back.ty(), back.refinement()), (&value, value.ty(), value.refinement()));
        }
    }

    #[test]
    fn damaged_msgpack_is_refused(value in values(), cut in any::<prop::sample::Index>()) {
        let bytes = msgpack::encode(&value, &Type::Dynamic).unwrap();
        prop_assert!(msgpack::decode(&bytes[..cut.index(bytes.len())], &Type::Dynamic).is_err());
    }

    #[test]
    fn json_keeps_known_values(value in values().prop_map(|value| value.unknown_as_null())) {
        let back = json::decode(&json::encode(&value, &Type::Dynamic).unwrap(), &Type::Dynamic).unwrap();
        prop_assert_eq!((&back, back.ty()), (&value, value.ty()));
    }

    #[test]
    fn serde_keeps_everything(value in values()) {
        let back: Value = rmp_serde::from_slice(&rmp_serde::to_vec(&value).unwrap()).unwrap();
        prop_assert_eq!(back.marked_paths(Marks::ALL), value.marked_paths(Marks::ALL));
        prop_assert_eq!((&back, back.ty(), back.refinement()), (&value, value.ty(), value.refinement()));
    }

    #[test]
    fn marks_can_be_taken_off_and_put_back(value in values()) {
        let paths = value.marked_paths(Marks::SENSITIVE);
        let bare = value.unmarked_deep();
        prop_assert!(bare.deep_marks().is_empty());
        prop_assert_eq!(bare.mark_paths(&paths, Marks::SENSITIVE).marked_paths(Marks::SENSITIVE), paths);
    }

    #[test]
    fn a_set_forgets_order_and_repeats(keys in prop::collection::vec((0..4, "[ab\"é]{0,2}"), 0..8)) {
        let pair = |(n, text)| Value::tuple(vec![Value::number(n), Value::string(text)]);
        let items = Vec::from_iter(keys.into_iter().map(pair));
        let twice_backwards = items.iter().chain(&items).rev().cloned().collect();
        prop_assert_eq!(Value::set(Type::Dynamic, items), Value::set(Type::Dynamic, twice_backwards));
    }

    #[test]
    fn floats_print_and_compute_as_the_machine_does(a in -1e12..1e12f64, b in 1e-9..1e9f64) {
        let [x, y] = [a, b].map(|float| Number::from_f64(float).unwrap());
        prop_assert_eq!(x.to_string(), a.to_string());
        prop_assert_eq!(x.format('f', Some(3)), format!("{a:.3}"));
        prop_assert_eq!(x.plus(&y).unwrap().as_f64(), Some(a + b));
        prop_assert_eq!(x.divided_by(&y).unwrap().as_f64(), Some(a / b));
        prop_assert_eq!(number(&a.to_string()).to_f64(), a);
    }
}

#[test]
fn a_providers_float_equals_the_same_digits_in_a_configuration() {
    let float = Value::number(Number::from_f64(0.1).unwrap());
    let written = Value::number(number("0.1"));
    assert_eq!(float, written);
    assert_eq!(
        Value::set(Type::Number, vec![float, written])
            .as_seq()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn msgpack_has_the_forms_that_providers_expect() {
    let cases: [(Value, Type, &[u8]); 7] = [
        (Value::number(300), Type::Number, b"\xcd\x01\x2c"),
        (
            Value::number(number("0.5")),
            Type::Number,
            b"\xcb\x3f\xe0\0\0\0\0\0\0",
        ),
        (Value::number(number("0.1")), Type::Number, b"\xa30.1"),
        (Value::unknown(Type::Bool), Type::Bool, b"\xd4\0\0"),
        (
            Value::unknown(Type::String).not_null().with_prefix("a-"),
            Type::String,
            b"\xc7\x07\x0c\x82\x01\xc2\x02\xa2a-",
        ),
        (
            Value::bool(true),
            Type::Dynamic,
            b"\x92\xc4\x06\"bool\"\xc3",
        ),
        (Value::null(Type::Dynamic), Type::Dynamic, b"\xc0"),
    ];
    for (value, ty, bytes) in cases {
        assert_eq!(msgpack::encode(&value, &ty).unwrap(), bytes, "{value:?}");
    }
}

#[test]
fn absurd_sizes_are_refused() {
    for text in [
        "1e999999999",
        "1e600000000",
        "1e-600000000",
        "1e10002",
        &"9".repeat(1_000_000),
    ] {
        assert_eq!(Number::parse(text), Err(NumberError::OutOfRange));
    }
    assert_eq!(
        number("1e9000").times(&number("1e9000")),
        Err(NumberError::OutOfRange)
    );
    assert!(
        json::decode_implied(&"[".repeat(100_000))
            .unwrap_err()
            .message
            .contains("nested")
    );
    let doubled = (0..60).fold(Value::bool(true), |value, _| {
        Value::tuple(vec![value.clone(), value])
    });
    assert!(doubled.check_size().unwrap_err().message.contains("larger"));
}

#[test]
fn errors_show_no_part_of_a_sensitive_value() {
    let secret = parse(r#"{"hunter2": "hunter3"}"#).with_marks(Marks::SENSITIVE);
    let value = Value::object([("inner".into(), secret)]);
    for element in [Type::Number, Type::list(Type::Bool)] {
        let error = convert(
            &value,
            &Type::object([("inner".into(), Type::map(element))]),
        )
        .unwrap_err();
        assert_eq!(error.path.to_string(), ".inner");
        assert!(!format!("{error} {value:?}").contains("hunter"));
    }
}

#[test]
fn a_schema_fills_marks_and_blanks_nested_attributes() {
    let rule = Block::of([
        ("port", Attribute::required(Type::Number)),
        (
            "key",
            Attribute {
                sensitive: true,
                ..Attribute::optional(Type::String)
            },
        ),
        (
            "token",
            Attribute {
                write_only: true,
                ..Attribute::optional(Type::String)
            },
        ),
    ]);
    let mut block = Block::of([("id", Attribute::computed(Type::String))]);
    block.blocks.insert(
        "rule".into(),
        NestedBlock {
            nesting: Nesting::List,
            block: rule,
            ..NestedBlock::default()
        },
    );

    let value = block
        .coerce(&parse(r#"{"rule": [{"port": "80", "token": "t"}]}"#))
        .unwrap();
    assert_eq!(value.ty(), block.ty());
    let stored = json::encode(&block.null_write_only(&value), &block.ty()).unwrap();
    assert_eq!(
        stored,
        r#"{"id":null,"rule":[{"key":null,"port":80,"token":null}]}"#
    );
    let marked = block.mark_sensitive(&value).marked_paths(Marks::SENSITIVE);
    assert_eq!(
        Vec::from_iter(marked.iter().map(Path::to_string)),
        [".rule[0].key"]
    );
    let error = block.coerce(&parse(r#"{"rule": [{}]}"#)).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"at .rule[0]: attribute "port" is required"#
    );
}

#[test]
fn json_is_spelled_as_go_spells_it() {
    let text = Value::string("\0\x08\x0c\n\r\t\x1f\x7f\"\\/<>&é\u{2028}\u{2029}");
    assert_eq!(
        json::encode_plain(&text).unwrap(),
        "\"\\u0000\\b\\f\\n\\r\\t\\u001f\x7f\\\"\\\\/\\u003c\\u003e\\u0026é\\u2028\\u2029\""
    );
    let numbers = "[123456789012345678901234567890,0.1234567890123456789012345,-7]";
    let value = json::decode_implied(numbers).unwrap();
    assert_eq!(json::encode_plain(&value).unwrap(), numbers);
    let infinity = Value::number(Number::infinity(false));
    let error = json::encode_plain(&Value::tuple(vec![infinity])).unwrap_err();
    assert_eq!(error.message, "infinity cannot be written as JSON");
}
