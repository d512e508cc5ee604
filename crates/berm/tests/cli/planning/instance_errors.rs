//! How often one mistake in a repeated block is reported. The counts are those of Terraform 1.15.5.

use crate::folder::{APPLY, Folder, Ran};

fn errors(ran: &Ran) -> usize {
    ran.text().matches("Error: ").count()
}

#[test]
fn a_module_variable_of_the_wrong_type_names_each_instance_that_has_it() {
    let folder = Folder::new(
        r#"
        module "child" {
          source   = "./child"
          for_each = toset(["1", "a", "b"])
          size     = each.key
        }
        "#,
    );
    folder.write("child/main.tf", r#"variable "size" { type = number }"#);
    folder.succeed("init");
    let ran = folder
        .fail("plan")
        .says(r#"module.child["a"].var.size"#)
        .says(r#"module.child["b"].var.size"#);
    assert_eq!(errors(&ran), 2);
}

#[test]
fn a_value_that_the_provider_refuses_is_one_error_in_a_plan_and_one_for_each_instance_in_an_apply()
{
    let folder = Folder::initialised(
        r#"
        variable "pause" { default = null }
        resource "terraform_data" "late" { input = "soon" }
        resource "time_sleep" "many" {
          count           = 3
          create_duration = var.pause != null ? var.pause : terraform_data.late.output
        }
        "#,
    );
    let plan = folder
        .fail("plan -var=pause=soon")
        .says("time_sleep.many[0]");
    assert_eq!(errors(&plan), 1);
    assert_eq!(errors(&folder.fail(APPLY)), 3);
}
