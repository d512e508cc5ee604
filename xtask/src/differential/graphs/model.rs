//! A random configuration, and random edits to it.

use fastrand::Rng;

/// The root module calls the second, which calls the third.
pub const MODULES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A managed resource of this type.
    Managed(&'static str),
    Data,
    Call,
    Local,
    Output,
    Check,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Repetition {
    Single,
    Count(usize),
    /// A bit for each of the keys `a`, `b` and `c`.
    ForEach(u8),
}

/// A reference to a block that is gone, or that comes later, is written as a literal. So there is never a cycle.
#[derive(Clone)]
pub enum Expr {
    Literal(u8),
    Secret(u8),
    Variable,
    Key,
    Reference { id: usize, form: u8 },
    Pair(Box<Expr>, Box<Expr>),
}

#[derive(Clone)]
pub struct Block {
    pub id: usize,
    pub name: String,
    pub kind: Kind,
    pub repetition: Repetition,
    /// Updates a `terraform_data` in place.
    pub input: Expr,
    /// Replaces it.
    pub trigger: Option<Expr>,
    pub depends_on: Option<usize>,
    pub replaced_by: Option<(usize, u8)>,
    pub create_first: bool,
    pub ignored: Option<&'static str>,
    pub condition: Option<(&'static str, Expr)>,
    /// The body of a `local-exec` provisioner.
    pub provisioner: Option<&'static str>,
}

#[derive(Default)]
pub struct Module {
    pub blocks: Vec<Block>,
    /// The `moved`, `removed` and `import` blocks of the latest edits.
    pub refactorings: Vec<String>,
}

pub struct Model {
    pub modules: [Module; MODULES],
    pub rng: Rng,
    types: &'static [&'static str],
    made: usize,
}

const PROVISIONERS: [&str; 4] = [
    "command = \"test ! -e broken\"",
    "command = \"test ! -e broken\"",
    "command = \"test ! -e broken\"\n    when = destroy",
    "command = \"test ! -e broken\"\n    on_failure = continue",
];

impl Repetition {
    /// Each key as it is written after a name.
    pub fn keys(self) -> Vec<String> {
        match self {
            Self::Single => vec![String::new()],
            Self::Count(count) => (0..count).map(|index| format!("[{index}]")).collect(),
            Self::ForEach(bits) => (0..3)
                .filter(|bit| bits >> bit & 1 == 1)
                .map(|bit| format!("[\"{}\"]", (b'a' + bit) as char))
                .collect(),
        }
    }
}

impl Block {
    pub fn address(&self) -> String {
        let prefix = match self.kind {
            Kind::Managed(kind) => kind,
            Kind::Data => "data.terraform_remote_state",
            Kind::Call => "module",
            Kind::Local => "local",
            Kind::Output => "output",
            Kind::Check => "check",
        };
        format!("{prefix}.{}", self.name)
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.kind, Kind::Managed(_))
    }

    pub fn has_objects(&self) -> bool {
        self.is_managed() || self.kind == Kind::Call
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Plugins make a case several times slower.
        let types: &[&str] = match rng.u8(..8) {
            0 => &[
                "terraform_data",
                "null_resource",
                "random_uuid",
                "local_file",
            ],
            _ => &["terraform_data"],
        };
        let mut model = Self {
            modules: Default::default(),
            rng,
            types,
            made: 0,
        };
        for (depth, size) in [model.rng.usize(5..10), 4, 2].into_iter().enumerate() {
            for _ in 0..size {
                let block = model.block(depth);
                model.modules[depth].blocks.push(block);
            }
        }
        model
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn maybe<T>(&mut self, one_in: u8, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u8(..one_in) == 0).then(|| make(self))
    }

    fn neighbour(&mut self, depth: usize) -> usize {
        self.rng
            .choice(&self.modules[depth].blocks)
            .map_or(0, |block| block.id)
    }

    fn expr(&mut self, depth: usize) -> Expr {
        match self.rng.u8(..16) {
            0..3 => Expr::Literal(self.rng.u8(..6)),
            3 => Expr::Secret(self.rng.u8(..3)),
            4..6 => Expr::Variable,
            6 => Expr::Key,
            7..10 => Expr::Pair(self.expr(depth).into(), self.expr(depth).into()),
            _ => Expr::Reference {
                id: self.neighbour(depth),
                form: self.rng.u8(..),
            },
        }
    }

    fn repetition(&mut self) -> Repetition {
        match self.rng.u8(..4) {
            0 => Repetition::Count(self.pick(&[0, 1, 2, 2])),
            1 => Repetition::ForEach(self.pick(&[0, 1, 2, 3, 3, 6])),
            _ => Repetition::Single,
        }
    }

    fn block(&mut self, depth: usize) -> Block {
        self.made += 1;
        let kind = match self.rng.u8(..20) {
            0..2 => Kind::Data,
            2..5 if depth + 1 < MODULES => Kind::Call,
            5 => Kind::Local,
            6..8 => Kind::Output,
            8 if self.rng.bool() => Kind::Check,
            _ => Kind::Managed(self.pick(self.types)),
        };
        let repeats = matches!(kind, Kind::Managed(_) | Kind::Data | Kind::Call);
        Block {
            id: self.made,
            name: format!("b{}", self.made),
            kind,
            repetition: if repeats {
                self.repetition()
            } else {
                Repetition::Single
            },
            input: self.expr(depth),
            trigger: self.maybe(2, |model| model.expr(depth)),
            depends_on: self.maybe(4, |model| model.neighbour(depth)),
            replaced_by: self.maybe(5, |model| (model.neighbour(depth), model.rng.u8(..))),
            create_first: self.rng.u8(..5) == 0,
            ignored: self.maybe(7, |model| {
                model.pick(&["all", "[input]", "[triggers_replace]", "[input.left]"])
            }),
            condition: self.maybe(6, |model| {
                (
                    model.pick(&["precondition", "postcondition"]),
                    model.expr(depth),
                )
            }),
            provisioner: self.maybe(4, |model| model.pick(&PROVISIONERS)),
        }
    }

    /// Makes a few edits. A block is edited at most once, so that its `moved` block stays true.
    pub fn edit(&mut self) {
        self.modules
            .iter_mut()
            .for_each(|module| module.refactorings.clear());
        let mut edited = Vec::new();
        for _ in 0..self.rng.usize(1..7) {
            let depth = self.pick(&[0, 0, 0, 1, 1, 2]);
            let size = self.modules[depth].blocks.len();
            if size < 2 || self.rng.u8(..7) == 0 {
                let block = self.block(depth);
                self.import(depth, &block);
                edited.push(block.id);
                self.modules[depth].blocks.push(block);
                continue;
            }
            let place = self.rng.usize(..size);
            if !edited.contains(&self.modules[depth].blocks[place].id) {
                let block = self.modules[depth].blocks.remove(place);
                edited.push(block.id);
                let place = self
                    .maybe(5, |model| model.rng.usize(..size))
                    .unwrap_or(place);
                if let Some(block) = self.change(depth, block) {
                    self.modules[depth].blocks.insert(place, block);
                }
            }
        }
    }

    /// The block after one edit, or `None` if it leaves its module.
    fn change(&mut self, depth: usize, mut block: Block) -> Option<Block> {
        let fresh = self.block(depth);
        let old = block.clone();
        match self.rng.u8(..14) {
            0..3 => block.input = fresh.input,
            3..5 => block.trigger = Some(fresh.input),
            5 => block.create_first = !block.create_first,
            6 => {
                block = Block {
                    id: old.id,
                    name: old.name,
                    kind: old.kind,
                    repetition: old.repetition,
                    ..fresh
                }
            }
            7..9 if block.has_objects() || block.kind == Kind::Data => {
                block.repetition = self.repetition();
                let from = self.rng.choice(old.repetition.keys());
                let to = self.rng.choice(block.repetition.keys());
                let from = from
                    .filter(|key| block.has_objects() && !block.repetition.keys().contains(key));
                if let Some((from, to)) = from.zip(to)
                    && self.rng.bool()
                {
                    self.moved(depth, old.address() + &from, block.address() + &to);
                }
            }
            9..11 if block.has_objects() => {
                block.name = fresh.name;
                if block.kind == Kind::Managed("null_resource") && self.rng.bool() {
                    block.kind = Kind::Managed("terraform_data");
                }
                self.moved(depth, old.address(), block.address());
            }
            11 if block.is_managed() => {
                let call = self.modules[depth]
                    .blocks
                    .iter()
                    .find(|block| block.kind == Kind::Call)?;
                let to = format!(
                    "{}{}.{}",
                    call.address(),
                    call.repetition.keys().first()?,
                    block.address()
                );
                self.moved(depth, block.address(), to);
                self.modules[depth + 1].blocks.push(block);
                return None;
            }
            12 if block.has_objects() => {
                let from = block.address();
                let destroy = self.rng.bool();
                let text = format!(
                    "removed {{\n  from = {from}\n  lifecycle {{ destroy = {destroy} }}\n}}\n"
                );
                self.modules[depth].refactorings.push(text);
                return None;
            }
            13 => return None,
            _ => block.input = Expr::Literal(self.rng.u8(..6)),
        }
        Some(block)
    }

    fn moved(&mut self, depth: usize, from: String, to: String) {
        self.modules[depth]
            .refactorings
            .push(format!("moved {{\n  from = {from}\n  to = {to}\n}}\n"));
    }

    fn import(&mut self, depth: usize, block: &Block) {
        let wanted = depth == 0 && block.kind == Kind::Managed("terraform_data");
        if let Some(key) = self.rng.choice(block.repetition.keys())
            && wanted
        {
            let text = format!(
                "import {{\n  to = {}{key}\n  id = \"found-{}\"\n}}\n",
                block.address(),
                block.id
            );
            self.modules[0].refactorings.push(text);
        }
    }

    /// The flags of a plan.
    pub fn flags(&mut self) -> Vec<String> {
        let mut flags = vec![format!("-var=in=v{}", self.pick(&[0, 0, 1]))];
        match self.rng.u8(..16) {
            0..2 => flags.push("-destroy".into()),
            2 => flags.push("-refresh-only".into()),
            3 => flags.push("-refresh=false".into()),
            4..8 => flags.extend(
                self.address(0, true)
                    .map(|address| format!("-replace={address}")),
            ),
            _ => {}
        }
        let has_moves = self
            .modules
            .iter()
            .flat_map(|module| &module.refactorings)
            .any(|text| text.starts_with("moved"));
        let targets = if has_moves {
            self.pick(&[0, 0, 0, 0, 0, 0, 0, 1])
        } else {
            self.pick(&[0, 0, 0, 1, 1, 2])
        };
        flags.extend(
            (0..targets)
                .filter_map(|_| self.address(0, false))
                .map(|address| format!("-target={address}")),
        );
        flags
    }

    /// Of one instance if `exact`, and otherwise of any level.
    fn address(&mut self, depth: usize, exact: bool) -> Option<String> {
        let blocks = self.modules[depth].blocks.iter();
        let blocks: Vec<_> = blocks
            .filter(|candidate| candidate.has_objects() || !exact && candidate.kind == Kind::Data)
            .collect();
        let block = self.rng.choice(blocks)?.clone();
        let mut address = block.address();
        if let Some(key) = self.rng.choice(block.repetition.keys())
            && (exact || self.rng.bool())
        {
            address += &key;
        }
        if block.kind == Kind::Call && (exact || self.rng.bool()) {
            return Some(format!("{address}.{}", self.address(depth + 1, exact)?));
        }
        Some(address)
    }
}
