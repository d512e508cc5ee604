//! The values given for the root module's variables.

use crate::{Folder, load};
use berm_config::{InputOrigin, Inputs};
use berm_value::Value;

const VARIABLES: &str = r#"
variable "a" {}
variable "b" {}
variable "c" {}
variable "list" { type = list(number) }
variable "secret" {
  type      = map(string)
  sensitive = true
}"#;

#[test]
fn a_later_source_replaces_an_earlier_one() {
    let folder = Folder::new(&[
        ("terraform.tfvars", "a = \"tfvars\"\nb = \"tfvars\""),
        ("1.auto.tfvars", "b = \"first\"\nc = \"first\""),
        ("2.auto.tfvars.json", r#"{"c": "second"}"#),
        ("other.tfvars", "a = \"not automatic\""),
    ]);
    let mut inputs = Inputs::default();
    inputs.add_text("a", "environment".into(), InputOrigin::Environment);
    inputs.add_folder(&folder.0).unwrap();
    let config = load(&[("main.tf", VARIABLES)]);
    let given = |name: &str| {
        inputs
            .given(&config.root().variables[name])
            .unwrap()
            .unwrap()
    };
    assert_eq!(
        ["a", "b", "c"].map(given),
        ["tfvars", "first", "second"].map(Value::string)
    );
}

#[test]
fn text_is_an_expression_only_for_a_complex_type_and_a_secret_is_not_quoted() {
    let config = load(&[("main.tf", VARIABLES)]);
    let given = |name: &str, text: &str| {
        let mut inputs = Inputs::default();
        inputs.add_text(name, text.into(), InputOrigin::Flag);
        inputs.given(&config.root().variables[name]).unwrap()
    };
    assert_eq!(given("a", "[1]").unwrap(), Value::string("[1]"));
    assert_eq!(
        given("list", "[1]").unwrap(),
        Value::tuple(vec![Value::number(1)])
    );
    let errors = given("secret", "{ password = \"hunter2\"").unwrap_err();
    assert!(
        errors
            .iter()
            .all(|error| error.span.is_none() && !error.detail.contains("hunter2"))
    );
}

#[test]
fn an_undeclared_name_is_an_error_in_a_flag_and_a_warning_in_a_file() {
    let mut inputs = Inputs::default();
    inputs.add_text("in_environment", "1".into(), InputOrigin::Environment);
    inputs
        .add_folder(&Folder::new(&[("terraform.tfvars", "in_file = 1")]).0)
        .unwrap();
    inputs.add_text("in_flag", "1".into(), InputOrigin::Flag);
    let found = inputs.undeclared(load(&[("main.tf", VARIABLES)]).root());
    let found = found
        .iter()
        .map(|problem| (problem.is_error(), problem.detail.contains("\"in_flag\"")));
    assert_eq!(Vec::from_iter(found), [(false, false), (true, true)]);
}

#[test]
fn a_required_variable_without_a_value_is_an_error_or_unknown() {
    let text =
        "variable \"given\" {}\nvariable \"optional\" { default = 1 }\nvariable \"required\" {}";
    let config = load(&[("main.tf", text)]);
    let mut inputs = Inputs::default();
    inputs.add_text("given", "x".into(), InputOrigin::Flag);

    let errors = inputs.values(config.root(), true).unwrap_err();
    let details: Vec<_> = errors.iter().map(|error| &error.detail).collect();
    assert_eq!(details, ["var.required needs a value."]);

    let values = inputs.values(config.root(), false).unwrap();
    assert_eq!(values["given"], Value::string("x"));
    assert!(!values["required"].is_known());
    assert!(!values.contains_key("optional"));
}
