use berm_diagnostic::{Diagnostic, Diagnostics, Source, Span};
use berm_functions::Context;
use berm_syntax::{Body, Expr, parse, parse_expression, parse_json};
use berm_value::schema::{Attribute, Block, NestedBlock, Nesting};
use berm_value::{Marks, Path, Step, Type, Value};

use crate::*;

struct Samples(Context);

impl Scope for Samples {
    fn resolve(&self, root: &str, _: &[Step], span: &Span) -> Result<(Value, usize), Diagnostic> {
        match root {
            "later" => Ok((Value::unknown(Type::list(Type::String)), 0)),
            "secret" => Ok((Value::string("hunter2").with_marks(Marks::SENSITIVE), 0)),
            _ => Err(Diagnostic::error("Undeclared", "").at(span)),
        }
    }

    fn functions(&self) -> &Context {
        &self.0
    }
}

fn expr(text: &str) -> Expr {
    parse_expression(&Source::new("test", text)).unwrap()
}

fn body(text: &str) -> Body {
    let (body, diagnostics) = if text.starts_with('{') {
        parse_json
    } else {
        parse
    }(&Source::new("test", text));
    diagnostics.into_result(body).unwrap()
}

/// The value, or the summary of the first error.
fn shown(result: Result<Value, Diagnostics>) -> String {
    result.map_or_else(
        |errors| errors[0].summary.clone(),
        |value| format!("{value:?}"),
    )
}

fn schema() -> Block {
    let port = Block::of([("port", Attribute::required(Type::Number))]);
    let routes = Attribute::optional(Type::list(Type::object([
        ("to".into(), Type::String),
        ("via".into(), Type::String),
    ])));
    let rule = NestedBlock {
        nesting: Nesting::List,
        block: port,
        min_items: 0,
        max_items: 2,
    };
    Block {
        blocks: [("rule".into(), rule)].into(),
        ..Block::of([("route", routes)])
    }
}

#[test]
fn expressions() {
    for (text, want) in [
        ("1 + 2 * 3 - -1", "8"),
        ("true ? 1 : \"x${[][0]}\"", "\"1\""),
        ("[][0] && false", "false"),
        ("true && [][0]", "Invalid index"),
        ("try({}.a, [][0], 3)", "3"),
        ("try(nothing, 1)", "Undeclared"),
        (
            "{ for s in [\"ab\", \"ac\"] : substr(s, 0, 1) => s... }",
            r#"{"a": ["ab", "ac"]}"#,
        ),
        ("[{ a = [1, 2] }][*].a[1]", "[2]"),
        ("later[*]", "unknown(list(string))"),
        ("\"id-${later[0]}\" == \"other\"", "false"),
        ("(later[0] == \"\" ? 1 : 2) > 0", "true"),
        ("true ? \"a\" : secret", "(sensitive value)"),
        (
            "<<-E\n  a\n    %{ for x in [1, 2] ~}${x}%{ endfor }\n  E\n",
            r#""a\n  12\n""#,
        ),
        (
            "[for t in [\"$${x}!\"] : templatestring(t, { x = 1 })]",
            r#"["1!"]"#,
        ),
        ("max([1, 5]...)", "5"),
    ] {
        assert_eq!(
            shown(evaluate(&expr(text), &Samples(Context::default()))),
            want,
            "{text}"
        );
    }
}

#[test]
fn errors_keep_secrets() {
    for text in [
        "{ for s in [secret, secret] : s => 1 }",
        "{ a = 1 }[secret]",
        "[for s in sensitive([\"hunter2\"]) : { a = 1 }[s]]",
        "sensitive({ hunter2 = 1 }).hunter3",
        "true ? sensitive({ hunter2 = 1, a = [] }) : {}",
        "secret + 1",
    ] {
        let errors = evaluate(&expr(text), &Samples(Context::default())).unwrap_err();
        assert!(
            !format!("{errors:?}").contains("hunter2"),
            "{text}: {errors}"
        );
    }
}

#[test]
fn bodies() {
    let dynamic = |each: &str| {
        format!("dynamic \"rule\" {{\n for_each = {each}\n content {{ port = rule.value }}\n}}\n")
    };
    for (text, want) in [
        (
            "rule { port = \"1\" }\n".to_owned() + &dynamic("[2]"),
            r#"list[{"port": 1}, {"port": 2}]"#,
        ),
        (dynamic("later"), "unknown(list(object({port=number})))"),
        (
            dynamic("sensitive([1])"),
            r#"list[{"port":(sensitive value)}]"#,
        ),
        (dynamic("[1, 2, 3]"), "Too many rule blocks"),
        (dynamic("null"), "Invalid dynamic for_each value"),
        ("rule {}".to_owned(), "Missing required argument"),
        (
            "rule { port = [] }".to_owned(),
            "Incorrect attribute value type",
        ),
        ("rule = []".to_owned(), "Unsupported argument"),
        (
            r#"{"dynamic": {"rule": {"for_each": [7], "content": {"port": "${rule.value}"}}}}"#
                .to_owned(),
            r#"list[{"port": 7}]"#,
        ),
    ] {
        let decoded = decode(&body(&text), &schema(), &Samples(Context::default()));
        let got = shown(decoded.map(|value| value.get("rule").unwrap().clone()));
        assert_eq!(got.replace(' ', ""), want.replace(' ', ""), "{text}");
    }
}

