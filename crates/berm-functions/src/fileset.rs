//! `fileset`: the files that match a pattern.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use berm_value::{Type, Value};
use regex::Regex;

use crate::call::{Call, Result, check_elements};
use crate::function::Kind::{Set, Text};
use crate::function::{Function, Reads, text};
use crate::path_text::clean;

pub const FUNCTIONS: &[Function] = &[Function::new(
    "fileset",
    &[text("path"), text("pattern")],
    Set(&Text),
    fileset,
)
.reading(Reads::Files)];

/// The most patterns that the `{a,b}` groups of one pattern may stand for.
const MAX_ALTERNATIVES: usize = 4096;

/// What one name in a path must be.
enum Segment {
    Exactly(String),
    Matching(Regex),
    /// `**`: any number of names.
    AnyDepth,
}

fn fileset(call: &Call) -> Result {
    let invalid = || call.invalid(1, "is not a valid pattern, or has too many alternatives");
    let base = std::path::absolute(Path::new(".").join(&call.context.base_dir));
    let base =
        base.map_err(|error| call.invalid(0, format!("cannot be made absolute: {error}")))?;
    let absolute = |path: &str| clean(&base.join(path).to_string_lossy());
    let path = clean(call.str(0)?);
    let root = if path.starts_with('/') {
        "/".into()
    } else {
        base.clone()
    };
    let mut walk = Walk {
        call,
        root,
        found: BTreeSet::new(),
        open: Vec::new(),
    };
    for pattern in alternatives(&format!("{path}/{}", call.str(1)?)).ok_or_else(invalid)? {
        let segments: Option<Vec<Segment>> = clean(&pattern).split('/').map(segment).collect();
        walk.visit(".", &segments.ok_or_else(invalid)?)?;
    }
    let start = absolute(&path);
    let name = |found: &String| relative(&start, &clean(&walk.root.join(found).to_string_lossy()));
    Ok(Value::set(
        Type::String,
        walk.found.iter().map(name).map(Value::string).collect(),
    ))
}

/// The way from one clean absolute path to another.
fn relative(from: &str, to: &str) -> String {
    let from = from.split_terminator('/');
    let to = to.split_terminator('/');
    let shared = from
        .clone()
        .zip(to.clone())
        .take_while(|(a, b)| a == b)
        .count();
    clean(
        &from
            .skip(shared)
            .map(|_| "..")
            .chain(to.skip(shared))
            .collect::<Vec<_>>()
            .join("/"),
    )
}

/// The patterns without `{a,b}` groups that together match what `pattern` does.
fn alternatives(pattern: &str) -> Option<Vec<String>> {
    // For each open group: what came before it, and its finished alternatives.
    let mut open: Vec<(Vec<String>, Vec<String>)> = Vec::new();
    let mut current = vec![String::new()];
    let mut escaped = false;
    let mut in_class = false;
    for c in pattern.chars() {
        let special = !escaped && !in_class;
        match (c, open.last_mut()) {
            ('{', _) if special => open.push((
                std::mem::replace(&mut current, vec![String::new()]),
                Vec::new(),
            )),
            (',' | '}', Some((before, options))) if special => {
                options.append(&mut std::mem::replace(&mut current, vec![String::new()]));
                if before.len() * options.len() > MAX_ALTERNATIVES {
                    return None;
                }
                if c == '}' {
                    current = before
                        .iter()
                        .flat_map(|start| options.iter().map(move |end| [&**start, end].concat()))
                        .collect();
                    open.pop();
                }
            }
            _ => current.iter_mut().for_each(|pattern| pattern.push(c)),
        }
        in_class = if escaped {
            in_class
        } else {
            c == '[' || in_class && c != ']'
        };
        escaped = !escaped && c == '\\';
    }
    open.is_empty().then_some(current)
}

fn segment(pattern: &str) -> Option<Segment> {
    if pattern == "**" {
        return Some(Segment::AnyDepth);
    }
    if !pattern.contains(['*', '?', '[', '\\']) {
        return Some(Segment::Exactly(pattern.into()));
    }
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let mut regex = String::from("(?s)^");
    let mut chars = pattern.chars().peekable();
    let mut in_class = false;
    while let Some(c) = chars.next() {
        regex += &match (c, in_class) {
            ('\\', _) => literal(chars.next()?),
            ('*', false) => ".*".into(),
            ('?', false) => ".".into(),
            ('[', false) if chars.next_if_eq(&'^').is_some() => "[^".into(),
            ('[', false) | ('-' | ']', true) => c.into(),
            _ => literal(c),
        };
        in_class = c == '[' || in_class && c != ']';
    }
    Regex::new(&(regex + "$")).ok().map(Segment::Matching)
}

struct Walk<'a> {
    call: &'a Call<'a>,
    root: PathBuf,
    /// Paths from the root.
    found: BTreeSet<String>,
    /// The real directories that `**` is inside of, so that a link back to one is not followed for ever.
    open: Vec<(PathBuf, usize)>,
}

impl Walk<'_> {
    fn visit(&mut self, name: &str, segments: &[Segment]) -> Result<()> {
        let path = self.root.join(name);
        match segments {
            [] => {
                if self
                    .if_present(path.metadata())?
                    .is_some_and(|about| about.is_file())
                {
                    self.found.insert(name.into());
                }
                check_elements(self.found.len())
            }
            [Segment::Exactly(child), rest @ ..] if child == "." => self.visit(name, rest),
            [Segment::Exactly(child), rest @ ..] => self.visit(&format!("{name}/{child}"), rest),
            [Segment::Matching(regex), rest @ ..] => {
                for child in self.children(&path)? {
                    if regex.is_match(&child) {
                        self.visit(&format!("{name}/{child}"), rest)?;
                    }
                }
                Ok(())
            }
            [Segment::AnyDepth, rest @ ..] => {
                let Some(real) = self.if_present(path.canonicalize())? else {
                    return Ok(());
                };
                let position = (real, rest.len());
                if !position.0.is_dir() || self.open.contains(&position) {
                    return Ok(());
                }
                self.open.push(position);
                self.visit(name, rest)?;
                for child in self.children(&path)? {
                    let child = format!("{name}/{child}");
                    if rest.is_empty() {
                        self.visit(&child, rest)?;
                    }
                    self.visit(&child, segments)?;
                }
                self.open.pop();
                Ok(())
            }
        }
    }

    fn children(&self, folder: &Path) -> Result<Vec<String>> {
        let list = |entries: std::fs::ReadDir| -> io::Result<Vec<String>> {
            entries
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect()
        };
        Ok(self
            .if_present(folder.read_dir().and_then(list))?
            .unwrap_or_default())
    }

    /// What is not there has no matches. What cannot be read may have some, and a `for_each` that lost them would
    /// destroy their objects.
    fn if_present<T>(&self, result: io::Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(self
                .call
                .invalid(0, format!("has a part that cannot be read: {error}"))),
        }
    }
}
