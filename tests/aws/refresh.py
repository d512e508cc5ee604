"""A refresh in bulk must store exactly what ordinary reads do, whatever has been done by hand."""

import json
import os
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import boto3
from workdir import PLAN, REGION, Json, Workdir, require

EDITS_PER_ROUND = 9


class Hand:
    """Makes edits behind berm's back. Each picks one of the objects that exist now."""

    def __init__(self, workdir: Workdir, seed: int) -> None:
        session, url = boto3.Session("test", "test"), workdir.env["AWS_ENDPOINT_URL"]
        self.ec2 = workdir.ec2()
        self.iam: Any = session.client("iam", REGION, endpoint_url=url)
        self.dns: Any = session.client("route53", REGION, endpoint_url=url)
        self.random = random.Random(seed)
        state = workdir.state()
        self.vpc: str = state["aws_vpc.main"]["values"]["id"]
        self.single_rules = {it["values"]["id"] for it in state.values() if it["type"].startswith("aws_vpc_security")}
        self.takes_single_rule = False
        self.has_identities = '"identity":' in (workdir.root / "terraform.tfstate").read_text()
        self.in_vpc = [{"Name": "vpc-id", "Values": [self.vpc]}]
        self.groups = sorted(workdir.groups(), key=workdir.groups().__getitem__)

    def pick(self, objects: list[Json], *keys: str) -> Json:
        """Ids are random, so the choice goes by other keys, which the seed decides."""
        return self.random.choice(sorted(objects, key=lambda item: [str(item.get(key)) for key in keys]))

    def rule(self, only_ranges: bool = False) -> Json:
        """By turns, one that has a resource of its own and one of `aws_security_group_rule`."""
        self.takes_single_rule = not self.takes_single_rule
        found = self.ec2.describe_security_group_rules(Filters=[{"Name": "group-id", "Values": self.groups}])
        rules = [rule for rule in found["SecurityGroupRules"] if "CidrIpv4" in rule or not only_ranges]
        rules = [it for it in rules if (it["SecurityGroupRuleId"] in self.single_rules) == self.takes_single_rule]
        numbered = [rule | {"group": self.groups.index(rule["GroupId"])} for rule in rules]
        return self.pick(numbered, "group", "IsEgress", "IpProtocol", "FromPort", "CidrIpv4", "CidrIpv6")

    def revoke(self, rule: Json) -> None:
        way = "egress" if rule["IsEgress"] else "ingress"
        revoke = getattr(self.ec2, f"revoke_security_group_{way}")
        revoke(GroupId=rule["GroupId"], SecurityGroupRuleIds=[rule["SecurityGroupRuleId"]])

    def authorize(self, rule: Json) -> None:
        permission = {key: rule[key] for key in ("IpProtocol", "FromPort", "ToPort")}
        description = {"Description": rule["Description"]} if rule.get("Description") else {}
        permission["IpRanges"] = [{"CidrIp": rule["CidrIpv4"]} | description]
        authorize = getattr(self.ec2, f"authorize_security_group_{'egress' if rule['IsEgress'] else 'ingress'}")
        try:
            authorize(GroupId=rule["GroupId"], IpPermissions=[permission])
        except self.ec2.exceptions.ClientError as error:
            require("Duplicate" in str(error), str(error))

    def modify(self, rule: Json, **changes: Json) -> None:
        kept = {
            key: rule[key] for key in ("IpProtocol", "FromPort", "ToPort", "CidrIpv4", "Description") if key in rule
        }
        request = {"SecurityGroupRuleId": rule["SecurityGroupRuleId"], "SecurityGroupRule": kept | changes}
        self.ec2.modify_security_group_rules(GroupId=rule["GroupId"], SecurityGroupRules=[request])

    def revoke_rule(self) -> None:
        self.revoke(self.rule())

    def remake_rule(self) -> None:
        rule = self.rule(only_ranges=True)
        self.revoke(rule)
        self.authorize(rule)

    def mirror_rule(self) -> None:
        rule = self.rule(only_ranges=True)
        self.authorize(rule | {"IsEgress": not rule["IsEgress"]})

    def describe_rule(self) -> None:
        rule = self.rule(only_ranges=True)
        self.modify(rule, Description="" if rule.get("Description") else "by hand")

    def retarget_rule(self) -> None:
        self.modify(self.rule(only_ranges=True), CidrIpv4=f"192.168.{self.random.randrange(256)}.0/24")

    def tag_rule(self) -> None:
        self.tag(self.rule()["SecurityGroupRuleId"])

    def tag(self, id: str) -> None:
        self.ec2.create_tags(Resources=[id], Tags=[{"Key": self.random.choice(["Name", "Team"]), "Value": "by hand"}])

    def subnet(self) -> str:
        return str(self.pick(self.ec2.describe_subnets(Filters=self.in_vpc)["Subnets"], "CidrBlock")["SubnetId"])

    def tag_subnet(self) -> None:
        self.tag(self.subnet())

    def untag_subnet(self) -> None:
        self.ec2.delete_tags(Resources=[self.subnet()], Tags=[{"Key": "Name"}])

    def publish_subnet(self) -> None:
        self.ec2.modify_subnet_attribute(SubnetId=self.subnet(), MapPublicIpOnLaunch={"Value": True})

    def tables(self) -> list[Json]:
        """The one with the routes and associations comes last."""
        tables = self.ec2.describe_route_tables(Filters=self.in_vpc)["RouteTables"]
        return sorted(tables, key=lambda table: len(table["Routes"]))

    def route(self) -> Json:
        table = self.tables()[-1]
        route = self.pick([it for it in table["Routes"] if it.get("GatewayId") != "local"], "DestinationCidrBlock")
        return {"RouteTableId": table["RouteTableId"], "DestinationCidrBlock": route["DestinationCidrBlock"]}

    def delete_route(self) -> None:
        self.ec2.delete_route(**self.route())

    def retarget_route(self) -> None:
        gateway = self.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        self.ec2.replace_route(**self.route(), GatewayId=gateway)

    def association(self) -> Json:
        subnets = self.ec2.describe_subnets(Filters=self.in_vpc)["Subnets"]
        ranges = {subnet["SubnetId"]: subnet["CidrBlock"] for subnet in subnets}
        found = [it | {"range": ranges[it["SubnetId"]]} for it in self.tables()[-1]["Associations"]]
        return self.pick(found, "range")

    def disassociate(self) -> None:
        self.ec2.disassociate_route_table(AssociationId=self.association()["RouteTableAssociationId"])

    def associate_anew(self) -> None:
        old = self.association()
        self.ec2.disassociate_route_table(AssociationId=old["RouteTableAssociationId"])
        self.ec2.associate_route_table(RouteTableId=old["RouteTableId"], SubnetId=old["SubnetId"])

    def entry(self) -> Json:
        [acl] = [it for it in self.ec2.describe_network_acls(Filters=self.in_vpc)["NetworkAcls"] if not it["IsDefault"]]
        entry = self.pick([it for it in acl["Entries"] if it["RuleNumber"] < 32767], "Egress", "RuleNumber")
        return entry | {"NetworkAclId": acl["NetworkAclId"]}

    def delete_entry(self) -> None:
        entry = self.entry()
        self.ec2.delete_network_acl_entry(**{key: entry[key] for key in ("NetworkAclId", "Egress", "RuleNumber")})

    def replace_entry(self) -> None:
        entry = self.entry()
        changes: list[Json] = [
            {"RuleAction": "deny" if entry["RuleAction"] == "allow" else "allow"},
            {"CidrBlock": "192.168.0.0/24"},
        ]
        if entry["Protocol"] == "6":
            changes.append({"PortRange": {"From": 443, "To": 444}})
        # Where the protocol is part of an entry's identity, the provider's read fails once it has changed.
        if not self.has_identities:
            changes.append({"Protocol": "17", "PortRange": {"From": 443, "To": 443}})
        self.ec2.replace_network_acl_entry(**entry | self.random.choice(changes))

    def detach_policy(self) -> None:
        kind = self.random.choice(["role", "user", "group"])
        holder = {f"{kind.title()}Name": "main"}
        if attached := getattr(self.iam, f"list_attached_{kind}_policies")(**holder)["AttachedPolicies"]:
            getattr(self.iam, f"detach_{kind}_policy")(
                **holder, PolicyArn=self.pick(attached, "PolicyArn")["PolicyArn"]
            )

    def change_record(self) -> None:
        [zone] = self.dns.list_hosted_zones()["HostedZones"]
        sets = self.dns.list_resource_record_sets(HostedZoneId=zone["Id"])["ResourceRecordSets"]
        record = self.pick([it for it in sets if it["Type"] not in ("NS", "SOA")], "Name", "Type", "SetIdentifier")
        value = {"A": "192.0.2.99", "TXT": '"by hand"'}.get(record["Type"], "other.example.test")
        changes: list[Json] = [{"TTL": 5}, {"ResourceRecords": [{"Value": value}]}]
        if "AliasTarget" in record:
            changes = [{"AliasTarget": record["AliasTarget"] | {"DNSName": "host1.example.test"}}]
        if "Weight" in record:
            changes.append({"Weight": 0})
        change: Json = self.random.choice([{}, *changes])
        request = {"Action": "UPSERT" if change else "DELETE", "ResourceRecordSet": record | change}
        self.dns.change_resource_record_sets(HostedZoneId=zone["Id"], ChangeBatch={"Changes": [request]})


