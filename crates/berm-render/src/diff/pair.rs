//! The two sides of one place in a value, and the paths of interest that lead through it.

use berm_value::{Path, Step, Value};

use super::Edit;

#[derive(Clone)]
pub(crate) struct Pair<'a> {
    /// `None` if the place does not exist on that side. A null element exists; a null attribute does not.
    pub(super) before: Option<&'a Value>,
    pub(super) after: Option<&'a Value>,
    /// What is left of the paths that force a replacement.
    forcing: Vec<&'a [Step]>,
    /// What is left of the paths whose changes count. `None` if all do.
    relevant: Option<Vec<&'a [Step]>>,
    /// Whether the provider may be of the older kind, which cannot tell an empty string from null.
    pub(super) legacy: bool,
    /// Whether this is an element of a collection, and not an attribute.
    pub(super) is_element: bool,
}

fn follow<'a>(paths: &[&'a [Step]], step: impl Fn(&Step) -> bool) -> Vec<&'a [Step]> {
    paths
        .iter()
        .filter_map(|path| path.split_first())
        .filter(|(first, _)| step(first))
        .map(|(_, rest)| rest)
        .collect()
}

fn unless_all(paths: Vec<&[Step]>) -> Option<Vec<&[Step]>> {
    Some(paths).filter(|paths| !paths.iter().any(|path| path.is_empty()))
}

impl<'a> Pair<'a> {
    pub fn new(before: &'a Value, after: &'a Value) -> Pair<'a> {
        Pair::of(Some(before), Some(after))
    }

    pub(super) fn of(before: Option<&'a Value>, after: Option<&'a Value>) -> Pair<'a> {
        Pair {
            before,
            after,
            forcing: Vec::new(),
            relevant: None,
            legacy: false,
            is_element: true,
        }
    }

    pub fn forced_by(self, paths: &'a [Path]) -> Pair<'a> {
        Pair {
            forcing: paths.iter().map(|path| &*path.0).collect(),
            ..self
        }
    }

    pub fn only(self, paths: &[&'a Path]) -> Pair<'a> {
        Pair {
            relevant: unless_all(paths.iter().map(|path| &*path.0).collect()),
            ..self
        }
    }

    pub(super) fn forces(&self) -> bool {
        self.forcing.iter().any(|path| path.is_empty())
    }

    /// Whether a path that forces a replacement ends here or below.
    pub(super) fn forces_within(&self) -> bool {
        !self.forcing.is_empty()
    }

    /// This pair, with other values.
    pub(super) fn with<'b>(&self, before: Option<&'b Value>, after: Option<&'b Value>) -> Pair<'b>
    where
        'a: 'b,
    {
        Pair {
            before,
            after,
            forcing: self.forcing.clone(),
            relevant: self.relevant.clone(),
            ..*self
        }
    }

    /// Other values, through which no path leads.
    pub(super) fn detached(&self, before: Option<&'a Value>, after: Option<&'a Value>) -> Pair<'a> {
        Pair {
            legacy: self.legacy,
            ..Pair::of(before, after)
        }
    }

    pub(super) fn without_nulls(mut self) -> Pair<'a> {
        self.before = self.before.filter(|value| !value.is_null());
        self.after = self.after.filter(|value| !value.is_null());
        self
    }

    /// The edit, if the two sides turn out to hold the same.
    pub(super) fn presence(&self) -> Edit {
        match (self.before, self.after) {
            (None, Some(_)) => Edit::Add,
            (Some(_), None) => Edit::Remove,
            _ => Edit::Same,
        }
    }

    pub(super) fn field(&self, name: &str) -> Pair<'a> {
        let [before, after] = [self.before, self.after].map(|side| side?.get(name));
        self.child(before, after, |step| step.as_name() == Some(name))
    }

    pub(super) fn item(&self, old: Option<usize>, new: Option<usize>) -> Pair<'a> {
        let [before, after] =
            [(self.before, old), (self.after, new)].map(|(side, at)| side?.as_seq()?.get(at?));
        self.child(before, after, |step| step.as_index() == old.or(new))
    }

    fn child(
        &self,
        before: Option<&'a Value>,
        after: Option<&'a Value>,
        step: impl Fn(&Step) -> bool,
    ) -> Pair<'a> {
        match self
            .relevant
            .as_ref()
            .and_then(|paths| unless_all(follow(paths, &step)))
        {
            Some(paths) if paths.is_empty() => self.detached(before, before),
            relevant => Pair {
                before,
                after,
                forcing: follow(&self.forcing, step),
                relevant,
                ..self.detached(None, None)
            },
        }
    }
}
