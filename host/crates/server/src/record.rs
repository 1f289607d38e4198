//! The routes that read runs, attempts and media.

use std::ops::RangeInclusive;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_host::fidelity::Level;
use witwire_host::record::{Depth, Judged, Search, StoredRun};
use witwire_host::results::{Breakdown, Summary};
use witwire_host::{Arm, Attempt, ErrorKind, Outcome, Record, excerpt, named_enum};

use super::error::{ApiError, ApiResult};
use super::extract::{Path, Query};
use super::{Routes, Shared, viewer};

const PAGE_SIZES: RangeInclusive<usize> = 1..=500;
const RUNS_IN_A_PAGE: usize = 20;
const ATTEMPTS_IN_A_PAGE: usize = 50;
const LONGEST_SEARCH: usize = 1000;

/// They all stand behind the token.
pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/api/v1/runs", get(runs))
        .route("/api/v1/runs/{id}", get(run))
        .route("/api/v1/attempts", get(attempts))
        .route("/api/v1/attempts/count", get(count))
        .route("/api/v1/attempts/{id}", get(attempt))
        .route("/api/v1/conversations/{id}", get(conversation))
        .route("/api/v1/media/{digest}", get(media))
        .route("/viewer/reports/{id}", get(report))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunsQuery {
    cursor: Option<String>,
    limit: Option<usize>,
}

