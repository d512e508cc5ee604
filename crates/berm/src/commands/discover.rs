use super::Exit;
use crate::flags::RunFlags;
use crate::generated::NewFile;
use crate::run::{Run, now};
use crate::ui::Ui;
use crate::workdir::Workdir;
use berm_aws::Aws;
use berm_engine::{Generator, Placeholders, PlanOptions};
use berm_render::style::{BOLD, paint};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// The id of the VPC
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    vpc: String,
    /// The new file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The provider configuration to use, such as aws.west. By default, the first that finds the VPC
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    #[command(flatten)]
    run: RunFlags,
}

/// Changes neither the state nor anything in AWS.
pub async fn run(flags: Flags, ui: &Ui, workdir: &Workdir) -> Exit {
    ui.configure(flags.run.json, &flags.run.view);
    let file = NewFile::check(&flags.out)?;
    let (config, variables) = Run::load(ui, workdir, &flags.run).await?;
    let (run, session) = Run::open(ui, workdir, config, &flags.run, "discover").await?;
    let options = PlanOptions {
        variables,
        timestamp: now(),
        ..PlanOptions::default()
    };
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let work = async |generator: &Generator<'_>| {
        let (subjects, warnings) =
            berm_aws::discover(generator, &flags.vpc, flags.provider.as_deref()).await?;
        ui.diagnostics(&warnings);
        for subject in subjects.iter() {
            *counts.entry(subject.handle.kind.to_string()).or_default() += 1;
        }
        generator.write(subjects, Some(&Aws::default())).await
    };
    let generating = async {
        let engine = run.engine(session.state(), false).await?;
        engine
            .with_generator(session.state(), &options, &Placeholders::default(), work)
            .await
    };
    let generated = run.complete(generating).await?;
    ui.diagnostics(&generated.warnings);
    file.write(&generated.text)?;
    if counts.is_empty() {
        ui.line(format!(
            "\nAll that berm found in {} is managed already, so {} has no blocks.",
            flags.vpc,
            file.name()
        ));
    } else {
        let rows: String = counts
            .iter()
            .map(|(kind, count)| format!("{count:5} {kind}\n"))
            .collect();
        ui.line(format!(
            "\n{}\n{rows}\nReview it. `berm apply` then imports them.",
            paint(BOLD, format!("Wrote {}:", file.name()))
        ));
    }
    Ok(ExitCode::SUCCESS)
}
