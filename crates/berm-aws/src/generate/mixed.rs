//! One AWS permission may have any mix of sources. One `aws_security_group_rule` may not.

use super::names::TakenNames;
use berm_address::{Resource, ResourceInstance};
use berm_config::{Import, Module};
use berm_diagnostic::Diagnostic;
use berm_plan::{Importing, Plan};
use berm_syntax::quote;

/// The group, the direction, the protocol and two ports come before the sources.
const HEAD_PARTS: usize = 5;

const SUMMARY: &str = "One permission cannot be one resource";

/// An error for each `import` block of the plan that [`check_import`] refuses.
pub fn mixed_imports(plan: &Plan, root: &Module) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    for change in &plan.changes {
        let Some(Importing::Id(id)) = &change.importing else {
            continue;
        };
        let Err(mut error) = check_import(&change.address, id, root) else {
            continue;
        };
        if change.import_is_secret {
            error = Diagnostic::error(
                SUMMARY,
                format!("{} Import each source by itself.", cause(&change.address)),
            );
        }
        errors.push(Diagnostic {
            span: import_of(&change.address, root).map(|import| import.span.clone()),
            ..error
        });
    }
    errors
}

/// Refuses an id with mixed sources. The provider would store them in one resource that no block can match, so the
/// next apply would revoke them all and bring back only some.
pub fn check_import(address: &ResourceInstance, id: &str, root: &Module) -> Result<(), Diagnostic> {
    let Resource { module, name } = &address.resource;
    if &*name.kind != "aws_security_group_rule" {
        return Ok(());
    }
    let Some(parts) = split(id) else {
        return Ok(());
    };
    let import = import_of(address, root);
    let provider = import.and_then(|import| import.provider.as_ref());
    let mut names = TakenNames::of(root);
    let module = if module.is_root() {
        String::new()
    } else {
        format!("{module}.")
    };
    let key = if address.key.is_none() {
        String::new()
    } else {
        address.key.to_string()
    };
    let block = |(source, id): &(&str, String)| {
        let to = format!(
            "{module}{}.{}",
            name.kind,
            names.take(&name.kind, &format!("{}_{key}_{source}", name.name))
        );
        match provider {
            Some(provider) => {
                format!(
                    "\nimport {{\n  provider = {provider}\n  to       = {to}\n  id       = {}\n}}\n",
                    quote(id)
                )
            }
            None => format!("\nimport {{\n  to = {to}\n  id = {}\n}}\n", quote(id)),
        }
    };
    let detail = format!(
        "{} Import each source by itself, with these blocks{}:\n{}",
        cause(address),
        if import.is_some() {
            " in place of that one"
        } else {
            ""
        },
        parts.iter().map(block).collect::<String>()
    );
    Err(Diagnostic::error(SUMMARY, detail))
}

fn import_of<'m>(address: &ResourceInstance, root: &'m Module) -> Option<&'m Import> {
    let block = address.config();
    root.imports.iter().find(|import| import.target == block)
}

fn cause(address: &ResourceInstance) -> String {
    format!(
        "{address} would have sources that exclude each other: a resource has ranges, or `self`, or one other group."
    )
}

/// Each source with its own import id, or `None` if the sources fit in one resource.
fn split(id: &str) -> Option<Vec<(&str, String)>> {
    let (id, region) = id.split_at(id.find('@').unwrap_or(id.len()));
    let parts: Vec<&str> = id.split('_').collect();
    let (head, sources) = parts.split_at_checked(HEAD_PARTS)?;
    let groups = sources
        .iter()
        .filter(|source| **source == "self" || source.contains("sg-"))
        .count();
    let has_range = sources.iter().any(|source| source.contains(['.', ':']));
    let with_id = |source| (source, format!("{}_{source}{region}", head.join("_")));
    (groups + usize::from(has_range) > 1).then(|| sources.iter().copied().map(with_id).collect())
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn only_sources_that_exclude_each_other_are_split() {
        for (sources, expected) in [
            ("10.0.0.0/8_::/0_pl-1", None),
            ("self_pl-1", None),
            ("sg-2_123456789012/sg-3", Some("sg-2 123456789012/sg-3")),
            ("::/0_self@eu-west-1", Some("::/0@eu-west-1 self@eu-west-1")),
        ] {
            let id = format!("sg-1_egress_icmp_8_-1_{sources}");
            let ids = split(&id)
                .map(|parts| Vec::from_iter(parts.into_iter().map(|(_, id)| id)).join(" "));
            assert_eq!(
                ids.map(|ids| ids.replace("sg-1_egress_icmp_8_-1_", ""))
                    .as_deref(),
                expected
            );
        }
        assert_eq!(split("sg-1_self"), None);
    }
}
