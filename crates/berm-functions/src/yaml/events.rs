//! A safe face for libyaml's parser.
//!
//! Terraform's parser descends from libyaml, which takes ordinary files that stricter parsers refuse: a tab after a
//! colon, or a closing bracket that is not indented. The port to safe Rust panics on some input, so this is the other.

#![expect(unsafe_code, reason = "libyaml has only a C interface")]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Quoted,
    Block,
}

pub enum EventKind {
    /// The start of the stream or of a document.
    Start,
    /// The end of whatever is open.
    End,
    Alias(String),
    Scalar(String, Style),
    Sequence,
    Mapping,
}

pub struct Event {
    pub kind: EventKind,
    pub anchor: Option<String>,
    pub tag: Option<String>,
}

pub struct Parser<'a> {
    /// It points to itself, so it stays where it was allocated.
    raw: *mut unsafe_libyaml::yaml_parser_t,
    input: PhantomData<&'a str>,
    /// The line and column of the latest event or error, counted from one.
    pub place: (u64, u64),
}

/// # Safety
///
/// `text` is null, or ends with a zero byte.
unsafe fn owned(text: *const u8) -> Option<String> {
    (!text.is_null()).then(|| {
        unsafe { CStr::from_ptr(text.cast()) }
            .to_string_lossy()
            .into_owned()
    })
}

impl<'a> Parser<'a> {
    pub fn new(input: &'a str) -> Parser<'a> {
        let raw = Box::into_raw(Box::<unsafe_libyaml::yaml_parser_t>::new_uninit()).cast();
        // SAFETY: `raw` has room for a parser, initialising it cannot fail, and `input` outlives it.
        unsafe {
            let _ = unsafe_libyaml::yaml_parser_initialize(raw);
            unsafe_libyaml::yaml_parser_set_input_string(raw, input.as_ptr(), input.len() as u64);
        }
        Parser {
            raw,
            input: PhantomData,
            place: (1, 1),
        }
    }

    /// The next event. An error is a fixed phrase, which quotes none of the input.
    pub fn next(&mut self) -> Result<Event, String> {
        let mut slot = MaybeUninit::<unsafe_libyaml::yaml_event_t>::uninit();
        // SAFETY: the parser is initialised. On success so is the event, which is copied before it is freed.
        unsafe {
            if unsafe_libyaml::yaml_parser_parse(self.raw, slot.as_mut_ptr()).fail {
                let parser = &*self.raw;
                self.place = (parser.problem_mark.line + 1, parser.problem_mark.column + 1);
                return Err(owned(parser.problem.cast()).unwrap_or_default());
            }
            let raw = slot.assume_init_mut();
            self.place = (raw.start_mark.line + 1, raw.start_mark.column + 1);
            let event = copy(raw);
            unsafe_libyaml::yaml_event_delete(raw);
            Ok(event)
        }
    }
}

/// # Safety
///
/// `event` comes from the parser, so its type says which member of its union is set.
unsafe fn copy(event: &unsafe_libyaml::yaml_event_t) -> Event {
    let data = &event.data;
    let none = std::ptr::null_mut();
    unsafe {
        let (kind, anchor, tag) = match event.type_ {
            unsafe_libyaml::YAML_STREAM_START_EVENT | unsafe_libyaml::YAML_DOCUMENT_START_EVENT => {
                (EventKind::Start, none, none)
            }
            unsafe_libyaml::YAML_ALIAS_EVENT => (
                EventKind::Alias(owned(data.alias.anchor).unwrap_or_default()),
                none,
                none,
            ),
            unsafe_libyaml::YAML_SEQUENCE_START_EVENT => (
                EventKind::Sequence,
                data.sequence_start.anchor,
                data.sequence_start.tag,
            ),
            unsafe_libyaml::YAML_MAPPING_START_EVENT => (
                EventKind::Mapping,
                data.mapping_start.anchor,
                data.mapping_start.tag,
            ),
            unsafe_libyaml::YAML_SCALAR_EVENT => {
                let bytes =
                    std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                let style = match data.scalar.style {
                    unsafe_libyaml::YAML_SINGLE_QUOTED_SCALAR_STYLE
                    | unsafe_libyaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE => Style::Quoted,
                    unsafe_libyaml::YAML_LITERAL_SCALAR_STYLE
                    | unsafe_libyaml::YAML_FOLDED_SCALAR_STYLE => Style::Block,
                    _ => Style::Plain,
                };
                (
                    EventKind::Scalar(String::from_utf8_lossy(bytes).into(), style),
                    data.scalar.anchor,
                    data.scalar.tag,
                )
            }
            _ => (EventKind::End, none, none),
        };
        Event {
            kind,
            anchor: owned(anchor),
            tag: owned(tag),
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from a box in `new`, was initialised there, and is not used again.
        unsafe {
            unsafe_libyaml::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw));
        }
    }
}
