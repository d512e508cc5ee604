//! Rewrites expressions: needless interpolation, `list` and `map`, lists in brackets, and old references.

use crate::edits::Edits;
use crate::facts::{Facts, Repetition, Shape, bare};
use crate::forms::has;
use berm_syntax::{Accessor, Call, Expr, ExprKind, Operator, Traversal, quote};
use berm_value::{Step, Value};

/// These took the content of any file. `file` now reads only text, and each has a twin that reads the file itself.
const DIGESTS: &str = "md5 sha1 sha256 sha512 base64sha256 base64sha512";
const REMOTE_STATE_OWN: &str = "outputs backend config defaults workspace";

/// Where an expression stands, which decides whether it needs parentheses once its quotes are gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    /// The end of a line would end it.
    Line,
    /// Within brackets of some kind.
    Enclosed,
    Operand,
    Key,
}

pub struct Rewriter<'a> {
    pub facts: &'a Facts<'a>,
    pub edits: &'a mut Edits,
    /// Whether the expression is inside `"${…}"`, and so may have been written for 0.11.
    pub is_quoted: bool,
}

fn is_interpolation(expr: &Expr) -> bool {
    matches!(*expr.kind, ExprKind::Group(_)) && expr.span.text().starts_with('"')
}

fn needs_parentheses(expr: &Expr, place: Position) -> bool {
    let is_loose = matches!(
        *expr.kind,
        ExprKind::Chain(..) | ExprKind::Conditional(..) | ExprKind::Not(_) | ExprKind::Negate(_)
    );
    match place {
        Position::Key => {
            expr.as_string().is_none()
                && !matches!(*expr.kind, ExprKind::Template(_) | ExprKind::Group(_))
        }
        Position::Operand => is_loose,
        Position::Line => {
            (is_loose || matches!(*expr.kind, ExprKind::Access(..)))
                && expr.span.text().contains('\n')
        }
        Position::Enclosed => false,
    }
}

