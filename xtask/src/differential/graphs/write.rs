//! Writes a model as configuration files.

use super::model::{Block, Expr, Kind, MODULES, Model, Module, Repetition};

const FILES: [&str; MODULES] = ["main.tf", "m/main.tf", "m/m/main.tf"];

pub fn files(model: &Model) -> Vec<(&'static str, String)> {
    FILES
        .into_iter()
        .zip(&model.modules)
        .map(|(name, module)| (name, text(module, name == FILES[0])))
        .collect()
}

fn text(module: &Module, is_root: bool) -> String {
    let mut text = "variable \"in\" {}\n".to_owned();
    for (place, block) in module.blocks.iter().enumerate() {
        text += &Writer {
            block,
            earlier: &module.blocks[..place],
            is_root,
        }
        .block();
    }
    if !is_root {
        let last = module
            .blocks
            .iter()
            .rfind(|block| !matches!(block.kind, Kind::Output | Kind::Check));
        let value = last.map_or("var.in".to_owned(), |block| reference(block, 0));
        text += &format!(
            "output \"out\" {{ value = {value} }}\noutput \"echo\" {{ value = var.in }}\n"
        );
    }
    text + &module.refactorings.concat()
}

/// An attribute of one instance, or of all.
fn reference(block: &Block, form: u8) -> String {
    let attributes: &[&str] = match block.kind {
        Kind::Managed("terraform_data") => &["output", "id", "input"],
        Kind::Managed(_) => &["id"],
        Kind::Data => &["outputs.value"],
        Kind::Call => &["out", "out", "echo"],
        _ => return block.address(),
    };
    let address = block.address();
    let attribute = attributes[usize::from(form) % attributes.len()];
    let keys = block.repetition.keys();
    match (keys.get(usize::from(form / 4 % 4)), block.repetition) {
        (_, Repetition::Single) => format!("{address}.{attribute}"),
        (Some(key), _) => format!("{address}{key}.{attribute}"),
        (None, Repetition::Count(_)) => format!("{address}[*].{attribute}"),
        (None, _) => format!("[for one in {address} : one.{attribute}]"),
    }
}

struct Writer<'a> {
    block: &'a Block,
    earlier: &'a [Block],
    is_root: bool,
}