RULE_EDITS = [
    Hand.revoke_rule,
    Hand.remake_rule,
    Hand.mirror_rule,
    Hand.describe_rule,
    Hand.retarget_rule,
    Hand.tag_rule,
]
EDITS: list[Callable[[Hand], None]] = [
    *RULE_EDITS * 2,
    *[Hand.tag_subnet, Hand.untag_subnet, Hand.publish_subnet, Hand.delete_route, Hand.retarget_route],
    *[Hand.disassociate, Hand.associate_anew, Hand.delete_entry, Hand.replace_entry, Hand.replace_entry],
    *[Hand.detach_policy] * 2,
]


def refreshed(workdir: Workdir, stored: str, *args: str) -> tuple[dict[str, Json], Counter[str]]:
    """Every object as a refresh of `stored` leaves it in the state, and the calls that it took."""
    path = workdir.root / "terraform.tfstate"
    path.write_text(stored)
    calls = Counter(call["action"] for call in workdir.run("refresh", *args).calls)
    objects = {
        f"{resource['type']}.{resource['name']}[{instance.get('index_key')}]": instance
        for resource in json.loads(path.read_text())["resources"]
        for instance in resource["instances"]
    }
    return objects, calls


def compare(workdir: Workdir, stored: str, when: str, *args: str) -> tuple[Counter[str], Counter[str]]:
    """The calls of the refresh in bulk, and of the ordinary one."""
    want, ordinary = refreshed(workdir, stored, "-advise=false", *args)
    got, in_bulk = refreshed(workdir, stored, *args)
    for address in sorted(want.keys() | got.keys()):
        own, read = got.get(address), want.get(address)
        require(own == read, f"{when}, {address} is\n{own}\nand its read gives\n{read}")
    workdir.trace.append(f"{when}: {dict(in_bulk)} calls in place of {dict(ordinary)}")
    return in_bulk, ordinary


