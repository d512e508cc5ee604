//! The first pass: makes a file parse, and gives maps and blocks each their own form.
//!
//! It reads old and new syntax alike, and passes over what is neither, for the parser to report.

use crate::edits::Edits;
use crate::forms::{Form, form, has};
use berm_syntax::{MAX_NESTING, Token, TokenKind as Kind, is_identifier, quote, tokens};

struct Scanner<'a> {
    text: &'a str,
    tokens: &'a [Token],
    /// For each token, the position after it, or after all that it opens.
    after: Vec<usize>,
    edits: &'a mut Edits,
    /// The types of the blocks around the item that is being read, and the first label of the outermost.
    within: Vec<&'a str>,
    kind: &'a str,
    depth: usize,
}

/// An argument, a block or an entry of a map, by the positions of its tokens.
#[derive(Clone, Copy)]
struct Item {
    start: usize,
    /// Its `=`, `:` or `{`.
    mark: usize,
    end: usize,
}

pub fn rewrite(edits: &mut Edits) {
    let source = edits.source.clone();
    let text = source.text.as_str();
    let tokens = &tokens(&source.text);
    let Some(after) = pair_up(tokens) else { return };
    // Values for variables are written like the arguments of a module.
    let within = if source.name.ends_with(".tfvars") {
        vec!["module"]
    } else {
        Vec::new()
    };
    let mut scanner = Scanner {
        text,
        tokens,
        after,
        edits,
        within,
        kind: "",
        depth: 0,
    };
    scanner.literals();
    scanner.body(0, tokens.len().saturating_sub(1), false);
}

/// For each token, the position after it and all that it encloses. `None` if brackets or quotes do not pair.
fn pair_up(tokens: &[Token]) -> Option<Vec<usize>> {
    let mut after = Vec::from_iter(1..=tokens.len());
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match (token.kind, token.kind.nesting()) {
            (Kind::OpenQuote | Kind::OpenHeredoc, _) | (_, 1) => open.push(at),
            (Kind::CloseQuote | Kind::CloseHeredoc, _) | (_, -1) => {
                *after.get_mut(open.pop()?)? = at + 1
            }
            _ => {}
        }
    }
    open.is_empty().then_some(after)
}

impl<'a> Scanner<'a> {
    fn token(&self, at: usize) -> Token {
        let end = self.edits.source.span().end;
        self.tokens.get(at).copied().unwrap_or(Token {
            kind: Kind::End,
            start: end,
            end,
        })
    }

    fn is(&self, at: usize, kinds: &[Kind]) -> bool {
        kinds.contains(&self.token(at).kind)
    }

    fn next(&self, at: usize) -> usize {
        self.after.get(at).copied().unwrap_or(at + 1)
    }