impl Rewriter<'_> {
    pub fn expression(&mut self, expr: &Expr, place: Position) {
        match &*expr.kind {
            ExprKind::Group(inner) if is_interpolation(expr) => self.unwrap(expr, inner, place),
            ExprKind::Group(inner) | ExprKind::Join(inner) => {
                self.expression(inner, Position::Enclosed)
            }
            ExprKind::Not(inner) | ExprKind::Negate(inner) => {
                self.expression(inner, Position::Operand)
            }
            ExprKind::Traversal(used) => self.reference(used),
            ExprKind::Call(call) => self.call(expr, call),
            ExprKind::Tuple(items) => self.tuple(expr, items),
            ExprKind::Template(parts) => parts
                .iter()
                .for_each(|part| self.expression(part, Position::Enclosed)),
            ExprKind::Access(base, accessors) => {
                self.expression(base, Position::Operand);
                self.accessors(accessors);
            }
            ExprKind::Object(pairs) => pairs.iter().for_each(|(key, value)| {
                self.expression(key, Position::Key);
                self.expression(value, Position::Line);
            }),
            ExprKind::Chain(first, rest) => {
                if self.is_quoted
                    && rest
                        .iter()
                        .any(|(operator, _)| *operator == Operator::Divide)
                {
                    let detail = "0.11 dropped the remainder when it divided whole numbers. If that is meant, use floor().";
                    self.edits
                        .note_at(&expr.span, "Division has changed", detail);
                }
                let operands = [first]
                    .into_iter()
                    .chain(rest.iter().map(|(_, operand)| operand));
                operands.for_each(|operand| self.expression(operand, Position::Operand));
            }
            ExprKind::Conditional(condition, yes, no) => {
                [condition, yes, no]
                    .into_iter()
                    .for_each(|part| self.expression(part, Position::Operand));
            }
            ExprKind::For(each) => {
                let parts = [&each.collection, &each.value]
                    .into_iter()
                    .chain(&each.key)
                    .chain(&each.condition);
                parts.for_each(|part| self.expression(part, Position::Operand));
            }
            ExprKind::Literal(_)
            | ExprKind::Name(_)
            | ExprKind::JsonString(_)
            | ExprKind::JsonObject(_) => {}
        }
    }

    fn accessors(&mut self, accessors: &[Accessor]) {
        for accessor in accessors {
            match accessor {
                Accessor::Index(key) => self.expression(key, Position::Enclosed),
                Accessor::Splat(inner, _) => self.accessors(inner),
                Accessor::Attr(..) => {}
            }
        }
    }

    /// Quotes that have a comment or a `~` in them stay.
    fn unwrap(&mut self, quoted: &Expr, inner: &Expr, place: Position) {
        let outside = &quoted.span;
        let inside = &inner.span;
        let is_plain = self.edits.text(outside.start, inside.start).trim_end() == "\"${"
            && self.edits.text(inside.end, outside.end).trim_start() == "}\"";
        let is_wrapped = needs_parentheses(inner, place);
        if is_plain {
            self.edits.replace(
                outside.start,
                inside.start,
                if is_wrapped { "(" } else { "" },
            );
            self.edits
                .replace(inside.end, outside.end, if is_wrapped { ")" } else { "" });
        }
        let was_quoted = std::mem::replace(&mut self.is_quoted, true);
        self.expression(
            inner,
            if is_plain && !is_wrapped {
                place
            } else {
                Position::Enclosed
            },
        );
        self.is_quoted = was_quoted;
    }

    /// 0.11 spliced an interpolated list into the brackets around it. `flatten` does the same, and harms no string.
    fn tuple(&mut self, tuple: &Expr, items: &[Expr]) {
        let shape = |item: &Expr| {
            if is_interpolation(item) {
                self.facts.shape(item)
            } else {
                Shape::Other
            }
        };
        let span = &tuple.span;
        if let [item] = items
            && shape(item) == Shape::List
            && self.edits.text(span.start, item.span.start).trim() == "["
            && self
                .edits
                .text(item.span.end, span.end)
                .trim()
                .trim_start_matches(',')
                .trim()
                == "]"
        {
            self.edits.replace(span.start, item.span.start, "");
            self.edits.replace(item.span.end, span.end, "");
            return self.expression(item, Position::Line);
        }
        if items.iter().any(|item| shape(item) != Shape::Other) {
            self.edits.replace(span.start, span.start + 1, "flatten([");
            self.edits.replace(span.end - 1, span.end, "])");
        }
        items
            .iter()
            .for_each(|item| self.expression(item, Position::Enclosed));
    }

    fn call(&mut self, expr: &Expr, call: &Call) {
        let span = &expr.span;
        let opened = span.start + span.text().find('(').map_or(0, |at| at as u32 + 1);
        match (&*call.name, call.args.as_slice()) {
            ("list", _) if !call.expand => {
                self.edits.replace(span.start, opened, "[");
                self.edits.replace(span.end - 1, span.end, "]");
            }
            ("map", arguments) if !call.expand && arguments.len() % 2 == 0 => {
                return self.map(expr, opened, arguments);
            }
            ("list" | "map", _) => {
                self.edits.note_at(
                    span,
                    "A removed function",
                    "Write this as `[…]` or `{ key = value }`.",
                );
            }
            (name, [inner]) if has(DIGESTS, name) || name == "base64encode" => {
                let read = inner
                    .as_call()
                    .filter(|read| self.is_quoted && &*read.name == "file");
                if let Some([path]) = read.as_ref().map(|read| read.args.as_slice()) {
                    self.edits.replace(
                        span.start,
                        path.span.start,
                        format!("file{}(", name.trim_end_matches("encode")),
                    );
                    self.edits.replace(path.span.end, span.end, ")");
                    return self.expression(path, Position::Enclosed);
                }
            }
            _ => {}
        }
        call.args
            .iter()
            .for_each(|argument| self.expression(argument, Position::Enclosed));
    }

    fn map(&mut self, expr: &Expr, opened: u32, arguments: &[Expr]) {
        self.edits.replace(expr.span.start, opened, "{");
        for [key, value] in arguments.as_chunks().0 {
            let wraps_key = needs_parentheses(key, Position::Key);
            let wraps_value = needs_parentheses(value, Position::Line);
            let pick = |is_wanted, text| if is_wanted { text } else { "" };
            self.edits.insert(key.span.start, pick(wraps_key, "("));
            self.expression(
                key,
                if wraps_key {
                    Position::Enclosed
                } else {
                    Position::Key
                },
            );
            let between = format!("{} = {}", pick(wraps_key, ")"), pick(wraps_value, "("));
            self.edits.replace(key.span.end, value.span.start, between);
            self.expression(
                value,
                if wraps_value {
                    Position::Enclosed
                } else {
                    Position::Line
                },
            );
            self.edits.insert(value.span.end, pick(wraps_value, ")"));
        }
        self.edits.replace(expr.span.end - 1, expr.span.end, "}");
    }

    /// 0.11 wrote an index as `.0`, and let the first of several instances go without one.
    fn reference(&mut self, used: &Traversal) {
        let mut steps = used.steps.clone();
        let first = Step::Index(Value::number(0));
        if let Some((repetition, mut named)) = self.facts.resource(used) {
            match (repetition, steps.get(named)) {
                (Repetition::Single, Some(step)) if *step == first => drop(steps.remove(named)),
                (Repetition::Count, Some(Step::Attr(name))) if &**name == "count" => {
                    steps.truncate(named);
                    return self
                        .edits
                        .set(&used.span, format!("length({})", spell(&used.root, &steps)));
                }
                (Repetition::Count, Some(Step::Attr(_))) => steps.insert(named, first),
                _ => {}
            }
            named += usize::from(repetition != Repetition::Single);
            if steps.first().and_then(Step::as_name) == Some("terraform_remote_state")
                && matches!(steps.get(named), Some(Step::Attr(name)) if !has(REMOTE_STATE_OWN, name))
            {
                steps.insert(named, Step::Attr("outputs".into()));
            }
        }
        let text = used.span.text();
        let has_dotted_index = text
            .split('[')
            .next()
            .unwrap_or(text)
            .split('.')
            .any(|part| part.parse::<u64>().is_ok());
        if text.starts_with(&*used.root) && (steps != used.steps || has_dotted_index) {
            self.edits.set(&used.span, spell(&used.root, &steps));
        } else if text == "terraform.env" {
            self.edits.set(&used.span, "terraform.workspace");
        }
    }

    /// Upgrades the expression of a `count`. In 0.11 a boolean was 1 or 0 where a number was wanted.
    pub fn count(&mut self, expr: &Expr) {
        self.expression(expr, Position::Line);
        let is_comparison = match &*bare(expr).kind {
            ExprKind::Chain(_, rest) => rest.first().is_some_and(|(operator, _)| {
                use Operator::*;
                !matches!(operator, Add | Subtract | Multiply | Divide | Modulo)
            }),
            other => matches!(other, ExprKind::Not(_)),
        };
        if is_interpolation(expr) && (is_comparison || self.facts.is_flag(expr)) {
            self.edits.insert(expr.span.end, " ? 1 : 0");
        }
    }
}

pub fn spell(root: &str, steps: &[Step]) -> String {
    let step = |step: &Step| match (step, step.as_name()) {
        (Step::Index(_), Some(key)) => format!("[{}]", quote(key)),
        _ => step.to_string(),
    };
    format!("{root}{}", steps.iter().map(step).collect::<String>())
}
