//! The findings of `berm drift`, as text and as JSON.

use berm_aws::{Changed, Drift, Entry};
use berm_diagnostic::Diagnostic;
use berm_render::style::{BOLD, BOLD_GREEN, paint};
use serde_json::json;

pub(super) fn document(drift: &Drift) -> Result<serde_json::Value, Diagnostic> {
    let traffic: serde_json::Value =
        serde_json::from_str(&berm_render::traffic_json(&drift.traffic))
            .map_err(|error| Diagnostic::error("Cannot write the traffic", format!("{error}.")))?;
    Ok(json!({
        "format_version": "1.0",
        "unmanaged": drift.unmanaged,
        "changed": drift.changed,
        "vanished": drift.vanished,
        "traffic": traffic,
    }))
}

pub(super) fn report(drift: &Drift) -> String {
    if drift.is_empty() {
        let verdict = paint(BOLD_GREEN, "No drift.");
        return format!(
            "\n{verdict} Every rule is declared, and every object is as the state has it.\n"
        );
    }
    let mut objects = Vec::new();
    for object in &drift.changed {
        objects.extend(object_rows(
            object,
            format!("changed: {}", object.attributes.join(", ")),
        ));
    }
    for object in &drift.vanished {
        objects.extend(object_rows(object, "vanished".to_owned()));
    }
    let mut rules = Vec::new();
    let mut near_misses = Vec::new();
    for rule in &drift.unmanaged {
        rules.push(vec![
            rule.group.to_string(),
            rule.id.clone(),
            rule.rule.clone(),
            rule.description.clone(),
        ]);
        for near in &rule.near_misses {
            near_misses.push(vec![format!(
                "{} is {}, and {} declares {}",
                rule.id, rule.rule, near.address, near.rule
            )]);
        }
    }
    let mut text = table("Managed objects that changed outside berm", &objects);
    text += &table("Rules that nothing declares", &rules);
    text += &table("Near misses", &near_misses);
    text += &berm_render::traffic_text(
        "Traffic that these changes have opened or cut:",
        &drift.traffic,
    );
    if !drift.unmanaged.is_empty() {
        text += "\nTo keep a rule, add its blocks to the root module:\n";
    }
    for rule in &drift.unmanaged {
        text += &format!("\n{}", rule.hcl);
    }
    text
}

fn object_rows(object: &Changed, finding: String) -> Vec<Vec<String>> {
    let mut rows = vec![vec![object.address.to_string(), finding]];
    for Entry {
        name,
        before,
        after,
    } in &object.entries
    {
        let words = match (before, after) {
            (Some(before), Some(after)) => format!("~ {name}: {before} -> {after}"),
            (Some(before), None) => format!("- {name}: {before}"),
            (None, Some(after)) => format!("+ {name}: {after}"),
            (None, None) => continue,
        };
        rows.push(vec![String::new(), words]);
    }
    rows
}

fn table(title: &str, rows: &[Vec<String>]) -> String {
    let Some(first) = rows.first() else {
        return String::new();
    };
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.chars().count())
            .max()
    };
    let widths: Vec<usize> = (0..first.len())
        .map(|column| width(column).unwrap_or_default())
        .collect();
    let mut text = format!("\n{}\n", paint(BOLD, format!("{title}:")));
    for row in rows {
        let line: String = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("  {cell:width$}"))
            .collect();
        text += line.trim_end();
        text.push('\n');
    }
    text
}