def compare_plans(workdir: Workdir, *args: str) -> None:
    """A plan that is prefetched with guessed arguments must not show, whether or not the guess was right."""
    plans = []
    for advice in ("-advise=false", "-advise=true"):
        workdir.run("plan", f"-out={PLAN}", advice, *args)
        plans.append({change["address"]: change["change"] for change in workdir.planned()})
    want, got = plans
    for address in sorted(want.keys() | got.keys()):
        require(got.get(address) == want.get(address), f"{address} is planned as\n{got.get(address)}")
    actions = {action for change in got.values() for action in change["actions"]}
    require(actions == {"no-op", "update"}, f"the plan has the actions {actions}")


def in_bulk(
    workdir: Workdir, files: list[str], seed: int, rounds: int, saves: list[str], mirror: str | None = None
) -> None:
    """`saves` are the actions of which an untouched state must need at most two thirds as many calls."""
    workdir.write(files)
    workdir.run("init", *([f"-plugin-dir={Path(os.environ['BERM_TEST_TOOLS'], mirror)}"] if mirror else []))
    workdir.apply("-parallelism=40")
    state = workdir.root / "terraform.tfstate"
    stored = state.read_text()
    calls, ordinary = compare(workdir, stored, "untouched")
    for action in saves:
        require(0 < 3 * calls[action] <= 2 * ordinary[action], f"{calls[action]} of {ordinary[action]} {action} calls")
    compare_plans(workdir, "-var=subnet_prefix=renamed")
    compare(workdir, stored, "with new default tags", '-var=default_tags={Name="rule-0"}')

    hand = Hand(workdir, seed)
    deck: list[Callable[[Hand], None]] = []
    for round in range(rounds):
        for _ in range(EDITS_PER_ROUND):
            if not deck:
                deck = EDITS + [Hand.change_record] * 4 * (workdir.root / "names.tf").exists()
                hand.random.shuffle(deck)
            edit = deck.pop()
            edit(hand)
            if edit in RULE_EDITS:
                edit(hand)
        compare(workdir, stored, f"in round {round} of seed {seed}")
        # So that later rounds start from objects that were read, and not only from those that a create has left.
        if round % 2 == 1:
            stored = state.read_text()


def paced(workdir: Workdir, files: list[str], objects: int) -> None:
    """More reads of one action than EC2 takes at once. None may be refused."""
    workdir.use(files)
    workdir.apply()
    path = workdir.root / "terraform.tfstate"
    state = json.loads(path.read_text())
    # Copies of one object take no time to create, and as many calls to read.
    [groups] = [resource for resource in state["resources"] if resource["type"] == "aws_security_group"]
    groups["instances"] = [groups["instances"][0] | {"index_key": index} for index in range(objects)]
    path.write_text(json.dumps(state))
    plan = workdir.run("plan", f"-var=groups={objects}", "-refresh-only")
    plan.never("error")
    reads = [call for call in plan.calls if call["action"] == "DescribeSecurityGroups"]
    require(len(reads) >= objects, f"only {len(reads)} groups were read")


JUDGES: dict[str, Callable[..., None]] = {"refresh-in-bulk": in_bulk, "paced-refresh": paced}
