//! Finds the objects of one VPC that nothing manages yet, and names them.

use super::names::TakenNames;
use crate::account_region::{AccountRegion, unchecked};
use crate::fields::{flag, items, object, strings, text, texts};
use crate::rules::{DIRECTIONS, Declared, GROUP, Peer, Rule, is_rule, listed};
use berm_address::{
    InstanceKey, Mode, ModuleInstance, ModulePath, ProviderConfig, Resource, ResourceName,
};
use berm_config::ProviderName;
use berm_diagnostic::{Diagnostic, Diagnostics};
use berm_engine::{Generator, Handle, ObjectReader, Subject};
use berm_provider::ImportTarget;
use berm_value::Value;
use futures::future::join_all;
use std::collections::{BTreeMap, BTreeSet, HashMap};

const LIVE_STATES: [&str; 4] = ["pending", "running", "stopping", "stopped"];

/// An object that a listing gave.
struct Found {
    kind: &'static str,
    id: String,
    import_id: String,
    /// Its name if it has no `Name` tag.
    label: String,
}

struct Discovery<'a, 'w> {
    object_reader: &'a ObjectReader<'w>,
    account_region: AccountRegion,
    vpc: Handle,
    id: &'a str,
    /// What the state has or an import block names, by id.
    managed: HashMap<&'a str, &'a Handle>,
    /// The rules that separate resources own, with their groups.
    owned: BTreeSet<(String, Rule)>,
    names: TakenNames,
    /// The name of each object so far, by id.
    labels: HashMap<String, String>,
    subjects: Vec<Subject>,
    warnings: Diagnostics,
}

/// The objects, each after those that it is in, and a warning for each part that could not be read.
pub async fn discover(
    generator: &Generator<'_>,
    vpc: &str,
    provider: Option<&str>,
) -> Result<(Vec<Subject>, Diagnostics), Diagnostics> {
    let mut network = Discovery::open(generator, vpc, provider).await?;
    network.add("the VPC", network.vpc().await).await;
    network
        .add(
            "subnets",
            network.listing("aws_subnet", "aws_subnets", "vpc-id").await,
        )
        .await;
    network
        .add(
            "the internet gateway",
            network.single("aws_internet_gateway").await,
        )
        .await;
    network
        .add("the VPN gateway", network.single("aws_vpn_gateway").await)
        .await;
    network
        .add("NAT gateways", network.nat_gateways().await)
        .await;
    network.add("peerings", network.peerings().await).await;
    let tables = network.route_tables().await;
    let ids: Vec<String> = tables
        .iter()
        .flatten()
        .map(|table| table.id.clone())
        .collect();
    network.add("route tables", tables).await;
    network
        .add(
            "what route tables lead to",
            network.around_tables(&ids).await,
        )
        .await;
    network.add("network ACLs", network.acls().await).await;
    let groups = network.groups().await;
    let ids: Vec<String> = groups
        .iter()
        .flatten()
        .map(|group| group.id.clone())
        .collect();
    network.add("security groups", groups).await;
    for rules in join_all(ids.iter().map(|group| network.rules(group))).await {
        network.add("the rules of a group", rules).await;
    }
    network.add("instances", network.instances().await).await;
    network.object_reader.proceed()?;
    Ok((network.subjects, network.warnings))
}

impl Found {
    fn new(kind: &'static str, id: &str) -> Self {
        Self {
            kind,
            id: id.to_owned(),
            import_id: id.to_owned(),
            label: id.to_owned(),
        }
    }

    fn labelled(self, label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            ..self
        }
    }
}

