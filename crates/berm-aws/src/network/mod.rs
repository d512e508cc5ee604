//! Translates resources into the facts of the traffic model. It asks AWS nothing.

mod acls;
mod aliases;
mod drifted;
mod ends;
mod groups;
mod kinds;
mod lost_secrets;
mod meanwhile;
mod members;
mod other_names;
mod prefix_lists;
mod reader;
mod report;
mod resource;
mod routes;
mod scene;
mod setting;
mod transit;
mod translate;
mod unknown_members;
mod versions;
mod vpcs;

pub use aliases::{Aliases, gather_secret_ids};
pub use drifted::drift_claims;
pub use ends::UNKNOWN_HOLDER;
pub use groups::rule_fact;
pub use kinds::{id_prefix, is_unmodelled};
pub use meanwhile::background;
pub use members::{group_ids, is_member_kind};
pub use other_names::OtherNames;
pub use report::{is_network_block, report, unjudged};
pub use setting::{Setting, setting_of};
pub use versions::{Versions, claims, stored_network, touches_network};
