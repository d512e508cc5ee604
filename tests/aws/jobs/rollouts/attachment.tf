# A membership that is a resource of its own.
resource "aws_security_group" "base" {
  name   = "base"
  vpc_id = aws_vpc.main.id
}

resource "aws_security_group" "app" {
  name   = "app"
  vpc_id = aws_vpc.main.id

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["10.50.0.0/16"]
  }
}

resource "aws_network_interface" "app" {
  subnet_id       = aws_subnet.main.id
  security_groups = [aws_security_group.base.id]

  lifecycle {
    ignore_changes = [security_groups]
  }
}

resource "aws_network_interface_sg_attachment" "app" {
  network_interface_id = aws_network_interface.app.id
  security_group_id    = aws_security_group.app.id
}