impl<'a, 'w> Discovery<'a, 'w> {
    async fn open(
        generator: &'a Generator<'w>,
        id: &'a str,
        provider: Option<&str>,
    ) -> Result<Self, Diagnostics> {
        let object_reader = &generator.object_reader;
        let neighbours = &generator.neighbours;
        let mut problems = Diagnostics::new();
        for provider in providers(object_reader, provider)? {
            let account_region = AccountRegion::of_provider(&provider);
            let Some(vpc) = problems.take(account_region.fetch(object_reader, "aws_vpc", id).await)
            else {
                continue;
            };
            let managed = neighbours
                .iter()
                .filter_map(|handle| Some((text(handle.value(), "id")?, handle)))
                .collect();
            let declared = neighbours
                .iter()
                .filter(|neighbour| is_rule(&neighbour.kind));
            let declared =
                declared.filter_map(|neighbour| Declared::new(&neighbour.kind, neighbour.value()));
            let owned = declared.flat_map(|resource| {
                resource
                    .rules
                    .into_iter()
                    .map(move |rule| (resource.group.clone(), rule))
            });
            let mut names = TakenNames::of(object_reader.config().root());
            let stored = neighbours
                .iter()
                .filter_map(|neighbour| Some(&neighbour.address.as_ref()?.resource));
            for resource in stored {
                if resource.module.is_root() {
                    names.reserve(resource.name.clone());
                }
            }
            return Ok(Self {
                object_reader,
                account_region,
                vpc,
                id,
                managed,
                owned: owned.collect(),
                names,
                labels: Default::default(),
                subjects: Vec::new(),
                warnings: Default::default(),
            });
        }
        Err(problems
            .into_iter()
            .map(|problem| problem.hint("Check the id, the account and the region."))
            .collect())
    }

    /// Reads and names those that are not managed yet. One that has gone since it was listed is passed over.
    async fn add(&mut self, what: &str, found: Result<Vec<Found>, Diagnostics>) {
        let mut found = found.unwrap_or_else(|problems| {
            self.warnings.push(unchecked(
                &format!("{what}, which the file leaves out"),
                &problems,
            ));
            Vec::new()
        });
        found.retain(|candidate| {
            !self.managed.contains_key(&*candidate.id) && !self.labels.contains_key(&candidate.id)
        });
        let fetch = async |candidate: &Found| match candidate.kind {
            "aws_vpc" => Ok(Some(self.vpc.clone())),
            kind => {
                self.object_reader
                    .fetch(
                        &self.account_region.provider,
                        kind,
                        ImportTarget::Id(&candidate.import_id),
                    )
                    .await
            }
        };
        let mut read = Vec::new();
        for (candidate, handle) in found.iter().zip(join_all(found.iter().map(fetch)).await) {
            match handle {
                Ok(handle) => read.extend(handle.map(|handle| {
                    (
                        title(candidate, handle.value()).to_owned(),
                        candidate,
                        handle,
                    )
                })),
                Err(problems) => self.warnings.push(unchecked(
                    &format!("{}, which is left out", candidate.id),
                    &problems,
                )),
            }
        }
        read.sort_by(|(a, first, _), (b, second, _)| {
            (first.kind, a, &first.id).cmp(&(second.kind, b, &second.id))
        });
        for (title, candidate, handle) in read {
            let label = self.names.take(candidate.kind, &title);
            let name = ResourceName {
                mode: Mode::Managed,
                kind: candidate.kind.into(),
                name: label.as_str().into(),
            };
            let address = Resource {
                module: ModuleInstance::root(),
                name,
            }
            .instance(InstanceKey::None);
            // A group's rules are resources of their own, since inline ones that refer to each other make a cycle.
            let withheld = if candidate.kind == GROUP {
                DIRECTIONS.into()
            } else {
                Default::default()
            };
            self.labels.insert(candidate.id.clone(), label);
            self.subjects.push(Subject {
                address,
                handle,
                import_id: Some(candidate.import_id.clone()),
                withheld,
            });
        }
    }

    fn label<'s>(&'s self, id: &'s str) -> &'s str {
        let managed = || Some(&*self.managed.get(id)?.address.as_ref()?.resource.name.name);
        self.labels
            .get(id)
            .map(String::as_str)
            .or_else(managed)
            .unwrap_or(id)
    }

