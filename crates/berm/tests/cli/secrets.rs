//! Plants a secret, passes it through random expressions, and searches everything that berm prints or writes for it.

use crate::folder::{APPLY, Folder, Ran};
use crate::readable::Emulator;
use fastrand::Rng;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

/// Each takes the string `@` to a string that still shows it.
const CARRIERS: [&str; 16] = [
    "\"a${@}b\"",
    "upper(@)",
    "[@][0]",
    "{ k = @ }.k",
    "jsonencode({ (@) = 1 })",
    "yamlencode([@])",
    "join(\",\", toset([@, \"a\"]))",
    "format(\"%q\", @)",
    "(true ? @ : \"\")",
    "[for k, v in { (@) = 1 } : k][0]",
    "keys(zipmap([@], [1]))[0]",
    "try(tonumber(@), @)",
    "lookup({ a = \"\" }, \"b\", @)",
    "\"%{ for x in split(\"!\", @) }${x}.%{ endfor }\"",
    "replace(\"a\", \"a\", @)",
    "one(flatten([[coalesce(@)]]))",
];

/// Each fails because of the string `@`.
const FAILURES: [&str; 24] = [
    "tonumber(@)",
    "tobool(@)",
    "@ + 1",
    "{ a = 1 }[@]",
    "tomap({ a = 1 })[@]",
    "[1][@]",
    "lookup({ a = 1 }, @)",
    "file(@)",
    "templatefile(@, {})",
    "templatestring(local.broken, {})",
    "jsondecode(\"x${@}\")",
    "yamldecode(\"*${@}\")",
    "csvdecode(\"${@},${@}\")",
    "base64decode(\"!${@}\")",
    "regex(\"(${@}\", \"\")",
    "cidrhost(@, 1)",
    "timeadd(@, \"1h\")",
    "parseint(@, 2)",
    "format(\"%d\", @)",
    "formatdate(@, \"2020-01-01T00:00:00Z\")",
    "textencodebase64(\"a\", @)",
    "{ for x in [1, 2] : @ => x }",
    "(true ? { (@) = [] } : { (@) = 1, b = 2 })",
    "{ (@) = 1 }.absent",
];

const FAILING_BLOCKS: [&str; 8] = [
    r#"resource "terraform_data" "a" { for_each = toset([@]) }"#,
    r#"resource "terraform_data" "a" { count = @ }"#,
    r#"output "plain" { value = @ }"#,
    r#"resource "time_static" "a" { rfc3339 = @ }"#,
    r#"resource "time_sleep" "a" { create_duration = @ }"#,
    r#"data "local_file" "a" { filename = @ }"#,
    "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = @ }\n}",
    "output \"o\" {\n value = 1\n precondition {\n condition = @ == \"\"\n error_message = @\n }\n}",
];

struct Planted {
    folder: Folder,
    secret: String,
    random: Rng,
    /// For the environment of each run.
    settings: Vec<(&'static str, String)>,
}

impl Planted {
    /// `kind` is `sensitive` or `ephemeral`.
    fn new(kind: &str, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let secret = format!(
            "zq{}",
            String::from_iter((0..12).map(|_| random.lowercase()))
        );
        let folder = Folder::new("");
        let broken = "locals { broken = \"$${${var.secret}}\" }";
        folder.write(
            "secret.tf",
            format!("variable \"secret\" {{ {kind} = true }}\n{broken}\n"),
        );
        Self {
            folder,
            secret,
            random,
            settings: vec![("TF_LOG", "trace".into()), ("TF_LOG_PATH", "log".into())],
        }
    }

    fn expression(&mut self) -> String {
        let depth = self.random.usize(..3);
        (0..depth).fold("var.secret".into(), |inner, _| {
            self.random.choice(CARRIERS).unwrap().replace('@', &inner)
        })
    }

    /// Writes `main.tf`, with a new expression for each `@`.
    fn configure(&mut self, template: &str) {
        let expand = |part: &str| {
            part.strip_suffix('@')
                .map_or(part.into(), |part| part.to_owned() + &self.expression())
        };
        let text: String = template.split_inclusive('@').map(expand).collect();
        self.folder.write("main.tf", text);
    }

    fn shows(&self, bytes: &[u8]) -> bool {
        String::from_utf8_lossy(bytes)
            .to_lowercase()
            .contains(&self.secret)
    }

    #[track_caller]
    fn run(&self, line: &str, input: &str) -> Ran {
        let mut command = self.folder.berm(line);
        command
            .env("TF_VAR_secret", &self.secret)
            .envs(self.settings.clone());
        let mut berm = command.stdin(Stdio::piped()).spawn().unwrap();
        berm.stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let ran = Ran::after(berm);
        let printed = format!("{}{}", ran.stdout, ran.stderr);
        let lines: Vec<_> = printed
            .lines()
            .filter(|line| self.shows(line.as_bytes()))
            .collect();
        assert!(
            lines.is_empty(),
            "`{line}` shows the secret:\n{}\n{}",
            lines.join("\n"),
            self.folder.read("main.tf")
        );
        ran
    }

