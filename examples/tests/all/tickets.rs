//! The HTTP connector asks for no more than it needs, and meets refusals well.

use std::sync::Arc;

use connector_examples::tickets::mock::{Mock, TOKEN};
use connector_examples::tickets::{Options, Ticket, Tickets};
use connector_sdk::expr::{Measure, col, lit};
use connector_sdk::scan::Metrics;
use connector_sdk::{Connector, ErrorKind, Opened, Result, Secret, Table, TableExt};

use crate::support::answer;

async fn open(url: &str, token: &str) -> Result<Arc<dyn Table>> {
    match Tickets.open(Options { url: url.into(), token: Secret::new(token) }).await? {
        Opened::Table(table) => Ok(table),
        Opened::Catalog(_) => panic!("a catalog"),
    }
}

async fn mock() -> Mock {
    let mock = Mock::start().await.unwrap();
    let ticket = |id| (id, Ticket { id, title: format!("t{id}"), open: id % 2 == 0, hours: None });
    mock.desk.lock().tickets.extend((1..=2000).map(ticket));
    mock
}

#[tokio::test]
async fn ranges_and_limits_save_requests_and_a_429_is_tried_again() {
    let mock = mock().await;
    let table = open(&mock.url, TOKEN).await.unwrap();
    let count = || table.scan().aggregate([], [Measure::count_rows()]);
    for (query, expected, pages) in [
        (count().filter(col("open")), "1000", 10),
        (count().filter(col("id").gt(lit(1990)).or(col("id").eq(lit(7)))), "11", 2),
        (
            table.scan().filter(col("id").gt_eq(lit(500))).limit(2).select(["title"]),
            "t500; t501",
            1,
        ),
    ] {
        let metrics = Metrics::default();
        assert_eq!(answer(query.metrics(&metrics)).await, expected);
        assert_eq!(metrics.get(Metrics::REQUESTS), pages);
    }
    // One to open, thirteen pages, and every fifth refused.
    assert_eq!(mock.desk.lock().requests, 17);
}

#[tokio::test]
async fn a_wrong_token_or_address_and_a_long_wait_each_fail_at_once() {
    let mock = mock().await;
    let refused = open(&mock.url, "hunter2").await.err().unwrap();
    assert_eq!(refused.kind(), ErrorKind::Denied);
    assert!(!refused.to_string().contains("hunter2"));
    let missing = open(&format!("{}/none", mock.url), TOKEN).await.err().unwrap();
    assert!(missing.to_string().ends_with("404 Not Found"), "{missing}");

    mock.desk.lock().retry_after = 3600;
    let busy = answer(open(&mock.url, TOKEN).await.unwrap().scan()).await;
    assert!(busy.starts_with("Unavailable") && busy.ends_with("told to wait 3600s)"), "{busy}");
}

#[tokio::test]
async fn an_api_that_breaks_its_word_is_an_error_and_never_a_wrong_answer() {
    let ticket = r#"{"id": 1, "title": "", "open": true, "hours": null}"#;
    for (page, cause) in [
        (format!(r#"{{"tickets": [{ticket}], "next": ""}}"#), "sent ticket 1 out of turn"),
        (
            format!(r#"{{"tickets": [{}], "next": null}}"#, ticket.replace('1', "9")),
            "sent ticket 9 out of turn",
        ),
        (r#"{"tickets": [], "next": "more"}"#.into(), "100 empty pages"),
        (format!(r#"{{"tickets": [{ticket}], "next_page": "2"}}"#), "missing field `next`"),
    ] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let always = axum::Router::new().fallback(async move || page);
        tokio::spawn(axum::serve(listener, always).into_future());
        let ended = match open(&url, TOKEN).await {
            Ok(table) => answer(table.scan().filter(col("id").lt(lit(5)))).await,
            Err(error) => error.to_string(),
        };
        assert!(ended.contains(cause), "{ended}");
    }
}
