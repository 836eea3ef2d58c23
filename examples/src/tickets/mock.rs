//! The API on loopback, with small pages and a rate limit that is often met.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use connector_sdk::Result;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::Ticket;
use super::api::{Page, PageRequest};

/// The token that the mock takes.
pub const TOKEN: &str = "open-sesame";
const LARGEST_PAGE: usize = 200;
const BUSY_EVERY: u64 = 5;

/// What the mock holds, for a test to change and to look at.
#[derive(Default)]
pub struct Desk {
    /// By id.
    pub tickets: BTreeMap<i64, Ticket>,
    /// How many requests have come.
    pub requests: u64,
    /// The seconds that each 429 asks for.
    pub retry_after: u64,
    /// Whether the next request for a later page fails for good.
    pub expires_a_cursor: bool,
}

/// A running mock. Dropping it stops it.
pub struct Mock {
    /// The address of its list of tickets.
    pub url: String,
    /// Its state.
    pub desk: Arc<Mutex<Desk>>,
    _server: JoinSet<std::io::Result<()>>,
}

impl Mock {
    /// Starts one with no tickets, on a free port.
    pub async fn start() -> Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, desk) = (format!("http://{}/tickets", listener.local_addr()?), Arc::default());
        let routes = Router::new().route("/tickets", routing::get(list));
        let mut server = JoinSet::new();
        server.spawn(axum::serve(listener, routes.with_state(Arc::clone(&desk))).into_future());
        Ok(Self { url, desk, _server: server })
    }
}

async fn list(
    State(desk): State<Arc<Mutex<Desk>>>,
    headers: HeaderMap,
    Query(PageRequest { from, to, per_page, cursor }): Query<PageRequest>,
) -> Response {
    let mut desk = desk.lock();
    desk.requests += 1;
    if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    if desk.requests % BUSY_EVERY == 0 {
        let wait = [(header::RETRY_AFTER, desk.retry_after)];
        return (StatusCode::TOO_MANY_REQUESTS, wait).into_response();
    }
    if cursor.is_some() && std::mem::take(&mut desk.expires_a_cursor) {
        return StatusCode::GONE.into_response();
    }
    let from = cursor.and_then(|next_id| next_id.parse().ok()).unwrap_or(from);
    let mut rest = desk.tickets.range(from..).map(|(_, it)| it).take_while(|it| it.id <= to);
    let tickets = rest.by_ref().take(per_page.min(LARGEST_PAGE)).cloned().collect();
    Json(Page { tickets, next: rest.next().map(|next| next.id.to_string()) }).into_response()
}
