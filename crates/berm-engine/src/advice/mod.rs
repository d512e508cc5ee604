//! How knowledge of one provider's resources enters a plan, while the engine itself has none.
//!
//! An advisor reviews the draft of a plan, and only reads. It may have the draft made again from a revised state, and
//! it puts steps into the plan, which the apply runs without it.

mod advisor;
mod connector;
mod foresee;
mod foresight;
mod object_reader;
mod renames;

pub use advisor::{Advisor, Draft, Review};
pub(crate) use connector::object_reader;
pub use foresight::{Foresight, IdPrefix};
pub use object_reader::{Handle, ObjectReader};
pub(crate) use renames::suggest_moved_blocks;
