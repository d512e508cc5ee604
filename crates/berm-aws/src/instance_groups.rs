//! `aws_instance.security_groups` takes names. With ids in it, the provider would replace the instance on every plan.

use crate::fields::items;
use berm_diagnostic::Diagnostic;
use berm_value::{Type, Value};

/// Moves the ids to `vpc_security_group_ids`, where they can change in place.
pub fn ids_as_names(prior: &Value, config: &Value) -> Option<(Value, Diagnostic)> {
    let written = config.get("security_groups")?;
    let names = prior.get("security_groups")?;
    // Only the default VPC has names for groups, so elsewhere even a value that is not yet known must be an id.
    let is_id = |group: &Value| {
        group.as_str().map_or_else(
            || items(prior, "security_groups").is_empty(),
            |text| text.starts_with("sg-"),
        )
    };
    let holds_ids = written.as_seq().map_or_else(
        || !written.is_known() && is_id(written),
        |all| !all.is_empty() && all.iter().all(is_id),
    );
    if !holds_ids {
        return None;
    }
    let declared = config.get("vpc_security_group_ids")?;
    let ids = match written.as_seq() {
        Some(ids) if declared.is_known() => Value::set(
            Type::String,
            [ids, items(config, "vpc_security_group_ids")].concat(),
        ),
        _ => Value::unknown(declared.ty()),
    };
    let mut fields = config.as_fields()?.clone();
    fields.insert("security_groups".into(), Value::null(names.ty()));
    fields.insert(
        "vpc_security_group_ids".into(),
        ids.with_marks(written.marks() | declared.marks()),
    );
    let detail = "security_groups is for names, and it holds ids. Terraform would replace the instance for that; berm keeps it.";
    let warning = Diagnostic::warning("Group ids in security_groups", detail)
        .hint("Rename the argument to vpc_security_group_ids.");
    Some((config.with_fields(fields), warning))
}
