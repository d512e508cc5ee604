use crate::folder::{APPLY, Folder, Ran};
use serde_json::{Value, json};

const DATA: &str = "resource \"terraform_data\" \"a\" { input = \"x\" }\n";

pub fn messages(stream: &str) -> Vec<Value> {
    stream
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn console(folder: &Folder, flags: &str, expression: &str) -> Ran {
    folder.write("input", expression);
    Ran::of(
        folder
            .berm(&format!("console {flags}"))
            .stdin(std::fs::File::open(folder.path("input")).unwrap()),
    )
}

#[test]
fn init_writes_only_json_when_asked() {
    let folder = Folder::new("module \"m\" { source = \"./m\" }\n");
    folder.write("m/main.tf", DATA);
    let all = messages(&folder.succeed("init -json -backend-config=path=x").stdout);
    assert_eq!(all[0]["type"], "version");
    assert!(
        all.iter()
            .any(|message| message["diagnostic"]["summary"] == "Missing backend configuration")
    );
    assert_eq!(
        all.last().unwrap()["message_code"],
        "output_init_success_message"
    );
    folder.write("m/main.tf", "resource {");
    assert_eq!(
        messages(&folder.fail("init -json").stdout).last().unwrap()["@level"],
        "error"
    );
}

#[test]
fn init_copies_a_module_only_into_a_folder_without_configuration() {
    let folder = Folder::new(DATA);
    folder.write("module/main.tf", DATA);
    folder.write("module/.git/HEAD", "");
    folder.write("copy/notes", "");
    folder.succeed("-chdir=copy init -from-module=../module");
    assert_eq!(folder.read("copy/main.tf"), DATA);
    assert!(!folder.path("copy/.git").exists());
    folder
        .fail("-chdir=copy init -from-module=../module")
        .says("has configuration already");
}

#[test]
fn init_creates_the_workspace_that_the_environment_names() {
    let folder = Folder::new(DATA);
    for _ in 0..2 {
        Ran::of(folder.berm("init").env("TF_WORKSPACE", "blue")).exited(0);
    }
    let listed: Value =
        serde_json::from_str(&folder.succeed("workspace list -json").stdout).unwrap();
    let expected =
        json!([{ "name": "default", "is_current": true }, { "name": "blue", "is_current": false }]);
    assert_eq!(listed["workspaces"], expected);
}

#[test]
fn a_document_with_a_list_of_diagnostics_has_its_failure_there() {
    let folder = Folder::new("terraform {\nbackend \"local\" {}\n}");
    for line in ["workspace list -json", "state show -json terraform_data.a"] {
        let failure: Value = serde_json::from_str(&folder.fail(line).stdout).unwrap();
        assert_eq!(
            failure["diagnostics"][0]["summary"],
            "Backend initialization required"
        );
    }
}

#[test]
fn a_mistyped_variable_is_refused_by_every_command() {
    let folder = Folder::initialised("variable \"release\" { default = 1 }");
    folder.succeed(APPLY);
    folder.succeed("plan -var release=2 -out=saved");
    for command in [
        "init",
        "init -get=false",
        "get",
        "validate",
        "modules",
        "providers",
        "graph",
        "graph -plan=saved",
        "show",
        "show saved",
        "output",
        "state pull",
        "state list",
        "state push terraform.tfstate",
        "workspace list",
    ] {
        folder.succeed(&format!("{command} -var release=2"));
        folder
            .fail(&format!("{command} -var relaese=2"))
            .says("undeclared variable");
    }
}

#[test]
fn an_empty_path_is_no_path_and_undoes_an_earlier_one() {
    let folder = Folder::initialised(DATA);
    Ran::of(
        folder
            .berm("plan -out= -state=")
            .env("TF_CLI_ARGS", "-compact-warnings -out=saved"),
    )
    .exited(0);
    assert!(!folder.path("saved").exists());
}

#[test]
fn an_output_is_missing_only_once_there_are_outputs() {
    let folder = Folder::initialised("output \"a\" { value = 1 }");
    assert_eq!(
        folder
            .succeed("output -raw a")
            .says("No outputs found")
            .stdout,
        ""
    );
    folder.succeed(APPLY);
    folder.fail("output -raw b").says("not found");
}

#[test]
fn validate_and_import_take_the_configuration_from_another_folder() {
    let folder = Folder::initialised("");
    folder.write("other/main.tf", DATA);
    folder.write("broken/main.tf", "output \"a\" { value = var.absent }");
    folder.succeed("validate other");
    folder.fail("validate broken").says("broken/main.tf");
    folder.succeed("import -config=other terraform_data.a id");
    assert_eq!(folder.succeed("state list").stdout, "terraform_data.a\n");
}

#[test]
fn the_console_sees_a_plan_and_a_module() {
    let folder = Folder::new(&format!(
        "{DATA}module \"m\" {{\n source = \"./m\"\n count = 2\n n = count.index\n}}"
    ));
    folder.write("m/main.tf", "variable \"n\" {}");
    folder.succeed("init");
    assert_eq!(
        console(&folder, "-plan", "terraform_data.a.input")
            .exited(0)
            .stdout,
        "\"x\"\n"
    );
    assert_eq!(
        console(&folder, "-scope=module.m[1]", "var.n")
            .exited(0)
            .stdout,
        "1\n"
    );
    console(&folder, "-scope=module.m[2]", "1")
        .exited(1)
        .says("no module instance module.m[2]");
    assert!(!folder.path("terraform.tfstate").exists());
}

#[test]
fn modules_functions_and_identities_are_listed() {
    let folder = Folder::new("module \"m\" { source = \"./m\" }");
    folder.write("m/main.tf", "module \"n\" { source = \"./n\" }");
    folder.write("m/n/main.tf", "");
    folder.succeed("init");
    assert_eq!(
        folder.succeed("modules").stdout,
        "\nModules declared by configuration:\n.\n└── \"m\"[./m]\n    └── \"n\"[./n]\n\n"
    );
    let json = |line| serde_json::from_str::<Value>(&folder.succeed(line).stdout).unwrap();
    assert_eq!(
        json("modules -json")["modules"][1],
        json!({ "key": "n", "source": "./n", "version": "" })
    );
    let functions = &json("metadata functions -json")["function_signatures"];
    assert_eq!(
        functions["core::abs"],
        json!({ "return_type": "number", "parameters": [{ "name": "num", "type": "number" }] })
    );
    assert_eq!(
        functions["try"]["variadic_parameter"]["name"],
        "expressions"
    );
    let resource = |name: &str, instance: Value| {
        let provider = "provider[\"terraform.io/builtin/terraform\"]";
        json!({ "mode": "managed", "type": "t", "name": name, "provider": provider, "instances": [instance] })
    };
    let resources = [
        resource(
            "a",
            json!({ "attributes": { "id": "1" }, "identity": { "name": "x" } }),
        ),
        resource("b", json!({ "attributes": { "id": "2" } })),
    ];
    folder.write(
        "terraform.tfstate",
        json!({ "version": 4, "serial": 1, "lineage": "l", "resources": resources }).to_string(),
    );
    assert_eq!(
        json("state identities -json"),
        json!({ "t.a": { "name": "x" } })
    );
    assert_eq!(json("state identities -json -id=2"), json!({}));
}

#[test]
fn graphs_show_blocks_and_the_changes_of_a_plan() {
    let folder = Folder::initialised(
        r#"variable "v" { default = 1 }
        resource "terraform_data" "a" { triggers_replace = var.v }
        resource "terraform_data" "b" {
          for_each         = toset(["<k>"])
          triggers_replace = terraform_data.a.id
        }"#,
    );
    folder
        .succeed("graph -type=plan -draw-cycles -verbose")
        .says(r#""terraform_data.a" -> "var.v";"#);
    folder.succeed(APPLY);
    folder.succeed("plan -var v=2 -out=saved");
    folder
        .succeed("graph -plan=saved")
        .says(r#""terraform_data.b[\"<k>\"] (create)" -> "terraform_data.b[\"<k>\"] (destroy)";"#)
        .says(r#""terraform_data.a (removals)" -> "terraform_data.b (removals)";"#);
    folder.succeed("graph -format=mermaid").says("n1 --> n0");
    folder
        .succeed("graph -plan=saved -format=mermaid")
        .says("terraform_data.b[#34;#60;k#62;#34;]");
}
