//! The JSON API's routes that show or run plugins. Those over memory are in `record`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, bail};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_host::prompts::messages;
use witwire_host::prompts::messages::{WrittenMessage, WrittenPiece};
use witwire_host::run::JsonReply;
use witwire_host::{
    Attempt, Failure, Message, Metadata, Piece, Plan, Role, Score, Turn, excerpt, probe,
    seed_or_random,
};

use super::error::{ApiError, ApiResult};
use super::extract::{Path, Work};
use super::library::Library;
use super::turn::{Asked, Opened};
use super::{Routes, Server, Shared, check_pieces, data_url};

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/api/v1/plugins", get(plugins))
        .route("/api/v1/plugins/{name}", get(plugin))
        .route("/api/v1/targets", get(targets))
        .route("/api/v1/targets/{name}", get(target))
        .route("/api/v1/converters/{spec}", get(converter))
        .route("/api/v1/scorers/{spec}", get(scorer))
        .route("/api/v1/send", post(send))
        .route("/api/v1/close", post(close))
        .route("/api/v1/convert", post(convert))
        .route("/api/v1/normalize", post(normalize))
        .route("/api/v1/score", post(score))
}

async fn plugins(State(server): Shared) -> Json<Value> {
    Json(server.library().host.catalog.plugins.values().map(|listing| json!(listing)).collect())
}

async fn plugin(State(server): Shared, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    let listing = server.library().host.catalog.plugins.get(&name).cloned().ok_or_else(|| {
        let name = excerpt(&name, 100);
        ApiError::not_found(format!("there is no plugin `{name}`; /api/v1/plugins lists them"))
    })?;
    let mut plugin = json!(listing);
    plugin["config_schema"] = listing.descriptor(None).await?.config_schema;
    Ok(Json(plugin))
}

async fn targets(State(server): Shared) -> Json<Value> {
    Json(server.library().models().await.iter().map(|it| it.plan.describe(&it.name)).collect())
}

async fn target(State(server): Shared, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(server.library().model(&name).await?.plan.describe(&name)))
}

async fn converter(State(server): Shared, Path(spec): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(server.library().converter(&spec).await?.describe()))
}

async fn scorer(State(server): Shared, Path(spec): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(server.library().scorer(&spec).await?.describe()))
}

