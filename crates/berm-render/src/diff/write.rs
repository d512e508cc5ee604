//! Writing a tree of differences.
//!
//! A value starts where its name left off. Its further lines are indented by its depth, four columns to a level,
//! and then by four more that hold the symbol.

use berm_syntax::is_identifier;
use berm_value::text::go_quote;
use berm_value::{Str, Value};

use super::resemble::is_blank;
use super::{Diff, Edit, Entries, Items, NestedBlock, Shape};
use crate::json::value::ValueJson;
use crate::json::write::compact;
use crate::style::{DIM, GREEN, RED, StyledText, YELLOW, counted, harmless};

/// Attributes that help a reader to recognise an object, and so are shown even when unchanged.
const LANDMARKS: [&str; 3] = ["id", "name", "tags"];

/// The text of a diff. With `everything`, nothing is hidden for being unchanged.
pub(crate) fn write_diff(diff: &Diff, everything: bool) -> StyledText {
    let mut writer = Writer {
        out: StyledText::default(),
        symbols: true,
    };
    writer.value(
        diff,
        Layout {
            depth: 0,
            everything,
            context: false,
            to_null: !matches!(diff.shape, Shape::Block { .. }),
            becomes_unknown: false,
        },
    );
    writer.out
}

/// A value that is no change: all of it, with no column for symbols.
pub(crate) fn write_plain(diff: &Diff) -> StyledText {
    let mut writer = Writer {
        out: StyledText::default(),
        symbols: false,
    };
    writer.value(
        diff,
        Layout {
            depth: 0,
            everything: true,
            context: false,
            to_null: false,
            becomes_unknown: false,
        },
    );
    writer.out
}

struct Writer {
    out: StyledText,
    symbols: bool,
}

#[derive(Clone, Copy)]
struct Layout {
    depth: usize,
    everything: bool,
    /// Whether the attributes of this object are shown if they are set, changed or not.
    context: bool,
    /// Whether a removal ends with `-> null`.
    to_null: bool,
    /// Whether this is part of a value that becomes unknown, and so need not become null.
    becomes_unknown: bool,
}

impl Layout {
    fn inside(self, to_null: bool) -> Layout {
        Layout {
            depth: self.depth + 1,
            to_null,
            ..self
        }
    }
}

fn is_set(diff: &Diff) -> bool {
    match &diff.shape {
        Shape::Scalar { after, .. } => after
            .as_ref()
            .is_some_and(|value| !is_blank(value) && value.as_bool() != Some(false)),
        Shape::Items(_, parts) => !parts.is_empty(),
        Shape::Entries(_, parts) => !parts.is_empty(),
        _ => false,
    }
}

fn attribute_name(name: &str) -> String {
    if is_identifier(name) {
        name.to_owned()
    } else {
        go_quote(name)
    }
}

impl Writer {
    fn line(&mut self, depth: usize, edit: Edit) {
        self.indented_line(depth);
        if !self.symbols {
            return;
        }
        self.out += "  ";
        match edit {
            Edit::Same => self.out += " ",
            Edit::Add => self.out.paint(GREEN, '+'),
            Edit::Remove => self.out.paint(RED, '-'),
            Edit::Change => self.out.paint(YELLOW, '~'),
        }
        self.out += " ";
    }

    fn indented_line(&mut self, depth: usize) {
        self.out += "\n";
        for _ in 0..depth {
            self.out += "    ";
        }
    }

    fn scalar(&mut self, value: Option<&Value>) {
        match value.map(|value| (value, value.as_str())) {
            Some((_, Some(text))) => self.out += &go_quote(text),
            Some((value, _)) if !value.is_null() => self.out += &compact(&ValueJson(value)),
            _ => self.out.paint(DIM, "null"),
        }
    }

    fn text_line(&mut self, depth: usize, text: &str) {
        self.line(depth, Edit::Same);
        self.out += text;
    }

    fn hidden(&mut self, depth: usize, count: usize, noun: &str) {
        if count > 0 {
            self.line(depth, Edit::Same);
            self.out.paint(
                DIM,
                format_args!(
                    "# ({} hidden)",
                    counted(count, &format!("unchanged {noun}"))
                ),
            );
        }
    }

    fn forces(&mut self, diff: &Diff) {
        if diff.forces {
            self.out += " ";
            self.out.paint(RED, "# forces replacement");
        }
    }

    fn arrow(&mut self) {
        self.out += " ";
        self.out.paint(YELLOW, "->");
        self.out += " ";
    }

