//! The places in a network that hold one value at a time.

use berm_traffic::{Direction, Fact, Id, Peer};

/// A place that holds one value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Setting {
    Acl(Id),
    AclEntry(Id, Direction, i64),
    Table(Id),
    Route(Id, Peer),
}

pub fn setting_of(fact: &Fact) -> Option<Setting> {
    match fact {
        Fact::AclAssociation { subnet, .. } => Some(Setting::Acl(subnet.clone())),
        Fact::AclEntry {
            acl,
            direction,
            number,
            ..
        } => Some(Setting::AclEntry(acl.clone(), *direction, *number)),
        Fact::TableAssociation { holder: id, .. } | Fact::MainTable { vpc: id, .. } => {
            Some(Setting::Table(id.clone()))
        }
        Fact::Route {
            table, destination, ..
        } => Some(Setting::Route(table.clone(), destination.clone())),
        _ => None,
    }
}
