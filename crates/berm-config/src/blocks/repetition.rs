//! The arguments `count` and `for_each`.

use super::reader::Reader;
use berm_syntax::Expr;

/// How many instances a resource or a module call has.
#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Expr),
    ForEach(Expr),
}

impl Repetition {
    pub(crate) fn read(reader: &mut Reader, enabled: Option<&Expr>) -> Self {
        let count = reader.optional("count");
        let for_each = reader.optional("for_each");
        if let Some(enabled) = enabled
            && (count.is_some() || for_each.is_some())
        {
            let summary = format!(
                "Invalid combination of \"enabled\" and {:?}",
                if count.is_some() { "count" } else { "for_each" }
            );
            reader.error(
                &enabled.span,
                &summary,
                "A block can have only one of the two.",
            );
        }
        match (count, for_each) {
            (None, None) => Self::Single,
            (Some(count), None) => Self::Count(count),
            (None, Some(for_each)) => Self::ForEach(for_each),
            (Some(count), Some(for_each)) => {
                let summary = "Invalid combination of \"count\" and \"for_each\"";
                reader.error(
                    &for_each.span,
                    summary,
                    "A block can have only one of the two.",
                );
                Self::Count(count)
            }
        }
    }

    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }

    pub fn is_single(&self) -> bool {
        matches!(self, Self::Single)
    }
}