impl Writer<'_> {
    fn find(&self, id: usize) -> Option<&Block> {
        self.earlier
            .iter()
            .find(|block| block.id == id && !matches!(block.kind, Kind::Output | Kind::Check))
    }

    fn expr(&self, expr: &Expr) -> String {
        match (expr, self.block.repetition) {
            (Expr::Literal(5), _) => "null".to_owned(),
            (Expr::Literal(number), _) => format!("\"v{number}\""),
            (Expr::Secret(number), _) => format!("sensitive(\"v{number}\")"),
            (Expr::Key, Repetition::Count(_)) => "count.index".to_owned(),
            (Expr::Key, Repetition::ForEach(_)) => "each.key".to_owned(),
            (Expr::Key | Expr::Variable, _) => "var.in".to_owned(),
            (Expr::Pair(left, right), _) => format!(
                "{{ left = {}, right = {} }}",
                self.expr(left),
                self.expr(right)
            ),
            (Expr::Reference { id, form }, _) => self
                .find(*id)
                .map_or("\"v0\"".into(), |target| reference(target, *form)),
        }
    }

    fn block(&self) -> String {
        let name = &self.block.name;
        let input = self.expr(&self.block.input);
        let (header, mut lines) = match self.block.kind {
            Kind::Local => return format!("locals {{ {name} = {input} }}\n"),
            Kind::Check => {
                return format!(
                    "check \"{name}\" {{\n  {}\n}}\n",
                    condition("assert", &input, "v1")
                );
            }
            Kind::Output => {
                let sensitive =
                    self.is_root && !matches!(self.block.input, Expr::Literal(_) | Expr::Variable);
                (
                    format!("output \"{name}\""),
                    vec![
                        format!("value = {input}"),
                        format!("sensitive = {sensitive}"),
                    ],
                )
            }
            Kind::Call => (
                format!("module \"{name}\""),
                vec!["source = \"./m\"".into(), format!("in = {input}")],
            ),
            Kind::Data => {
                let source =
                    "backend = \"local\"\n  config = { path = \"remote.json\" }".to_owned();
                let defaults = format!("defaults = {{ value = {input} }}");
                (
                    format!("data \"terraform_remote_state\" \"{name}\""),
                    vec![source, defaults],
                )
            }
            Kind::Managed(kind) => (
                format!("resource \"{kind}\" \"{name}\""),
                self.arguments(kind, &input),
            ),
        };
        lines.extend(match self.block.repetition {
            Repetition::Single => None,
            Repetition::Count(count) => Some(format!("count = {count}")),
            each => Some(format!(
                "for_each = toset([{}])",
                each.keys().join(", ").replace(['[', ']'], "")
            )),
        });
        let needed = self
            .block
            .depends_on
            .and_then(|id| self.find(id))
            .filter(|block| block.kind != Kind::Local);
        lines.extend(needed.map(|block| format!("depends_on = [{}]", block.address())));
        let lifecycle = self.lifecycle();
        lines.extend(
            (!lifecycle.is_empty())
                .then(|| format!("lifecycle {{\n    {}\n  }}", lifecycle.join("\n    "))),
        );
        let provisioner = if self.block.is_managed() {
            self.block.provisioner
        } else {
            None
        };
        lines.extend(
            provisioner.map(|body| format!("provisioner \"local-exec\" {{\n    {body}\n  }}")),
        );
        format!("{header} {{\n  {}\n}}\n", lines.join("\n  "))
    }

    fn arguments(&self, kind: &str, input: &str) -> Vec<String> {
        match kind {
            "null_resource" => vec![format!("triggers = {{ value = jsonencode({input}) }}")],
            "random_uuid" => vec![format!("keepers = {{ value = jsonencode({input}) }}")],
            "local_file" => {
                // Instances that shared a file would race for it.
                let filename = "filename = \"out/${uuid()}\"".to_owned();
                vec![format!("content = jsonencode({input})"), filename]
            }
            _ => {
                let trigger = self
                    .block
                    .trigger
                    .iter()
                    .map(|expr| format!("triggers_replace = {}", self.expr(expr)));
                trigger.chain([format!("input = {input}")]).collect()
            }
        }
    }

    fn lifecycle(&self) -> Vec<String> {
        let Block {
            kind,
            condition: wanted,
            ..
        } = self.block;
        let mut lines = Vec::new();
        if let Some((keyword, expr)) = wanted
            && matches!(kind, Kind::Managed(_) | Kind::Data)
        {
            lines.push(condition(keyword, &self.expr(expr), "v4"));
        }
        if self.block.is_managed() {
            lines.extend(
                self.block
                    .create_first
                    .then(|| "create_before_destroy = true".to_owned()),
            );
            let ignored = self
                .block
                .ignored
                .filter(|what| *kind == Kind::Managed("terraform_data") || *what == "all");
            lines.extend(ignored.map(|what| format!("ignore_changes = {what}")));
            lines.extend(
                self.replaced_by()
                    .map(|what| format!("replace_triggered_by = [{what}]")),
            );
        }
        lines
    }

    fn replaced_by(&self) -> Option<String> {
        let (id, form) = self.block.replaced_by?;
        let block = self.find(id).filter(|block| block.is_managed())?;
        let instance = block.address() + block.repetition.keys().first()?;
        Some(match form % 4 {
            0 => block.address(),
            1 => instance,
            2 if block.kind == Kind::Managed("terraform_data") => instance + ".output",
            _ => instance + ".id",
        })
    }
}

fn condition(kind: &str, value: &str, forbidden: &str) -> String {
    let test = format!("var.in != \"\" && {value} != \"{forbidden}\"");
    format!("{kind} {{\n      condition = {test}\n      error_message = \"No.\"\n    }}")
}
