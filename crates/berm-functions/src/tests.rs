//! What recorded expressions cannot show: limits, secrecy of messages, and results that differ on every run.

use berm_value::{Marks, Type, Value, json};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{CallError, Context, lookup, names};

fn call(name: &str, args: Vec<Value>) -> Result<Value, CallError> {
    lookup(name).unwrap().call(&Context::default(), args)
}

fn strings(texts: &[&str]) -> Vec<Value> {
    texts.iter().map(Value::string).collect()
}

#[test]
fn absurd_results_are_refused_before_they_are_built() {
    let thousand = call("range", vec![Value::number(1000)]).unwrap();
    let long = "a".repeat(20_000);
    let lines = "\n".repeat(20_000);
    let alias = |i: usize| {
        format!(
            "k{}: &k{0} [{}]\n",
            i + 1,
            vec![format!("*k{i}"); 10].join(", ")
        )
    };
    let aliases = format!("k0: &k0 x\n{}", String::from_iter((0..12).map(alias)));
    let cases = [
        ("setproduct", vec![thousand; 3]),
        ("range", strings(&["1e9"])),
        ("format", strings(&["%10000000000s", "a"])),
        ("format", strings(&["%.10000000000f", "1"])),
        ("indent", strings(&["20000", &lines])),
        ("replace", strings(&[&long, "a", &long])),
        (
            "join",
            vec![
                Value::string(&long),
                Value::tuple(vec![Value::string(""); 20_000]),
            ],
        ),
        ("yamldecode", strings(&[&aliases])),
        ("yamldecode", strings(&[&"[".repeat(100_000)])),
        ("jsondecode", strings(&[&"[".repeat(100_000)])),
        ("tonumber", strings(&["1e600000000"])),
    ];
    for (name, args) in cases {
        let message = call(name, args).unwrap_err().message;
        assert!(
            message.contains("limit") || message.contains("nested"),
            "{name}: {message}"
        );
    }
}

#[test]
fn no_message_quotes_a_sensitive_argument() {
    let texts = [
        "hunter2",
        "(hunter2",
        "/[hunter2/",
        "%hunter2",
        "~hunter2",
        "{hunter2",
        "a: *hunter2",
        "'hunter2",
    ];
    let map = json::decode_implied(r#"{"hunter2": ["x"], "b": "hunter2"}"#).unwrap();
    let secrets = [strings(&texts), vec![map, Value::tuple(strings(&texts))]].concat();
    let others = [
        strings(&["2024-01-01T00:00:00Z", "YQ==", "16"]),
        vec![Value::object([])],
    ]
    .concat();
    let pairs = Vec::from_iter(
        secrets
            .iter()
            .flat_map(|secret| others.iter().map(move |other| (secret, other))),
    );
    let mut refusals = 0;
    for function in names()
        .filter_map(lookup)
        .filter(|function| function.name != "bcrypt")
    {
        let count = function.params.len() + usize::from(function.rest.is_some());
        for (position, (secret, other)) in
            (0..count).flat_map(|at| pairs.iter().map(move |pair| (at, *pair)))
        {
            let mut args = vec![other.clone(); count];
            args[position] = secret.with_marks(Marks::SENSITIVE);
            if let Err(error) = function.call(&Context::default(), args) {
                assert!(
                    !error.message.contains("hunter"),
                    "{}: {error}",
                    function.name
                );
                refusals += 1;
            }
        }
    }
    assert!(refusals > 1000);
}

#[test]
fn impure_functions_wait_for_apply() {
    let planning = Context {
        pure_only: true,
        ..Context::default()
    };
    for (name, args, shape) in [
        (
            "uuid",
            vec![],
            "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
        ),
        ("timestamp", vec![], r"^20\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ$"),
        ("bcrypt", strings(&["secret", "4"]), r"^\$2a\$04\$.{53}$"),
    ] {
        assert_eq!(
            lookup(name).unwrap().call(&planning, args.clone()),
            Ok(Value::unknown(Type::String))
        );
        let result = call(name, args).unwrap();
        assert!(
            call("regex", vec![Value::string(shape), result.clone()]).is_ok(),
            "{name}: {result:?}"
        );
        assert!(name != "bcrypt" || bcrypt::verify("secret", result.as_str().unwrap()).unwrap());
    }
}

#[test]
fn fileset_takes_only_what_is_missing_for_empty() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("file"), "").unwrap();
    // Unlike a folder without permissions, this cannot be read by root either.
    std::os::unix::fs::symlink("unreadable", folder.path().join("unreadable")).unwrap();
    let context = Context {
        base_dir: folder.path().into(),
        ..Context::default()
    };
    let find = |path, pattern| {
        lookup("fileset")
            .unwrap()
            .call(&context, strings(&[path, pattern]))
    };
    for pattern in ["*", "**", "a.txt"] {
        assert_eq!(
            find("missing", pattern),
            Ok(Value::set(Type::String, Vec::new()))
        );
        assert_eq!(
            find("file", pattern),
            Ok(Value::set(Type::String, Vec::new()))
        );
        assert!(
            find("unreadable", pattern)
                .unwrap_err()
                .message
                .contains("cannot be read")
        );
    }
}

#[test]
fn fileset_does_not_follow_a_link_in_circles() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.txt"), "").unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("again")).unwrap();
    let context = Context {
        base_dir: folder.path().into(),
        ..Context::default()
    };
    let found = lookup("fileset")
        .unwrap()
        .call(&context, strings(&[".", "**/*.txt"]));
    assert_eq!(found, Ok(Value::set(Type::String, strings(&["a.txt"]))));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn encoded_text_decodes_to_itself(text in "x[ab \n\t\"#:é😀-]{0,120}") {
        let value = Value::object([(text.as_str().into(), Value::tuple(strings(&[&text])))]);
        for format in ["json", "yaml"] {
            let encoded = call(&format!("{format}encode"), vec![value.clone()]).unwrap();
            prop_assert_eq!(call(&format!("{format}decode"), vec![encoded]), Ok(value.clone()));
        }
    }

    #[test]
    fn odd_text_gives_a_value_or_a_message(text in r#"[\[\]{}()\\%$.,:'"!&*|^+?<>/ \n0-2a-dxpPQé-]{0,10}"#) {
        for (name, other) in [
            ("format", "1"), ("formatdate", "2024-01-01T00:00:00Z"), ("regexall", "a"), ("cidrhost", "1"),
            ("parseint", "36"), ("csvdecode", ""), ("jsondecode", ""), ("yamldecode", ""), ("tonumber", ""),
        ] {
            let args = if other.is_empty() { strings(&[&text]) } else { strings(&[&text, other]) };
            match call(name, args) {
                Ok(value) => prop_assert!(value.is_wholly_known()),
                Err(error) => prop_assert!(!error.message.is_empty()),
            }
        }
    }
}

#[test]
fn every_function_on_files_says_that_it_reads_them() {
    for name in crate::names() {
        let reads_files = crate::lookup(name).unwrap().reads == Some(crate::Reads::Files);
        assert_eq!(reads_files, name.starts_with("file"), "{name}");
    }
}
