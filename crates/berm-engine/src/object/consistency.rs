//! Finds where a provider's answer breaks what was configured or planned. The results are paths, never values.

use super::{is_block_left_to_provider, nested};
use berm_value::schema::{Block, Nesting};
use berm_value::{Path, Step, Value, View};

/// The first place where `planned` is neither what `config` asks for nor what `prior` has.
pub(crate) fn invalid_plan(
    schema: &Block,
    prior: &Value,
    config: &Value,
    planned: &Value,
) -> Option<Path> {
    let (Some(fields), Some(_)) = (config.as_fields(), planned.as_fields()) else {
        return (config.is_known() && config.is_null() != planned.is_null()).then(Path::default);
    };
    fields.iter().find_map(|(name, written)| {
        let step = Step::Attr(name.clone());
        let new = planned.get(name)?;
        let before = prior
            .step(&step)
            .unwrap_or_else(|| Value::null(written.ty()));
        let attribute = schema.attributes.get(name);
        let is_free = attribute.is_some_and(|attribute| {
            attribute.write_only || (attribute.computed && written.is_null())
        });
        if is_free
            || is_block_left_to_provider(schema, name, written)
            || same_but_for_unknowns(new, written)
            || (*new == before && !before.is_null() && !written.is_null())
        {
            return None;
        }
        let place = match nested(schema, name) {
            Some((nesting, block)) => invalid_nested(nesting, block, &before, written, new),
            None => Some(Path::default()),
        };
        place.map(|path| within(step, path))
    })
}

fn invalid_nested(
    nesting: Nesting,
    schema: &Block,
    prior: &Value,
    config: &Value,
    planned: &Value,
) -> Option<Path> {
    match nesting {
        Nesting::Single | Nesting::Group => invalid_plan(schema, prior, config, planned),
        _ if !config.is_known() || nesting == Nesting::Set => None,
        _ if config.children().count() != planned.children().count() => Some(Path::default()),
        _ => config.children().find_map(|(step, written)| {
            let before = prior
                .step(&step)
                .unwrap_or_else(|| Value::null(written.ty()));
            let place = planned.step(&step).map_or(Some(Path::default()), |new| {
                invalid_plan(schema, &before, written, &new)
            });
            place.map(|path| within(step, path))
        }),
    }
}

/// A provider may drop what is certain about an unknown value, and a null may change its type.
fn same_but_for_unknowns(a: &Value, b: &Value) -> bool {
    a == b || (broken_promise(a, b).is_none() && broken_promise(b, a).is_none())
}

/// The first place where `actual` differs from a value that was known in `planned`.
pub(crate) fn unfulfilled(schema: &Block, planned: &Value, actual: &Value) -> Option<Path> {
    let (Some(fields), Some(_)) = (planned.as_fields(), actual.as_fields()) else {
        return broken_promise(planned, actual);
    };
    fields.iter().find_map(|(name, promised)| {
        let got = actual.get(name)?;
        let place = match schema
            .blocks
            .get(name)
            .map(|nested| (nested.nesting, &nested.block))
        {
            _ if promised == got => None,
            None => broken_promise(promised, got),
            Some((Nesting::Single | Nesting::Group, block)) => unfulfilled(block, promised, got),
            Some(_)
                if promised.is_null()
                    || got.is_null()
                    || !promised.is_known()
                    || !got.is_known() =>
            {
                None
            }
            Some((Nesting::Set, _)) if !promised.is_wholly_known() => None,
            Some((Nesting::Set, block)) => {
                let lacks = |item| {
                    !got.children()
                        .any(|(_, other)| unfulfilled(block, item, other).is_none())
                };
                (promised.children().count() != got.children().count()
                    || promised.children().any(|(_, item)| lacks(item)))
                .then(Path::default)
            }
            Some((_, block)) => {
                in_parts(promised, got, |item, other| unfulfilled(block, item, other))
            }
        };
        place.map(|path| within(Step::Attr(name.clone()), path))
    })
}

fn broken_promise(planned: &Value, actual: &Value) -> Option<Path> {
    match (planned.view(), actual.view()) {
        (View::Unknown, _) | (View::Null, View::Null) => None,
        _ if planned == actual => None,
        (View::Set(promised), View::Set(got)) => {
            let fits = |item, other| broken_promise(item, other).is_none();
            let all_kept = promised
                .iter()
                .all(|item| got.iter().any(|other| fits(item, other)));
            let none_added = got
                .iter()
                .all(|other| promised.iter().any(|item| fits(item, other)));
            (!all_kept || !none_added).then(Path::default)
        }
        (View::List(_) | View::Tuple(_), View::List(_) | View::Tuple(_))
        | (View::Map(_) | View::Object(_), View::Map(_) | View::Object(_)) => {
            in_parts(planned, actual, broken_promise)
        }
        _ => Some(Path::default()),
    }
}

fn in_parts(
    planned: &Value,
    actual: &Value,
    compare: impl Fn(&Value, &Value) -> Option<Path>,
) -> Option<Path> {
    if planned.children().count() != actual.children().count() {
        return Some(Path::default());
    }
    let place = planned.children().find_map(|(step, item)| {
        let place = actual
            .step(&step)
            .map_or(Some(Path::default()), |other| compare(item, &other));
        place.map(|path| within(step, path))
    });
    // The keys of a sensitive map are part of the secret.
    place.map(|path| {
        if planned.marks().is_secret() {
            Path::default()
        } else {
            path
        }
    })
}

fn within(step: Step, path: Path) -> Path {
    Path([step].into_iter().chain(path.0).collect())
}
