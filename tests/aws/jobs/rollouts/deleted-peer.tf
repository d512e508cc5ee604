# A group that admits the replaced one, and is admitted by it. The judge deletes it.
resource "aws_security_group" "job" {
  name   = "job"
  vpc_id = aws_vpc.main.id
}

resource "aws_vpc_security_group_ingress_rule" "job_from_app" {
  security_group_id            = aws_security_group.job.id
  ip_protocol                  = "tcp"
  from_port                    = 9000
  to_port                      = 9000
  referenced_security_group_id = aws_security_group.app.id
}

resource "aws_security_group_rule" "app_from_job" {
  security_group_id        = aws_security_group.app.id
  type                     = "ingress"
  protocol                 = "tcp"
  from_port                = 9001
  to_port                  = 9001
  source_security_group_id = aws_security_group.job.id
}
