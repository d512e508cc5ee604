use crate::folder::{APPLY, Folder};
use serde_json::{Value, json};

/// Each run of an action or a provisioner adds a line to `log`. An action fails while the file `NAME.fail` is there.
const NOTE: &str = r#"
    variable "v" { default = 1 }
    variable "secret" {
      default   = "hunter2"
      sensitive = true
    }
    locals { notes = toset(["a", "b"]) }
    action "local_command" "note" {
      for_each = local.notes
      config {
        command   = "sh"
        arguments = ["-c", "cat; test ! -e ${each.key}.fail && echo ${each.key} >> log"]
        stdin     = var.secret
      }
    }"#;

fn resource(name: &str, arguments: &str, triggers: &[&str]) -> String {
    let triggers: String = triggers
        .iter()
        .map(|trigger| format!("action_trigger {{\n{}\n}}\n", trigger.replace(';', "\n")))
        .collect();
    format!(
        "\nresource \"terraform_data\" \"{name}\" {{\n{arguments}\n\
         provisioner \"local-exec\" {{ command = \"echo {name} >> log\" }}\nlifecycle {{\n{triggers}}}\n}}\n"
    )
}

fn take_log(folder: &Folder) -> String {
    let log = std::fs::read_to_string(folder.path("log")).unwrap_or_default();
    folder.write("log", "");
    log.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn actions_run_in_order_around_their_change_and_show_no_secret() {
    let triggers = [
        r#"events = [before_create, after_update]; actions = [action.local_command.note["a"]]"#,
        r#"events = [after_create]; condition = var.v == 1; actions = [action.local_command.note["b"], action.local_command.note["a"]]"#,
    ];
    let user = resource("user", "depends_on = [terraform_data.it]", &[]);
    let folder = Folder::initialised(&format!(
        "{NOTE}{}{user}",
        resource("it", "input = var.v", &triggers)
    ));
    let planned = folder
        .succeed("plan -out=saved")
        .says("0 to destroy. Actions: 3 to invoke.");
    let plan: Value = serde_json::from_str(&folder.succeed("show -json saved").stdout).unwrap();
    // As Terraform 1.15.5 writes it.
    let trigger = json!({
        "triggering_resource_address": "terraform_data.it", "action_trigger_event": "AfterCreate",
        "action_trigger_block_index": 1, "actions_list_index": 0,
    });
    assert_eq!(
        plan["action_invocations"][1]["lifecycle_action_trigger"],
        trigger
    );
    assert_eq!(
        plan["action_invocations"][1]["config_sensitive"],
        json!({ "arguments": [false, false], "stdin": true })
    );
    assert_eq!(
        plan["configuration"]["provider_config"]["local"]["name"],
        "local"
    );
    let action = &plan["configuration"]["root_module"]["actions"][0];
    assert_eq!(
        action["for_each_expression"]["references"],
        json!(["local.notes"])
    );
    let comment = folder
        .succeed("show -markdown saved")
        .says("will be invoked on before_create of terraform_data.it");
    assert_eq!(take_log(&folder), "");
    let applied = folder
        .succeed("apply saved")
        .says("0 destroyed. Actions: 3 invoked.")
        .says("): (output suppressed due to sensitive value in config)");
    assert!(
        ![planned, comment, applied]
            .iter()
            .any(|ran| ran.text().contains("hunter2"))
    );
    assert_eq!(take_log(&folder), "a it b a user");
    folder.succeed("plan -detailed-exitcode");
    folder
        .succeed(&format!("{APPLY} -var v=2 -json"))
        .says("\"type\":\"action_complete\"");
    assert_eq!(take_log(&folder), "a");
    folder.succeed(&format!(
        "{APPLY} -var v=2 -replace=terraform_data.it -target=terraform_data.it"
    ));
    assert_eq!(take_log(&folder), "a it");
}

#[test]
fn a_failed_action_halts_continues_or_taints() {
    for (event, on_failure, code, log, next) in [
        (
            "before_create",
            "halt",
            1,
            "",
            "2 to add, 0 to change, 0 to destroy",
        ),
        (
            "after_create",
            "halt",
            1,
            "it",
            "1 to add, 0 to change, 0 to destroy",
        ),
        ("after_create", "continue", 0, "it b user", "No changes."),
        (
            "after_create",
            "taint",
            1,
            "it",
            "2 to add, 0 to change, 1 to destroy",
        ),
    ] {
        let actions = r#"[action.local_command.note["a"], action.local_command.note["b"]]"#;
        let trigger = format!("events = [{event}]; on_failure = {on_failure}; actions = {actions}");
        let user = resource("user", "depends_on = [terraform_data.it]", &[]);
        let folder =
            Folder::initialised(&format!("{NOTE}{}{user}", resource("it", "", &[&trigger])));
        folder.write("a.fail", "");
        crate::folder::Ran::of(&mut folder.berm(APPLY))
            .exited(code)
            .says("Action failed: action.local_command.note[\"a\"]");
        assert_eq!(take_log(&folder), log, "{event} {on_failure}");
        folder.succeed("plan").says(next);
    }
}

#[test]
fn an_action_reads_the_object_that_triggers_it_also_when_that_goes() {
    let action = |name: &str, value: &str| {
        format!(
            "action \"local_command\" \"{name}\" {{\nconfig {{\ncommand = \"sh\"\narguments = [\"-c\", \"echo {name}=${{{value}}} >> log\"]\n}}\n}}\n"
        )
    };
    let triggers = [
        "events = [after_create]; actions = [action.local_command.all]",
        "events = [after_create, before_destroy]; actions = [action.local_command.own]",
    ];
    let actions =
        action("all", "join(\",\", terraform_data.it[*].output)") + &action("own", "caller.output");
    let folder = Folder::initialised(&format!(
        "variable \"n\" {{ default = 1 }}\n{actions}{}",
        resource(
            "it",
            "count = var.n\ninput = \"x${count.index}\"",
            &triggers
        )
    ));
    folder.succeed(APPLY);
    assert_eq!(take_log(&folder), "it all=x0 own=x0");
    folder.succeed(&format!("{APPLY} -var n=0"));
    assert_eq!(take_log(&folder), "own=x0");
    folder.succeed(APPLY);
    take_log(&folder);
    folder
        .succeed("destroy -auto-approve")
        .says("1 destroyed. Actions: 1 invoked.");
    assert_eq!(take_log(&folder), "own=x0");
    folder
        .fail("plan -invoke=action.local_command.own")
        .says("no existing object");
}

#[test]
fn invoke_runs_an_action_that_uses_caller_for_each_object_that_triggers_it() {
    let triggers = [
        "events = [before_update]; actions = [action.local_command.own]",
        "events = [after_update]; actions = [action.local_command.own]",
    ];
    let folder = Folder::initialised(&format!(
        r#"variable "n" {{ default = 2 }}
        action "local_command" "own" {{
          config {{
            command   = "sh"
            arguments = ["-c", "touch ${{caller.output}}.ran"]
          }}
        }}{NOTE}{}{}"#,
        resource("a", "count = var.n\ninput = \"a${count.index}\"", &triggers),
        resource("b", "input = \"b\"", &triggers)
    ));
    folder.succeed(APPLY);
    let take_callers = || {
        let mut callers = vec!["a0", "a1", "a2", "b"];
        callers.retain(|name| std::fs::remove_file(folder.path(&format!("{name}.ran"))).is_ok());
        callers
    };
    let invoke = "-invoke=action.local_command.own";
    folder
        .succeed(&format!("{APPLY} {invoke} -var n=3"))
        .says("Actions: 3 invoked.");
    assert_eq!(take_callers(), ["a0", "a1", "b"]);
    folder
        .succeed(&format!(
            "plan {invoke} -target=terraform_data.a[1] -out=saved"
        ))
        .says("will be invoked for terraform_data.a[1]");
    assert!(!folder.succeed("apply saved").text().contains("Warning"));
    assert_eq!(take_callers(), ["a1"]);
    for (flags, words) in [
        (
            format!("{invoke} -target=terraform_data.a[2]"),
            "no existing object",
        ),
        (
            format!("{invoke} -invoke=action.local_command.note"),
            "one action at a time",
        ),
        (
            "-invoke=action.local_command.note -target=terraform_data.b".to_owned(),
            "does not use it",
        ),
    ] {
        folder.fail(&format!("plan {flags}")).says(words);
    }
}

#[test]
fn a_secret_that_is_only_a_part_of_an_argument_is_not_shown_either() {
    let folder = Folder::initialised(
        r#"variable "secret" { sensitive = true }
        variable "status" {}
        action "local_command" "echo" {
          config {
            command   = "sh"
            arguments = ["-c", "echo ${var.secret}; echo said ${var.secret} >&2; exit ${var.status}"]
          }
        }"#,
    );
    let line = format!("{APPLY} -invoke=action.local_command.echo -var secret=hunter2");
    let passed = folder.succeed(&format!("{line} -var status=0"));
    let failed = folder
        .fail(&format!("{line} -var status=1 -json"))
        .says("said (sensitive value)");
    assert!(!(passed.text() + &failed.text()).contains("hunter2"));
}

#[test]
fn invoke_runs_the_named_instances_and_changes_nothing_else() {
    let folder = Folder::new(&format!(
        "module \"m\" {{ source = \"./m\" }}\noutput \"o\" {{ value = 1 }}{}",
        resource("it", "", &[])
    ));
    folder.write("m/main.tf", NOTE);
    folder.succeed("init");
    folder
        .succeed("plan -invoke=module.m.action.local_command.note -out=saved")
        .says("0 to destroy. Actions: 2 to invoke.");
    folder.succeed("apply saved");
    assert_eq!(take_log(&folder).len(), "a b".len());
    folder
        .succeed(&format!(
            "{APPLY} -invoke=module.m.action.local_command.note[\"b\"]"
        ))
        .says("(triggered by CLI)");
    assert_eq!(take_log(&folder), "b");
    assert_eq!(folder.succeed("output -json").stdout, "{}\n");
    folder
        .fail("plan -invoke=module.m.action.local_command.note[\"c\"]")
        .says("has no instance");
    folder
        .fail("plan -invoke=action.local_command.note")
        .says("No action block");
    folder.write("a.fail", "");
    let failed = folder.fail(&format!(
        "{APPLY} -json -invoke=module.m.action.local_command.note[\"a\"]"
    ));
    failed
        .says("\"action_trigger\":{}")
        .says("\"error\":\"Command Execution Failed: ");
    folder
        .fail("plan -invoke=terraform_data.it")
        .says("action.TYPE.NAME");
}

#[test]
fn a_condition_that_is_null_does_not_hold() {
    let trigger =
        r#"events = [after_create]; condition = null; actions = [action.local_command.note["a"]]"#;
    let folder = Folder::initialised(&format!("{NOTE}{}", resource("it", "", &[trigger])));
    folder.succeed(APPLY);
    assert_eq!(take_log(&folder), "it");
}

#[test]
fn mistakes_in_triggers_are_found_before_anything_runs() {
    let folder = Folder::initialised(NOTE);
    for (trigger, words) in [
        (
            r#"events = [after_lunch]; actions = [action.local_command.note["a"]]"#,
            "Invalid event",
        ),
        (
            "events = [after_create]; actions = [action.local_command.note]",
            "name one instance",
        ),
        (
            "events = [after_create]; actions = [action.local_command.other]",
            "declares no action.local_command.other",
        ),
        (
            r#"events = [after_create]; actions = [action.local_command.note["c"]]"#,
            "no instance with this key",
        ),
        (
            r#"events = [after_create]; condition = self.id != "x"; actions = [action.local_command.note["a"]]"#,
            "must be known",
        ),
    ] {
        folder.write("it.tf", resource("it", "", &[trigger]));
        folder.fail(APPLY).says(words).says("it.tf");
    }
    assert_eq!(take_log(&folder), "");
}

#[test]
fn a_saved_destruction_shows_no_secret_that_went_into_its_action() {
    let trigger = "events = [before_destroy]; actions = [action.local_command.fail]";
    let configuration = r#"variable "secret" { sensitive = true }
        locals { script = "echo said ${var.secret} and ${terraform_data.key.input} >&2; exit 1" }
        resource "terraform_data" "key" { input = sensitive(strrev("hsifdrows")) }
        action "local_command" "fail" {
          config {
            command   = "sh"
            arguments = ["-c", local.script]
          }
        }"#;
    let folder = Folder::initialised(&format!(
        "{configuration}{}",
        resource("it", "", &[trigger])
    ));
    folder.succeed(&format!("{APPLY} -var secret=hunter2"));
    folder.succeed("plan -destroy -var secret=hunter2 -out=saved");
    let failed = folder
        .fail("apply saved")
        .says("said (sensitive value) and (sensitive value)");
    assert!(!failed.text().contains("hunter2") && !failed.text().contains("swordfish"));
}
