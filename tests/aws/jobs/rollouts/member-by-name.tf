# In the default VPC, an instance may give its group's name in the place of the id.
resource "aws_security_group" "named" {
  name        = "named"
  description = local.edition

  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["10.50.0.0/16"]
  }
}

resource "aws_instance" "named" {
  ami             = data.aws_ami.linux.id
  instance_type   = "t3.micro"
  security_groups = [aws_security_group.named.name]
}
