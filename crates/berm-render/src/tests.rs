use std::collections::BTreeMap;
use std::time::Duration;

use berm_address::{ProviderConfig, ProviderSource};
use berm_config::Config;
use berm_diagnostic::{Diagnostic, Source, Span};
use berm_functions::Context;
use berm_lang::Scope;
use berm_plan::{
    Action, Change, Event, Importing, Operation, OutputChange, Plan, PlanMode, Reason,
};
use berm_provider::Catalog;
use berm_state::{Attributes, Object, Output, Slot, State};
use berm_syntax::parse_expression;
use berm_value::schema::{Attribute, Block, NestedBlock, NestedObject, Nesting};
use berm_value::{Marks, Path, Step, Type, Value};
use insta::assert_snapshot;

use crate::diff::{Diff, Pair, write_diff};

use crate::json::plan::PlanJson;
use crate::json::write::pretty;
use crate::*;

/// Every variable is an unknown string.
struct Unknowns(Context);

impl Scope for Unknowns {
    fn resolve(&self, _: &str, _: &[Step], _: &Span) -> Result<(Value, usize), Diagnostic> {
        Ok((Value::unknown(Type::String), 0))
    }

    fn functions(&self) -> &Context {
        &self.0
    }
}

fn value(text: &str) -> Value {
    berm_lang::evaluate(
        &parse_expression(&Source::new("test", text)).unwrap(),
        &Unknowns(Context::default()),
    )
    .unwrap()
}

fn schemas() -> ProviderSchemas {
    let source = ProviderSource::builtin();
    let fetch = async {
        Catalog::new(BTreeMap::new())
            .unwrap()
            .schemas(&source)
            .await
            .unwrap()
    };
    [(
        source.clone(),
        tokio::runtime::Runtime::new().unwrap().block_on(fetch),
    )]
    .into()
}

fn provider() -> ProviderConfig {
    "provider[\"terraform.io/builtin/terraform\"]"
        .parse()
        .unwrap()
}

fn slot(address: &str) -> Slot {
    Slot::current(address.parse().unwrap())
}

fn change(address: &str, action: Action, before: &str, after: &str) -> Change {
    let schema = crate::schemas::resource_schema(
        &schemas(),
        &provider().source,
        &slot(address).address.resource.name,
    );
    let object = |text: &str| schema.as_ref().unwrap().block.coerce(&value(text)).unwrap();
    Change::new(
        slot(address),
        provider(),
        action,
        object(before),
        object(after),
    )
}