    fn value(&mut self, diff: &Diff, layout: Layout) {
        let was_opened = self.content(diff, &diff.shape, layout);
        let was_null =
            matches!(&diff.shape, Shape::Scalar { before: Some(value), .. } if value.is_null());
        if diff.edit == Edit::Remove && layout.to_null && !layout.becomes_unknown && !was_null {
            self.out += " ";
            self.out.paint(DIM, "-> null");
        }
        if !was_opened {
            self.forces(diff);
        }
    }

    /// Writes a bracket that `inside` follows with lines, and the bracket that closes them.
    fn enclosed(
        &mut self,
        diff: &Diff,
        layout: Layout,
        [open, close]: [&str; 2],
        inside: impl FnOnce(&mut Self),
    ) -> bool {
        self.out += open;
        self.forces(diff);
        inside(self);
        self.text_line(layout.depth, close);
        true
    }

    /// Writes a value. Returns whether it spans lines, and so said on its first whether it forces a replacement.
    fn content(&mut self, diff: &Diff, shape: &Shape, layout: Layout) -> bool {
        let bare = Layout {
            to_null: false,
            ..layout
        };
        match shape {
            Shape::Member(inner) => {
                let member = Layout {
                    context: true,
                    ..layout
                };
                return self.content(diff, inner, member);
            }
            Shape::Scalar { before, after } => {
                if diff.edit == Edit::Change {
                    self.scalar(before.as_ref());
                    self.arrow();
                }
                self.scalar(after.as_ref().or(before.as_ref()));
            }
            Shape::Lines(lines) => return self.heredoc(diff, lines, layout),
            Shape::Encoded(inner) => return self.encoded(diff, inner, layout),
            Shape::Swap(removal, addition) => {
                self.value(removal, bare);
                self.arrow();
                self.value(addition, bare);
            }
            Shape::Unknown(removal) => {
                if let Some(removal) = removal {
                    let old = Layout {
                        becomes_unknown: true,
                        ..bare
                    };
                    self.value(removal, old);
                    self.out += " -> ";
                }
                self.out += "(known after apply)";
            }
            Shape::Sensitive { .. } => self.out += "(sensitive value)",
            Shape::WriteOnly => self.out += "(write-only attribute)",
            Shape::Items(_, parts) if parts.is_empty() => self.out += "[]",
            Shape::Items(kind, parts) => {
                return self.enclosed(diff, layout, ["[", "]"], |writer| {
                    writer.items(*kind, parts, layout.inside(false))
                });
            }
            Shape::Entries(_, parts) if parts.is_empty() => self.out += "{}",
            Shape::Entries(kind, parts) => {
                let inside = layout.inside(match kind {
                    Entries::Object => false,
                    Entries::Map => diff.edit != Edit::Remove,
                    Entries::Attributes | Entries::NestedMap => true,
                });
                return self.enclosed(diff, layout, ["{", "}"], |writer| {
                    writer.entries(*kind, parts, inside)
                });
            }
            Shape::Block { attributes, blocks } if attributes.is_empty() && blocks.is_empty() => {
                self.out += "{}"
            }
            Shape::Block { attributes, blocks } => {
                return self.enclosed(diff, layout, ["{", "}"], |writer| {
                    writer.entries(Entries::Attributes, attributes, layout.inside(true));
                    let nested = Layout {
                        context: false,
                        ..layout.inside(false)
                    };
                    writer.blocks(blocks, !attributes.is_empty(), nested);
                });
            }
        }
        false
    }

    fn heredoc(&mut self, diff: &Diff, lines: &[(Edit, String)], layout: Layout) -> bool {
        self.enclosed(diff, layout, ["<<-EOT", "EOT"], |writer| {
            for (edit, line) in lines {
                writer.line(layout.depth + 1, *edit);
                writer.out += &harmless(line.strip_suffix('\r').unwrap_or(line));
            }
        })
    }

    /// Writes a string that holds JSON as a call of `jsonencode`.
    fn encoded(&mut self, diff: &Diff, inner: &Diff, layout: Layout) -> bool {
        let unchanged = inner.edit == Edit::Same;
        let note = match (unchanged && diff.edit == Edit::Change, diff.forces) {
            (true, true) => " # whitespace changes force replacement",
            (true, false) => " # whitespace changes",
            _ => "",
        };
        let inside = Layout {
            everything: layout.everything || unchanged,
            ..layout.inside(false)
        };
        let is_empty = match &inner.shape {
            Shape::Items(_, parts) => parts.is_empty(),
            Shape::Entries(_, parts) => parts.is_empty(),
            _ => false,
        };
        self.out += "jsonencode(";
        if is_empty {
            self.value(inner, inside);
            self.out += ")";
            self.out += note;
            return !note.is_empty();
        }
        self.out += note;
        self.line(
            inside.depth,
            if diff.edit == Edit::Change {
                inner.edit
            } else {
                Edit::Same
            },
        );
        self.value(inner, inside);
        if note.is_empty() {
            self.forces(diff);
        }
        self.text_line(layout.depth, ")");
        true
    }

