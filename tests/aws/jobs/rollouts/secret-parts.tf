# Each holder reads into its own lists a sensitive range that another resource has set.
resource "aws_security_group" "app" {
  name        = "app"
  description = local.edition
  vpc_id      = aws_vpc.main.id
}

resource "aws_security_group_rule" "partner" {
  security_group_id = aws_security_group.app.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_blocks       = [sensitive("100.20.1.0/24")]
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route" "partner" {
  route_table_id         = aws_route_table.main.id
  destination_cidr_block = sensitive("100.20.2.0/24")
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_network_acl" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_network_acl_rule" "partner" {
  network_acl_id = aws_network_acl.main.id
  rule_number    = 100
  rule_action    = "allow"
  protocol       = "-1"
  cidr_block     = sensitive("100.20.3.0/24")
}

resource "aws_ec2_managed_prefix_list" "main" {
  name           = "partners"
  address_family = "IPv4"
  max_entries    = 2
}

resource "aws_ec2_managed_prefix_list_entry" "partner" {
  prefix_list_id = aws_ec2_managed_prefix_list.main.id
  cidr           = sensitive("100.20.4.0/24")
}

output "group" {
  value = aws_security_group.app
}

output "routes" {
  value = aws_route_table.main.route
}
