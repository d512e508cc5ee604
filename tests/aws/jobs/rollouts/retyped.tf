resource "aws_route53_zone" "main" {
  name = "shop.example"
}

resource "aws_route53_record" "api" {
  zone_id = aws_route53_zone.main.zone_id
  name    = "api.shop.example"
  type    = local.edition == "first" ? "A" : "CNAME"
  ttl     = 60
  records = [local.edition == "first" ? "10.0.2.10" : "lb.shop.example"]
}
