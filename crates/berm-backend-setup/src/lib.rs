//! Which backend a directory uses: what its `backend` block says, what `init` has recorded, and how the states move when
//! that changes.

mod choice;
mod migrate;
mod record;

pub use choice::Choice;
pub use migrate::{Migration, unreadable_former};
pub use record::{current, record, recorded};
