use crate::{Attributes, State};

/// Written by Terraform 1.15.5.
const RECORDED: &str = include_str!("../../fixtures/terraform-1.15.tfstate");

const RARE: &str = r#"{"version":4,"terraform_version":"1.15.5","serial":7,"lineage":"l","outputs":{},"resources":[
  {"mode":"managed","type":"a_b","name":"c","provider":"module.m.provider[\"example.com/x/a\"].west","instances":[
    {"index_key":"k\"\\","status":"tainted","schema_version":2,"attributes":{"n":1.000000000000000000000001},
     "sensitive_attributes":[],"identity_schema_version":1,"identity":{"id":"i"},"private":"bnVsbA==","later":[1]},
    {"index_key":"k\"\\","deposed":"00ff00ff","schema_version":0,"attributes_flat":{"id":"old"},
     "sensitive_attributes":[],"identity_schema_version":0}],"later":{}}],"check_results":null,"later":true}"#;

#[test]
fn terraforms_bytes_come_back_however_the_file_was_saved() {
    let variants = [
        RECORDED.to_owned(),
        format!("\u{feff}{}", RECORDED.replace('\n', "\r\n")),
        RECORDED.replace("\n  ", "\n\t"),
    ];
    for text in variants {
        assert_eq!(
            crate::encode_state(&crate::decode_state(text.as_bytes()).unwrap()).unwrap(),
            RECORDED
        );
    }
}

#[test]
fn rare_and_unknown_fields_are_kept() {
    let state = crate::decode_state(RARE.as_bytes()).unwrap();
    assert_eq!(
        crate::encode_state(&state).unwrap(),
        super::text::indent(RARE)
    );
    let objects: Vec<_> = state.objects().map(|(_, _, object)| object).collect();
    assert!(objects[0].tainted && objects[0].private == b"null");
    assert!(matches!(objects[1].attributes, Attributes::Flatmap(_)));
}

#[test]
fn a_state_survives_a_plan_file() {
    for text in [RECORDED, RARE] {
        let state = crate::decode_state(text.as_bytes()).unwrap();
        assert_eq!(
            rmp_serde::from_slice::<State>(&rmp_serde::to_vec(&state).unwrap()).unwrap(),
            state
        );
    }
}

#[test]
fn damage_is_named_and_values_are_not() {
    let output = r#"{"version":4,"outputs":{"o":{"value":"hunter2","type":"number"}}}"#;
    let cases = [
        (r#"{"version":4,"resources":["#.to_owned(), "damaged"),
        ("\"hunter2\"".to_owned(), "JSON object"),
        ("{}".to_owned(), "\"version\" is missing"),
        (r#"{"version":99}"#.to_owned(), "version 99"),
        (r#"{"version":2}"#.to_owned(), "upgrade"),
        (r#"{"encrypted_data":"x"}"#.to_owned(), "encrypted"),
        (output.to_owned(), "output \"o\""),
        (RARE.replace(r#""deposed":"00ff00ff","#, ""), "twice"),
        (RARE.replace(r#""a_b""#, r#""a.b""#), "resource 1"),
        (
            RARE.replace(r#"{"n":1.000000000000000000000001}"#, r#""hunter2""#),
            "a_b.c",
        ),
    ];
    for (text, expected) in cases {
        let message = crate::decode_state(text.as_bytes())
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[test]
fn whatever_is_read_can_be_written_and_read_again() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..2000 {
        let mut bytes = RARE.as_bytes().to_vec();
        bytes[random.usize(..RARE.len())] = *random.choice(b"\"{}[],:\\a0 .<").unwrap();
        if let Ok(state) = crate::decode_state(&bytes) {
            assert_eq!(
                crate::decode_state(crate::encode_state(&state).unwrap().as_bytes()).unwrap(),
                state
            );
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}
