//! One body for several instances: what they share is written once, and the rest is read from a table.

use super::hcl::{self, Body};
use berm_value::Str;
use std::collections::BTreeSet;

/// The fields of one instance's entry in the table.
pub type Row = Vec<(String, String)>;

/// The nested blocks of one kind, each with its label if it takes one.
type NestedBlocks = [(Option<Str>, Body)];

/// The body that stands for all of `bodies`, and a row for each. `row` is the expression for the current one.
pub fn merge(bodies: &[&Body], row: &str) -> (Body, Vec<Row>) {
    let mut merged = Body::default();
    let mut rows = vec![Row::new(); bodies.len()];
    let arguments: BTreeSet<&Str> = bodies
        .iter()
        .flat_map(|body| body.arguments.keys())
        .collect();
    for name in arguments {
        let values: Vec<_> = bodies
            .iter()
            .map(|body| body.arguments.get(name).map_or("null", String::as_str))
            .collect();
        let text = match shared(&values) {
            Some(text) => (*text).to_owned(),
            None => {
                for (row, value) in rows.iter_mut().zip(values) {
                    row.push((name.to_string(), value.to_owned()));
                }
                format!("{row}.{name}")
            }
        };
        merged.arguments.insert(name.clone(), text);
    }
    let kinds: BTreeSet<&Str> = bodies.iter().flat_map(|body| body.blocks.keys()).collect();
    for kind in kinds {
        let by_instance: Vec<&NestedBlocks> = bodies
            .iter()
            .map(|body| body.blocks.get(kind).map_or(&[][..], Vec::as_slice))
            .collect();
        if let Some(blocks) = shared(&by_instance) {
            merged.blocks.insert(kind.clone(), blocks.to_vec());
        } else {
            let dynamic = dynamic_block(kind, &by_instance, row, &mut rows);
            let dynamic_blocks = merged.blocks.entry("dynamic".into()).or_default();
            dynamic_blocks.push((Some(kind.clone()), dynamic));
        }
    }
    (merged, rows)
}

/// The body of a `dynamic` block that makes each instance's blocks of one kind. Adds to `rows` what it reads.
fn dynamic_block(kind: &Str, by_instance: &[&NestedBlocks], row: &str, rows: &mut [Row]) -> Body {
    let all = || by_instance.iter().copied().flatten();
    let iterator = format!("{kind}_item");
    let bodies: Vec<&Body> = all().map(|(_, body)| body).collect();
    let (content, inner_rows) = merge(&bodies, &format!("{iterator}.value"));
    let is_labelled = all().any(|(label, _)| label.is_some());
    let mut inner_rows = inner_rows.into_iter().map(hcl::object);
    for (row, blocks) in rows.iter_mut().zip(by_instance) {
        let entries: Vec<String> = inner_rows.by_ref().take(blocks.len()).collect();
        let collection = if is_labelled {
            let labels = blocks
                .iter()
                .map(|(label, _)| label.clone().unwrap_or_default());
            hcl::object(labels.zip(entries))
        } else {
            hcl::list(&entries)
        };
        row.push((kind.to_string(), collection));
    }
    let mut dynamic = Body::default();
    if is_labelled {
        dynamic
            .arguments
            .insert("labels".into(), format!("[{iterator}.key]"));
    }
    dynamic
        .arguments
        .insert("for_each".into(), format!("{row}.{kind}"));
    dynamic.arguments.insert("iterator".into(), iterator);
    dynamic
        .blocks
        .insert("content".into(), vec![(None, content)]);
    dynamic
}

/// The item that all of them are, if they are the same.
fn shared<T: PartialEq>(all: &[T]) -> Option<&T> {
    all.first()
        .filter(|first| all.iter().all(|other| other == *first))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(arguments: &[(&str, &str)], rules: &[Body]) -> Body {
        let blocks = (!rules.is_empty()).then(|| {
            (
                "rule".into(),
                rules.iter().map(|rule| (None, rule.clone())).collect(),
            )
        });
        let arguments = arguments
            .iter()
            .map(|(name, value)| ((*name).into(), (*value).to_owned()));
        Body {
            arguments: arguments.collect(),
            blocks: blocks.into_iter().collect(),
        }
    }

    #[test]
    fn only_what_differs_goes_into_the_table() {
        let rules = [
            body(&[("port", "1"), ("open", "true")], &[]),
            body(&[("port", "2"), ("open", "true")], &[]),
        ];
        let first = body(&[("same", "1"), ("own", "2")], &rules);
        let second = body(&[("same", "1")], &[]);
        let (merged, rows) = merge(&[&first, &second], "each.value");
        let one_line = |text: String| Vec::from_iter(text.split_whitespace()).join(" ");
        assert_eq!(
            one_line(merged.text()),
            "own = each.value.own same = 1 dynamic \"rule\" { for_each = each.value.rule iterator = rule_item \
             content { open = true port = rule_item.value.port } }"
        );
        let rows: Vec<_> = rows.into_iter().map(hcl::object).map(one_line).collect();
        assert_eq!(
            rows,
            [
                "{ own = 2 rule = [ { port = 1 }, { port = 2 }, ] }",
                "{ own = null rule = [] }"
            ]
        );
    }
}
