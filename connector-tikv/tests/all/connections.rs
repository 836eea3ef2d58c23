//! Options, TLS, and tasks that run on another connection.

use connector_sdk::scan::Metrics;
use connector_sdk::{Ddl, Dialect, Envelope, ErrorKind, Registry, TableExt, TableName};
use connector_tikv::{Config, Options, Tikv, TikvCatalog};
use connector_tikv_embedded::Cluster;
use futures::TryStreamExt;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::support::{Fixture, ids, rows};

/// The PEM of an authority, and of a certificate and key that it signed for loopback.
fn certificates() -> [String; 3] {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();
    [authority.pem(), certificate.pem(), key.serialize_pem()]
}

#[tokio::test]
async fn mutual_tls_admits_only_the_authoritys_clients() {
    let (ours, strangers) = (certificates(), certificates());
    let cluster = Cluster::builder().tls(&ours[0], &ours[1], &ours[2]).start().await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let connect = async |pems: [&String; 3]| {
        let paths = ["ca", "cert", "key"].map(|name| folder.path().join(name));
        paths.iter().zip(pems).for_each(|(path, pem)| std::fs::write(path, pem).unwrap());
        let config = Config::default().with_security(&paths[0], &paths[1], &paths[2]);
        TikvCatalog::connect(Options::new([cluster.pd_address()]).with_config(config)?).await
    };
    assert!(TikvCatalog::connect(Options::new([cluster.pd_address()])).await.is_err());
    assert!(connect([&ours[0], &strangers[1], &strangers[2]]).await.is_err());
    assert!(connect([&strangers[0], &ours[1], &ours[2]]).await.is_err());

    let tikv = connect(ours.each_ref()).await.unwrap();
    tikv.create_table_from(&TableName::new("test", "t"), "(id BIGINT, v BIGINT)").await.unwrap();
    tikv.table("test", "t").await.unwrap().write().append([rows(0..2)]).await.unwrap();
    assert_eq!(ids(&tikv.table("test", "t").await.unwrap()).await.unwrap(), [0, 1]);
}

#[tokio::test]
async fn one_live_pd_address_is_enough() {
    let cluster = Cluster::start().await.unwrap();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let tikv = TikvCatalog::connect(Options::new([
        closed.to_string(),
        format!("http://{}", cluster.pd_address()),
    ]))
    .await
    .unwrap();
    tikv.drop_namespace("test").await.unwrap();
    assert_eq!(tikv.drop_namespace("test").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn options_are_checked_and_secrets_stay_hidden() {
    let registry = Registry::default().with(Tikv);
    let misspelt = registry
        .open("tikv", json!({"pd": [], "tdib": "mysql://root:hunter2@db"}))
        .await
        .err()
        .unwrap();
    assert_eq!(misspelt.to_string(), "connector tikv has no option tdib");
    let malformed =
        registry.open("tikv", json!({"pd": [], "tidb": "root:hunter2@db"})).await.err().unwrap();
    let options: Options =
        serde_json::from_value(json!({"tidb": "mysql://root:hunter2@db", "retry_for": 0.5}))
            .unwrap();
    assert!(
        malformed.to_string().contains("TiDB's address")
            && !format!("{malformed} {options:?}").contains("hunter2")
    );
}

#[tokio::test]
async fn a_worker_reads_a_partition_from_its_bytes_and_notices_gc() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..5).await.unwrap();
    let scan = fixture.table("t").await.reads().unwrap().scan_builder().build().await.unwrap();
    let partition =
        Envelope::from_bytes(&scan.batch().await.unwrap().partitions[0].to_bytes().unwrap())
            .unwrap();
    fixture.append(5..9).await.unwrap();

    let workers = Registry::default()
        .with(Tikv)
        .workers("tikv", json!({"pd": fixture.options.pd}))
        .await
        .unwrap();
    let reader = workers.reader(&partition).unwrap();
    let read = async || {
        reader.read_any(&partition, Metrics::default()).await?.try_collect::<Vec<_>>().await
    };
    assert_eq!(read().await.unwrap()[0].columns(), rows(0..5).columns());
    fixture.cluster().set_gc_safe_point(fixture.cluster().timestamp().unwrap()).unwrap();
    assert!(read().await.unwrap_err().to_string().contains("garbage collection has passed"));
}
