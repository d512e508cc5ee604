//! `moved` and `removed` blocks.

use super::provisioner::Provisioner;
use super::reader::Reader;
use crate::reference::address_parts;
use berm_address::{Mode, Target};
use berm_diagnostic::{Diagnostics, Span};
use berm_syntax::{Block, Shape};

/// A `moved` block. Both addresses are relative to the module that holds the block.
#[derive(Clone, Debug)]
pub struct Moved {
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Removed {
    /// Relative to the module that holds the block, and without keys.
    pub from: Target,
    /// `None` if the block does not say.
    pub destroy: Option<bool>,
    pub provisioners: Vec<Provisioner>,
    pub span: Span,
}

impl Moved {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let mut reader = Reader::exact(
            &block.body,
            &block.span,
            &Shape::new(&["from", "to"], &[]),
            diagnostics,
        );
        let from = read_address(&mut reader, "from");
        let to = read_address(&mut reader, "to");
        let from = from?;
        let to = to?;
        let mode = |target: &Target| target.resource().map(|resource| resource.name.mode);
        if mode(&from) != mode(&to) {
            let detail = format!(
                "{from} cannot become {to}: both must be modules, or resources of the same mode."
            );
            reader.error(&block.span, "Invalid moved addresses", detail);
            return None;
        }
        Some(Self {
            from,
            to,
            span: block.span.clone(),
        })
    }
}

impl Removed {
    pub(crate) fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape = Shape::new(
            &["from"],
            &[("lifecycle", 0), ("connection", 0), ("provisioner", 1)],
        );
        let mut reader = Reader::exact(&block.body, &block.span, &shape, diagnostics);
        let from = read_address(&mut reader, "from")?;
        let destroy = reader.single("lifecycle").and_then(|lifecycle| {
            let shape = Shape::new(&["destroy"], &[]);
            Reader::exact(&lifecycle.body, &lifecycle.span, &shape, reader.diagnostics)
                .flag("destroy")
        });
        let provisioners = Provisioner::read_all(&mut reader);
        let keyed = matches!(from, Target::Instance(_))
            || from.module().steps().iter().any(|(_, key)| !key.is_none());
        let problem = match from.resource() {
            _ if keyed => "It names a whole resource or module, without keys.",
            Some(resource) if resource.name.mode != Mode::Managed => {
                "Only managed resources need one."
            }
            None if !provisioners.is_empty() => "Only a removed resource can have provisioners.",
            _ if provisioners
                .iter()
                .any(|provisioner| !provisioner.on_destroy) =>
            {
                "Its provisioners must have `when = destroy`."
            }
            _ => {
                return Some(Self {
                    from,
                    destroy,
                    provisioners,
                    span: block.span.clone(),
                });
            }
        };
        reader.error(&block.span, "Invalid removed block", problem);
        None
    }
}

fn read_address(reader: &mut Reader, name: &str) -> Option<Target> {
    let expr = reader.required(name)?;
    let traversal = reader.traversal(&expr)?;
    let target = address_parts(&traversal)
        .and_then(|parts| Target::from_parts(&parts).map_err(|error| error.to_string()));
    target
        .map_err(|cause| {
            reader.error(
                &expr.span,
                "Invalid address",
                format!("This is no address: {cause}."),
            )
        })
        .ok()
}
