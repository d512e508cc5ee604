//! The flags that choose how much is shown.

#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct ViewFlags {
    /// Leave out the lines that report progress
    #[arg(long)]
    pub concise: bool,
    /// Show sensitive values in the text
    #[arg(long)]
    pub show_sensitive: bool,
}
