use berm_diagnostic::{Diagnostics, Source};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::*;

fn native(text: &str) -> (Body, Diagnostics) {
    parse(&Source::new("main.tf", text))
}

fn json(text: &str) -> Body {
    let (body, diagnostics) = parse_json(&Source::new("main.tf.json", text));
    assert_eq!(diagnostics, Diagnostics::new());
    body
}

fn variables(body: &Body) -> Vec<String> {
    body.traversals().iter().map(Traversal::to_string).collect()
}

#[test]
fn errors_name_their_cause_and_line() {
    for (text, summary, line) in [
        ("a = 1\nb = \"x\n", "Unterminated string", 2),
        ("a = <<E\nx\n", "Unterminated template string", 1),
        ("a = 1\n/* x", "Unterminated comment", 2),
        ("a = 1\na = 2\n", "Attribute redefined", 2),
        ("\nb {\n  c {\n}\n", "Unclosed configuration block", 2),
        (
            "b { x = 1, y = 2 }\n",
            "Invalid single-argument block definition",
            1,
        ),
        ("b \"${x}\" {}\n", "Invalid string literal", 1),
        ("a = 'x'\n", "Invalid character", 1),
        ("a = 1 +\n", "Invalid expression", 1),
        ("a = b.0.1\n", "Invalid legacy index syntax", 1),
        ("a = \"\\q\"\n", "Invalid escape sequence", 1),
        ("a = \"%{ if x }\"\n", "Unexpected end of template", 1),
        ("}\n", "Argument or block definition required", 1),
    ] {
        let found: Vec<_> = native(text)
            .1
            .into_iter()
            .map(|d| (d.summary, d.span.unwrap().line()))
            .collect();
        assert_eq!(found, [(summary.to_owned(), line)], "{text}");
    }
}

#[test]
fn an_error_costs_one_item() {
    let (body, diagnostics) = native("a = [1 2,\n 3]\nb {\n  c = )\n  d = var.d\n}\ne = var.e\n");
    assert_eq!(diagnostics.len(), 2);
    assert_eq!(variables(&body), ["var.e", "var.d"]);
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    for text in [
        "\u{feff}é = var.a # c\r\nb {\r\n\tc = var.b\r\n}",
        "é = var.a\nb { c = <<E\n${var.b}\nE\n}",
    ] {
        assert_eq!(
            variables(&native(&text.replace("b { c", "b {\n c")).0),
            ["var.a", "var.b"]
        );
    }
    assert_eq!(native("a = <<E\r\nx\r\nE").1, Diagnostics::new());
    assert!(native("# c\ra = 1\r").1.has_errors());
}

#[test]
fn only_free_variables_are_reported() {
    let (body, _) = native(
        r#"
        a = [for k, v in var.m : { k = v.x, (local.k) = k } if v.on][0]
        b = aws_vpc.a[0]["x"][count.index].id
        dynamic "rule" {
          for_each = rule.outer
          iterator = it
          content { port = "${it.value}%{ for p in var.ports }${p}%{ endfor }" }
        }
        "#,
    );
    assert_eq!(
        variables(&body),
        [
            "var.m",
            "local.k",
            "aws_vpc.a[0][\"x\"]",
            "count.index",
            "rule.outer",
            "var.ports"
        ]
    );
    let body = json(
        r#"{"//": "${no}", "dynamic": {"r": {"for_each": "${var.r}", "content": {"${var.k}": "${r.key}"}}}}"#,
    );
    assert_eq!(variables(&body), ["var.r", "var.k"]);
}

