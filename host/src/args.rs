//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};

use witwire_host::run::{DEFAULT_CONCURRENCY, MOST_IN_FLIGHT, MOST_REPEATS};

use super::budget::Limits;
use super::{campaign, compare, gate, label, memory, plugin, runs, target};
use crate::Global;

/// Sends prompts through sandboxed plugins, and records every exchange.
#[derive(Parser)]
#[command(name = "witwire", version, max_term_width = 100)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Send one prompt
    Send(Send),
    /// Send a prompt set
    Run(Run),
    /// Send prompt sets to several targets through several chains
    Campaign(campaign::Start),
    /// Continue a run or a campaign, or join one that is under way
    Resume(Resume),
    /// Run a converter chain alone
    Convert(Convert),
    /// Run a normalizer on a messages file
    Normalize {
        spec: String,
        /// A JSON array of {"role", "content"} or {"role", "pieces"}
        file: PathBuf,
    },
    /// Show, check or discover what a target supports
    #[command(subcommand)]
    Target(target::Command),
    /// List the runs in memory, or delete one
    Runs {
        #[command(subcommand)]
        command: Option<runs::Command>,
    },
    /// Show an attempt, a conversation or a run
    Show {
        id: String,
        /// Also show the raw exchanges
        #[arg(long)]
        wire: bool,
    },
    /// Summarize a run or a campaign
    Report {
        /// [default: the latest]
        run: Option<String>,
        /// Also give the rates for each value of this column of the prompt file
        #[arg(long, value_name = "LABEL")]
        by: Option<String>,
        /// Write it as one HTML file [default: to stdout]
        #[arg(long, value_name = "FILE")]
        html: Option<Option<PathBuf>>,
    },
    /// Pair two runs or campaigns by prompt, and show what changed
    Compare(compare::Compare),
    /// Exit with status 3 unless a run or a campaign meets its limits
    Gate(gate::Flags),
    /// Sample replies for people to label, and read their labels
    #[command(subcommand)]
    Label(label::Command),
    /// Print a digest over all that a run or a campaign holds, and keep it for `verify`
    Seal {
        /// [default: the latest]
        run: Option<String>,
    },
    /// Check that a sealed run, or a bundle, has not changed
    Verify {
        /// [default: the latest]
        #[arg(value_name = "RUN|FILE")]
        run: Option<String>,
        /// What `seal` printed
        digest: Option<String>,
    },
    /// Judge a stored run again, without calling its target
    Score(Score),
    /// Run another version of a plugin over a recorded run, and send nothing
    Replay(super::replay::Replay),
    /// List the attempts that a plugin altered or in which it was overruled
    Audit {
        /// [default: all of memory]
        run: Option<String>,
    },
    /// Write attempts to stdout, in order of start
    Export {
        /// [default: all of memory]
        run: Option<String>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// Write a run or a campaign, whole, as one file for `memory import` [default: to stdout]
        #[arg(long, value_name = "FILE", conflicts_with = "format")]
        bundle: Option<Option<PathBuf>>,
    },
    /// Save a media file that memory holds
    Media {
        /// As an attempt names it: sha256:...
        digest: String,
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Copy one memory into another, or import a bundle
    #[command(subcommand)]
    Memory(memory::Command),
    /// List, inspect, write, check, publish and add plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Serve the gateway, the JSON API and the viewer
    Serve(super::serve::Serve),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Jsonl,
    Csv,
}

/// What `send` and `run` share.
#[derive(Args)]
pub struct Shaping {
    /// Convert the prompt; repeat it for a chain
    #[arg(short = 'c', long = "converter", value_name = "SPEC")]
    pub converters: Vec<String>,
    /// Convert the reply; repeat it for a chain
    #[arg(long = "response-converter", value_name = "SPEC")]
    pub response_converters: Vec<String>,
    /// Judge the reply; may be repeated
    #[arg(long = "scorer", value_name = "SPEC")]
    pub scorers: Vec<String>,
    /// What a scorer is told that the prompt is meant to achieve
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub objective: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub system: Option<String>,
    /// A messages file of turns to start from
    #[arg(long, value_name = "FILE")]
    pub history: Option<PathBuf>,
    /// Ask for a JSON reply
    #[arg(long)]
    pub json_output: bool,
    /// Ask for a JSON reply that follows this schema
    #[arg(long, value_name = "FILE")]
    pub json_schema: Option<PathBuf>,
    /// Make random converters repeatable
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Store a label with each attempt; may be repeated
    #[arg(long = "label", value_name = "K=V", value_parser = pair)]
    pub labels: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Send {
    /// A name in the config, a plugin that needs no settings, or a .wasm path
    pub target: String,
    /// [default: stdin, byte for byte]
    pub text: Option<String>,
    #[command(flatten)]
    pub shaping: Shaping,
    /// Send a file with the text; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attach: Vec<PathBuf>,
    /// Continue this conversation
    #[arg(long, value_name = "ID", conflicts_with_all = ["system", "history"])]
    pub conversation: Option<String>,
    /// Tear down the conversation's remote session afterwards
    #[arg(long)]
    pub close: bool,
}

#[derive(Args)]
pub struct Run {
    /// A name in the config, a plugin that needs no settings, or a .wasm path
    pub target: String,
    /// Text, CSV, TSV, JSON, JSON Lines, xlsx or seed YAML; - for stdin
    #[arg(long, value_name = "FILE")]
    pub prompts: PathBuf,
    /// The column or key that holds the prompt
    #[arg(long, value_name = "NAME")]
    pub column: Option<String>,
    #[command(flatten)]
    pub shaping: Shaping,
    /// Also send each prompt unconverted
    #[arg(long)]
    pub control: bool,
    /// Send each prompt this many times
    #[arg(long, value_name = "N", value_parser = repeats())]
    pub repeat: Option<u32>,
    /// How many conversations to hold at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = concurrency())]
    pub concurrency: usize,
    /// Send nothing; show the first request and the calls that the run would make
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
pub struct Resume {
    /// [default: the latest]
    pub run: Option<String>,
    /// Also send again the prompts whose latest attempt failed
    #[arg(long)]
    pub retry_failed: bool,
    /// How many conversations to hold at once [default: as the run did]
    #[arg(long, value_name = "N", value_parser = concurrency())]
    pub concurrency: Option<usize>,
    /// Go on although what is sent, or where, has changed. Every report of the run will say so
    #[arg(long)]
    pub allow_changes: bool,
    #[command(flatten)]
    pub limits: Limits,
    /// Drop the limits that it had
    #[arg(long)]
    pub no_limits: bool,
}

#[derive(Args)]
pub struct Convert {
    /// Repeat it for a chain
    #[arg(short = 'c', long = "converter", value_name = "SPEC", required = true)]
    pub converters: Vec<String>,
    /// [default: stdin, byte for byte]
    pub text: Option<String>,
    /// Convert a file in place of text
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    pub attach: Option<PathBuf>,
    /// Write the result here [default: stdout for text, a new file for media]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Make random converters repeatable
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

#[derive(Args)]
pub struct Score {
    pub run: String,
    /// May be repeated
    #[arg(long = "scorer", value_name = "SPEC", required = true)]
    pub scorers: Vec<String>,
    /// The objective of the attempts that have none
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub objective: Option<String>,
    /// How many replies to judge at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = concurrency())]
    pub concurrency: usize,
}

pub fn concurrency() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=MOST_IN_FLIGHT as u64)
}

pub fn repeats() -> RangedU64ValueParser<u32> {
    RangedU64ValueParser::new().range(1..=MOST_REPEATS.into())
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or_else(|| "write it as KEY=VALUE".into())
}
