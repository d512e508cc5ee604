//! The first version of HCL, in which the CLI configuration is written, and its JSON form.
//!
//! Unlike the language of `.tf` files it has quoted keys, as in `dev_overrides`, and no expressions.

use std::iter::Peekable;
use std::str::Chars;

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// A string, number or bool.
    Text(String),
    List(Vec<Node>),
    /// A block's labels become nested objects. Keys may repeat.
    Object(Vec<(String, Node)>),
}

type Result<T> = std::result::Result<T, &'static str>;

/// An error gives the line and none of its text, since the file holds tokens.
pub fn parse(text: &str) -> std::result::Result<Node, String> {
    let mut parser = Parser {
        chars: text.chars().peekable(),
        line: 1,
    };
    parser
        .file()
        .map_err(|cause| format!("line {}: {cause}", parser.line))
}

struct Parser<'a> {
    chars: Peekable<Chars<'a>>,
    line: usize,
}

impl Parser<'_> {
    fn file(&mut self) -> Result<Node> {
        let root = if self.peek() == Some('{') {
            self.value(0)?
        } else {
            self.members(0)?
        };
        self.peek()
            .map_or(Ok(root), |_| Err("nothing is open here"))
    }

    fn next(&mut self) -> Option<char> {
        self.chars
            .next()
            .inspect(|c| self.line += usize::from(*c == '\n'))
    }

    /// The next character that is not a space, a comma or part of a comment.
    fn peek(&mut self) -> Option<char> {
        loop {
            let mut ahead = self.chars.clone();
            match (ahead.next()?, ahead.next()) {
                ('#', _) | ('/', Some('/')) => while self.next()? != '\n' {},
                ('/', Some('*')) => {
                    self.chars = ahead;
                    while self.next()? != '*' || self.chars.next_if_eq(&'/').is_none() {}
                }
                (c, _) if c.is_whitespace() || c == ',' => drop(self.next()),
                (c, _) => return Some(c),
            }
        }
    }

    fn take(&mut self, wanted: char) -> bool {
        self.peek() == Some(wanted) && self.next().is_some()
    }

    fn members(&mut self, depth: usize) -> Result<Node> {
        let mut members = Vec::new();
        while self.peek().is_some_and(|c| c != '}') {
            members.push(self.member(depth)?);
        }
        Ok(Node::Object(members))
    }

    fn member(&mut self, depth: usize) -> Result<(String, Node)> {
        let key = self.text()?;
        if self.take('=') || self.take(':') || self.peek() == Some('{') || depth > MAX_DEPTH {
            return Ok((key, self.value(depth + 1)?));
        }
        Ok((key, Node::Object(vec![self.member(depth + 1)?])))
    }

    fn value(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            return Err("it is nested too deeply");
        }
        if self.take('{') {
            let members = self.members(depth)?;
            return if self.take('}') {
                Ok(members)
            } else {
                Err("a closing brace is missing")
            };
        }
        if !self.take('[') {
            return self.text().map(Node::Text);
        }
        let mut items = Vec::new();
        while !self.take(']') {
            items.push(self.value(depth + 1)?);
        }
        Ok(Node::List(items))
    }

    fn text(&mut self) -> Result<String> {
        if !self.take('"') {
            let word: String = std::iter::from_fn(|| {
                self.chars
                    .next_if(|c| c.is_alphanumeric() || "_-.".contains(*c))
            })
            .collect();
            return if word.is_empty() {
                Err("a name or a value is missing")
            } else {
                Ok(word)
            };
        }
        let mut quoted = String::from('"');
        loop {
            let c = self
                .chars
                .next()
                .filter(|c| *c != '\n')
                .ok_or("a closing quote is missing")?;
            quoted.push(c);
            match c {
                '"' => {
                    return serde_json::from_str(&quoted.replace('\t', "\\t"))
                        .map_err(|_| "a string has a bad escape");
                }
                '\\' => quoted.extend(self.chars.next()),
                _ => {}
            }
        }
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(text)
        } else {
            None
        }
    }

    /// The members of an object, or of each object in a list, which is how JSON repeats a block.
    pub fn members(&self) -> Vec<(&str, &Node)> {
        match self {
            Self::Text(_) => Vec::new(),
            Self::List(items) => items.iter().flat_map(Self::members).collect(),
            Self::Object(members) => members
                .iter()
                .map(|(key, node)| (key.as_str(), node))
                .collect(),
        }
    }

    /// The items of a list, or else the node itself.
    pub fn items(&self) -> &[Node] {
        if let Self::List(items) = self {
            items
        } else {
            std::slice::from_ref(self)
        }
    }
}

pub(super) fn string<'a>(key: &str, node: &'a Node) -> std::result::Result<&'a str, String> {
    node.text().ok_or_else(|| format!("{key} must be a string"))
}
