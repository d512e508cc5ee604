//! The marks that follow a value through every computation.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

/// A set of marks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Marks(u8);

impl Marks {
    pub const NONE: Marks = Marks(0);
    /// Never shown.
    pub const SENSITIVE: Marks = Marks(1);
    /// Never stored.
    pub const EPHEMERAL: Marks = Marks(2);
    /// Never shown, but unmarked as far as the language goes. It is for a secret whose mark Terraform drops, such as a
    /// sensitive output of another state, so it must not make a configuration invalid or change a plan.
    pub const HIDDEN: Marks = Marks(4);
    /// Either of the marks that keep a stored value off the screen.
    pub const SECRET: Marks = Marks(1 | 4);
    pub const ALL: Marks = Marks(7);

    pub fn is_secret(self) -> bool {
        self.intersects(Marks::SECRET)
    }

    pub fn is_hidden(self) -> bool {
        self.intersects(Marks::HIDDEN)
    }

    /// The marks that may decide a result or make a value invalid.
    pub fn in_language(self) -> Marks {
        self.without(Marks::HIDDEN)
    }

    pub fn is_sensitive(self) -> bool {
        self.intersects(Marks::SENSITIVE)
    }

    pub fn is_ephemeral(self) -> bool {
        self.intersects(Marks::EPHEMERAL)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn intersects(self, other: Marks) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Marks) -> Marks {
        Marks(self.0 & !other.0)
    }
}

impl BitOr for Marks {
    type Output = Marks;

    fn bitor(self, other: Marks) -> Marks {
        Marks(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Marks) {
        self.0 |= other.0;
    }
}

impl FromIterator<Marks> for Marks {
    fn from_iter<I: IntoIterator<Item = Marks>>(marks: I) -> Marks {
        marks.into_iter().fold(Marks::NONE, BitOr::bitor)
    }
}
