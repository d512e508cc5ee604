//! HCL and its JSON form, as trees with spans.
//!
//! This crate knows nothing of Terraform's blocks, apart from how `dynamic` binds its iterator.

mod body;
mod expr;
mod format;
mod json;
mod lexer;
mod outline;
mod parser;
mod quote;
mod references;
mod static_analysis;
#[cfg(test)]
mod tests;

pub use body::{Attribute, Block, Body, Content, Shape};
pub use expr::{Accessor, Call, Expr, ExprKind, For, JsonString, Operator, Traversal};
pub use format::format;
pub use json::parse_json;
pub use lexer::{Kind as TokenKind, Token, is_identifier, tokens};
pub use outline::enclosing_block;
pub use parser::{MAX_NESTING, parse, parse_expression, parse_template};
pub use quote::quote;
pub use references::Visitor;