    async fn listing(
        &self,
        kind: &'static str,
        source: &str,
        filter: &str,
    ) -> Result<Vec<Found>, Diagnostics> {
        let ids = self
            .account_region
            .list(self.object_reader, source, filter, self.id)
            .await?;
        Ok(ids.iter().map(|id| Found::new(kind, id)).collect())
    }

    /// `found`, where the one that came with the VPC has the type that never makes or deletes it.
    fn with_default(
        &self,
        mut found: Vec<Found>,
        attribute: &str,
        kind: &'static str,
    ) -> Vec<Found> {
        for candidate in found
            .iter_mut()
            .filter(|candidate| text(self.vpc.value(), attribute) == Some(&candidate.id))
        {
            (candidate.kind, candidate.label) = (kind, self.label(self.id).to_owned());
        }
        found
    }

    async fn vpc(&self) -> Result<Vec<Found>, Diagnostics> {
        let described = self
            .account_region
            .look_up(
                self.object_reader,
                "aws_vpc",
                [("id", Value::string(self.id))],
            )
            .await;
        let ranges = described
            .iter()
            .flat_map(|vpc| items(vpc, "cidr_block_associations"));
        let further = ranges.filter_map(|range| {
            let block = text(range, "cidr_block")
                .filter(|block| Some(*block) != text(self.vpc.value(), "cidr_block"))?;
            let found = Found::new(
                "aws_vpc_ipv4_cidr_block_association",
                text(range, "association_id")?,
            );
            (text(range, "state") == Some("associated"))
                .then(|| found.labelled(format!("range_{block}")))
        });
        Ok([Found::new("aws_vpc", self.id).labelled("main")]
            .into_iter()
            .chain(further)
            .collect())
    }

    /// A VPC has one such gateway at most, and the data source fails if it has none.
    async fn single(&self, kind: &'static str) -> Result<Vec<Found>, Diagnostics> {
        let mut filters = vec![filter("attachment.vpc-id", [self.id])];
        filters
            .extend((kind == "aws_vpn_gateway").then(|| filter("attachment.state", ["attached"])));
        match self
            .account_region
            .look_up(
                self.object_reader,
                kind,
                [("filter", Value::tuple(filters))],
            )
            .await
        {
            Ok(found) => {
                Ok(Vec::from_iter(text(&found, "id").map(|id| {
                    Found::new(kind, id).labelled(self.label(self.id))
                })))
            }
            Err(problems)
                if problems
                    .iter()
                    .any(|problem| problem.summary.contains("no matching")) =>
            {
                Ok(Vec::new())
            }
            Err(problems) => Err(problems),
        }
    }

    async fn nat_gateways(&self) -> Result<Vec<Found>, Diagnostics> {
        let filters = Value::tuple(vec![
            filter("vpc-id", [self.id]),
            filter("state", ["pending", "available"]),
        ]);
        let listing = self
            .account_region
            .look_up(
                self.object_reader,
                "aws_nat_gateways",
                [("filter", filters)],
            )
            .await?;
        let mut found = Vec::new();
        for id in texts(&listing, "ids") {
            let gateway = self
                .account_region
                .look_up(
                    self.object_reader,
                    "aws_nat_gateway",
                    [("id", Value::string(id))],
                )
                .await?;
            let label = format!(
                "nat_{}",
                self.label(text(&gateway, "subnet_id").unwrap_or(id))
            );
            let addresses = text(&gateway, "allocation_id")
                .into_iter()
                .chain(texts(&gateway, "secondary_allocation_ids"));
            found.extend(addresses.map(|address| Found::new("aws_eip", address).labelled(&label)));
            found.push(Found::new("aws_nat_gateway", id).labelled(label));
        }
        Ok(found)
    }