async fn runs(State(server): Shared, Query(query): Query<RunsQuery>) -> ApiResult<Json<Value>> {
    let (record, most) = (&server.record, page_size(query.limit, RUNS_IN_A_PAGE)?);
    let mut runs = record.runs_before(cursor(query.cursor)?.as_deref(), most + 1)?;
    let next = (runs.len() > most).then(|| runs[most - 1].id.clone());
    runs.truncate(most);
    let runs: Vec<_> = runs.iter().map(|run| Summary::of(record, run)).collect::<Result<_, _>>()?;
    Ok(Json(json!({"runs": runs, "next": next})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunQuery {
    by: Option<String>,
}

async fn run(
    State(server): Shared,
    Path(id): Path<String>,
    Query(RunQuery { by }): Query<RunQuery>,
) -> ApiResult<Json<Summary>> {
    let (record, run) = (&server.record, find_run(&server.record, &id)?);
    let mut summary = Summary::of(record, &run)?;
    summary.by = by
        .map(|label| Breakdown::of(record, &run, &label))
        .transpose()
        .map_err(ApiError::invalid)?;
    Ok(Json(summary))
}

/// The viewer's own, and no part of the API.
async fn report(
    server: Shared,
    id: Path<String>,
    query: Query<RunQuery>,
) -> ApiResult<Json<Value>> {
    let Json(summary) = run(server, id, query).await?;
    Ok(Json(json!({"summary": summary, "report": viewer::linked_report(&summary)})))
}

named_enum! {
    Order, "order" {
        Newest = "newest",
        Oldest = "oldest",
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AttemptsQuery {
    run_id: Option<String>,
    prompt_index: Option<u32>,
    target: Option<String>,
    arm: Option<Arm>,
    outcome: Option<Outcome>,
    error_kind: Option<ErrorKind>,
    fidelity: Option<Level>,
    request_fidelity: Option<Level>,
    response_fidelity: Option<Level>,
    overruled: Option<bool>,
    truncated: Option<bool>,
    superseded: Option<bool>,
    score: Option<Judged>,
    scorer: Option<String>,
    text: Option<String>,
    order: Option<Order>,
    cursor: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    wire: bool,
}

impl AttemptsQuery {
    fn search(self, record: &Record) -> ApiResult<Search> {
        let text = self.text.filter(|text| !text.is_empty());
        let too_long = format!("`text` may have {LONGEST_SEARCH} characters; search for a part");
        for (is_wrong, message) in [
            (self.prompt_index.is_some() && self.run_id.is_none(), "`prompt_index` needs `run_id`"),
            (self.scorer.is_some() && self.score.is_none(), "`scorer` needs `score`"),
            (text.as_ref().is_some_and(|text| text.chars().count() > LONGEST_SEARCH), &too_long),
        ] {
            if is_wrong {
                return Err(ApiError::bad_request(message));
            }
        }
        Ok(Search {
            run_id: self.run_id.map(|id| find_run(record, &id)).transpose()?.map(|run| run.id),
            prompt: self.prompt_index.map(i64::from),
            target: self.target,
            arm: self.arm,
            outcome: self.outcome,
            error_kind: self.error_kind,
            fidelity: self.fidelity,
            request_fidelity: self.request_fidelity,
            response_fidelity: self.response_fidelity,
            overruled: self.overruled,
            truncated: self.truncated,
            superseded: self.superseded,
            score: self.score,
            scorer: self.scorer,
            text,
            newest_first: self.order != Some(Order::Oldest),
            cursor: cursor(self.cursor)?,
        })
    }
}

async fn attempts(
    State(server): Shared,
    Query(query): Query<AttemptsQuery>,
) -> ApiResult<Json<Value>> {
    let (most, wire) = (page_size(query.limit, ATTEMPTS_IN_A_PAGE)?, query.wire);
    let found = server.record.search(&query.search(&server.record)?, depth(wire), most)?;
    Ok(Json(json!({"attempts": exported(&found.attempts, wire), "next": found.next})))
}

async fn count(
    State(server): Shared,
    Query(query): Query<AttemptsQuery>,
) -> ApiResult<Json<Value>> {
    let (count, next) = server.record.count_found(&query.search(&server.record)?)?;
    Ok(Json(json!({"count": count, "next": next})))
}

async fn attempt(State(server): Shared, Path(id): Path<String>) -> ApiResult<Json<Attempt>> {
    let mut found = server.record.attempts_with_ids(std::slice::from_ref(&id), Depth::Wire)?;
    found.pop().map(Json).ok_or_else(|| missing("attempt", &id))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConversationQuery {
    #[serde(default)]
    wire: bool,
}

async fn conversation(
    State(server): Shared,
    Path(id): Path<String>,
    Query(ConversationQuery { wire }): Query<ConversationQuery>,
) -> ApiResult<Json<Value>> {
    let turns = server.record.conversation(&id, depth(wire))?;
    if turns.is_empty() {
        return Err(missing("conversation", &id));
    }
    Ok(Json(json!({"conversation_id": id, "attempts": exported(&turns, wire)})))
}

/// Never under its own media type, which a model chose and a browser might run.
async fn media(State(server): Shared, Path(digest): Path<String>) -> ApiResult<impl IntoResponse> {
    let data = server.record.media(digest.trim_start_matches("sha256:"))?;
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, data.ok_or_else(|| missing("media", &digest))?))
}

pub(super) fn find_run(record: &Record, id: &str) -> ApiResult<StoredRun> {
    record.run_with_id(id)?.ok_or_else(|| missing("run", id))
}

pub(super) fn missing(what: &str, id: &str) -> ApiError {
    ApiError::not_found(format!("memory has no {what} `{}`", excerpt(id, 100)))
}

fn page_size(limit: Option<usize>, default: usize) -> ApiResult<usize> {
    Some(limit.unwrap_or(default)).filter(|size| PAGE_SIZES.contains(size)).ok_or_else(|| {
        let (least, most) = PAGE_SIZES.into_inner();
        ApiError::bad_request(format!("`limit` must be from {least} to {most}"))
    })
}

fn cursor(cursor: Option<String>) -> ApiResult<Option<String>> {
    match cursor {
        Some(cursor) if uuid::Uuid::try_parse(&cursor).is_err() => {
            Err(ApiError::bad_request("`cursor` must be the `next` of the page before"))
        }
        cursor => Ok(cursor),
    }
}

fn depth(wire: bool) -> Depth {
    if wire { Depth::Wire } else { Depth::Pieces }
}

/// Exchanges that were not read are left out, since an empty list would say that there were none.
fn exported(attempts: &[Attempt], wire: bool) -> Vec<Value> {
    let export = |attempt| {
        let mut exported = json!(attempt);
        if let (false, Some(keys)) = (wire, exported.as_object_mut()) {
            keys.shift_remove("wire");
        }
        exported
    };
    attempts.iter().map(export).collect()
}
