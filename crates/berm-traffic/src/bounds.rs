//! Answers that allow for doubt.

use crate::Services;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Truth {
    No,
    Maybe,
    Yes,
}

impl Truth {
    pub fn and(self, other: Self) -> Self {
        self.min(other)
    }

    pub fn or(self, other: Self) -> Self {
        self.max(other)
    }

    pub fn negated(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// What gets through: for certain, and at most. `certain` is always a part of `possible`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Bounds {
    pub certain: Services,
    pub possible: Services,
}

impl Bounds {
    pub fn closed() -> Self {
        Self::exactly(Services::none())
    }

    pub fn open() -> Self {
        Self::exactly(Services::all())
    }

    pub fn unknown() -> Self {
        Self::open().given(Truth::Maybe)
    }

    pub fn exactly(services: Services) -> Self {
        Self {
            certain: services.clone(),
            possible: services,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.possible.is_empty()
    }

    pub fn is_certain(&self) -> bool {
        self.certain == self.possible
    }

    /// These bounds if `condition` holds, and nothing if it does not.
    pub fn given(self, condition: Truth) -> Self {
        match condition {
            Truth::Yes => self,
            Truth::Maybe => Self {
                certain: Services::none(),
                possible: self.possible,
            },
            Truth::No => Self::closed(),
        }
    }

    /// What passes both, as with two gates in a row.
    pub fn and(&self, other: &Self) -> Self {
        if self.is_certain() && other.is_certain() {
            return Self::exactly(self.certain.and(&other.certain));
        }
        Self {
            certain: self.certain.and(&other.certain),
            possible: self.possible.and(&other.possible),
        }
    }

    /// What passes either, as with two rules of a group.
    pub fn or(&self, other: &Self) -> Self {
        if self.is_certain() && other.is_certain() {
            return Self::exactly(self.certain.or(&other.certain));
        }
        Self {
            certain: self.certain.or(&other.certain),
            possible: self.possible.or(&other.possible),
        }
    }

    /// What passes if one of `cases` holds, and it is not known which. With no case, nothing passes.
    pub fn one_of(cases: impl IntoIterator<Item = Self>) -> Self {
        let merge = |a: Self, b: Self| Self {
            certain: a.certain.and(&b.certain),
            possible: a.possible.or(&b.possible),
        };
        cases.into_iter().reduce(merge).unwrap_or_else(Self::closed)
    }
}
