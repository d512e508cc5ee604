//! What EC2 holds of the paths, and the writes that it takes or refuses.

use crate::network::{IN_USE, Refusal, refuse_if};
use std::collections::{BTreeMap, BTreeSet};

pub const NOT_FOUND: Refusal = "NotFound";
pub const INTERNET_GATEWAY: &str = "igw-1";
pub const DEFAULT_TABLE: &str = "rtb-default";
pub const DEFAULT_ACL: &str = "acl-default";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Paths {
    /// The ids of the tables, ACLs and Elastic IPs.
    pub objects: BTreeSet<String>,
    /// The target for each table and destination.
    pub routes: BTreeMap<(String, String), String>,
    /// By subnet. One that has none has the main table, which has no routes, or the default ACL, which allows all.
    pub tables: BTreeMap<String, Association>,
    pub acls: BTreeMap<String, Association>,
    pub entries: BTreeMap<EntryKey, Entry>,
    pub gateways: BTreeMap<String, NatGateway>,
    /// The private addresses that have an Elastic IP.
    pub public_hosts: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Association {
    /// Each switch gives a new one.
    pub id: String,
    pub with: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryKey {
    pub acl: String,
    pub is_egress: bool,
    pub number: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    pub allows: bool,
    /// Its number, or -1 for all.
    pub protocol: String,
    pub ports: (i64, i64),
    pub range: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NatGateway {
    pub subnet: String,
    pub address: String,
}

impl Paths {
    fn require(&self, id: &str) -> Result<(), Refusal> {
        let exists =
            self.objects.contains(id) || self.gateways.contains_key(id) || id == INTERNET_GATEWAY;
        refuse_if(!exists, "InvalidID.NotFound")
    }

    /// Creates a route, or gives one that exists another target.
    pub fn put_route(
        &mut self,
        table: &str,
        range: &str,
        target: &str,
        is_new: bool,
    ) -> Result<(), Refusal> {
        self.require(table)?;
        self.require(target)?;
        let old = self
            .routes
            .insert((table.to_owned(), range.to_owned()), target.to_owned());
        refuse_if(old.is_some() && is_new, "RouteAlreadyExists")?;
        refuse_if(old.is_none() && !is_new, "InvalidRoute.NotFound")
    }

    pub fn delete_route(&mut self, table: &str, range: &str) -> Result<(), Refusal> {
        self.routes
            .remove(&(table.to_owned(), range.to_owned()))
            .map(drop)
            .ok_or(NOT_FOUND)
    }

    /// Gives the id of the association. Asking again for one that exists is no error.
    pub fn associate(&mut self, subnet: &str, new: Association) -> Result<String, Refusal> {
        self.require(&new.with)?;
        let association = self.tables.entry(subnet.to_owned()).or_insert(new.clone());
        refuse_if(association.with != new.with, "Resource.AlreadyAssociated")?;
        Ok(association.id.clone())
    }

    pub fn replace_association(&mut self, id: &str, new: Association) -> Result<(), Refusal> {
        self.require(&new.with)?;
        *self
            .tables
            .values_mut()
            .find(|association| association.id == id)
            .ok_or("InvalidAssociationID.NotFound")? = new;
        Ok(())
    }

    pub fn set_acl(&mut self, subnet: &str, new: Association) -> Result<(), Refusal> {
        if new.with == DEFAULT_ACL {
            self.acls.remove(subnet);
            return Ok(());
        }
        self.require(&new.with)?;
        self.acls.insert(subnet.to_owned(), new);
        Ok(())
    }

    pub fn create_entry(&mut self, key: &EntryKey, entry: &Entry) -> Result<(), Refusal> {
        self.require(&key.acl)?;
        refuse_if(
            self.entries.insert(key.clone(), entry.clone()).is_some(),
            "NetworkAclEntryAlreadyExists",
        )
    }

    pub fn create_gateway(&mut self, id: &str, gateway: NatGateway) -> Result<(), Refusal> {
        self.require(&gateway.address)?;
        refuse_if(
            self.is_in_use(&gateway.address),
            "Resource.AlreadyAssociated",
        )?;
        self.gateways.insert(id.to_owned(), gateway);
        Ok(())
    }

    fn is_in_use(&self, id: &str) -> bool {
        self.tables
            .values()
            .chain(self.acls.values())
            .any(|association| association.with == id)
            || self.gateways.values().any(|gateway| gateway.address == id)
    }

    /// Deletes a table, an ACL, an Elastic IP or a NAT gateway. The routes to a gateway stay, and lead nowhere.
    pub fn delete(&mut self, id: &str) -> Result<(), Refusal> {
        refuse_if(self.is_in_use(id), IN_USE)?;
        refuse_if(
            !self.objects.remove(id) && self.gateways.remove(id).is_none(),
            NOT_FOUND,
        )?;
        self.routes.retain(|(table, _), _| table != id);
        self.entries.retain(|key, _| key.acl != id);
        Ok(())
    }

    /// A line for each object, without ids.
    pub fn inventory(&self) -> Vec<String> {
        let subnets = |associations: &BTreeMap<String, Association>, id: &str| -> Vec<String> {
            let own = associations
                .iter()
                .filter(|(_, association)| association.with == id);
            own.map(|(subnet, _)| subnet.clone()).collect()
        };
        let mut lines = Vec::from_iter(
            self.gateways
                .values()
                .map(|gateway| format!("a gateway in {}", gateway.subnet)),
        );
        for id in &self.objects {
            let mut parts = Vec::new();
            for ((_, range), target) in self.routes.iter().filter(|((table, _), _)| table == id) {
                parts.push(format!(
                    "{range} to {}",
                    self.gateways
                        .get(target)
                        .map_or(target, |gateway| &gateway.subnet)
                ));
            }
            for (key, entry) in self.entries.iter().filter(|(key, _)| key.acl == *id) {
                parts.push(format!("{} {} {entry:?}", key.is_egress, key.number));
            }
            let kind = id.split('-').next().unwrap();
            lines.push(format!(
                "{kind} of {:?} with {parts:?}",
                [subnets(&self.tables, id), subnets(&self.acls, id)].concat()
            ));
        }
        lines
    }
}