    fn items(&mut self, kind: Items, parts: &[Diff], layout: Layout) {
        let changed = |at: usize| parts.get(at).is_some_and(|part| part.edit != Edit::Same);
        let mut hidden = 0;
        for (at, part) in parts.iter().enumerate() {
            let is_context =
                kind == Items::List && (changed(at.wrapping_sub(1)) || changed(at + 1));
            if !layout.everything && !changed(at) && !is_context {
                hidden += 1;
                continue;
            }
            if kind == Items::List {
                self.hidden(layout.depth, std::mem::take(&mut hidden), "element");
            }
            self.start(part, layout.depth, "attribute value");
            self.value(
                part,
                Layout {
                    everything: layout.everything || part.edit == Edit::Same,
                    ..layout
                },
            );
            self.out += ",";
        }
        self.hidden(layout.depth, hidden, "element");
    }

    fn entries(&mut self, kind: Entries, parts: &[(Str, Diff)], layout: Layout) {
        let is_map = matches!(kind, Entries::Map | Entries::NestedMap);
        let names: Vec<String> = parts
            .iter()
            .map(|(name, _)| {
                if is_map {
                    go_quote(name)
                } else {
                    attribute_name(name)
                }
            })
            .collect();
        let width = if kind == Entries::NestedMap {
            0
        } else {
            names.iter().map(String::len).max().unwrap_or_default()
        };
        let mut hidden = 0;
        for ((key, part), name) in parts.iter().zip(names) {
            let landmark = !is_map && LANDMARKS.contains(&&**key)
                || layout.context && part.edit == Edit::Same && is_set(part);
            if part.edit == Edit::Same && !layout.everything && !landmark && !part.forces {
                hidden += 1;
                continue;
            }
            self.start(part, layout.depth, "attribute value");
            self.out += &name;
            self.out += &" ".repeat(width.saturating_sub(name.chars().count()));
            self.out += " = ";
            self.value(
                part,
                Layout {
                    everything: layout.everything || landmark,
                    context: false,
                    ..layout
                },
            );
            if kind == Entries::NestedMap {
                self.out += ",";
            }
        }
        self.hidden(
            layout.depth,
            hidden,
            if is_map { "element" } else { "attribute" },
        );
    }

    fn blocks(
        &mut self,
        types: &[(Str, Vec<NestedBlock>)],
        after_attributes: bool,
        layout: Layout,
    ) {
        let mut hidden = 0;
        for (name, blocks) in types {
            let shown: Vec<_> = blocks
                .iter()
                .filter(|(_, block)| layout.everything || block.edit != Edit::Same)
                .collect();
            hidden += blocks.len() - shown.len();
            if after_attributes && !shown.is_empty() {
                self.out += "\n";
            }
            for (label, block) in shown {
                self.start(block, layout.depth, "block");
                self.out += &attribute_name(name);
                if let Some(label) = label {
                    self.out += &format!(" {}", go_quote(label));
                }
                self.out += " ";
                if let Shape::Sensitive { .. } = block.shape {
                    let notice =
                        "# This block holds a sensitive value, or did, so it is not shown.";
                    self.enclosed(block, layout, ["{", "}"], |writer| {
                        writer.text_line(layout.depth + 1, notice)
                    });
                } else {
                    self.value(block, layout);
                }
            }
        }
        if hidden > 0 {
            self.out += "\n";
        }
        self.hidden(layout.depth, hidden, "block");
    }

    /// Starts the line of a part, after a warning if the part becomes sensitive or stops being so.
    fn start(&mut self, diff: &Diff, depth: usize, noun: &str) {
        if let Shape::Sensitive {
            before,
            after,
            same_value,
        } = diff.shape
            && before != after
            && diff.edit == Edit::Change
        {
            let change = if after {
                "becomes sensitive, and will be hidden"
            } else {
                "stops being sensitive"
            };
            let value = if same_value {
                " Its value stays the same."
            } else {
                ""
            };
            self.indented_line(depth);
            self.out += "  # ";
            self.out.paint(YELLOW, "Warning:");
            self.out += &format!(" this {noun} {change}.{value}");
        }
        self.line(depth, diff.edit);
    }
}
