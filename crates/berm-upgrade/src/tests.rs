use crate::{explain, upgrade};
use berm_diagnostic::{Diagnostic, Source, Span};

const DECLARATIONS: &str = r#"
variable "text" {}
variable "flag" { default = true }
variable "many" { default = ["a"] }
locals { both = concat(var.many, var.many) }
resource "aws_subnet" "all" { count = 2 }
resource "aws_vpc" "one" {}
data "terraform_remote_state" "net" {}
"#;

/// Old and new arguments of an `aws_instance`. White space does not count.
const BODIES: &[(&str, &str)] = &[
    (r#"a = "${var.text}""#, "a = var.text"),
    (
        r#"a = "x-${lower("${var.text}")}""#,
        r#"a = "x-${lower(var.text)}""#,
    ),
    (r#"a = "${2 * "${1 + 1}"}""#, "a = 2 * (1 + 1)"),
    ("a = \"${var.flag ?\n 1 : 2}\"", "a = (var.flag ? 1 : 2)"),
    (r#"a = "${list("x", list())}""#, r#"a = ["x", []]"#),
    (
        r#"a = "${map("k", 1, var.text, map(), "${var.text}", 3)}""#,
        r#"a = { "k" = 1, (var.text) = {}, (var.text) = 3 }"#,
    ),
    (
        "a = \"${map(\n\"k\",\n1,\n\"l\", var.flag ?\n1 : 2\n)}\"",
        r#"a = { "k" = 1, "l" = (var.flag ? 1 : 2) }"#,
    ),
    (
        r#"a = ["${aws_subnet.all.*.id}"]"#,
        "a = aws_subnet.all.*.id",
    ),
    (r#"a = ["${local.both}",]"#, "a = local.both"),
    (
        r#"a = ["${var.many}", "b"]"#,
        r#"a = flatten([var.many, "b"])"#,
    ),
    (
        "a = [ # why\n\"${var.many}\"]",
        "a = flatten([ # why\nvar.many])",
    ),
    (r#"a = ["${module.m.id}"]"#, "a = flatten([module.m.id])"),
    (
        r#"a = ["${aws_vpc.one.id}", "${var.text}"]"#,
        "a = [aws_vpc.one.id, var.text]",
    ),
    (
        r#"a = ["${aws_subnet.all.*.id[count.index]}"]"#,
        "a = [aws_subnet.all.*.id[count.index]]",
    ),
    (
        r#"a = "${aws_subnet.all.1.tags["x"]} ${aws_subnet.all.id}""#,
        r#"a = "${aws_subnet.all[1].tags["x"]} ${aws_subnet.all[0].id}""#,
    ),
    (
        r#"a = "${aws_vpc.one.0.id} ${aws_subnet.all.count}""#,
        r#"a = "${aws_vpc.one.id} ${length(aws_subnet.all)}""#,
    ),
    (
        r#"a = "${data.terraform_remote_state.net.vpc}""#,
        "a = data.terraform_remote_state.net.outputs.vpc",
    ),
    (
        r#"a = "${base64sha256(file("${path.module}/z"))}""#,
        r#"a = filebase64sha256("${path.module}/z")"#,
    ),
    (
        r#"a = "%{http_code}", b = 0x1F"#,
        r#"a = "%%{http_code}" b = 31"#,
    ),
    (r#"count = "${var.flag}""#, "count = var.flag ? 1 : 0"),
    (
        r#"count = "${var.text == "x"}""#,
        r#"count = var.text == "x" ? 1 : 0"#,
    ),
    (
        "monitoring = 1, enable_x = 0, size = 1",
        "monitoring = true enable_x = false size = 1",
    ),
    (
        r#"x_enabled = "${var.flag ? 1 : 0}""#,
        "x_enabled = var.flag ? true : false",
    ),
    (r#"provider = "aws.west""#, "provider = aws.west"),
    (
        r#"depends_on = ["aws_subnet.all.0", "module.m"]"#,
        "depends_on = [aws_subnet.all[0], module.m]",
    ),
    (
        r#"lifecycle = { ignore_changes = ["*"] }"#,
        "lifecycle { ignore_changes = all }",
    ),
    (
        r#"lifecycle { ignore_changes = ["tags.%", "tags.a.b", "d.0.size"] }"#,
        r#"lifecycle { ignore_changes = [tags, tags["a.b"], d[0].size] }"#,
    ),
    (
        r#"provisioner "local-exec" { when = "destroy" environment { A = 1 } }"#,
        r#"provisioner "local-exec" { when = destroy environment = { A = 1 } }"#,
    ),
    (
        r#"tags { "a/b" = 1, c.d = 2, "${var.text}" = 3 }"#,
        r#"tags = { "a/b" = 1, "c.d" = 2, (var.text) = 3 }"#,
    ),
    ("tags\n{\n}", "tags = {}"),
    ("unheard_of { Name = 1 }", "unheard_of = { Name = 1 }"),
    (
        r#"ingress { "port" = 1, self = true, }"#,
        "ingress { port = 1 self = true }",
    ),
    (
        "ingress = [ # one\n{ a = 1 }, // two\n{ a = 2 }, /* three */ ]",
        "# one\ningress { a = 1 } // two\ningress { a = 2 } /* three */",
    ),
    (
        "a = <<E\n${var.text}\n${join(\",\", list(1))}\nE",
        "a = <<E\n${var.text}\n${join(\",\", [1])}\nE",
    ),
];

const FILES: &[(&str, &str)] = &[
    (
        r#"variable "a" { type = "list" }"#,
        r#"variable "a" { type = list(any) }"#,
    ),
    (
        r#"variable a { type = "map" default { x = "y" } }"#,
        r#"variable "a" { type = map(string) default = { x = "y" } }"#,
    ),
    (
        r#"variable "a" { default { x { y = 1 } } }"#,
        r#"variable "a" { default = { x = { y = 1 } } }"#,
    ),
    (
        r#"module "m" { providers { "aws.a" = "aws.b" } }"#,
        r#"module "m" { providers = { aws.a = aws.b } }"#,
    ),
    (
        r#"module "m" { providers { aws.a = "aws.b" } }"#,
        r#"module "m" { providers = { aws.a = aws.b } }"#,
    ),
    (
        "provider \"aws\" {\n version = \"~> 6\" # pinned\n}",
        "provider \"aws\" { # pinned\n} terraform { required_providers { aws = { version = \"~> 6\" } } }",
    ),
];

const MODERN: &str = r#"
variable "v" {
  type = object({ a = optional(string), b = list(string) })
  validation {
    condition     = var.v != null
    error_message = "%{ if true }no%{ endif }"
  }
}
module "m" {
  providers = { aws.a = aws.b }
}
resource "aws_instance" "x" {
  for_each  =   { for k, v in var.v : k => { a : v } }
  a = [var.many, [for x in var.many : { (x) = 1 / 2 }]]
  ingress = []
  dynamic "tag" {
    for_each = var.flag ? { a = 1 } : {}
    content { key = tag.key }
  }
  lifecycle { replace_triggered_by = [aws_subnet.all.id] }
}
"#;

fn instance(body: &str) -> String {
    format!("resource \"aws_instance\" \"x\" {{\n{body}\n}}\n")
}

/// The new text, and the summary of each note.
fn run(text: &str) -> Option<(String, Vec<String>)> {
    let mut upgraded = upgrade(&[
        Source::new("other.tf", DECLARATIONS),
        Source::new("main.tf", text),
    ])
    .ok()?;
    Some((
        upgraded.texts.pop()?,
        upgraded
            .notes
            .into_iter()
            .map(|note| note.summary)
            .collect(),
    ))
}

fn cases() -> impl Iterator<Item = (String, String)> {
    let files = FILES
        .iter()
        .map(|(old, new)| ((*old).to_owned(), (*new).to_owned()));
    BODIES
        .iter()
        .map(|(old, new)| (instance(old), instance(new)))
        .chain(files)
}

#[test]
fn old_syntax_is_rewritten_once_with_either_line_end() {
    let dense = |text: &str| String::from_iter(text.split_whitespace());
    let wrong =
        cases().map(|(old, expected)| (run(&old).map(|(new, _)| dense(&new)), dense(&expected)));
    assert_eq!(
        Vec::from_iter(wrong.filter(|(new, expected)| new.as_ref() != Some(expected))),
        []
    );
    for (old, _) in cases() {
        let (new, notes) = run(&old).unwrap();
        assert_eq!(notes, [""; 0], "{old}");
        assert_eq!(run(&new), Some((new.clone(), Vec::new())));
        if old.contains('\n') {
            assert_eq!(
                run(&old.replace('\n', "\r\n")),
                Some((new.replace('\n', "\r\n"), Vec::new()))
            );
        }
    }
}

#[test]
fn a_modern_file_is_not_even_formatted() {
    assert_eq!(run(MODERN), Some((MODERN.to_owned(), Vec::new())));
}

#[test]
fn what_cannot_be_decided_is_reported() {
    for (old, expected) in [
        (instance("labels { a = 1 }"), "A map or a block"),
        (
            instance("tags {\nkey = 1\nvalue = 2\n}"),
            "A map or a block",
        ),
        (instance(r#"a = "${var.text / 2}""#), "Division has changed"),
        (instance(r#"a = "${map("odd")}""#), "A removed function"),
        (
            instance(r#"lifecycle { ignore_changes = ["rule.1234567.port"] }"#),
            "This cannot be ignored by itself",
        ),
        (
            instance(r#"provisioner "remote-exec" {}"#),
            "A connection needs a host",
        ),
        (
            r#"resource "aws_vpc" "1st" {}"#.to_owned(),
            "A name that is no longer valid",
        ),
    ] {
        assert_eq!(
            run(&old).map(|(_, notes)| notes),
            Some(vec![expected.to_owned()]),
            "{old}"
        );
    }
}

#[test]
fn only_an_error_on_old_syntax_gets_the_hint() {
    let source = Source::new("main.tf", instance("tags {}\na = \"${var.typo}\""));
    let at = |line| {
        let start = source.line_start(line) as u32;
        Diagnostic::error("", "").at(&Span {
            start,
            end: start + 1,
            ..source.span()
        })
    };
    let mut problems = [at(2), at(3)];
    explain(&mut problems);
    assert_eq!(
        problems.map(|problem| problem
            .hint
            .is_some_and(|hint| hint.contains("berm upgrade"))),
        [true, false]
    );
}

#[test]
fn damaged_text_is_refused_or_gives_text_that_parses() {
    let mut random = fastrand::Rng::with_seed(1);
    let cases = Vec::from_iter(cases().map(|(old, _)| old));
    for _ in 0..3000 {
        let mut text = cases[random.usize(..cases.len())].clone();
        let at = random.usize(..text.len());
        let piece = [
            "", "{", "}", "[", "]", "\"", "=", ",", "\n", "#", "é", ":", "{}",
        ][random.usize(..13)];
        text.replace_range(at..(at + random.usize(..3)).min(text.len()), piece);
        if let Some((new, _)) = run(&text) {
            assert!(
                !berm_syntax::parse(&Source::new("main.tf", &new))
                    .1
                    .has_errors(),
                "{text}"
            );
        }
    }
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let deep = || run(&format!("a = {}{}", "[".repeat(50_000), "]".repeat(50_000)));
    assert_eq!(
        std::thread::Builder::new()
            .stack_size(64 << 20)
            .spawn(deep)
            .unwrap()
            .join()
            .unwrap(),
        None
    );
}