    async fn peerings(&self) -> Result<Vec<Found>, Diagnostics> {
        let mut found = Vec::new();
        for (kind, side, attribute) in [
            (
                "aws_vpc_peering_connection",
                "requester-vpc-info.vpc-id",
                "vpc_id",
            ),
            (
                "aws_vpc_peering_connection_accepter",
                "accepter-vpc-info.vpc-id",
                "peer_vpc_id",
            ),
        ] {
            for peering in self
                .listing(kind, "aws_vpc_peering_connections", side)
                .await?
            {
                let target = ImportTarget::Id(&peering.id);
                let link = self
                    .object_reader
                    .fetch(
                        &self.account_region.provider,
                        "aws_vpc_peering_connection",
                        target,
                    )
                    .await?;
                found.extend(
                    link.is_some_and(|link| text(link.value(), attribute) == Some(self.id))
                        .then_some(peering),
                );
            }
        }
        Ok(found)
    }

    async fn route_tables(&self) -> Result<Vec<Found>, Diagnostics> {
        let kind = "aws_default_route_table";
        let tables = self.listing("aws_route_table", "aws_route_tables", "vpc-id");
        let mut tables = self.with_default(tables.await?, "default_route_table_id", kind);
        tables
            .iter_mut()
            .filter(|table| table.kind == kind)
            .for_each(|table| table.import_id = self.id.to_owned());
        Ok(tables)
    }

    /// The associations of route tables, and the egress-only gateways that they lead to, which no data source lists.
    async fn around_tables(&self, tables: &[String]) -> Result<Vec<Found>, Diagnostics> {
        let mut found = BTreeMap::new();
        for id in tables {
            let arguments = [("route_table_id", Value::string(id))];
            let table = self
                .account_region
                .look_up(self.object_reader, "aws_route_table", arguments)
                .await?;
            let associations = items(&table, "associations")
                .iter()
                .filter(|association| !flag(association, "main"))
                .filter_map(|association| {
                    let member =
                        text(association, "subnet_id").or(text(association, "gateway_id"))?;
                    let association = Found::new(
                        "aws_route_table_association",
                        text(association, "route_table_association_id")?,
                    );
                    Some(Found {
                        import_id: format!("{member}/{id}"),
                        ..association.labelled(self.label(member))
                    })
                });
            let gateways = items(&table, "routes")
                .iter()
                .filter_map(|route| text(route, "egress_only_gateway_id"));
            let gateway = |id| {
                Found::new("aws_egress_only_internet_gateway", id).labelled(self.label(self.id))
            };
            found.extend(
                associations
                    .chain(gateways.map(gateway))
                    .map(|found| (found.id.clone(), found)),
            );
        }
        Ok(found.into_values().collect())
    }

    async fn acls(&self) -> Result<Vec<Found>, Diagnostics> {
        let acls = self
            .listing("aws_network_acl", "aws_network_acls", "vpc-id")
            .await?;
        Ok(self.with_default(acls, "default_network_acl_id", "aws_default_network_acl"))
    }

    async fn groups(&self) -> Result<Vec<Found>, Diagnostics> {
        let mut groups = self.listing(GROUP, "aws_security_groups", "vpc-id").await?;
        // The default group lists its rules inline, so it is a plain group if a resource owns one of them.
        if !self
            .owned
            .iter()
            .any(|(group, _)| text(self.vpc.value(), "default_security_group_id") == Some(group))
        {
            groups = self.with_default(
                groups,
                "default_security_group_id",
                "aws_default_security_group",
            );
        }
        Ok(groups)
    }

