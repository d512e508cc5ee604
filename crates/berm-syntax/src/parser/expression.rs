//! Expressions, by precedence climbing.

use berm_diagnostic::{Diagnostic, Span};
use berm_value::{Step, Str, Type, Value};

use super::{Parsed, Parser};
use crate::lexer::{Kind, Token};
use crate::{Accessor, Call, Expr, ExprKind, For, Operator, Traversal};

/// The operator that a token is, and how tightly it binds.
fn operator(kind: Kind) -> Option<(Operator, u8)> {
    Some(match kind {
        Kind::Or => (Operator::Or, 1),
        Kind::And => (Operator::And, 2),
        Kind::Equal => (Operator::Equal, 3),
        Kind::NotEqual => (Operator::NotEqual, 3),
        Kind::Less => (Operator::Less, 4),
        Kind::LessEqual => (Operator::LessEqual, 4),
        Kind::Greater => (Operator::Greater, 4),
        Kind::GreaterEqual => (Operator::GreaterEqual, 4),
        Kind::Plus => (Operator::Add, 5),
        Kind::Minus => (Operator::Subtract, 5),
        Kind::Star => (Operator::Multiply, 6),
        Kind::Slash => (Operator::Divide, 6),
        Kind::Percent => (Operator::Modulo, 6),
        _ => return None,
    })
}

