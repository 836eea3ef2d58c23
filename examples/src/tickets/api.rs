//! The API's one call: `GET /tickets`, with a bearer token and a rate limit.

use std::time::Duration;

use connector_sdk::{Error, ErrorKind, Result, Retry, Secret};
use reqwest::{Client, StatusCode, Url, header};
use serde::{Deserialize, Serialize};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_FOR: Duration = Duration::from_secs(60);

/// How to reach the API.
#[derive(Clone, Debug, Deserialize)]
pub struct Options {
    /// The address of its list of tickets. For `https`, turn on one of reqwest's TLS features.
    pub url: String,
    /// The bearer token.
    pub token: Secret,
}

/// A row, as the API sends it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    /// Pages ascend by it.
    pub id: i64,
    /// What it is about.
    pub title: String,
    /// Whether work remains.
    pub open: bool,
    /// The time spent, if any was noted.
    pub hours: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PageRequest {
    pub from: i64,
    pub to: i64,
    /// The API may send fewer, though more follow.
    pub per_page: usize,
    pub cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    pub tickets: Vec<Ticket>,
    pub next: Option<String>,
}

pub(super) struct Api {
    client: Client,
    url: Url,
    token: Secret,
}

impl Api {
    pub fn new(Options { url, token }: Options) -> Result<Self> {
        let url = url.parse().map_err(|error| Error::invalid(format!("option url: {error}")))?;
        let client = Client::builder().timeout(CALL_TIMEOUT).build().map_err(Error::internal)?;
        Ok(Self { client, url, token })
    }

    /// Waits and asks again while the API is busy.
    pub async fn page(&self, request: &PageRequest) -> Result<Page> {
        let page = Retry::new(RETRY_FOR).run(|| self.ask(request)).await;
        page.map_err(|error| error.context(self.url.origin().ascii_serialization()))
    }

    async fn ask(&self, request: &PageRequest) -> Result<Page> {
        let call = self.client.get(self.url.clone()).query(request);
        let response = call.bearer_auth(self.token.expose()).send().await.map_err(failed)?;
        let asked = response.headers().get(header::RETRY_AFTER);
        let seconds = asked.and_then(|wait| wait.to_str().ok()?.parse().ok()).unwrap_or(1);
        match response.status() {
            StatusCode::OK => serde_json::from_slice(&response.bytes().await.map_err(failed)?)
                .map_err(|error| Error::internal(format!("not a page of tickets: {error}"))),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(Error::new(ErrorKind::Denied, format!("the token was refused ({status})")))
            }
            busy if busy == StatusCode::TOO_MANY_REQUESTS || busy.is_server_error() => {
                Err(Error::unavailable(busy).retry_after(Duration::from_secs(seconds)))
            }
            status => Err(Error::invalid(status)),
        }
    }
}

/// A call that broke off is worth another try. An address that nobody answers at is not.
fn failed(error: reqwest::Error) -> Error {
    let is_wrong = error.is_connect() || error.is_builder();
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().unwrap_or(&error);
    if is_wrong { Error::invalid(cause) } else { Error::unavailable(cause) }
}