#[test]
fn a_list_of_objects_may_be_written_as_blocks() {
    let decoded =
        |text: &str| decode(&body(text), &schema(), &Samples(Context::default())).unwrap();
    assert_eq!(
        decoded("route { to = \"a\" }"),
        decoded("route = [{ to = \"a\", via = null }]")
    );
}

#[test]
fn a_path_leads_to_its_line() {
    let body = body("rule { port = 1 }\nrule {\n port = 2\n}\nroute = [\n{},\n{ to = 1 }]");
    let line = |a: &str, at: i64, b: &str| {
        let path = Path(vec![
            Step::Attr(a.into()),
            Step::Index(Value::number(at)),
            Step::Attr(b.into()),
        ]);
        locate(&body, &path).map(|span| span.line())
    };
    assert_eq!(
        [
            line("rule", 1, "port"),
            line("route", 1, "to"),
            line("other", 0, "x")
        ],
        [Some(3), Some(7), None]
    );
}

#[test]
fn defaults_apply_at_every_level() {
    let constraint = Constraint::parse(&expr(
        "map(object({ o = optional(object({ n = optional(number, 1) }), {}) }))",
    ));
    let value = constraint
        .unwrap()
        .apply(&constant(&expr("{ a = {}, b = { o = { n = \"2\" } } }")).unwrap());
    assert_eq!(
        format!("{:?}", value.unwrap()),
        r#"map{"a": {"o": {"n": 1}}, "b": {"o": {"n": 2}}}"#
    );
    assert!(Constraint::parse(&expr("list(optional(string))")).is_err());
}

/// Refuses every impure call.
struct Refusing(Samples);

impl Scope for Refusing {
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic> {
        self.0.resolve(root, steps, span)
    }

    fn functions(&self) -> &Context {
        self.0.functions()
    }

    fn check_call(&self, _: &ImpureCall) -> Result<(), Diagnostic> {
        Err(Diagnostic::error("Refused", ""))
    }
}

#[test]
fn a_refused_call_fails_wherever_it_decides_the_value() {
    let scope = Refusing(Samples(Context::default()));
    for (text, want) in [
        ("fileexists(\"missing\")", "Refused"),
        ("try(fileexists(\"missing\"), 1)", "Refused"),
        ("can(file(\"missing\"))", "Refused"),
        ("true ? true : fileexists(\"missing\")", "true"),
        ("file(\"missing\")", "Invalid function argument"),
        ("length([1])", "1"),
    ] {
        assert_eq!(shown(evaluate(&expr(text), &scope)), want, "{text}");
    }
}

#[test]
fn the_scope_hears_of_no_call_in_a_write_only_argument() {
    let scope = Refusing(Samples(Context::default()));
    let hidden = Attribute {
        write_only: true,
        ..Attribute::optional(Type::Bool)
    };
    let schema = Block::of([
        ("hidden", hidden),
        ("shown", Attribute::optional(Type::Bool)),
    ]);
    assert!(decode(&body("hidden = fileexists(\"missing\")"), &schema, &scope).is_ok());
    let both = body("hidden = true\nshown = fileexists(\"missing\")");
    assert_eq!(shown(decode(&both, &schema, &scope)), "Refused");
}

#[test]
fn a_repeated_splat_follows_its_source_and_its_steps() {
    let scope = Samples(Context::default());
    let list = |item: &str| format!("[for i in range(20) : {{ a = {item}, b = [i, -i] }}]");
    let lists = format!(
        "[{}, {}, {}]",
        list("\"hunter2\""),
        list("secret"),
        list("i")
    );
    for (splat, steps) in [
        ("l[*].a", "x.a"),
        ("l[*].b[0]", "x.b[0]"),
        ("l[*].b[n]", "x.b[n]"),
    ] {
        let each = |inner: &str| {
            format!("[for l in {lists} : [for n in [0, 1] : [{inner}, (l[*].b[1])[3]]]]")
        };
        let want = evaluate(&expr(&each(&format!("[for x in l : {steps}]"))), &scope).unwrap();
        let got = evaluate(&expr(&each(splat)), &scope).unwrap();
        assert_eq!(got, want, "{splat}");
        assert_eq!(
            got.marked_paths(Marks::SENSITIVE),
            want.marked_paths(Marks::SENSITIVE),
            "{splat}"
        );
    }
    let twice = format!(
        "[for l in [{}] : [can(l[*].missing), can(l[*].missing)]]",
        list("i")
    );
    assert_eq!(shown(evaluate(&expr(&twice), &scope)), "[[false, false]]");
}

/// Is interrupted at the thousandth step of a loop.
struct Impatient(Samples, std::cell::Cell<usize>);

impl Scope for Impatient {
    fn resolve(
        &self,
        root: &str,
        steps: &[Step],
        span: &Span,
    ) -> Result<(Value, usize), Diagnostic> {
        self.0.resolve(root, steps, span)
    }

    fn functions(&self) -> &Context {
        self.0.functions()
    }

    fn is_interrupted(&self) -> bool {
        self.1.replace(self.1.get() + 1) >= 1000
    }
}

#[test]
fn a_long_evaluation_stops_at_an_interrupt() {
    let scope = Impatient(Samples(Context::default()), 0.into());
    let text = "try([for a in range(999) : length([for b in range(999) : length([for c in range(999) : c])])], 1)";
    assert_eq!(shown(evaluate(&expr(text), &scope)), "Interrupted");
    assert!(scope.1.get() < 1010);
}