pub(crate) fn number(span: &Span, text: &str) -> Parsed<Expr> {
    match text.parse::<berm_value::Number>() {
        Ok(number) => Ok(Expr::literal(Value::number(number), span.clone())),
        Err(_) => Err(Diagnostic::error(
            "Invalid number literal",
            "This number is malformed or out of range.",
        )
        .at(span)),
    }
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let condition = self.binary(0)?;
        if self.eat(Kind::Question).is_none() {
            return Ok(condition);
        }
        self.nested(self.newlines, |parser| {
            let yes = parser.expression()?;
            parser.expect(
                Kind::Colon,
                "Missing false expression in conditional",
                "`:` and a second result",
            )?;
            let no = parser.expression()?;
            let span = condition.span.to(&no.span);
            Ok(Expr::new(ExprKind::Conditional(condition, yes, no), span))
        })
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed<Expr> {
        let first = self.peek();
        let mut left = self.unary()?;
        while let Some((_, level)) = operator(self.peek().kind).filter(|&(_, level)| level > floor)
        {
            let mut rest = Vec::new();
            while let Some((next, _)) =
                operator(self.peek().kind).filter(|&(_, other)| other == level)
            {
                self.next();
                rest.push((next, self.binary(level)?));
            }
            left = Expr::new(ExprKind::Chain(left, rest), self.span_from(first));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let wrap = match first.kind {
            Kind::Bang => ExprKind::Not,
            Kind::Minus => ExprKind::Negate,
            _ => return self.postfix(),
        };
        self.next();
        let operand = self.nested(self.newlines, Self::unary)?;
        Ok(Expr::new(wrap(operand), self.span_from(first)))
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let mut base = self.term()?;
        let mut accessors = self.accessors()?;
        if let ExprKind::Traversal(variable) = &*base.kind {
            let steps: Vec<Step> = accessors.iter().map_while(static_step).collect();
            let span = match accessors.drain(..steps.len()).next_back() {
                Some(Accessor::Attr(_, last)) => base.span.to(&last),
                Some(Accessor::Index(key)) => base.span.to(&with_bracket(&key.span)),
                _ => base.span.clone(),
            };
            let traversal = Traversal {
                root: variable.root.clone(),
                steps,
                span: span.clone(),
            };
            base = Expr::new(ExprKind::Traversal(traversal), span);
        }
        Ok(if accessors.is_empty() {
            base
        } else {
            Expr::new(ExprKind::Access(base, accessors), self.span_from(first))
        })
    }

    fn accessors(&mut self) -> Parsed<Vec<Accessor>> {
        let mut accessors = Vec::new();
        loop {
            let first = self.peek();
            accessors.push(match first.kind {
                Kind::Dot => {
                    self.next();
                    if self.eat(Kind::Star).is_some() {
                        self.attribute_splat(first)?
                    } else {
                        self.after_dot(first)?
                    }
                }
                Kind::OpenBracket => self.bracket()?,
                _ => return Ok(accessors),
            });
        }
    }

    fn after_dot(&mut self, dot: Token) -> Parsed<Accessor> {
        let Some(index) = self.eat(Kind::Number) else {
            let name = self.expect(
                Kind::Ident,
                "Invalid attribute name",
                "an attribute's name after the dot",
            )?;
            return Ok(Accessor::Attr(
                name.text(self.text).into(),
                self.span_from(dot),
            ));
        };
        let span = self.span_of(index);
        let text = index.text(self.text);
        if text.contains('.') {
            let error = Diagnostic::error(
                "Invalid legacy index syntax",
                "Two indexes in a row cannot both use a dot.",
            );
            return Err(error.at(&span).hint("write them in brackets, as in [0][1]"));
        }
        number(&span, text).map(Accessor::Index)
    }

    /// The older splat, `.*`, covers only the dots that follow it.
    fn attribute_splat(&mut self, first: Token) -> Parsed<Accessor> {
        let span = self.span_from(first);
        let mut each = Vec::new();
        while let Some(dot) = self.eat(Kind::Dot) {
            if self.eat(Kind::Star).is_some() {
                let error = Diagnostic::error(
                    "Nested splat expression not allowed",
                    "One .* cannot follow another.",
                );
                return Err(error.at(&self.span_from(dot)).hint("write both as [*]"));
            }
            each.push(self.after_dot(dot)?);
        }
        Ok(Accessor::Splat(each, span))
    }

    fn bracket(&mut self) -> Parsed<Accessor> {
        let open = self.next();
        let key = self.nested(false, |parser| {
            let key = if parser.eat(Kind::Star).is_some() {
                None
            } else {
                Some(parser.expression()?)
            };
            parser.expect(Kind::CloseBracket, "Missing close bracket on index", "`]`")?;
            Ok(key)
        })?;
        let span = self.span_from(open);
        Ok(match key {
            Some(key) => Accessor::Index(key),
            None => Accessor::Splat(self.nested(self.newlines, Self::accessors)?, span),
        })
    }

    fn term(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let inside: fn(&mut Self) -> Parsed<ExprKind> = match first.kind {
            Kind::Ident => return self.word(),
            Kind::Number => {
                self.next();
                return number(&self.span_of(first), first.text(self.text));
            }
            Kind::OpenQuote | Kind::OpenHeredoc => {
                self.next();
                return self.template(first);
            }
            Kind::OpenParen => Self::group,
            Kind::OpenBracket => Self::tuple,
            Kind::OpenBrace => Self::object,
            _ => return Err(self.unexpected("Invalid expression", "an expression")),
        };
        self.next();
        let kind = self.nested(false, inside)?;
        Ok(Expr::new(kind, self.span_from(first)))
    }

    fn word(&mut self) -> Parsed<Expr> {
        let first = self.next();
        if matches!(self.peek().kind, Kind::OpenParen | Kind::DoubleColon) {
            return self.call(first);
        }
        let span = self.span_of(first);
        let kind = match first.text(self.text) {
            "true" => ExprKind::Literal(Value::bool(true)),
            "false" => ExprKind::Literal(Value::bool(false)),
            "null" => ExprKind::Literal(Value::null(Type::Dynamic)),
            name => ExprKind::Traversal(Traversal {
                root: name.into(),
                steps: Vec::new(),
                span: span.clone(),
            }),
        };
        Ok(Expr::new(kind, span))
    }

    fn call(&mut self, first: Token) -> Parsed<Expr> {
        let mut name = first.text(self.text).to_owned();
        while self.eat(Kind::DoubleColon).is_some() {
            name += "::";
            name += self
                .expect(Kind::Ident, "Missing function name", "a name after `::`")?
                .text(self.text);
        }
        let mut call = Call {
            name: name.into(),
            name_span: self.span_from(first),
            args: Vec::new(),
            expand: false,
        };
        self.expect(
            Kind::OpenParen,
            "Missing open parenthesis",
            "`(` after the function's name",
        )?;
        self.nested(false, |parser| {
            while parser.peek().kind != Kind::CloseParen {
                call.args.push(parser.expression()?);
                call.expand = parser.eat(Kind::Ellipsis).is_some();
                if call.expand || parser.eat(Kind::Comma).is_none() {
                    break;
                }
            }
            let wanted = if call.expand {
                "`)` after the expanded argument"
            } else {
                "`,` or `)`"
            };
            parser.expect(Kind::CloseParen, "Missing argument separator", wanted)
        })?;
        Ok(Expr::new(ExprKind::Call(call), self.span_from(first)))
    }

    fn group(&mut self) -> Parsed<ExprKind> {
        let inner = self.expression()?;
        self.expect(Kind::CloseParen, "Unbalanced parentheses", "`)`")?;
        Ok(ExprKind::Group(inner))
    }

    fn tuple(&mut self) -> Parsed<ExprKind> {
        if self.eat_word("for") {
            return self.for_expression(Kind::CloseBracket);
        }
        let mut items = Vec::new();
        while self.peek().kind != Kind::CloseBracket {
            items.push(self.expression()?);
            if self.eat(Kind::Comma).is_none() {
                break;
            }
        }
        self.expect(Kind::CloseBracket, "Missing item separator", "`,` or `]`")?;
        Ok(ExprKind::Tuple(items))
    }

    fn object(&mut self) -> Parsed<ExprKind> {
        if self.eat_word("for") {
            return self.for_expression(Kind::CloseBrace);
        }
        self.newlines = true;
        let mut pairs = Vec::new();
        while self.eat(Kind::CloseBrace).is_none() {
            if self.eat(Kind::Newline).is_some() {
                continue;
            }
            let key = self.expression()?;
            let key = key.as_bare_word().map_or(key.clone(), |name| {
                Expr::new(ExprKind::Name(name), key.span)
            });
            if self.eat(Kind::Colon).is_none() {
                self.expect(
                    Kind::Assign,
                    "Missing key/value separator",
                    "`=` after the key",
                )?;
            }
            pairs.push((key, self.expression()?));
            if self.peek().kind != Kind::CloseBrace && self.eat(Kind::Comma).is_none() {
                self.expect(
                    Kind::Newline,
                    "Missing attribute separator",
                    "`,`, `}` or the end of the line",
                )?;
            }
        }
        Ok(ExprKind::Object(pairs))
    }

    /// The `k, v in collection` of a `for` expression or directive.
    pub(super) fn for_header(&mut self) -> Parsed<(Option<Str>, Str, Expr)> {
        let name = |parser: &mut Self| -> Parsed<Str> {
            Ok(parser
                .expect(Kind::Ident, INVALID_FOR, "a variable's name")?
                .text(parser.text)
                .into())
        };
        let first = name(self)?;
        let (key, value) = if self.eat(Kind::Comma).is_some() {
            (Some(first), name(self)?)
        } else {
            (None, first)
        };
        if !self.eat_word("in") {
            return Err(self.unexpected(INVALID_FOR, "`in`"));
        }
        Ok((key, value, self.expression()?))
    }

    fn for_expression(&mut self, close: Kind) -> Parsed<ExprKind> {
        let (key_name, value_name, collection) = self.for_header()?;
        self.expect(Kind::Colon, INVALID_FOR, "`:` after the collection")?;
        let mut key = None;
        if close == Kind::CloseBrace {
            key = Some(self.expression()?);
            self.expect(
                Kind::Arrow,
                INVALID_FOR,
                "`=>`, since an object needs a key and a value",
            )?;
        }
        let value = self.expression()?;
        let group = key.is_some() && self.eat(Kind::Ellipsis).is_some();
        let condition = if self.eat_word("if") {
            Some(self.expression()?)
        } else {
            None
        };
        self.expect(
            close,
            INVALID_FOR,
            if key.is_some() { "`}`" } else { "`]`" },
        )?;
        Ok(ExprKind::For(Box::new(For {
            key_name,
            value_name,
            collection,
            key,
            value,
            condition,
            group,
        })))
    }
}

const INVALID_FOR: &str = "Invalid 'for' expression";

fn static_step(accessor: &Accessor) -> Option<Step> {
    match accessor {
        Accessor::Attr(name, _) => Some(Step::Attr(name.clone())),
        Accessor::Index(key) => match &*key.kind {
            ExprKind::Literal(value) => Some(Step::Index(value.clone())),
            _ => None,
        },
        Accessor::Splat(..) => None,
    }
}

/// The span of an index's key, stretched over the `]` that directly follows it, if `[` directly precedes it.
fn with_bracket(key: &Span) -> Span {
    let byte = |at: u32| key.source.text.as_bytes().get(at as usize).copied();
    let enclosed = byte(key.start.wrapping_sub(1)) == Some(b'[') && byte(key.end) == Some(b']');
    Span {
        end: key.end + u32::from(enclosed),
        ..key.clone()
    }
}