fn resolve(key: &str, written: Vec<WrittenMessage>) -> anyhow::Result<Vec<Message>> {
    let messages = messages::resolve(written, &mut data_url::read);
    let checked = messages.and_then(|messages| check_pieces(&messages).map(|()| messages));
    checked.with_context(|| format!("`{key}`"))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SendRequest {
    target: Option<String>,
    text: Option<String>,
    message: Option<WrittenMessage>,
    system: Option<String>,
    history: Vec<WrittenMessage>,
    converters: Vec<String>,
    response_converters: Vec<String>,
    json_output: bool,
    json_schema: Option<Metadata>,
    conversation_id: Option<String>,
    close: bool,
    seed: Option<u64>,
    labels: BTreeMap<String, String>,
    objective: Option<String>,
}

impl SendRequest {
    fn take_input(&mut self) -> anyhow::Result<Turn> {
        let message = match (self.text.take(), self.message.take()) {
            (Some(text), None) => Message::text(Role::User, text),
            (None, Some(message)) => resolve("message", vec![message])?.remove(0),
            _ => bail!("give either `text` or `message`"),
        };
        if !matches!(message.role, Role::User | Role::Tool) {
            bail!("`message` must be the user's or a tool's; put any other in `history`");
        }
        let mut prepended =
            Vec::from_iter(self.system.take().map(|text| Message::text(Role::System, text)));
        if !self.history.is_empty() {
            prepended.extend(resolve("history", std::mem::take(&mut self.history))?);
        }
        if self.conversation_id.is_some() && !prepended.is_empty() {
            bail!(
                "`system` and `history` start a conversation; leave out them or `conversation_id`"
            );
        }
        let schema = self.json_schema.take().map(Value::from);
        let message = JsonReply { output: self.json_output, schema }.apply(message);
        let (labels, objective) = (std::mem::take(&mut self.labels), self.objective.take());
        Ok(Turn { prepended, labels, objective, seed: seed_or_random(self.seed), ..message.into() })
    }
}

fn existing(server: &Server, id: &str, plan: &Arc<Plan>) -> ApiResult<Opened> {
    Some(server.open(id, plan)?).filter(|opened| !opened.is_new).ok_or_else(|| {
        let message = format!(
            "memory has no conversation `{}`; give the whole `conversation_id` of an earlier attempt",
            excerpt(id, 100)
        );
        ApiError::new(StatusCode::NOT_FOUND, "conversation_not_found", message)
    })
}

async fn send(
    State(server): Shared,
    Work(mut request, slot): Work<SendRequest>,
) -> ApiResult<Response> {
    let missing = || ApiError::bad_request("`target` is missing; /api/v1/targets lists them");
    let library = server.library();
    let model = library.model(request.target.as_deref().ok_or_else(missing)?).await?;
    let mut turn = request.take_input().map_err(ApiError::invalid)?;
    let plan_in = async |library: Arc<Library>| {
        let mut plan = Plan::clone(&*library.model(&model.name).await?.plan);
        library.extend(&mut plan.converters, &request.converters).await?;
        library.extend(&mut plan.response_converters, &request.response_converters).await?;
        Ok(Arc::new(plan))
    };
    let plan = plan_in(library.clone()).await?;
    let mut opened = match &request.conversation_id {
        Some(id) => existing(&server, id, &plan)?,
        None => server.start(&plan)?,
    };
    let plan = opened.kept.own_version(library, plan, plan_in).await;
    turn.warnings.extend(probe::disown(&mut turn.message));
    let asked = Asked { close: request.close, ..Asked::new(&model, plan, turn) };
    let sent = server.send(slot, opened, asked, |attempt, kept| {
        kept.transcript = None;
        // As on the gateway, so that no client takes a failure for an answer.
        (ApiError::of_attempt(attempt), json!(attempt))
    });
    Ok(match sent.await? {
        (None, attempt) => Json(attempt).into_response(),
        (Some(error), attempt) => error.beside(attempt),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CloseRequest {
    target: String,
    conversation_id: String,
}

async fn close(
    State(server): Shared,
    Work(request, slot): Work<CloseRequest>,
) -> ApiResult<Json<Attempt>> {
    let model = server.library().model(&request.target).await?;
    let opened = existing(&server, &request.conversation_id, &model.plan)?;
    let closing = tokio::spawn(async move {
        let closed = opened.kept.conversation.close().await;
        drop((opened, slot));
        closed
    });
    Ok(Json(closing.await.context("the close ended without a result")??.attempt))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConvertRequest {
    converters: Vec<String>,
    text: Option<String>,
    piece: Option<WrittenPiece>,
    seed: Option<u64>,
}

fn failed(failure: Failure) -> ApiError {
    ApiError::of_failure(failure.kind, failure.message)
}

async fn convert(
    State(server): Shared,
    Work(request, slot): Work<ConvertRequest>,
) -> ApiResult<Json<Value>> {
    let piece = match (request.text, request.piece) {
        (Some(text), None) => Piece::text(text),
        (None, Some(piece)) => piece.resolve(&mut data_url::read).map_err(ApiError::invalid)?,
        _ => return Err(ApiError::bad_request("give either `text` or `piece`")),
    };
    let library = server.library();
    let mut chain = library.host.chain(&[]).await?;
    library.extend(&mut chain, &request.converters).await?;
    chain.check_alone(&piece.data_type).map_err(failed)?;
    // A call to a converter's model is finished and recorded even if the client hangs up.
    let converting = tokio::spawn(async move {
        let converted = chain
            .convert_alone(piece, seed_or_random(request.seed), Some(server.record.clone().into()))
            .await
            .result;
        drop(slot);
        converted
    });
    let piece = converting.await.context("the chain ended without a result")?.map_err(failed)?;
    Ok(Json(messages::converted_json(&piece, &data_url::write)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScoreRequest {
    scorer: String,
    messages: Vec<WrittenMessage>,
    objective: Option<String>,
    #[serde(default)]
    blocked: bool,
}

async fn score(
    State(server): Shared,
    Work(request, slot): Work<ScoreRequest>,
) -> ApiResult<Json<Score>> {
    let messages = resolve("messages", request.messages).map_err(ApiError::invalid)?;
    let scorer = server.library().scorer(&request.scorer).await?;
    // As for a converter.
    let scoring = tokio::spawn(async move {
        let (objective, record) =
            (request.objective.as_deref(), Some(server.record.clone().into()));
        let scored = scorer.score_alone(messages, request.blocked, objective, record).await;
        drop(slot);
        scored.result
    });
    Ok(Json(scoring.await.context("the scorer ended without a result")?.map_err(failed)?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NormalizeRequest {
    normalizer: String,
    messages: Vec<WrittenMessage>,
}

async fn normalize(
    State(server): Shared,
    Work(request, _slot): Work<NormalizeRequest>,
) -> ApiResult<Json<Value>> {
    let conversation = resolve("messages", request.messages).map_err(ApiError::invalid)?;
    let normalizer = server.library().normalizer(&request.normalizer).await?;
    let view = normalizer.normalize_alone(&conversation).await.result;
    Ok(Json(messages::view_json(&view.map_err(failed)?, &data_url::write)))
}