    /// The names of the files that hold the secret. Only their owner may be able to read them.
    fn holders(&self) -> Vec<String> {
        let holders = self
            .folder
            .files()
            .into_iter()
            .filter(|path| self.shows(&std::fs::read(path).unwrap()));
        let name = |path: std::path::PathBuf| {
            assert_eq!(
                path.metadata().unwrap().permissions().mode() & 0o777,
                0o600,
                "{}",
                path.display()
            );
            path.strip_prefix(self.folder.path(""))
                .unwrap()
                .display()
                .to_string()
        };
        holders.map(name).collect()
    }

    /// Creates, changes and destroys, with each kind of output on the way.
    fn live_through(&mut self, template: &str) {
        for json in ["", " -json"] {
            self.configure(template);
            for line in [
                "init",
                "validate",
                "plan -out=plan",
                "plan -json",
                "show plan",
                "show -html plan",
                "show -markdown plan",
                "explain terraform_data.a plan",
            ] {
                self.run(line, "").exited(0);
            }
            self.run(&format!("apply{json} plan"), "").exited(0);
            for line in [
                "show",
                "output",
                "state show terraform_data.a",
                "state history",
                "graph",
                "refresh",
            ] {
                self.run(line, "").exited(0);
            }
            let expression = self.expression();
            self.run("console", &expression).exited(0);
        }
        self.run("destroy -auto-approve", "").exited(0);
    }
}

#[test]
fn a_sensitive_value_is_stored_in_private_and_never_shown() {
    for seed in 0..2 {
        let mut planted = Planted::new("sensitive", seed);
        planted.live_through(
            r#"
            resource "terraform_data" "a" {
              input            = { list = [@, "plain"] }
              triggers_replace = { list = [@, "plain"], set = toset([@]), (@) = 1 }
              provisioner "local-exec" { command = "cp -p *.journal journal; echo '${@}'" }
            }
            resource "null_resource" "b" { triggers = { k = @ } }
            check "fails" {
              assert {
                condition     = @ == ""
                error_message = "It is ${@}."
              }
            }
            output "o" {
              value     = @
              sensitive = true
            }"#,
        );
        let holders = planted.holders();
        assert!(
            holders
                .iter()
                .all(|name| name.contains("tfstate") || name == "plan" || name == "journal"),
            "{holders:?}"
        );
        for kind in ["plan", "journal", "backup", "history"] {
            assert!(
                holders.iter().any(|name| name.contains(kind)),
                "the search misses the {kind}"
            );
        }
    }
}

#[test]
fn an_ephemeral_value_reaches_no_file() {
    let mut planted = Planted::new("ephemeral", 2);
    planted.live_through(
        r#"
        ephemeral "tls_private_key" "k" { algorithm = "ED25519" }
        resource "terraform_data" "a" {
          triggers_replace = [ephemeralasnull(@), uuid()]
          provisioner "local-exec" {
            command = "cp -p *.journal journal; echo '${@}' '${ephemeral.tls_private_key.k.private_key_pem}'"
          }
        }"#,
    );
    assert_eq!(planted.holders(), [""; 0]);
    planted.secret = "begin private key".into();
    assert_eq!(planted.holders(), [""; 0]);
}

#[test]
fn what_passes_through_terraform_data_stays_hidden() {
    let planted = Planted::new("sensitive", 11);
    let configuration = r#"
        resource "terraform_data" "a" { input = { token = "${var.secret}-VERSION" } }
        module "m" {
          source = "./m"
          given  = terraform_data.a.output
        }
        resource "null_resource" "b" { triggers = { k = module.m.loud } }
        resource "null_resource" "c" { triggers = { k = terraform_data.a.id, plain = "VERSION" } }"#;
    let module = r#"
        variable "given" {}
        resource "terraform_data" "inner" { input = var.given.token }
        output "loud" { value = "is ${terraform_data.inner.output}" }"#;
    planted.folder.write("m/main.tf", module);
    planted
        .folder
        .write("main.tf", configuration.replace("VERSION", "1"));
    planted.run("init", "").exited(0);
    for line in [
        APPLY,
        "show",
        "state show terraform_data.a",
        "state show null_resource.b",
    ] {
        planted.run(line, "").exited(0);
    }
    for line in [
        "plan -destroy -target=null_resource.b",
        "plan -destroy -exclude=terraform_data.a",
    ] {
        planted.run(line, "").exited(0);
    }
    planted
        .folder
        .write("main.tf", configuration.replace("VERSION", "2"));
    planted
        .run(APPLY, "")
        .exited(0)
        .says(r#"~ "plain" = "1" -> "2""#);
    planted.folder.write(
        "more.tf",
        r#"
        resource "null_resource" "d" { triggers = { k = upper(module.m.loud) } }
        output "o" { value = upper(terraform_data.a.output.token) }"#,
    );
    for line in [
        "plan -out=plan",
        "show -html plan",
        "show -markdown plan",
        "destroy -auto-approve",
    ] {
        planted.run(line, "").exited(0).says("(sensitive value)");
    }
}

#[test]
fn the_list_of_outputs_hides_what_terraform_data_lets_out() {
    let folder = Folder::initialised(
        r#"
        resource "terraform_data" "a" { input = sensitive("swordfish") }
        output "o" { value = "it is ${terraform_data.a.output}" }"#,
    );
    for line in [APPLY, "refresh"] {
        assert!(
            folder.succeed(line).stdout.ends_with("o = <sensitive>\n"),
            "{line}"
        );
        folder
            .succeed(&format!("{line} -show-sensitive"))
            .says(r#"o = "it is swordfish""#);
    }
    assert_eq!(folder.succeed("output").stdout, "o = <sensitive>\n");
    assert!(!folder.succeed("show").stdout.contains("swordfish"));
    assert_eq!(folder.succeed("output -raw o").stdout, "it is swordfish");
    folder.succeed("output -json").says(r#""sensitive": false"#);
}

#[test]
fn a_write_only_value_reaches_the_provider_and_no_file() {
    let mut planted = Planted::new("ephemeral", 3);
    let emulator = Emulator::start(&planted.folder);
    // No log: at that level the AWS provider itself writes out its requests.
    planted.settings = emulator.settings();
    planted.configure(
        r#"
        resource "aws_ssm_parameter" "p" {
          name             = "p"
          type             = "SecureString"
          value_wo         = var.secret
          value_wo_version = 1
        }
        ephemeral "aws_ssm_parameter" "back" { arn = aws_ssm_parameter.p.arn }
        resource "terraform_data" "a" {
          provisioner "local-exec" {
            command = "cp -p *.journal journal; test ${ephemeral.aws_ssm_parameter.back.value} = ${var.secret}"
          }
        }"#,
    );
    for line in [
        "init",
        "plan -out=plan",
        "show -json plan",
        "apply plan",
        "show -json",
    ] {
        planted.run(line, "").exited(0);
    }
    assert_eq!(planted.holders(), [""; 0]);
}

#[test]
fn no_error_quotes_a_secret() {
    for (seed, kind) in (4..10).zip(["sensitive", "ephemeral"].into_iter().cycle()) {
        let mut planted = Planted::new(kind, seed);
        let failing = FAILURES.iter().enumerate().map(|(at, failure)| {
            format!(
                "locals {{ l{at} = {} }}\n",
                failure.replace('@', &format!("({})", planted.expression()))
            )
        });
        let locals: String = failing.collect();
        // A few carriers turn a failure into a success.
        let mut cases = vec![(locals.as_str(), FAILURES.len() - 4)];
        if seed < 6 {
            cases.extend(FAILING_BLOCKS.iter().map(|block| (*block, 1)));
        }
        for (text, errors) in cases {
            planted.configure(text);
            planted.run("init", "");
            let shown = planted.run(APPLY, "").exited(1).stderr;
            assert!(shown.matches("Error: ").count() >= errors, "{shown}");
            planted.run("plan -json -out=plan", "");
        }
        assert!(kind == "sensitive" || planted.holders().is_empty());
    }
}

/// Passes `@`, a secret that Terraform would leave unmarked, through all that a sensitive value could not take.
const USES_OF_AN_UNMARKED_SECRET: &str = r#"
    locals { leaked = @ }
    resource "terraform_data" "a" {
      triggers_replace = upper(local.leaked)
      provisioner "local-exec" { command = "echo ${local.leaked}" }
    }
    resource "null_resource" "b" {
      for_each = local.leaked == "" ? {} : { key = upper(local.leaked) }
      triggers = { derived = each.value, public = "in-the-open" }
      lifecycle { prevent_destroy = local.leaked == "" }
    }
    output "derived" { value = upper(local.leaked) }
    output "is_marked" { value = nonsensitive(issensitive(local.leaked)) }"#;

#[test]
fn a_secret_that_terraform_leaves_unmarked_is_hidden_in_every_view() {
    let sources = [
        (
            r#"resource "terraform_data" "source" { input = var.secret }"#,
            "terraform_data.source.output",
        ),
        (
            "data \"terraform_remote_state\" \"base\" {\nbackend = \"local\"\nconfig = { path = \"base/terraform.tfstate\" }\n}",
            "data.terraform_remote_state.base.outputs.token",
        ),
    ];
    for (source, reference) in sources {
        let planted = Planted::new("sensitive", 12);
        let base = "variable \"secret\" { sensitive = true }\noutput \"token\" {\nvalue = var.secret\nsensitive = true\n}";
        planted.folder.write("base/main.tf", base);
        planted.run("-chdir=base apply -auto-approve", "").exited(0);
        planted.folder.write(
            "main.tf",
            format!("{source}\nresource \"null_resource\" \"keeps_the_provider\" {{}}"),
        );
        planted.run("init", "").exited(0);
        planted.run(APPLY, "").exited(0);

        planted.folder.write(
            "uses.tf",
            USES_OF_AN_UNMARKED_SECRET.replace('@', reference),
        );
        for line in [
            "validate",
            "plan -out=plan",
            "show -html plan",
            "show -markdown plan",
            "explain terraform_data.a plan",
        ] {
            planted.run(line, "").exited(0);
        }
        planted.run("apply -json plan", "").exited(0);
        planted.run("plan -detailed-exitcode", "").exited(0);
        planted
            .run(APPLY, "")
            .exited(0)
            .says("derived = <sensitive>");
        planted
            .run("output -raw is_marked", "")
            .exited(0)
            .says("false");
        planted
            .run("console", "upper(local.leaked)")
            .exited(0)
            .says("(sensitive value)");
        planted.run("console", "tonumber(local.leaked)").exited(1);
        assert_eq!(
            planted.folder.succeed("output -raw derived").stdout,
            planted.secret.to_uppercase()
        );

        // Only the state can now tell what was made from the secret.
        planted.folder.write("uses.tf", "");
        for line in [
            "show",
            "state show null_resource.b[\"key\"]",
            "plan -out=plan",
            "show -markdown plan",
        ] {
            planted
                .run(line, "")
                .exited(0)
                .says("(sensitive value)")
                .says("in-the-open");
        }
        for line in ["output", "show -html plan", APPLY] {
            planted.run(line, "").exited(0);
        }
    }
}

#[test]
fn a_secret_number_is_hidden_in_a_state_without_hidden_marks() {
    let holder = r#"resource "terraform_data" "pin" { input = sensitive(918273645) }"#;
    let folder = Folder::initialised(holder);
    folder.write(
        "copy.tf",
        r#"resource "terraform_data" "copy" { input = terraform_data.pin.output }"#,
    );
    folder.succeed(APPLY);
    folder.write("copy.tf", "");
    let stored = folder.read("terraform.tfstate");
    assert!(stored.contains("berm_hidden_attributes"));
    for state in [
        stored.replace("berm_hidden_attributes", "dropped_by_another_tool"),
        stored,
    ] {
        folder.write("terraform.tfstate", state);
        for line in ["show", "plan"] {
            assert!(
                !folder
                    .succeed(line)
                    .says("terraform_data.copy")
                    .text()
                    .contains("918273645"),
                "{line}"
            );
        }
    }
}

#[test]
fn a_sensitive_import_id_is_used_and_not_shown() {
    let planted = Planted::new("sensitive", 13);
    let import = "import {\nto = terraform_data.a\nid = var.secret\n}\n";
    planted.folder.write("main.tf", import);
    planted
        .run("plan -generate-config-out=new.tf", "")
        .exited(1)
        .says("The id is sensitive");
    planted.folder.write(
        "main.tf",
        format!("{import}resource \"terraform_data\" \"a\" {{ input = 1 }}"),
    );
    planted
        .run("plan", "")
        .exited(0)
        .says("(imported from a sensitive value)");
    for line in ["plan -json", APPLY, "plan -detailed-exitcode", "show"] {
        planted.run(line, "").exited(0);
    }
    assert!(
        planted
            .folder
            .read("terraform.tfstate")
            .contains(&planted.secret)
    );
}

#[test]
fn a_provider_cannot_quote_a_secret_that_is_a_part_of_an_argument() {
    let folder = Folder::initialised(
        r#"variable "document" {
          default   = "{\"a\": \"2retnuh\", \"b\": \"hsifdrows\"}"
          sensitive = true
        }
        locals {
          parts  = [for text in jsondecode(var.document) : strrev(text)]
          words  = format("%s and", local.parts[0])
          script = "echo said ${local.words} ${local.parts[1]}! >&2; exit 1"
        }
        data "local_command" "it" {
          command   = "sh"
          arguments = ["-c", local.script]
        }"#,
    );
    for line in ["plan", "plan -json"] {
        let text = folder
            .fail(line)
            .says("said (sensitive value) (sensitive value)!")
            .text();
        assert!(
            !text.contains("hunter2") && !text.contains("swordfish"),
            "{text}"
        );
    }
}
