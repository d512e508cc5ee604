//! What has changed outside berm, and what that has done to traffic.

mod aftereffects;
mod changed;
mod entries;
mod hcl;
mod near_miss;
mod references;
mod secrets;
mod strays;
mod unmanaged;

pub use changed::Changed;
pub use entries::Entry;
pub use near_miss::{NearMiss, near_misses};
pub use secrets::Secrets;
pub use strays::groups_with_strays;
pub use unmanaged::Unmanaged;

use crate::network::{drift_claims, is_unmodelled};
use berm_diagnostic::Diagnostics;
use berm_engine::{Console, Draft, ObjectReader};
use berm_traffic::{Change, Traffic, Unchecked, compare};

/// Once one of these is gone, the state does not tell what has taken its place.
const ASSOCIATIONS: [&str; 3] = [
    "aws_route_table_association",
    "aws_main_route_table_association",
    "aws_network_acl_association",
];

#[derive(Default)]
pub struct Drift {
    pub unmanaged: Vec<Unmanaged>,
    pub changed: Vec<Changed>,
    pub vanished: Vec<Changed>,
    /// What the findings have opened and cut.
    pub traffic: Traffic,
}

impl Drift {
    /// `draft` is an ordinary plan with a refresh. `console` has the values of its prior state.
    pub async fn find(
        draft: &Draft<'_>,
        object_reader: &ObjectReader<'_>,
        console: &Console<'_>,
    ) -> Result<Self, Diagnostics> {
        let groups = strays::groups_with_strays(draft, object_reader);
        let (changed, vanished) = changed::objects(draft.plan, object_reader);
        let unmanaged = unmanaged::rules(&groups, draft, object_reader, console).await?;
        let mut drift = Self {
            unmanaged,
            changed,
            vanished,
            traffic: Traffic::default(),
        };
        if drift.is_empty() {
            return Ok(drift);
        }
        let strays = groups
            .iter()
            .flat_map(|group| group.strays.keys().map(|rule| (group.id.as_str(), rule)));
        let [before, after] = drift_claims(draft, object_reader.config(), strays)?;
        let mut entries = entries::by_resource(&before, &after);
        for object in drift.changed.iter_mut().chain(&mut drift.vanished) {
            object.entries = entries
                .remove(object.address.to_string().as_str())
                .unwrap_or_default();
        }
        if before != after {
            drift.traffic = compare(Change {
                before: &before,
                after: &after,
                ..Change::default()
            });
        }
        let unchecked = drift.unchecked();
        drift.traffic.unchecked.extend(unchecked);
        Ok(drift)
    }

    pub fn is_empty(&self) -> bool {
        self.unmanaged.is_empty() && self.changed.is_empty() && self.vanished.is_empty()
    }

    fn unchecked(&self) -> Vec<Unchecked> {
        let entry = |object: &Changed, reason| Unchecked::Resource {
            address: object.address.to_string().into(),
            reason,
        };
        let mut unchecked = Vec::new();
        for object in self.changed.iter().chain(&self.vanished) {
            if is_unmodelled(&object.address.resource.name) {
                unchecked.push(entry(
                    object,
                    format!("berm does not model {}", object.address.kind()),
                ));
            }
        }
        for object in &self.vanished {
            if ASSOCIATIONS.contains(&&**object.address.kind()) {
                unchecked.push(entry(
                    object,
                    "an association made by hand may have taken its place".to_owned(),
                ));
            }
        }
        unchecked
    }
}
