//! The routes over campaigns and comparisons.

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};
use witwire_host::results::{Comparison, Grid, Subject};
use witwire_host::{Record, timestamp};

use super::error::{ApiError, ApiResult};
use super::extract::{Path, Query};
use super::record::missing;
use super::{Routes, Shared, viewer};

const MOST_CAMPAIGNS: usize = 200;
const MOST_FLIPS: usize = 200;

/// They all stand behind the token. Those of the viewer are no part of the API.
pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/api/v1/campaigns", get(campaigns))
        .route("/api/v1/campaigns/{id}", get(grid))
        .route("/api/v1/comparison", get(comparison))
        .route("/viewer/grids/{id}", get(grid_page))
        .route("/viewer/comparison", get(comparison_page))
}

async fn campaigns(State(server): Shared) -> ApiResult<Json<Value>> {
    let all = server.record.campaigns(MOST_CAMPAIGNS)?.into_iter();
    let all = all.map(
        |it| json!({"campaign_id": it.id, "name": it.name, "started_at": timestamp(it.started_at)}),
    );
    Ok(Json(json!({"campaigns": all.collect::<Vec<_>>()})))
}

fn subject(record: &Record, id: &str) -> ApiResult<Subject> {
    Subject::find(record, Some(id))
        .map_err(ApiError::invalid)?
        .ok_or_else(|| missing("run or campaign", id))
}

async fn grid(State(server): Shared, Path(id): Path<String>) -> ApiResult<Json<Grid>> {
    match subject(&server.record, &id)? {
        Subject::Campaign(campaign) => Ok(Json(Grid::of(&server.record, &campaign)?)),
        Subject::Run(_) => Err(missing("campaign", &id)),
    }
}

async fn grid_page(server: Shared, id: Path<String>) -> ApiResult<Json<Value>> {
    let Json(grid) = grid(server, id).await?;
    Ok(Json(json!({"name": grid.name, "state": grid.state, "report": viewer::grid(&grid, true)})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Two {
    a: String,
    b: String,
}

async fn comparison(
    State(server): Shared,
    Query(Two { a, b }): Query<Two>,
) -> ApiResult<Json<Comparison>> {
    let record = &server.record;
    Comparison::of(record, &subject(record, &a)?, &subject(record, &b)?, MOST_FLIPS)
        .map(Json)
        .map_err(ApiError::invalid)
}

async fn comparison_page(server: Shared, two: Query<Two>) -> ApiResult<Json<Value>> {
    let Json(comparison) = comparison(server, two).await?;
    Ok(Json(json!({"report": viewer::comparison(&comparison, true)})))
}
