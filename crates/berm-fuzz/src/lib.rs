//! Fuzz targets for the parsers that berm has of its own. A target panics if an input breaks a property.
//!
//! The tests replay `seeds/TARGET/` and `finds/TARGET-*`.

use berm_config::{Config, Snapshot};
use berm_diagnostic::{Diagnostics, Source, decode_source};
use berm_state::{State, StateFile};
use berm_value::{Type, json, msgpack};
use sha2::{Digest, Sha256};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 6] = [
    ("hcl", hcl),
    ("json", hcl_json),
    ("state", state),
    ("journal", journal),
    ("plan", plan),
    ("msgpack", msgpack),
];

fn assert_spans_are_text(diagnostics: &Diagnostics) {
    for span in diagnostics
        .iter()
        .filter_map(|diagnostic| diagnostic.span.as_ref())
    {
        assert!(
            span.source
                .text
                .get(span.start as usize..span.end as usize)
                .is_some()
                && span.line() > 0
        );
    }
}

fn load(snapshot: &Snapshot) {
    Config::from_snapshot(snapshot)
        .err()
        .iter()
        .for_each(assert_spans_are_text);
}

/// Parses native syntax, and checks that `fmt` keeps a file valid, and comes to rest.
fn hcl(input: &[u8]) {
    let Ok(source) = decode_source("main.tf", input.to_vec()) else {
        return;
    };
    let (body, diagnostics) = berm_syntax::parse(&source);
    assert_spans_are_text(&diagnostics);
    body.traversals();
    berm_syntax::parse_template(&source)
        .err()
        .iter()
        .for_each(assert_spans_are_text);
    load(&Snapshot::of_file(&source.name, &source.text));
    if let Ok(formatted) = berm_syntax::format(&source) {
        let again = berm_syntax::format(&Source::new("main.tf", formatted.as_str()));
        assert!(again.is_ok(), "fmt made an invalid file: {formatted:?}");
    }
}

fn hcl_json(input: &[u8]) {
    let Ok(source) = decode_source("main.tf.json", input.to_vec()) else {
        return;
    };
    let (body, diagnostics) = berm_syntax::parse_json(&source);
    assert_spans_are_text(&diagnostics);
    body.traversals();
    load(&Snapshot::of_file(&source.name, &source.text));
    if let Ok(value) = json::decode_implied(&source.text) {
        assert_eq!(
            json::decode(
                &json::encode(&value, &Type::Dynamic).unwrap(),
                &Type::Dynamic
            )
            .unwrap(),
            value
        );
    }
}

fn assert_can_be_stored(state: &State) {
    let text = berm_state::encode_state(state).unwrap();
    assert_eq!(
        berm_state::encode_state(&berm_state::decode_state(text.as_bytes()).unwrap()).unwrap(),
        text
    );
}

/// Whatever is read can be written and read again.
fn state(input: &[u8]) {
    berm_state::decode_state(input)
        .iter()
        .for_each(assert_can_be_stored);
}

/// The input is a whole journal, or else lines of JSON that get their lengths and checksums here.
fn journal(input: &[u8]) {
    let frame = |json: &[u8]| {
        [
            format!("{} {:08x} ", json.len(), crc32fast::hash(json)).as_bytes(),
            json,
            b"\n",
        ]
        .concat()
    };
    let content = match input {
        [b'[', ..] => b"berm journal 1\n"
            .iter()
            .copied()
            .chain(input.split(|&byte| byte == b'\n').flat_map(frame))
            .collect(),
        _ => input.to_vec(),
    };
    let file = tempfile::Builder::new()
        .suffix(".journal")
        .tempfile()
        .unwrap();
    std::fs::write(&file, content).unwrap();
    if let Ok(loaded) = berm_state::read(&StateFile::new(file.path().with_extension(""))) {
        loaded.recovery.warnings();
        assert_can_be_stored(&loaded.state);
    }
}

/// The input is read as it is, and again with its checksum put right.
fn plan(input: &[u8]) {
    berm_plan::decode_plan(input).ok();
    let header = b"berm plan 1\n";
    let body = input.get(header.len() + 32..).unwrap_or_default();
    if let Ok(plan) = berm_plan::decode_plan(&[header, &Sha256::digest(body)[..], body].concat()) {
        load(&plan.configuration);
        berm_state::encode_state(&plan.prior_state).ok();
        assert_eq!(
            berm_plan::decode_plan(&berm_plan::encode_plan(&plan).unwrap())
                .unwrap()
                .tally(),
            plan.tally()
        );
    }
}

/// The first line is a type in JSON, and the rest a value of it.
fn msgpack(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let ty = parts
        .next()
        .and_then(|text| json::decode_type(str::from_utf8(text).ok()?).ok())
        .unwrap_or(Type::Dynamic);
    if let Ok(value) = msgpack::decode(parts.next().unwrap_or_default(), &ty) {
        json::encode(&value.unknown_as_null(), &ty).ok();
        let again = msgpack::decode(&msgpack::encode(&value, &ty).unwrap(), &ty).unwrap();
        assert!(
            again == value.as_sent() || !value.is_wholly_known(),
            "{again:?} was {value:?}"
        );
    }
}

#[test]
fn every_seed_and_every_find_passes() {
    let files = |folder: String| {
        std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    for (name, target) in TARGETS {
        let is_own = |path: &std::path::PathBuf| {
            path.starts_with("seeds") || path.to_string_lossy().contains(name)
        };
        let inputs: Vec<_> = files(format!("seeds/{name}"))
            .chain(files("finds".into()))
            .filter(is_own)
            .collect();
        assert!(!inputs.is_empty(), "{name} has no seed");
        for path in inputs {
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
