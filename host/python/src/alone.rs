//! Plugins outside any send: `convert`, `normalize`, `score` and `describe`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use witwire_host::plugins::{Alone, Aside};
use witwire_host::prompts::messages::{self, WrittenMessage, WrittenPiece};
use witwire_host::{Error, Recipe, Score, seed_or_random};
use witwire_server::data_url;

use crate::host::Host;
use crate::job::{Control, warn};
use crate::memory::Memory;
use crate::problem::Problem;
use crate::written;

fn outcome<T>(Alone { result, logs, .. }: Alone<T>) -> Result<T, Problem> {
    if !logs.is_empty() {
        warn(logs.trim_end());
    }
    result.map_err(Problem::failed)
}

fn aside(memory: Option<&Memory>, control: Control) -> Option<Aside> {
    memory.map(|memory| Aside { record: memory.record.clone(), stop: control.stop })
}

#[derive(Deserialize)]
pub struct Convert {
    piece: WrittenPiece,
    converters: Vec<String>,
    seed: Option<u64>,
}

pub async fn convert(
    host: Arc<Host>,
    request: Convert,
    control: Control,
) -> Result<Value, Problem> {
    let loaded = control.unless_stopped(host.loaded()).await?;
    let key = Value::from(request.converters.clone()).to_string();
    let load = loaded.chains.get_or(&key, || loaded.host.chain(&request.converters));
    let chain = control.unless_stopped(load).await?;
    let piece = request.piece.resolve(&mut written::media)?;
    chain.check_alone(&piece.data_type).map_err(Problem::refused)?;
    let memory = chain.asks_a_model().then(|| host.memory()).transpose()?;
    let (seed, aside) = (seed_or_random(request.seed), aside(memory.as_deref(), control));
    let piece = outcome(chain.convert_alone(piece, seed, aside).await)?;
    Ok(messages::converted_json(&piece, &data_url::write))
}

#[derive(Deserialize)]
pub struct Normalize {
    messages: Vec<WrittenMessage>,
    normalizer: String,
}

pub async fn normalize(
    host: Arc<Host>,
    Normalize { messages, normalizer }: Normalize,
    control: Control,
) -> Result<Value, Problem> {
    let conversation = written::messages("messages", messages)?;
    let loaded = control.unless_stopped(host.loaded()).await?;
    let load = loaded.normalizers.get_or(&normalizer, || loaded.host.normalizer(&normalizer));
    let normalizer = control.unless_stopped(load).await?;
    let view = outcome(normalizer.normalize_alone(&conversation).await)?;
    Ok(messages::view_json(&view, &data_url::write))
}

#[derive(Deserialize)]
pub struct Judge {
    messages: Vec<WrittenMessage>,
    scorer: String,
    objective: Option<String>,
    blocked: bool,
}

pub async fn score(host: Arc<Host>, request: Judge, control: Control) -> Result<Score, Problem> {
    let conversation = written::messages("reply", request.messages)?;
    let loaded = control.unless_stopped(host.loaded()).await?;
    let load = || loaded.host.scorer(&request.scorer);
    let scorer = control.unless_stopped(loaded.scorers.get_or(&request.scorer, load)).await?;
    let memory = scorer.linked.asks_a_model().then(|| host.memory()).transpose()?;
    let (objective, aside) = (request.objective.as_deref(), aside(memory.as_deref(), control));
    outcome(scorer.score_alone(conversation, request.blocked, objective, aside).await)
}

#[derive(Deserialize)]
pub struct Describe {
    spec: String,
    kind: Kind,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Target,
    Converter,
    Scorer,
}

pub async fn describe(
    host: Arc<Host>,
    Describe { spec, kind }: Describe,
    control: Control,
) -> Result<Value, Problem> {
    let describe = async {
        let loaded = host.loaded().await?;
        let host = loaded.keyless().await;
        Ok::<_, Error>(match kind {
            Kind::Target => host.plan(&Recipe::named(&host.config, &spec)).await?.describe(&spec),
            Kind::Scorer => host.scorer(&spec).await?.describe(),
            Kind::Converter => host.converter(&spec).await?.describe(),
        })
    };
    control.unless_stopped(describe).await
}
