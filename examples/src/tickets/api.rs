//! The API's one call: `GET /tickets`, with a bearer token and a rate limit.

use std::time::Duration;

use connector_sdk::{Error, ErrorKind, Result, Retry, Secret};
use reqwest::{Client, Response, StatusCode, Url, header};
use serde::{Deserialize, Serialize};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 64 << 20;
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
    /// Required, so that a renamed key cannot pass for the last page.
    #[serde(deserialize_with = "Option::deserialize")]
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

    /// Asks once, so that a wrong address or token fails at once. Being told to wait is an answer.
    pub async fn check(&self) -> Result<()> {
        match self.send(&PageRequest { from: 0, to: 0, per_page: 1, cursor: None }).await {
            Ok(reply) if reply.status() == StatusCode::TOO_MANY_REQUESTS => Ok(()),
            sent => async { read(sent?).await.map(drop) }.await.map_err(|error| self.placed(error)),
        }
    }

    /// Waits and asks again while the API is busy.
    pub async fn page(&self, request: &PageRequest) -> Result<Page> {
        let attempt = || async { read(self.send(request).await?).await };
        Retry::new(RETRY_FOR).run(attempt).await.map_err(|error| self.placed(error))
    }

    async fn send(&self, request: &PageRequest) -> Result<Response> {
        let call = self.client.get(self.url.clone()).query(request);
        call.bearer_auth(self.token.expose()).send().await.map_err(failed)
    }

    fn placed(&self, error: Error) -> Error {
        error.context(self.url.origin().ascii_serialization())
    }
}

async fn read(mut reply: Response) -> Result<Page> {
    let asked = reply.headers().get(header::RETRY_AFTER);
    let seconds = asked.and_then(|wait| wait.to_str().ok()?.parse().ok()).unwrap_or(1);
    match reply.status() {
        StatusCode::OK => {}
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            return Err(Error::new(ErrorKind::Denied, format!("the token was refused ({status})")));
        }
        busy if busy == StatusCode::TOO_MANY_REQUESTS || busy.is_server_error() => {
            return Err(Error::unavailable(busy).retry_after(Duration::from_secs(seconds)));
        }
        status => return Err(Error::invalid(status)),
    }
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_REPLY {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("a page is over {LARGEST_REPLY} bytes"),
            ));
        }
    }
    serde_json::from_slice(&body)
        .map_err(|error| Error::internal(format!("not a page of tickets: {error}")))
}

/// The innermost cause, with no URL, which may hold a secret.
fn failed(error: reqwest::Error) -> Error {
    let is_wrong = error.is_builder();
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    let cause = causes.last().unwrap_or(&error);
    if is_wrong { Error::invalid(cause) } else { Error::unavailable(cause) }
}
