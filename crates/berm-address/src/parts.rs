//! Splits the text of an address into names and keys.

use crate::error::AddressError;
use crate::{InstanceKey, Str};
use std::iter::Peekable;
use std::str::Chars;

/// One step of an address: `.name` or `[key]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Name(Str),
    Key(InstanceKey),
}

type Cursor<'a> = Peekable<Chars<'a>>;

/// Splits `text` and hands the parts to `build`. Any error quotes `text`.
pub(crate) fn parse<T>(
    text: &str,
    build: impl FnOnce(&[Part]) -> Result<T, AddressError>,
) -> Result<T, AddressError> {
    parse_with_wildcards(text, |parts| {
        if parts.contains(&Part::Key(InstanceKey::None)) {
            Err(AddressError::new("only -target and -exclude take [*]"))
        } else {
            build(parts)
        }
    })
}

/// Like [`parse`], but `[*]` is allowed, and becomes the key `None`.
pub(crate) fn parse_with_wildcards<T>(
    text: &str,
    build: impl FnOnce(&[Part]) -> Result<T, AddressError>,
) -> Result<T, AddressError> {
    split(text)
        .and_then(|parts| build(&parts))
        .map_err(|error| error.within(text))
}

fn split(text: &str) -> Result<Vec<Part>, AddressError> {
    let mut cursor = text.trim().chars().peekable();
    let mut parts = Vec::new();
    if cursor.peek().is_some() {
        parts.push(name(&mut cursor)?);
    }
    while let Some(c) = cursor.next() {
        parts.push(match c {
            '.' if cursor.peek().is_some_and(char::is_ascii_digit) => {
                Part::Key(index(&mut cursor)?)
            }
            '.' => name(&mut cursor)?,
            '[' => bracketed(&mut cursor)?,
            _ => {
                return Err(AddressError::new(
                    "expected a dot or an opening bracket after a name",
                ));
            }
        });
    }
    Ok(parts)
}

fn take_while(cursor: &mut Cursor, wanted: impl Fn(&char) -> bool) -> String {
    std::iter::from_fn(|| cursor.next_if(&wanted)).collect()
}

fn name(cursor: &mut Cursor) -> Result<Part, AddressError> {
    let name = take_while(cursor, |c| {
        c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || !c.is_ascii()
    });
    if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        return Err(AddressError::new(
            "a name starts with a letter or an underscore",
        ));
    }
    Ok(Part::Name(name.into()))
}

fn index(cursor: &mut Cursor) -> Result<InstanceKey, AddressError> {
    let digits = take_while(cursor, char::is_ascii_digit);
    digits.parse().map(InstanceKey::Int).map_err(|_| {
        AddressError::new("a key is a whole number or a string in double quotes (a shell may have removed the quotes)")
    })
}

fn bracketed(cursor: &mut Cursor) -> Result<Part, AddressError> {
    take_while(cursor, |c| *c == ' ');
    let key = match cursor.next_if(|c| matches!(c, '"' | '*')) {
        Some('"') => InstanceKey::Str(quoted(cursor)?.into()),
        Some(_) => InstanceKey::None,
        None => index(cursor)?,
    };
    take_while(cursor, |c| *c == ' ');
    cursor
        .next_if_eq(&']')
        .ok_or_else(|| AddressError::new("a closing bracket is missing"))?;
    Ok(Part::Key(key))
}

fn quoted(cursor: &mut Cursor) -> Result<String, AddressError> {
    let mut text = String::new();
    loop {
        match cursor
            .next()
            .ok_or_else(|| AddressError::new("a closing quote is missing"))?
        {
            '"' => return Ok(text),
            '\\' => text.push(
                escaped(cursor)
                    .ok_or_else(|| AddressError::new("a key holds an unknown escape"))?,
            ),
            c @ ('$' | '%') if cursor.clone().take(2).eq([c, '{']) => {}
            c => text.push(c),
        }
    }
}

fn escaped(cursor: &mut Cursor) -> Option<char> {
    let digits = match cursor.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        c @ ('"' | '\\') => return Some(c),
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    char::from_u32(u32::from_str_radix(&cursor.take(digits).collect::<String>(), 16).ok()?)
}

/// Takes a leading key off `parts`, if there is one.
pub(crate) fn optional_key(parts: &[Part]) -> (InstanceKey, &[Part]) {
    match parts {
        [Part::Key(key), rest @ ..] => (key.clone(), rest),
        rest => (InstanceKey::None, rest),
    }
}
