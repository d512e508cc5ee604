//! The variables and functions that an expression or a body uses.

use berm_diagnostic::Span;
use berm_value::Str;

use crate::body::Form;
use crate::{Accessor, Body, Expr, ExprKind, Shape, Traversal, json};

/// Called for each expression, with the names that `for` and `dynamic` bind around it.
pub type Visitor<'a> = dyn FnMut(&Expr, &[Str]) + 'a;

impl Expr {
    /// Every free variable, each with its longest static path, in source order.
    pub fn traversals(&self) -> Vec<Traversal> {
        free_variables(|visit| self.walk(visit))
    }

    /// The name of every function called, and where.
    pub fn function_names(&self) -> Vec<(Str, Span)> {
        calls(|visit| self.walk(visit))
    }

    /// Visits this expression and all inside it, parents first.
    pub fn walk(&self, visit: &mut Visitor) {
        Walk {
            visit,
            bound: Vec::new(),
        }
        .expr(self);
    }
}

impl Body {
    /// Every free variable in the body and its nested blocks. The iterators of `dynamic` blocks are not free.
    pub fn traversals(&self) -> Vec<Traversal> {
        free_variables(|visit| self.walk(visit))
    }

    /// The name of every function called, and where.
    pub fn function_names(&self) -> Vec<(Str, Span)> {
        calls(|visit| self.walk(visit))
    }

    /// Visits every expression in the body and its nested blocks, except those that an override replaces.
    pub fn walk(&self, visit: &mut Visitor) {
        Walk {
            visit,
            bound: Vec::new(),
        }
        .body(self, &[]);
    }
}

fn free_variables(walk: impl FnOnce(&mut Visitor)) -> Vec<Traversal> {
    let mut found = Vec::new();
    walk(&mut |expr, bound| match &*expr.kind {
        ExprKind::Traversal(traversal) if !bound.contains(&traversal.root) => {
            found.push(traversal.clone())
        }
        _ => {}
    });
    found
}

fn calls(walk: impl FnOnce(&mut Visitor)) -> Vec<(Str, Span)> {
    let mut found = Vec::new();
    walk(&mut |expr, _| {
        if let ExprKind::Call(call) = &*expr.kind {
            found.push((call.name.clone(), call.name_span.clone()));
        }
    });
    found
}

struct Walk<'a, 'v> {
    visit: &'a mut Visitor<'v>,
    bound: Vec<Str>,
}

impl Walk<'_, '_> {
    fn expr(&mut self, expr: &Expr) {
        (self.visit)(expr, &self.bound);
        match &*expr.kind {
            ExprKind::Literal(_) | ExprKind::Name(_) | ExprKind::Traversal(_) => {}
            ExprKind::Access(base, accessors) => {
                self.expr(base);
                self.accessors(accessors);
            }
            // The second argument of `convert` is a type, whose words are neither variables nor functions.
            ExprKind::Call(call) if matches!(&*call.name, "convert" | "core::convert") => {
                self.each(call.args.first())
            }
            ExprKind::Call(call) => self.each(&call.args),
            ExprKind::Tuple(items) | ExprKind::Template(items) => self.each(items),
            ExprKind::Object(pairs) | ExprKind::JsonObject(pairs) => {
                self.each(pairs.iter().flat_map(|(k, v)| [k, v]))
            }
            ExprKind::Not(inner)
            | ExprKind::Negate(inner)
            | ExprKind::Join(inner)
            | ExprKind::Group(inner) => {
                self.expr(inner);
            }
            ExprKind::Chain(first, rest) => {
                self.each([first].into_iter().chain(rest.iter().map(|(_, next)| next)))
            }
            ExprKind::Conditional(condition, yes, no) => self.each([condition, yes, no]),
            ExprKind::For(each) => {
                self.expr(&each.collection);
                let outer = self.bound.len();
                self.bound
                    .extend(each.key_name.iter().chain([&each.value_name]).cloned());
                self.each(each.key.iter().chain([&each.value]).chain(&each.condition));
                self.bound.truncate(outer);
            }
            ExprKind::JsonString(string) => self.each(string.template(&expr.span)),
        }
    }

    fn each<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            self.expr(expr);
        }
    }

    fn accessors(&mut self, accessors: &[Accessor]) {
        for accessor in accessors {
            match accessor {
                Accessor::Attr(..) => {}
                Accessor::Index(key) => self.expr(key),
                Accessor::Splat(each, _) => self.accessors(each),
            }
        }
    }

    /// Visits the expressions of a body. `replaced` names the arguments and block types that an override supplies.
    fn body(&mut self, body: &Body, replaced: &[Str]) {
        let skipped =
            |name: &str| body.hides(name) || replaced.iter().any(|other| **other == *name);
        match &body.form {
            Form::Native(native) => {
                self.each(
                    native
                        .attributes
                        .iter()
                        .filter(|a| !skipped(&a.name))
                        .map(|a| &a.expr),
                );
                for block in native
                    .blocks
                    .iter()
                    .filter(|b| !body.hides(&b.kind) && !skipped(b.generated_kind()))
                {
                    match block.labels.first() {
                        Some(label) if &*block.kind == "dynamic" => {
                            self.dynamic(label, &block.body)
                        }
                        _ => self.body(&block.body, &[]),
                    }
                }
            }
            Form::Json(object) => {
                for property in
                    json::properties(object).filter(|p| !skipped(p.name) && p.name != "//")
                {
                    self.json_property(property.name, property.value, replaced);
                }
            }
            Form::Override(layers) => {
                self.body(&layers.0, &[replaced, &layers.1.names()].concat());
                self.body(&layers.1, replaced);
            }
        }
    }

    fn dynamic(&mut self, label: &Str, body: &Body) {
        let (content, rest, _) = body.partial(&Shape::new(&["for_each", "iterator"], &[]));
        self.each(
            content
                .attributes
                .get("for_each")
                .map(|attribute| &attribute.expr),
        );
        let iterator = content
            .attributes
            .get("iterator")
            .and_then(|attribute| attribute.expr.as_keyword());
        self.bound.push(iterator.unwrap_or_else(|| label.clone()));
        self.body(&rest, &[]);
        self.bound.pop();
    }

    /// Visits one property of a body in JSON. Without a schema, a `dynamic` block in JSON is known by its `for_each`.
    fn json_property(&mut self, name: &str, value: &Expr, replaced: &[Str]) {
        let iterates =
            |p: json::Property| json::properties(p.value).any(|inner| inner.name == "for_each");
        if name == "dynamic" && json::properties(value).any(iterates) {
            for block in
                json::properties(value).filter(|p| !replaced.iter().any(|name| **name == *p.name))
            {
                for object in json::objects(block.value) {
                    self.dynamic(&block.name.into(), &Body::json(object.clone()));
                }
            }
            return;
        }
        match &*value.kind {
            ExprKind::Tuple(items) => {
                for item in items {
                    self.json_property("", item, &[]);
                }
            }
            ExprKind::JsonObject(_) => {
                for property in json::properties(value).filter(|p| p.name != "//") {
                    self.expr(property.key);
                    self.json_property(property.name, property.value, &[]);
                }
            }
            _ => self.expr(value),
        }
    }
}
