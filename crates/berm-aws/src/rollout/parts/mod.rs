//! Routes, ACL entries, attachments and other objects that are a part of another.
//!
//! A part that exists before and after is never touched. Only its owner in the state changes.

mod kinds;
mod ledger;
mod part;
mod steps;

pub use kinds::*;
pub use ledger::{PartHolding, PartLedger, PartWisher, clash};
pub use part::{Part, is_note, without_blanks, words};
pub use steps::Verdict;
