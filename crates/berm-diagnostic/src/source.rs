//! Source files, and places in them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

/// The text of a file, without its byte order mark, and the name that diagnostics give it.
pub struct Source {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
    outline: OnceLock<Outline>,
}

/// The named parts of a source, with their bytes. A part comes before those within it.
pub type Outline = Vec<(Range<u32>, String)>;

/// A line and a column, both counted from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Source> {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let line_starts = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Arc::new(Source {
            name: name.into(),
            text,
            line_starts,
            outline: OnceLock::new(),
        })
    }

    /// The span of the whole text.
    pub fn span(self: &Arc<Self>) -> Span {
        Span {
            source: self.clone(),
            start: 0,
            end: u32::try_from(self.text.len()).unwrap_or(u32::MAX),
        }
    }

    /// Calls `find` only once, since one file may have thousands of diagnostics.
    pub fn outline(&self, find: impl FnOnce() -> Outline) -> &Outline {
        self.outline.get_or_init(find)
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = offset as usize;
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let before = self
            .text
            .get(self.line_start(line)..offset)
            .unwrap_or_default();
        Position {
            line,
            column: before.chars().count() + 1,
        }
    }

    /// The offset at which a line begins, or the length of the text for a line past the last.
    pub fn line_start(&self, line: usize) -> usize {
        self.line_starts
            .get(line.saturating_sub(1))
            .copied()
            .unwrap_or(self.text.len())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A range of bytes in a source. It displays as `main.tf:3`.
#[derive(Clone)]
pub struct Span {
    pub source: Arc<Source>,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The line on which the span starts, counted from 1.
    pub fn line(&self) -> usize {
        self.source
            .line_starts
            .partition_point(|&start| start <= self.start as usize)
    }

    pub fn text(&self) -> &str {
        self.source
            .text
            .get(self.start as usize..self.end as usize)
            .unwrap_or_default()
    }

    /// The span that covers this one and another in the same source.
    pub fn to(&self, other: &Span) -> Span {
        if !Arc::ptr_eq(&self.source, &other.source) {
            return self.clone();
        }
        Span {
            source: self.source.clone(),
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }

    fn identity(&self) -> (&str, u32, u32) {
        (&self.source.name, self.start, self.end)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Span) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}..{}", self.source.name, self.start, self.end)
    }
}
