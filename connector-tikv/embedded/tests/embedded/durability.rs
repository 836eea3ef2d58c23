//! Starting, stopping, and the data folder.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use connector_tikv_embedded::{Cluster, Error};

use crate::client::{Client, get, key, prewrite, put};

/// Names the folder when this test binary is run again as a server to be killed.
const SERVE_FOLDER: &str = "EMBEDDED_TEST_SERVE";

async fn open(folder: &Path) -> Result<Cluster, Error> {
    Cluster::builder().data(folder).start().await
}

#[tokio::test]
async fn commits_locks_and_time_survive_a_kill() {
    if let Some(folder) = std::env::var_os(SERVE_FOLDER) {
        let cluster = open(folder.as_ref()).await.unwrap();
        cluster.advance_clock(Duration::from_secs(3600));
        println!("\nserving {}", cluster.pd_address());
        // The pipe closes if the parent fails before it can kill this.
        std::io::stdin().lines().for_each(drop);
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut server = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", "durability::commits_locks_and_time_survive_a_kill"])
        .env(SERVE_FOLDER, folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| line.strip_prefix("serving ").map(str::to_owned)).unwrap();
    let client = Client::connect(&address).await;
    let long = vec![7; 200_000];
    let commit_ts = client.commit(vec![put(key(1), "short"), put(key(2), long.clone())]).await;
    let lock_ts = client.now().await;
    client
        .send(&key(3), prewrite(vec![put(key(3), "a"), put(key(4), "b")], lock_ts))
        .await
        .unwrap();
    let stale = client.locate(&key(1)).await;
    let refusal = open(folder.path()).await.unwrap_err().to_string();
    assert!(refusal.contains("another cluster"), "{refusal}");
    server.kill().unwrap();
    server.wait().unwrap();

    let cluster = open(folder.path()).await.unwrap();
    let (before, client) = (client, Client::connect(&cluster.pd_address()).await);
    assert_eq!(client.header, before.header);
    assert!(client.now().await > lock_ts);
    assert_eq!(client.read(key(1), commit_ts).await.unwrap(), "short");
    assert_eq!(client.read(key(2), commit_ts).await.unwrap(), long);
    let lock =
        client.send(&key(4), get(key(4), lock_ts)).await.unwrap().error.unwrap().locked.unwrap();
    assert_eq!((lock.primary_lock, lock.lock_version), (key(3), lock_ts));
    assert!(client.send_to(&stale, get(key(1), commit_ts)).await.unwrap().region_error.is_some());
}

#[tokio::test]
async fn dropping_frees_the_folder_and_the_port_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let cluster = open(folder.path()).await.unwrap();
    let (address, _control) = (cluster.pd_address(), cluster.control());
    let client = Client::connect(&address).await;
    let commit_ts = client.commit(vec![put(key(1), "v")]).await;
    let context = client.locate(&key(1)).await;
    drop(cluster);
    assert!(client.send_to(&context, get(key(1), commit_ts)).await.is_err());

    let _again = Cluster::builder().data(folder.path()).listen(&address).start().await.unwrap();
    assert_eq!(Client::connect(&address).await.read(key(1), commit_ts).await.unwrap(), "v");
    let taken = Cluster::builder().listen(&address).start().await.unwrap_err().to_string();
    assert!(taken.contains(&address), "{taken}");
}

#[tokio::test]
async fn a_folder_of_anything_else_is_refused_and_left_alone() {
    for (file, complaint) in [("notes.txt", "notes.txt"), ("FORMAT", "its format is")] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(file), "connector-tikv-embedded 99").unwrap();
        let error = open(folder.path()).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_snapshot_loads_whole_or_names_its_bad_line() {
    let (cluster, client) = crate::client::start().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let good = format!("{} 6869\n", hex::encode(key(1)));
    std::fs::write(&file, format!("{good}74 xy\n")).unwrap();
    let error = cluster.load_snapshot(&file).unwrap_err().to_string();
    assert!(error.contains("line 2"), "{error}");
    assert_eq!(client.read(key(1), client.now().await).await, None);

    std::fs::write(&file, good).unwrap();
    cluster.load_snapshot(&file).unwrap();
    assert_eq!(client.read(key(1), client.now().await).await.unwrap(), "hi");
    assert_eq!(cluster.regions()[1].start, key(1)[..9]);
}
