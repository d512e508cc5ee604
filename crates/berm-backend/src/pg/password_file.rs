//! The passwords in `~/.pgpass`, or in the file that `PGPASSFILE` names.

use crate::home::in_home;
use std::io;

/// The host, the port, the database and the user of a connection.
pub type Account<'a> = [&'a str; 4];

/// `None` if there is no such file, or it has no line for `account`.
pub fn look_up(account: Account) -> io::Result<Option<String>> {
    let named = std::env::var_os("PGPASSFILE").filter(|path| !path.is_empty());
    let path = named.map_or_else(|| in_home("~/.pgpass"), Into::into);
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(find(&text, account)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The password of the first line that fits. A field that is `*` fits anything.
fn find(text: &str, account: Account) -> Option<String> {
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let Ok([patterns @ .., password]) = <[String; 5]>::try_from(fields(line)) else {
            continue;
        };
        let mut pairs = patterns.iter().zip(account);
        if pairs.all(|(pattern, wanted)| pattern == "*" || pattern == wanted) {
            return Some(password);
        }
    }
    None
}

/// Splits a line at its colons. A backslash escapes the next character.
fn fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_fits_gives_the_password() {
        let text = "#db:*:*:*:comment\nshort\ndb:5432:app:me:a\\:b\\\\\n*:*:*:me:any\n";
        let find = |account| super::find(text, account);
        assert_eq!(find(["db", "5432", "app", "me"]).unwrap(), r"a:b\");
        assert_eq!(find(["db", "6000", "app", "me"]).unwrap(), "any");
        assert_eq!(find(["#db", "5432", "app", "you"]), None);
    }
}
