//! Takes the arguments and nested blocks of one block of a test file.

use berm_address::Target;
use berm_diagnostic::{Diagnostic, Diagnostics, Span, read_source};
use berm_syntax::{Block, Body, Content, Expr, Shape};
use berm_value::{Str, Type, Value, convert};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Display;
use std::path::Path;

pub(super) struct Arguments<'a> {
    pub content: Content,
    pub problems: &'a mut Diagnostics,
}

impl<'a> Arguments<'a> {
    pub fn new(
        body: &Body,
        names: &[&str],
        blocks: &[(&str, usize)],
        problems: &'a mut Diagnostics,
    ) -> Self {
        let (content, found) = body.content(&Shape::new(names, blocks));
        problems.extend(found);
        Self { content, problems }
    }

    pub fn expr(&mut self, name: &str) -> Option<Expr> {
        Some(self.content.attributes.remove(name)?.expr)
    }

    pub fn invalid(&mut self, span: &Span, detail: impl Into<String>) {
        self.problems
            .push(Diagnostic::error("Invalid argument in a test file", detail).at(span));
    }

    /// What `read` makes of the argument, which is said to be no `wanted` if that is nothing.
    pub fn read<T>(
        &mut self,
        name: &str,
        wanted: &str,
        read: impl FnOnce(&Expr) -> Option<T>,
    ) -> Option<T> {
        let expr = self.expr(name)?;
        read(&expr).or_else(|| {
            self.invalid(&expr.span, format!("{name:?} must be {wanted}."));
            None
        })
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, "true or false", |expr| {
            constant(expr, &Type::Bool)?.as_bool()
        })
    }

    pub fn text(&mut self, name: &str) -> Option<Str> {
        self.read(name, "a constant string", |expr| {
            constant(expr, &Type::String)?.as_str().map(Str::from)
        })
    }

    /// Whether the argument is the keyword `yes`, as opposed to `no`.
    pub fn either(&mut self, name: &str, yes: &str, no: &str) -> Option<bool> {
        self.read(name, &format!("{yes} or {no}, without quotes"), |expr| {
            expr.as_keyword()
                .filter(|word| [yes, no].contains(&&**word))
                .map(|word| *word == *yes)
        })
    }

    pub fn list<T>(&mut self, name: &str, of: &str, read: impl Fn(&Expr) -> Option<T>) -> Vec<T> {
        self.read(name, &format!("a list of {of}"), |expr| {
            expr.as_list()?.iter().map(read).collect()
        })
        .unwrap_or_default()
    }

    pub fn blocks(&mut self, kinds: &[&str]) -> Vec<Block> {
        self.content
            .blocks
            .extract_if(.., |block| kinds.contains(&&*block.kind))
            .collect()
    }

    pub fn single(&mut self, kind: &str) -> Option<Block> {
        let blocks = self.blocks(&[kind]);
        self.problems.extend(
            blocks
                .iter()
                .skip(1)
                .map(|extra| duplicate(format!("A {kind} block"), &extra.span)),
        );
        blocks.into_iter().next()
    }

    /// The content of the `variables` block.
    pub fn variables(&mut self) -> BTreeMap<Str, Expr> {
        let (attributes, problems) = self
            .single("variables")
            .map(|block| block.body.attributes())
            .unwrap_or_default();
        self.problems.extend(problems);
        attributes
            .into_iter()
            .map(|attribute| (attribute.name, attribute.expr))
            .collect()
    }
}

fn constant(expr: &Expr, ty: &Type) -> Option<Value> {
    convert(&berm_lang::constant(expr).ok()?, ty).ok()
}

pub(super) fn target(expr: &Expr) -> Option<Target> {
    expr.as_traversal()?.to_string().parse().ok()
}

pub(super) fn label(block: &Block) -> Str {
    block.labels.first().cloned().unwrap_or_default()
}

pub(super) fn duplicate(what: impl Display, span: &Span) -> Diagnostic {
    Diagnostic::error(
        "Duplicate declaration",
        format!("{what} is declared here for the second time."),
    )
    .at(span)
}

/// Adds an entry that must be the first with its key.
pub(super) fn declare<K: Ord + Display, T>(
    all: &mut BTreeMap<K, T>,
    key: K,
    item: T,
    span: &Span,
) -> Option<Diagnostic> {
    match all.entry(key) {
        Entry::Occupied(first) => return Some(duplicate(first.key(), span)),
        Entry::Vacant(place) => place.insert(item),
    };
    None
}

/// The body of a test or mock file. `None` if the file cannot be read or has a syntax error.
pub(super) fn parse(path: &Path, problems: &mut Diagnostics) -> Option<Body> {
    let source = problems.take(read_source(path))?;
    let parse = if source.name.ends_with(".json") {
        berm_syntax::parse_json
    } else {
        berm_syntax::parse
    };
    let (body, found) = parse(&source);
    problems.take(found.into_result(body))
}

/// The names of the files in `folder` that have one of the endings, in order.
pub(crate) fn list(folder: &Path, endings: &[&str]) -> Result<Vec<String>, Diagnostic> {
    let entries = std::fs::read_dir(folder)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|error| {
            Diagnostic::error(
                "Unreadable directory",
                format!("Cannot list {}: {error}.", folder.display()),
            )
        })?;
    let files = entries.iter().filter(|entry| !entry.path().is_dir());
    let mut names: Vec<String> = files
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.retain(|name| {
        !name.starts_with('.') && endings.iter().any(|ending| name.ends_with(ending))
    });
    names.sort();
    Ok(names)
}
