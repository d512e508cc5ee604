//! One YAML document to a value.

use std::collections::{BTreeMap, HashMap};

use berm_value::{MAX_DEPTH, Str, Type, Value, convert};

use super::events::{Event, EventKind, Parser};
use super::scalar;
use crate::call::{Call, CallError, Result, check_elements};

pub fn decode(call: &Call) -> Result {
    let mut reader = Reader {
        parser: Parser::new(call.str(0)?),
        anchors: HashMap::new(),
        merged: 0,
    };
    reader.next()?;
    reader
        .next()?
        .ok_or_else(|| reader.error("there is no document"))?;
    let value = reader
        .node(0)?
        .ok_or_else(|| reader.error("the document has no value"))?;
    reader.next()?;
    match reader.next()? {
        None => Ok(value),
        Some(_) => Err(reader.error("a second document starts, but only one is allowed")),
    }
}

struct Reader<'a> {
    parser: Parser<'a>,
    /// Aliases share these values, so repeating one costs nothing until its weight is checked.
    anchors: HashMap<String, Value>,
    /// How many entries `<<` has copied.
    merged: usize,
}

impl Reader<'_> {
    fn error(&self, problem: &str) -> CallError {
        let (line, column) = self.parser.place;
        CallError::at(
            0,
            format!("invalid YAML at line {line}, column {column}: {problem}"),
        )
    }

    /// The next event. `None` at the end of a collection, a document or the stream.
    fn next(&mut self) -> Result<Option<Event>> {
        let event = self.parser.next().map_err(|problem| self.error(&problem))?;
        Ok(Some(event).filter(|event| !matches!(event.kind, EventKind::End)))
    }

    fn node(&mut self, depth: usize) -> Result<Option<Value>> {
        let Some(Event { kind, anchor, tag }) = self.next()? else {
            return Ok(None);
        };
        let own = tag
            .as_deref()
            .map(|tag| tag.strip_prefix("tag:yaml.org,2002:"));
        let tag = own
            .map(|name| name.ok_or_else(|| self.error("only YAML's own tags are allowed")))
            .transpose()?;
        let value = match (kind, tag) {
            _ if depth > MAX_DEPTH => {
                return Err(self.error(&format!("it is nested over {MAX_DEPTH} levels deep")));
            }
            (EventKind::Alias(name), _) => self
                .anchors
                .get(&name)
                .cloned()
                .ok_or_else(|| self.error("the alias follows no finished anchor"))?,
            (EventKind::Scalar(text, style), _) => {
                scalar::resolve(&text, style, tag).map_err(|why| self.error(&why))?
            }
            (EventKind::Sequence, None | Some("seq")) => self.sequence(depth + 1)?,
            (EventKind::Mapping, None | Some("map")) => self.mapping(depth + 1)?,
            _ => return Err(self.error("the tag does not suit the value")),
        };
        value.check_size()?;
        self.anchors
            .extend(anchor.map(|name| (name, value.clone())));
        Ok(Some(value))
    }

    fn sequence(&mut self, depth: usize) -> Result {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth)? {
            items.push(item);
        }
        Ok(Value::tuple(items))
    }

    fn mapping(&mut self, depth: usize) -> Result {
        let mut fields = BTreeMap::<Str, Value>::new();
        while let Some(key) = self.node(depth)? {
            let key = convert(&key, &Type::String)
                .ok()
                .and_then(|key| key.as_str().map(Str::from));
            let key = key.ok_or_else(|| self.error("a key must be a string"))?;
            let value = self
                .node(depth)?
                .ok_or_else(|| self.error("the key has no value"))?;
            if &*key == "<<" {
                let source = value
                    .as_fields()
                    .ok_or_else(|| self.error("only one mapping can be merged by <<"))?;
                self.merged += source.len();
                check_elements(self.merged)?;
                fields.extend(source.clone());
            } else {
                fields.insert(key, value);
            }
        }
        Ok(Value::object(fields))
    }
}