    /// The rules of a group that neither its own block nor another resource owns.
    async fn rules(&self, group: &str) -> Result<Vec<Found>, Diagnostics> {
        let is_default = |subject: &Subject| {
            &*subject.handle.kind == "aws_default_security_group"
                && text(subject.handle.value(), "id") == Some(group)
        };
        if self.subjects.iter().any(is_default) {
            return Ok(Vec::new());
        }
        let address = self
            .managed
            .get(group)
            .and_then(|handle| handle.address.as_ref());
        let block =
            address.and_then(|address| self.object_reader.config().resource(&address.config()));
        let inline = block.map(|block| block.body.names()).unwrap_or_default();
        let found = listed(self.object_reader, &self.account_region, group)
            .await?
            .into_iter()
            .filter_map(|(rule, id)| {
                let (kind, direction) = if rule.egress {
                    ("aws_vpc_security_group_egress_rule", "egress")
                } else {
                    ("aws_vpc_security_group_ingress_rule", "ingress")
                };
                let peer = match &rule.peer {
                    _ if rule.names_group(group) => "self",
                    Peer::Ipv4(range) if range == "0.0.0.0/0" => "anywhere",
                    Peer::Ipv6(range) if range == "::/0" => "anywhere_ipv6",
                    peer => self.label(peer.as_str()),
                };
                let traffic = rule
                    .to_string()
                    .replace(rule.peer.as_str(), peer)
                    .replace(" traffic", "");
                let is_taken = inline.iter().any(|name| &**name == direction)
                    || self.owned.contains(&(group.into(), rule));
                (!is_taken).then(|| {
                    Found::new(kind, &id).labelled(format!("{}_{traffic}", self.label(group)))
                })
            });
        Ok(found.collect())
    }

    /// The instances in the VPC, without those that an autoscaling group makes and ends.
    async fn instances(&self) -> Result<Vec<Found>, Diagnostics> {
        let list = async |more: Option<Value>| {
            let filters = Value::tuple(
                [filter("vpc-id", [self.id])]
                    .into_iter()
                    .chain(more)
                    .collect(),
            );
            let arguments = [
                ("filter", filters),
                ("instance_state_names", strings(LIVE_STATES)),
            ];
            self.account_region
                .look_up(self.object_reader, "aws_instances", arguments)
                .await
        };
        let all = list(None).await?;
        let scaled = list(Some(filter("tag-key", ["aws:autoscaling:groupName"]))).await?;
        let scaled: BTreeSet<&str> = texts(&scaled, "ids").collect();
        Ok(texts(&all, "ids")
            .filter(|id| !scaled.contains(id))
            .map(|id| Found::new("aws_instance", id))
            .collect())
    }
}

fn filter<'v>(name: &str, values: impl IntoIterator<Item = &'v str>) -> Value {
    object([("name", Value::string(name)), ("values", strings(values))])
}

fn title<'v>(found: &'v Found, value: &'v Value) -> &'v str {
    let own = if found.kind == GROUP {
        text(value, "name")
    } else {
        None
    };
    value
        .get("tags")
        .and_then(|tags| text(tags, "Name"))
        .or(own)
        .unwrap_or(&found.label)
}

/// The root module's configurations of the AWS provider to try, the default one first.
fn providers(
    object_reader: &ObjectReader,
    wanted: Option<&str>,
) -> Result<Vec<ProviderConfig>, Diagnostic> {
    let config = object_reader.config();
    let used = object_reader.graph().used_providers();
    let root = config.root();
    let mut names: BTreeSet<ProviderName> = root.providers.keys().cloned().collect();
    let uses_default = used.iter().any(|provider| {
        &*provider.source.name == "aws" && provider.alias.is_none() && provider.module.is_root()
    });
    if uses_default
        || !names
            .iter()
            .any(|name| &*root.provider_source(&name.local).name == "aws")
    {
        let implied = root
            .settings
            .required_providers
            .keys()
            .cloned()
            .chain(["aws".into()]);
        names.extend(implied.map(|local| ProviderName { local, alias: None }));
    }
    names.retain(|name| wanted.is_none_or(|wanted| name.to_string() == wanted));
    let required = config.requirements();
    let resolved = names
        .iter()
        .filter_map(|name| config.resolve_provider(&ModulePath::root(), name));
    let found: Vec<_> = resolved
        .filter(|provider| {
            &*provider.source.name == "aws" && required.contains_key(&provider.source)
        })
        .collect();
    if found.is_empty() {
        let detail = format!(
            "The root module does not configure the provider {}.",
            wanted.unwrap_or("aws")
        );
        return Err(Diagnostic::error("No AWS provider", detail)
            .hint("Add its provider block, and run `berm init`."));
    }
    Ok(found)
}
