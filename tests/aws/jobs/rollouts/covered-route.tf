# A route moves to the lower half of its range. Another route has the upper half, and stays.
resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table" "main" {
  vpc_id = aws_vpc.main.id
}

resource "aws_route_table_association" "main" {
  subnet_id      = aws_subnet.main.id
  route_table_id = aws_route_table.main.id
}

resource "aws_route" "upper_half" {
  route_table_id         = aws_route_table.main.id
  destination_cidr_block = "100.20.1.0/24"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_route" "partner" {
  route_table_id         = aws_route_table.main.id
  destination_cidr_block = local.is_first ? "100.20.0.0/23" : "100.20.0.0/24"
  gateway_id             = aws_internet_gateway.main.id
}