#[test]
fn json_is_read_through_a_shape() {
    let body = json(r#"{"resource": {"t": [{"a": {}}, {"b": [{"n": -1e2}, {}]}]}, "locls": null}"#);
    let (content, diagnostics) = body.content(&Shape::new(&[], &[("resource", 2), ("locals", 0)]));
    assert_eq!(
        content
            .blocks
            .iter()
            .map(|block| block.labels.join("."))
            .collect::<Vec<_>>(),
        ["t.a", "t.b", "t.b"]
    );
    assert_eq!(
        diagnostics[0].hint.as_deref(),
        Some("did you mean \"locals\"?")
    );
    for text in [
        "{\"a\": 1,}",
        "[1]",
        "{\"a\": 01}",
        "{\"a\": \"\\q\"}",
        "{} {}",
        "",
    ] {
        assert!(parse_json(&Source::new("x", text)).1.has_errors(), "{text}");
    }
}

#[test]
fn an_override_replaces_arguments_and_whole_block_types() {
    let base =
        native("a = var.a\nb = var.b\ndynamic \"x\" {\n for_each = var.x\n}\ny { v = var.y }\n").0;
    let body = base.overridden_by(json(r#"{"a": "${var.new}", "x": {}}"#));
    assert_eq!(variables(&body), ["var.b", "var.y", "var.new"]);
    let (content, rest, _) = body.partial(&Shape::new(&["a"], &[("x", 0), ("dynamic", 1)]));
    assert_eq!(
        content
            .blocks
            .iter()
            .map(|block| &*block.kind)
            .collect::<Vec<_>>(),
        ["x"]
    );
    assert_eq!(variables(&rest), ["var.b", "var.y"]);
}

#[test]
fn nesting_is_limited_but_chains_are_not() {
    let check = || {
        for (open, close) in [
            ("[", "]"),
            ("{ a = ", " }"),
            ("\"a${", "}\""),
            ("!", ""),
            ("f(", ")"),
            ("x ? 1 : ", ""),
        ] {
            let nest = |depth: usize| {
                native(&format!(
                    "a = {}1{}",
                    open.repeat(depth),
                    close.repeat(depth)
                ))
                .1
            };
            assert_eq!(nest(MAX_NESTING), Diagnostics::new());
            assert_eq!(
                nest(MAX_NESTING + 1)
                    .iter()
                    .map(|d| &*d.summary)
                    .collect::<Vec<_>>(),
                ["Nesting too deep"]
            );
        }
        assert!(
            parse_json(&Source::new("x", "[".repeat(100_000))).1[0]
                .summary
                .contains("too deep")
        );
        assert_eq!(
            native(&format!("a = 1{}", " + 1".repeat(20_000))).1,
            Diagnostics::new()
        );
    };
    std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_quoted_string_reads_back(text in "[a$%{}~\"\\\\\n\r\t\u{1}é]{0,12}") {
        let expr = parse_expression(&Source::new("x", quote(&text))).unwrap();
        prop_assert_eq!(expr.as_string(), Some(&*text));
    }

    #[test]
    fn every_error_points_into_the_text(text in r#"([aé1.=,:?*~\\"'{}()\[\]\n\r ]|\$\{|%\{|<<-?E\n|\nE\n|for |/\*){0,24}"#) {
        let source = Source::new("x", text.clone());
        for error in parse(&source).1.into_iter().chain(parse_json(&source).1) {
            let span = error.span.unwrap();
            prop_assert!(text.get(span.start as usize..span.end as usize).is_some());
        }
    }
}

/// The answers are those of `terraform fmt`.
#[test]
fn formatting() {
    for (text, want) in [
        (
            "a=1 # x\nbbb   = [1,2] // y\n\nc={d=-1}\n",
            "a   = 1      # x\nbbb = [1, 2] // y\n\nc = { d = -1 }\n",
        ),
        (
            "b x {\nlong=[{\na=1\n}]\ns=\"${ x }\"\n}\n",
            "b \"x\" {\n  long = [{\n    a = 1\n  }]\n  s = x\n}\n",
        ),
        (
            "variable \"v\" {\r\n\ttype=\"list\"\r\n}",
            "variable \"v\" {\r\n  type = list(string)\r\n}",
        ),
        (
            "a=<<E\n ${ a+b }\n E\nbb=\"${f(\n1)}\"\n",
            "a = <<E\n ${a + b}\n E\nbb = (f(\n1))\n",
        ),
        (
            "a=[for k,v in[1]:-v if!v]\nb=\"${a}${b}\"\n",
            "a = [for k, v in [1] : -v if !v]\nb = \"${a}${b}\"\n",
        ),
    ] {
        assert_eq!(format(&Source::new("x", text)).unwrap(), want);
        assert_eq!(format(&Source::new("x", want)).unwrap(), want);
    }
    assert!(format(&Source::new("x", "a = ")).is_err());
}
