//! The `plugin` commands.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use witwire_authoring::scaffold;
use witwire_authoring::scaffold::{Classes, Language, Sources};
use witwire_host::Secrets;
use witwire_host::plugins::Listing;

use super::output::Unprinted;
use super::terminal::{inline, table, tell};
use super::{Global, Held, plugin_check, plugin_info, shipping};

#[derive(Subcommand)]
pub enum Command {
    /// List the bundled plugins, the added ones and those in `plugin_dirs`
    List,
    /// Show what to know before trusting a plugin
    Info {
        /// A name in the config, a plugin's name or a .wasm path
        spec: String,
    },
    /// Write a working plugin into a new folder
    New {
        name: PathBuf,
        #[arg(long, value_parser = ["target", "converter", "normalizer", "scorer"])]
        kind: String,
        #[arg(long, value_name = "rust|python|js", default_value = "python")]
        lang: Language,
    },
    /// Build the plugin in a folder
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
        /// Build again whenever its sources change
        #[arg(long)]
        watch: bool,
    },
    /// Build a plugin from classes that were written for PyRIT
    Import {
        /// A file, for all its classes, or one class of it
        #[arg(required = true, value_name = "FILE.py[:CLASS]")]
        classes: Vec<Classes>,
        /// The component to write [default: named after the first class or file]
        #[arg(short, long, value_name = "FILE.wasm")]
        out: Option<PathBuf>,
        /// A package that the classes need, as pip takes it
        #[arg(long = "with", value_name = "PACKAGE")]
        packages: Vec<String>,
    },
    /// Test that a plugin does what it declares, and hides no failure
    Check(plugin_check::Check),
    /// Publish a plugin to an OCI registry
    Push(shipping::Push),
    /// Review a plugin from a registry, a URL or a file, and lock that version
    Add(shipping::Add),
    /// Review what has changed in the added plugins, and lock the new versions
    Update(shipping::Update),
    /// Take an added plugin out of the config and the lock
    Remove { name: String },
    /// Fetch the versions that the lock names
    Sync,
}

pub async fn dispatch(global: &Global, command: Command) -> Result<Held> {
    match command {
        Command::List => return list(global).await,
        Command::Info { spec } => plugin_info::info(global, &spec).await?,
        Command::Check(args) => return plugin_check::check(global, args).await,
        Command::Push(args) => shipping::push(global, args).await?,
        Command::Add(args) => shipping::add(global, args).await?,
        Command::Update(args) => shipping::update(global, args).await?,
        Command::Remove { name } => shipping::remove(global, &name).await?,
        Command::Sync => shipping::sync(global).await?,
        Command::New { name, kind, lang } => {
            scaffold::create(&name, &kind, lang)?;
            let path = name.to_string_lossy();
            global.print(&json!({"path": path}), |_| {
                inline(&format!("Wrote {path}. Build it with: witwire plugin build {path}"))
            })?;
        }
        Command::Build { dir, watch: false } => build(global, &dir)?,
        Command::Build { dir, watch: true } => watch(global, &dir).await?,
        Command::Import { classes, out, packages } => {
            let out =
                out.or_else(|| classes.first().map(Classes::usual_output)).unwrap_or_default();
            scaffold::import(&classes, &packages, &out, &global.environment())?;
            print_built(global, &std::path::absolute(out)?)?;
        }
    }
    Ok(true)
}

fn build(global: &Global, dir: &Path) -> Result<()> {
    print_built(global, &scaffold::build(dir, &global.environment())?)
}

fn print_built(global: &Global, component: &Path) -> Result<()> {
    let path = component.to_string_lossy();
    global.print(&json!({"path": path}), |_| {
        inline(&format!("Built {path}. Test it with: witwire plugin check {path}"))
    })
}

async fn watch(global: &Global, dir: &Path) -> Result<()> {
    let mut sources = Sources::of(dir);
    loop {
        match build(global, dir) {
            Err(error) if sources.is_empty() || error.is::<Unprinted>() => return Err(error),
            Err(error) => tell(&format!("error: {error:#}")),
            Ok(()) => {}
        }
        tell("Waiting for a change. Ctrl-C ends it.");
        sources = sources.changed().await;
    }
}

async fn list(global: &Global) -> Result<Held> {
    let host = global.host(1, Secrets::Placeholders).await?;
    let mut plugins: Vec<_> = host.catalog.plugins.values().collect();
    plugins.sort_by_key(|listing| listing.component.kind);
    global.print(&plugins, |plugins| {
        let row = |plugin: &&Listing| {
            vec![
                plugin.name.clone(),
                plugin.component.kind.to_string(),
                plugin.version.clone(),
                plugin.summary.clone(),
            ]
        };
        table(
            [["NAME", "KIND", "VERSION", "SUMMARY"].map(String::from).to_vec()]
                .into_iter()
                .chain(plugins.iter().map(row)),
        )
    })?;
    Ok(host.catalog.problems.is_empty())
}
