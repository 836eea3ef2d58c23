//! An unmodified `tikv-client`, with and without TLS.

use connector_tikv_embedded::Cluster;
use connector_tikv_wire::{pd, unary};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tikv_client::{Config, TransactionClient};
use tonic::transport::{Certificate, Channel, ClientTlsConfig};

async fn write_and_read(cluster: &Cluster, config: Config) {
    let client =
        TransactionClient::new_with_config(vec![cluster.pd_address()], config).await.unwrap();
    cluster.split("m");
    let mut writer = client.begin_optimistic().await.unwrap();
    let mut rival = client.begin_optimistic().await.unwrap();
    for key in ["a", "g", "z"] {
        writer.put(key.to_owned(), key.repeat(2)).await.unwrap();
    }
    writer.commit().await.unwrap();
    rival.put("a".to_owned(), "late").await.unwrap();
    assert!(rival.commit().await.is_err());

    // The client's cache of regions is now wrong in two ways.
    cluster.split("c");
    cluster.move_leader("z");
    let mut reader = client.begin_pessimistic().await.unwrap();
    assert_eq!(reader.get_for_update("z".to_owned()).await.unwrap().unwrap(), b"zz");
    assert_eq!(reader.get("g".to_owned()).await.unwrap().unwrap(), b"gg");
    let pairs = reader.scan("a".to_owned().."zz".to_owned(), 10).await.unwrap();
    assert_eq!(pairs.map(|pair| pair.into_value()).collect::<Vec<_>>(), [b"aa", b"gg", b"zz"]);
    reader.commit().await.unwrap();
    assert_eq!((cluster.counters().crashes, cluster.counters().dropped_prewrites), (0, 0));
}

#[tokio::test]
async fn tikv_client_commits_and_reads_across_regions() {
    write_and_read(&Cluster::start().await.unwrap(), Config::default()).await;
}

#[tokio::test]
async fn tls_admits_only_clients_with_a_certificate() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let pems =
        [authority.pem(), names.signed_by(&key, &authority).unwrap().pem(), key.serialize_pem()];
    let cluster = Cluster::builder().tls(&pems[0], &pems[1], &pems[2]).start().await.unwrap();

    let folder = tempfile::tempdir().unwrap();
    let paths = ["ca", "cert", "key"].map(|name| folder.path().join(name));
    paths.iter().zip(&pems).for_each(|(path, pem)| std::fs::write(path, pem).unwrap());
    write_and_read(&cluster, Config::default().with_security(&paths[0], &paths[1], &paths[2]))
        .await;

    let trusting = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(&pems[0]));
    let endpoint = Channel::from_shared(format!("https://{}", cluster.pd_address())).unwrap();
    let anonymous = endpoint.tls_config(trusting).unwrap().connect_lazy();
    assert!(unary(anonymous, pd::GetMembersRequest::default()).await.is_err());

    let error = Cluster::builder().tls(&pems[0], &pems[1], "no key").start().await.unwrap_err();
    assert!(error.to_string().contains("TLS"), "{error}");
}
