//! All that berm needs from Unix and the standard library does not offer on every platform. A port starts here.

#![expect(unsafe_code, reason = "this crate makes the system calls")]

pub mod access;
pub mod file;
pub mod lock;
pub mod machine;
pub mod process;
pub mod remover;
pub mod shell;
pub mod signal;
mod spawn;
pub mod stream;
pub mod warden;
