# berm has no list with this type of member in it, and cannot see the groups beyond the peering.
resource "aws_security_group" "dns" {
  name        = "dns"
  description = local.edition
  vpc_id      = aws_vpc.main.id
}

resource "aws_subnet" "second" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.40.2.0/24"
}

resource "aws_route53_resolver_endpoint" "inbound" {
  name               = "inbound"
  direction          = "INBOUND"
  security_group_ids = [aws_security_group.dns.id]

  ip_address {
    subnet_id = aws_subnet.main.id
  }

  ip_address {
    subnet_id = aws_subnet.second.id
  }
}

resource "aws_vpc" "far" {
  cidr_block = "10.41.0.0/16"
}

resource "aws_vpc_peering_connection" "far" {
  vpc_id      = aws_vpc.main.id
  peer_vpc_id = aws_vpc.far.id
  auto_accept = true
}
