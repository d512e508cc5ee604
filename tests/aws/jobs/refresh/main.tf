# Enough of every kind that is refreshed in bulk, in several shapes each.
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {
  default_tags {
    tags = var.default_tags
  }
}

variable "default_tags" {
  type    = map(string)
  default = {}
}

variable "subnet_prefix" {
  default = "subnet"
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_subnet" "this" {
  count      = 10
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet("10.0.0.0/16", 8, count.index)
  tags       = count.index % 2 == 0 ? { Name = "${var.subnet_prefix}-${count.index}" } : null
}

resource "aws_route_table" "this" {
  count  = 2
  vpc_id = aws_vpc.main.id
}

resource "aws_route" "this" {
  count                  = 8
  route_table_id         = aws_route_table.this[0].id
  destination_cidr_block = "172.16.${count.index}.0/24"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_route_table_association" "this" {
  count          = 9
  route_table_id = aws_route_table.this[0].id
  subnet_id      = aws_subnet.this[count.index].id
}

resource "aws_network_acl" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_network_acl_rule" "tcp" {
  count          = 8
  network_acl_id = aws_network_acl.main.id
  egress         = count.index % 2 == 0
  rule_number    = 100 + floor(count.index / 2)
  rule_action    = "allow"
  protocol       = "tcp"
  cidr_block     = "10.1.${count.index}.0/24"
  from_port      = 443
  to_port        = 443
}

resource "aws_network_acl_rule" "all" {
  count          = 4
  network_acl_id = aws_network_acl.main.id
  rule_number    = 200 + count.index
  rule_action    = "deny"
  protocol       = "-1"
  cidr_block     = "10.2.${count.index}.0/24"
}

resource "aws_security_group" "this" {
  count  = 4
  name   = "group-${count.index}"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_security_group_ingress_rule" "range" {
  count             = 10
  security_group_id = aws_security_group.this[count.index % 4].id
  ip_protocol       = "tcp"
  from_port         = 9000 + count.index
  to_port           = 9000 + count.index
  cidr_ipv4         = "10.3.0.0/16"
  description       = count.index < 4 ? "rule ${count.index}" : null
  tags              = count.index < 4 ? { Name = "rule-${count.index}" } : null
}

resource "aws_vpc_security_group_ingress_rule" "group" {
  count                        = 4
  security_group_id            = aws_security_group.this[count.index].id
  ip_protocol                  = "udp"
  from_port                    = 53
  to_port                      = 53
  referenced_security_group_id = aws_security_group.this[0].id
}

resource "aws_vpc_security_group_egress_rule" "all" {
  count             = 6
  security_group_id = aws_security_group.this[count.index % 4].id
  ip_protocol       = "-1"
  cidr_ipv4         = "10.4.${count.index}.0/24"
}

resource "aws_security_group_rule" "range" {
  count             = 12
  security_group_id = aws_security_group.this[count.index % 4].id
  type              = count.index < 8 ? "ingress" : "egress"
  protocol          = "tcp"
  from_port         = 8000 + count.index
  to_port           = 8000 + count.index
  cidr_blocks       = ["10.5.0.0/16"]
  description       = count.index < 4 ? "rule ${count.index}" : null
}

resource "aws_security_group_rule" "ranges" {
  count             = 4
  security_group_id = aws_security_group.this[count.index].id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_blocks       = ["10.6.0.0/16", "10.7.0.0/16"]
  ipv6_cidr_blocks  = ["2001:db8::/48"]
}

resource "aws_security_group_rule" "self" {
  count             = 4
  security_group_id = aws_security_group.this[count.index].id
  type              = "ingress"
  protocol          = "-1"
  from_port         = 0
  to_port           = 0
  self              = true
}

resource "aws_iam_role" "main" {
  name = "main"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}

resource "aws_iam_user" "main" {
  name = "main"
}

resource "aws_iam_group" "main" {
  name = "main"
}

resource "aws_iam_policy" "this" {
  count = 5
  name  = "policy-${count.index}"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:ListBucket", Resource = "*" }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  count      = 5
  role       = aws_iam_role.main.name
  policy_arn = aws_iam_policy.this[count.index].arn
}

resource "aws_iam_user_policy_attachment" "this" {
  count      = 5
  user       = aws_iam_user.main.name
  policy_arn = aws_iam_policy.this[count.index].arn
}

resource "aws_iam_group_policy_attachment" "this" {
  count      = 5
  group      = aws_iam_group.main.name
  policy_arn = aws_iam_policy.this[count.index].arn
}