fn state() -> State {
    let attributes = r#"{"id":"1","input":{"value":{"key":"hunter2"},"type":["map","string"]}}"#;
    let sensitive_paths = vec![Path(vec![
        Step::Attr("input".into()),
        Step::Index(Value::string("key")),
    ])];
    let object = Object {
        attributes: Attributes::Json(attributes.into()),
        sensitive_paths,
        ..Object::default()
    };
    let mut state = State::default();
    state.set_object(
        &slot("module.m[0].terraform_data.a").address,
        None,
        &provider(),
        Object {
            tainted: true,
            ..object
        },
    );
    let shown = value(r#"{ a = toset([1]), b = "x\ny", c = tostring(null), d = tomap({}) }"#);
    state.outputs.insert(
        "shown".into(),
        Output {
            value: shown,
            sensitive: false,
            hidden: false,
        },
    );
    state.outputs.insert(
        "hidden".into(),
        Output {
            value: Value::string("hunter2"),
            sensitive: true,
            hidden: false,
        },
    );
    state
}

fn plan() -> Plan {
    let changes = vec![
        change(
            "terraform_data.a",
            Action::Create,
            "null",
            r#"{ id = later, input = [sensitive("hunter2"), 1.5] }"#,
        ),
        Change {
            reason: Some(Reason::DeleteBecauseCountIndex),
            ..change(
                "terraform_data.b[1]",
                Action::Delete,
                r#"{ id = "b" }"#,
                "null",
            )
        },
        Change {
            reason: Some(Reason::ReplaceBecauseCannotUpdate),
            replace_paths: vec![Path(vec![Step::Attr("triggers_replace".into())])],
            moved_from: Some(slot("terraform_data.old").address),
            ..change(
                "terraform_data.c",
                Action::CreateThenDelete,
                r#"{ id = "c", triggers_replace = 1 }"#,
                "{ id = later, triggers_replace = 2 }",
            )
        },
        change(
            "terraform_data.d",
            Action::Forget,
            r#"{ id = "d", input = 1 }"#,
            "null",
        ),
        Change {
            importing: Some(Importing::Id("e".into())),
            ..change(
                "terraform_data.e",
                Action::NoOp,
                r#"{ id = "e", input = 1 }"#,
                r#"{ id = "e", input = 1 }"#,
            )
        },
    ];
    let drift = change(
        "terraform_data.f",
        Action::Update,
        "{ input = 1, output = 1 }",
        "{ input = 2, output = 2 }",
    );
    let output = OutputChange {
        action: Action::Update,
        before: value("[1]"),
        after: value("[later]"),
        sensitive: false,
        hidden: false,
    };
    Plan {
        changes,
        relevant_attributes: vec![(
            drift.address.clone(),
            Path(vec![Step::Attr("output".into())]),
        )],
        drift: vec![drift],
        outputs: [("o".into(), output)].into(),
        prior_state: state(),
        ..Plan::default()
    }
}

#[test]
fn no_identity_comes_before_a_forgetting_or_the_replacement_of_a_tainted_object() {
    let tainted = "module.m[0].terraform_data.a";
    for (address, action, reason, has_identity) in [
        (
            tainted,
            Action::DeleteThenCreate,
            Some(Reason::ReplaceBecauseTainted),
            false,
        ),
        (
            tainted,
            Action::CreateThenDelete,
            Some(Reason::ReplaceByTriggers),
            false,
        ),
        (tainted, Action::Delete, None, true),
        ("terraform_data.b", Action::Forget, None, false),
        (
            "terraform_data.b",
            Action::DeleteThenCreate,
            Some(Reason::ReplaceByTriggers),
            true,
        ),
    ] {
        let plan = Plan {
            changes: vec![Change {
                reason,
                before_identity: Some(value(r#"{ id = "1" }"#)),
                ..change(address, action, r#"{ id = "1" }"#, "null")
            }],
            prior_state: state(),
            ..Plan::default()
        };
        let json = plan_json(&plan, &Config::default(), &schemas()).unwrap();
        assert_eq!(json.contains("before_identity"), has_identity, "{json}");
    }
}

#[test]
fn a_plan_as_text() {
    assert_snapshot!(unstyled(&plan_text(&plan(), &schemas()).unwrap()));
    let nothing = |mode| {
        unstyled(
            &plan_text(
                &Plan {
                    mode,
                    ..Plan::default()
                },
                &schemas(),
            )
            .unwrap(),
        )
    };
    assert_eq!(
        nothing(PlanMode::Normal),
        "\nNo changes. Your infrastructure matches the configuration.\n"
    );
    assert_eq!(
        nothing(PlanMode::Destroy),
        "\nNo changes. No objects need to be destroyed.\n"
    );
}

#[test]
fn a_plan_as_json() {
    let text = r#"
        variable "v" { default = [1] }
        resource "terraform_data" "b" {
          count = 1
          input = var.v[0]
        }
        output "o" { value = terraform_data.b[0].id }
    "#;
    let snapshot = serde_json::json!({
        "locations": {"": {"folder": ".", "source": "", "version": null}},
        "folders": {".": [["main.tf", text]]},
    });
    let config = Config::from_snapshot(&serde_json::from_value(snapshot).unwrap()).unwrap();
    assert_snapshot!(pretty(
        &PlanJson::new(&plan(), &config, &schemas()).unwrap()
    ));
}

#[test]
fn an_identity_that_cannot_be_read_is_an_error() {
    let mut state = state();
    let address = slot("module.m[0].terraform_data.a").address;
    let object = Object {
        identity: Some(r#"{"id":1e9999999999}"#.to_owned()),
        ..Object::clone(state.current(&address).unwrap())
    };
    state.set_object(&address, None, &provider(), object);
    let error = state_json(&state, &schemas()).unwrap_err();
    assert_eq!(error.summary, "Invalid stored identity");
}

#[test]
fn a_state_as_text() {
    assert_snapshot!(
        state_text(&state(), &schemas()).unwrap() + "\n" + &outputs_text(&state().outputs)
    );
    assert_eq!(
        state_text(&state(), &ProviderSchemas::new())
            .unwrap_err()
            .summary,
        "Missing schema"
    );
}

#[test]
fn values_without_a_schema() {
    let cases = [
        ("[1, 2, 3, 4, 5, 6]", "[1, 2, 3, 5, 6]"),
        (
            r#"[{ id = 1, a = 1, b = 1 }]"#,
            r#"[{ id = 1, a = 2, b = 1 }, "x"]"#,
        ),
        (r#""a\nb\nc\n""#, r#""a\nc\n""#),
        (
            r#"jsonencode({ a = [1], b = 1 })"#,
            r#"jsonencode({ a = [2], b = 1 })"#,
        ),
        (r#""[1]""#, r#""[ 1 ]""#),
        (r#"{ "a b" = 1, c = null }"#, r#"{ "a b" = [], c = later }"#),
        (
            r#"{ a = "hunter2", b = sensitive("hunter2") }"#,
            r#"{ a = sensitive("hunter2"), b = "hunter2" }"#,
        ),
    ];
    let shown = |(old, new)| {
        write_diff(
            &Diff::of_value(Pair::new(&value(old), &value(new)), &Type::Dynamic),
            false,
        )
        .to_string()
    };
    assert_snapshot!(unstyled(&cases.map(shown).join("\n")));
}

#[test]
fn blocks_and_typed_attributes() {
    let port = || {
        Block::of([
            ("port", Attribute::optional(Type::Number)),
            ("note", Attribute::optional(Type::String)),
        ])
    };
    let blocks = |nesting| NestedBlock {
        nesting,
        block: port(),
        ..NestedBlock::default()
    };
    let nested = NestedObject {
        nesting: Nesting::Map,
        attributes: port(),
    };
    let schema = Block {
        blocks: [
            ("rule".into(), blocks(Nesting::Set)),
            ("step".into(), blocks(Nesting::List)),
        ]
        .into(),
        ..Block::of([
            ("tags", Attribute::optional(Type::map(Type::String))),
            ("zones", Attribute::optional(Type::set(Type::String))),
            (
                "token",
                Attribute {
                    write_only: true,
                    ..Attribute::optional(Type::String)
                },
            ),
            (
                "routes",
                Attribute {
                    nested: Some(nested.clone()),
                    ..Attribute::optional(nested.ty())
                },
            ),
        ])
    };
    let [old, new] = [1, 2].map(|n| {
        let text = format!(
            r#"{{ tags = {{ a = "same", k{n} = "v" }}, zones = ["a", "z{n}"], routes = {{ r = {{ port = {n}, note = "n" }} }},
               rule = [{{ port = 22 }}, {{ port = {n} }}], step = [{{ port = {n}, note = "n" }}] }}"#
        );
        schema.coerce(&value(&text)).unwrap()
    });
    let secret = new.mark_paths(&[Path(vec![Step::Attr("step".into())])], Marks::SENSITIVE);
    let null = Value::null(schema.ty());
    let forcing = [Path(vec![Step::Attr("rule".into())])];
    let pairs = [
        Pair::new(&old, &new).forced_by(&forcing),
        Pair::new(&null, &secret),
        Pair::new(&old, &null),
    ];
    assert_snapshot!(unstyled(
        &pairs
            .map(|pair| write_diff(&Diff::of_block(pair, &schema), false).to_string())
            .join("\n")
    ));
}

#[test]
fn a_nested_object_that_becomes_unknown_is_not_drawn_as_null() {
    let cases = [
        (
            Nesting::Single,
            "{ x = 1 }",
            "{ ~ x = 1 -> (known after apply) }",
        ),
        (Nesting::List, "[{ x = 1 }]", "[ - { - x = 1 }, ]"),
        (
            Nesting::Map,
            "{ k = { x = 1 } }",
            r#"{ - "k" = { - x = 1 }, }"#,
        ),
    ];
    for (nesting, before, expected) in cases {
        let nested = NestedObject {
            nesting,
            attributes: Block::of([("x", Attribute::optional(Type::Number))]),
        };
        let schema = Block::of([(
            "a",
            Attribute {
                nested: Some(nested.clone()),
                ..Attribute::optional(nested.ty())
            },
        )]);
        let old = schema
            .coerce(&value(&format!("{{ a = {before} }}")))
            .unwrap();
        let new = Value::object([("a".into(), Value::unknown(nested.ty()))]);
        let text = unstyled(
            &write_diff(&Diff::of_block(Pair::new(&old, &new), &schema), false).to_string(),
        );
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(
            words,
            format!("{{ ~ a = {expected} -> (known after apply) }}")
        );
    }
}

#[test]
fn one_edited_rule_among_many_is_one_edit() {
    let fields = [
        ("port", Type::Number),
        ("cidr", Type::String),
        ("protocol", Type::String),
        ("note", Type::String),
    ];
    let block = Block::of(fields.map(|(name, ty)| (name, Attribute::optional(ty))));
    let rules = NestedBlock {
        nesting: Nesting::Set,
        block,
        ..NestedBlock::default()
    };
    let schema = Block {
        blocks: [("rule".into(), rules)].into(),
        ..Block::default()
    };
    let group = |count: usize, note: &str, edit: &str| {
        let rule = format!(
            r#"{{ port = n, cidr = n == 7 ? "{edit}" : "net${{n}}", protocol = "tcp", note = {note} }}"#
        );
        schema
            .coerce(&value(&format!(
                "{{ rule = [for n in range({count}) : {rule}] }}"
            )))
            .unwrap()
    };
    let shown = |old, new| {
        unstyled(&write_diff(&Diff::of_block(Pair::new(&old, &new), &schema), false).to_string())
    };
    for count in [40, 1000] {
        let text = shown(group(count, "\"\"", "a"), group(count, "null", "b"));
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let edit = r#"~ rule { ~ cidr = "a" -> "b" port = 7 protocol = "tcp" # (1 unchanged attribute hidden) }"#;
        assert_eq!(
            words,
            format!("{{ {edit} # ({} unchanged blocks hidden) }}", count - 1)
        );
    }
    let [old, new] = ["port = 1, cidr = \"a\"", "port = 2, cidr = \"b\""].map(|rule| {
        schema
            .coerce(&value(&format!("{{ rule = [{{ {rule} }}] }}")))
            .unwrap()
    });
    let unrelated = shown(old, new);
    assert!(
        unrelated.contains("- rule {") && unrelated.contains("+ rule {"),
        "{unrelated}"
    );
}

#[test]
fn a_plan_that_only_defers_is_not_called_unchanged() {
    let block = slot("module.m.terraform_data.a").address.config();
    let deferred = vec![berm_plan::Deferred::new(
        block,
        berm_plan::Deferral::ProviderConfigUnknown,
    )];
    let plan = Plan {
        deferred,
        ..Plan::default()
    };
    let schemas = schemas();
    let review = Review::new(&plan, &schemas, None);
    for text in [
        crate::review_text(&review).unwrap(),
        crate::review_html(&review).unwrap(),
        crate::review_markdown(&review).unwrap(),
        Stream::default().plan(&plan),
    ] {
        assert!(
            text.contains("module.m.terraform_data.a")
                && text.contains("its provider is not yet known"),
            "{text}"
        );
        assert!(
            text.contains("0 to add") && !text.contains("No changes"),
            "{text}"
        );
    }
}

#[test]
fn long_operations_are_mentioned_every_ten_seconds() {
    let slot = slot("a_b.c");
    let operation = Operation::Update;
    let at = Duration::from_secs;
    let id = Some(("id".into(), "x".to_owned()));
    let mut progress = Progress::default();
    let mut lines = progress.event(
        &Event::Started {
            slot: slot.clone(),
            operation,
            id: id.clone(),
        },
        at(5),
    );
    lines.extend([14, 15, 16, 70].map(|now| progress.tick(at(now))));
    lines += &progress.event(
        &Event::Finished {
            slot,
            operation,
            id,
            elapsed: at(66),
        },
        at(71),
    );
    lines += &progress.tick(at(200));
    let want = [
        "a_b.c: Modifying... [id=x]",
        "a_b.c: Still modifying... [id=x, 00m10s elapsed]",
        "a_b.c: Still modifying... [id=x, 01m05s elapsed]",
        "a_b.c: Modifications complete after 1m6s [id=x]",
    ];
    assert_eq!(unstyled(&lines).lines().collect::<Vec<_>>(), want);
}

#[test]
fn the_stream_holds_no_sensitive_value() {
    let stream = Stream::default();
    let lines = stream.plan(&plan()) + &stream.outputs(&state().outputs);
    assert!(!lines.contains("hunter2"));
    let message = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["@message"].to_string() + "\n"
    };
    assert_snapshot!(lines.lines().map(message).collect::<String>());
}

#[test]
fn diagnostics_show_their_line() {
    let source = Source::new("main.tf", "a = 1\r\né = var.nmae\r\n");
    let span = |start, end| Span {
        source: source.clone(),
        start,
        end,
    };
    let diagnostics = [
        Diagnostic::error("Unknown variable", "There is none.")
            .at(&span(12, 20))
            .hint("try var.name")
            .address("a_b.c"),
        Diagnostic::warning("Old", "It is old.").at(&span(0, 1)),
        Diagnostic::warning("Old", "It is old too.").at(&span(7, 9)),
        Diagnostic::error("At the end", "").at(&span(22, 22)),
    ];
    assert_snapshot!(
        unstyled(&diagnostics_text(&diagnostics)) + &validation_json(&diagnostics[..1])
    );
}

fn unstyled(styled: &str) -> String {
    let mut parts = styled.split('\x1b');
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |plain, part| plain + part.split_once('m').unwrap().1)
}