    /// The positions from `start` to `end` that no bracket or quote between them encloses.
    fn outer(&self, start: usize, end: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |at| Some(self.next(*at)))
            .take_while(move |at| *at < end)
    }

    fn past_blanks(&self, at: usize) -> usize {
        (at..)
            .find(|at| !self.is(*at, &[Kind::Newline, Kind::Comment]))
            .unwrap_or(at)
    }

    fn slice(&self, start: usize, end: usize) -> &'a str {
        let range =
            self.token(start).start as usize..self.token(end.saturating_sub(1)).end as usize;
        self.text.get(range).unwrap_or_default()
    }

    /// A name or a label, without its quotes.
    fn word(&self, at: usize) -> &'a str {
        self.slice(at, self.next(at)).trim_matches('"')
    }

    /// 0.11 had no `%{` directives, and read `0x10` as a number.
    fn literals(&mut self) {
        for (at, token) in self.tokens.iter().enumerate() {
            let following = self.token(at + 1);
            match (token.kind, token.text(self.text), following.text(self.text)) {
                (Kind::OpenDirective, ..)
                    if !has(
                        "if else endif for endfor",
                        self.word(self.past_blanks(at + 1)),
                    ) =>
                {
                    self.edits.insert(token.start, "%");
                }
                (Kind::Number, "0", digits) if following.start == token.end => {
                    let number = digits
                        .strip_prefix(['x', 'X'])
                        .and_then(|hex| u64::from_str_radix(hex, 16).ok());
                    number.into_iter().for_each(|digits| {
                        self.edits
                            .replace(token.start, following.end, digits.to_string())
                    });
                }
                _ => {}
            }
        }
    }

    fn items(&self, start: usize, end: usize) -> Vec<Item> {
        let mut items = Vec::new();
        let mut at = start;
        while at < end {
            if self.is(at, &[Kind::Newline, Kind::Comment, Kind::Comma]) {
                at += 1;
                continue;
            }
            let stops = [Kind::Assign, Kind::Colon, Kind::OpenBrace, Kind::Newline];
            let stop = self
                .outer(at, end)
                .find(|at| self.is(*at, &stops))
                .unwrap_or(end);
            let mark = self.past_blanks(stop);
            let item_end = match self.token(mark).kind {
                Kind::OpenBrace => self.next(mark),
                Kind::Assign | Kind::Colon => self.value_end(self.past_blanks(mark + 1), end),
                _ => {
                    at = mark;
                    continue;
                }
            };
            items.push(Item {
                start: at,
                mark,
                end: item_end,
            });
            at = item_end;
        }
        items
    }

    /// A value ends with its line, at a comma, or where the next argument starts.
    fn value_end(&self, start: usize, limit: usize) -> usize {
        let starts_item = |at: usize| {
            let opens_block = self.is(at, &[Kind::Ident]) && self.is(at + 1, &[Kind::OpenBrace]);
            at > start && (opens_block || self.is(self.next(at), &[Kind::Assign]))
        };
        let ends = |at: &usize| self.is(*at, &[Kind::Newline, Kind::Comma]) || starts_item(*at);
        let code = self
            .outer(start, limit)
            .take_while(|at| !ends(at))
            .filter(|at| !self.is(*at, &[Kind::Comment]));
        code.last().map_or(start, |last| self.next(last))
    }

    /// Gives each item a line of its own, as a block demands. `is_nested` if braces are around the body.
    fn body(&mut self, start: usize, end: usize, is_nested: bool) {
        let items = self.items(start, end);
        let forms: Vec<bool> = items.iter().map(|item| self.item(*item)).collect();
        let is_one_line = !self
            .outer(start, end)
            .any(|at| self.is(at, &[Kind::Newline]));
        let may_stay = is_one_line && matches!(forms.as_slice(), [] | [true]);
        let bounds = |edge: fn(&Item) -> usize| items.iter().map(edge);
        let gaps = [start]
            .into_iter()
            .chain(bounds(|item| item.end))
            .zip(bounds(|item| item.start).chain([end]));
        for (from, to) in gaps {
            for comma in Vec::from_iter(
                self.outer(from, to)
                    .filter(|at| self.is(*at, &[Kind::Comma])),
            ) {
                self.edits
                    .replace(self.token(comma).start, self.token(comma).end, "");
            }
            let is_edge_of_file = !is_nested && (from == start || to == end);
            if !may_stay
                && !is_edge_of_file
                && !self.outer(from, to).any(|at| self.is(at, &[Kind::Newline]))
            {
                // It goes at the end of what is before, so that it precedes whatever replaces the item's start.
                self.edits
                    .insert(self.token(to.saturating_sub(1)).end, "\n");
            }
        }
    }

    /// Returns whether the item ends up as an argument.
    fn item(&mut self, item: Item) -> bool {
        let name = self.word(item.start);
        let name_end = self.next(item.start);
        if self.is(item.start, &[Kind::OpenQuote]) && is_identifier(name) {
            self.edits.replace(
                self.token(item.start).start,
                self.token(name_end - 1).end,
                name,
            );
        }
        let form = form(&self.within, self.kind, name);
        if !self.is(item.mark, &[Kind::OpenBrace]) {
            let value = self.past_blanks(item.mark + 1);
            let blocks = if form == Form::Block {
                self.objects(value, item.end)
            } else {
                None
            };
            self.join_lines(
                item.mark,
                value,
                if blocks.is_some() { None } else { Some(" ") },
            );
            match &blocks {
                Some(objects) => self.write_as_blocks(item, name, objects),
                None => self.value(value, item.end),
            }
            return blocks.is_none();
        }
        let header_end = self
            .outer(item.start, item.mark)
            .filter(|at| !self.is(*at, &[Kind::Newline, Kind::Comment]))
            .last();
        let header_end = header_end.map_or(name_end, |last| self.next(last));
        let is_map = header_end == name_end && self.is_meant_as_map(item, name, form);
        if is_map {
            self.edits.insert(self.token(name_end - 1).end, " =");
        } else if form == Form::Doubtful || form == Form::Map {
            let detail = format!(
                "If the provider has `{name}` as a map, write `{name} = {{`. `berm validate` will tell."
            );
            self.edits.note(
                self.token(item.start).start,
                self.token(item.mark).end,
                "A map or a block",
                &detail,
            );
        }
        self.join_lines(header_end - 1, item.mark, Some(" "));
        if self.within.is_empty() {
            self.kind = self.word(name_end);
        }
        if is_map {
            self.value(item.mark, item.end)
        } else {
            self.block(name, item.mark)
        }
        is_map
    }

    /// Whether an item that is written as a block without labels stands for a map, by its form or by its keys.
    fn is_meant_as_map(&self, item: Item, name: &str, form: Form) -> bool {
        let keys = Vec::from_iter(
            self.items(item.mark + 1, item.end - 1)
                .iter()
                .map(|entry| self.slice(entry.start, entry.mark)),
        );
        // Providers name their arguments in lower case, with underscores.
        let is_free_text = |key: &&str| {
            key.contains(|letter: char| letter.is_uppercase() || "./:".contains(letter))
        };
        let is_pair = keys.contains(&"key") && keys.iter().any(|key| key.starts_with("value"));
        let is_in_provider = matches!(
            self.within.first(),
            Some(&("resource" | "data" | "provider"))
        );
        let has_free_keys = is_in_provider
            && keys
                .iter()
                .filter(|key| !key.contains(' '))
                .any(is_free_text);
        has_free_keys || (form == Form::Map && !(is_pair && name == "tags"))
    }

    /// Puts the tokens at `first` and `second` on one line, unless a comment is between them.
    fn join_lines(&mut self, first: usize, second: usize, glue: Option<&str>) {
        let is_blank =
            second > first + 1 && (first + 1..second).all(|at| self.is(at, &[Kind::Newline]));
        if let Some(glue) = glue
            && is_blank
        {
            self.edits
                .replace(self.token(first).end, self.token(second).start, glue);
        }
    }

    fn block(&mut self, name: &'a str, open: usize) {
        if self.within.len() < MAX_NESTING {
            self.within.push(name);
            self.body(open + 1, self.next(open) - 1, true);
            self.within.pop();
        }
    }

    /// The `{` of each object, if the value is one written out, or a list of such.
    fn objects(&self, start: usize, end: usize) -> Option<Vec<usize>> {
        let is_filler = |at: &usize| self.is(*at, &[Kind::Newline, Kind::Comment, Kind::Comma]);
        let parts: Vec<usize> = match self.token(start).kind {
            _ if self.next(start) != end => return None,
            Kind::OpenBracket => self
                .outer(start + 1, end - 1)
                .filter(|at| !is_filler(at))
                .collect(),
            _ => vec![start],
        };
        let is_plain = |open: &usize| {
            let is_argument = |item: &Item| {
                is_identifier(self.word(item.start)) && !self.is(item.mark, &[Kind::Colon])
            };
            self.is(*open, &[Kind::OpenBrace])
                && self
                    .items(open + 1, self.next(*open) - 1)
                    .iter()
                    .all(is_argument)
        };
        (!parts.is_empty() && parts.iter().all(is_plain)).then_some(parts)
    }

    /// Writes each object as a block. Of what is between and around the objects, only the comments stay.
    fn write_as_blocks(&mut self, item: Item, name: &'a str, objects: &[usize]) {
        let mut from = item.start;
        for to in objects.iter().copied().chain([item.end]) {
            let comments = self
                .outer(from, to)
                .flat_map(|at| at..self.next(at).min(to));
            let comments = comments
                .filter(|at| self.is(*at, &[Kind::Comment]))
                .map(|at| self.slice(at, at + 1));
            let header = format!("{name} ");
            let lines = (from != item.start)
                .then_some("")
                .into_iter()
                .chain(comments);
            let text = Vec::from_iter(lines.chain((to != item.end).then_some(&*header))).join("\n");
            let start = if from == item.start {
                self.token(from).start
            } else {
                self.token(from - 1).end
            };
            let end = if to == item.end {
                self.token(to - 1).end
            } else {
                self.token(to).start
            };
            self.edits.replace(start, end, text);
            from = self.next(to);
        }
        objects.iter().for_each(|open| self.block(name, *open));
    }

    /// Finds the maps in a value, directly or in lists.
    fn value(&mut self, start: usize, end: usize) {
        self.depth += 1;
        let brackets = if self.depth < MAX_NESTING {
            self.outer(start, end).collect()
        } else {
            Vec::new()
        };
        for open in brackets {
            let first = open + 1;
            let last = self.next(open) - 1;
            let word = self.past_blanks(first);
            match self.token(open).kind {
                _ if self.slice(word, word + 1) == "for" && self.is(word + 1, &[Kind::Ident]) => {}
                Kind::OpenBracket => self.value(first, last),
                Kind::OpenBrace => self.entries(first, last),
                _ => {}
            }
        }
        self.depth -= 1;
    }

    fn entries(&mut self, start: usize, end: usize) {
        let items = self.items(start, end);
        for item in &items {
            let first = self.token(item.start);
            let last = self.token(item.mark.saturating_sub(1));
            let key = self.slice(item.start, item.mark);
            let is_dotted = key.contains('.')
                && key
                    .chars()
                    .all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
            if is_dotted && first.kind == Kind::Ident {
                self.edits.replace(first.start, last.end, quote(key));
            }
            if self.is(item.mark, &[Kind::OpenBrace]) {
                self.edits.insert(
                    self.token(self.next(item.start) - 1).end.max(last.end),
                    " =",
                );
                self.value(item.mark, item.end);
            } else {
                self.value(item.mark + 1, item.end);
            }
        }
        for (item, next) in items.iter().zip(items.iter().skip(1)) {
            if item.end == next.start {
                self.edits.insert(self.token(item.end - 1).end, ",");
            }
        }
    }
}
