//! Reading files as people save them, and writing files that read back the same.

use std::path::Path;

use connector_sdk::Result;

use crate::support::{Cells, Fixture, rows};

const TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(20), price DECIMAL(30,2), day DATE)";
const CLEAN: &str = "id,code,price,day\n1,007,1234567890123456789.01,2024-02-29\n2,1.5,,\n3,\"a,\"\"b\"\"\",0.1,\\N\n";

async fn load(contents: &[u8]) -> Result<Cells> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Rows.csv");
    std::fs::write(&path, contents).unwrap();
    let mut session = Fixture::memory(1).session;
    session.query(&format!("{TABLE}; INSERT INTO t SELECT * FROM '{}'", path.display())).await?;
    Ok(rows(&mut session, "SELECT * FROM t ORDER BY id").await?.1)
}

fn cells<const N: usize>(rows: &[[&str; N]]) -> Cells {
    rows.iter()
        .map(|row| row.iter().map(|cell| (*cell != "NULL").then(|| cell.to_string())).collect())
        .collect()
}

#[tokio::test]
async fn a_csv_loads_the_same_however_it_was_saved() {
    let expected = cells(&[
        ["1", "007", "1234567890123456789.01", "2024-02-29"],
        ["2", "1.5", "NULL", "NULL"],
        ["3", "a,\"b\"", "0.10", "NULL"],
    ]);
    let reordered = "Day, PRICE ,code,ID\n2024-02-29,1234567890123456789.01,007,1\n,,1.5,2\n,0.1,\"a,\"\"b\"\"\",3";
    let variants = [
        CLEAN.to_string(),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        format!("\n{}\n,,,\n", CLEAN.replace('\n', "\n\n")),
        reordered.to_string(),
    ];
    for variant in variants.into_iter().chain([CLEAN.replace(",0.1,", ",1e-1,")]) {
        assert_eq!(load(variant.as_bytes()).await.unwrap(), expected, "{variant:?}");
    }
}

#[tokio::test]
async fn an_empty_field_is_a_missing_number_or_date_beside_any_spelling() {
    let loaded = load(b"id,code,price,day\n01,a,007,2024-2-9\n02,, , \n").await.unwrap();
    assert_eq!(loaded, cells(&[["1", "a", "7.00", "2024-02-09"], ["2", "", "NULL", "NULL"]]));
}

#[tokio::test]
async fn numbers_reach_a_text_column_as_they_were_written() {
    let loaded = load(b"id,code,price,day\n1,1.5,,\n2,1.25,,\n3,,,\n").await.unwrap();
    assert_eq!(
        loaded.iter().map(|row| row[1].as_deref().unwrap()).collect::<Vec<_>>(),
        ["1.5", "1.25", ""]
    );
}

#[tokio::test]
async fn a_csv_that_is_ambiguous_gets_a_message_that_names_the_cause() {
    let cases: [(&[u8], &str); 12] = [
        (b"id,price,day,code\n1,2,,\"open\n2,3,,b\n3,4,,\"y\"\n", "text follows a closing quote"),
        (b"id, code, price, day\n1, a, 2, \n", "has a space after each separator"),
        (b"id,cost,day\n1,2,\n", "has 3 values for 4 columns"),
        (b"id,price,cdoe,day\n1,2,3,\n", "no column is named cdoe"),
        (b"", "the file is empty"),
        (b"id;code;price;day\n1;a;2;\n", "is separated by ';'"),
        (
            b"Prices of May\nid,code,price,day\n",
            "line 2 has 4 fields, but the header has 1: Prices of May",
        ),
        (b"id,code,price,day\n1,a,2\n", "line 2 has 3 fields"),
        (b"id,code,price,day\n1,caf\xe9,2,\n", "line 2 is not UTF-8"),
        (b"id,price,day,code\n1,2,,\"open\n2,3,,b\n", "a quote is still open"),
        (b"id,code,price,day\n1,a,\"1,5\",\n", "column price of test.t: value '1,5' does not fit"),
        (
            b"id,code,price,day\n1,a,1,01/02/24\n",
            "value '01/02/24' does not fit a date (year-month-day)",
        ),
    ];
    for (contents, message) in cases {
        let error = load(contents).await.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_copied_table_reads_back_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let mut fixture = Fixture::tikv().await;
    let session = &mut fixture.session;
    let columns = "(Id BIGINT UNSIGNED PRIMARY KEY, s VARCHAR(30), d DECIMAL(50,4), x DOUBLE, at DATETIME(3), b VARBINARY(9))";
    let values = r#"(18446744073709551615, '\\N', -0.0001, 1e300, '1000-01-01 00:00:00.5', x'00ff'), (1, NULL, NULL, NULL, NULL, NULL),
        (2, '', 1, 0.1, '2024-02-29', ''), (3, ' "a",\r\n数据 ', 1234567890123456789012345678901234567890123456.7891, -5e-324, NULL, '0x')"#;
    session
        .query(&format!("CREATE TABLE original {columns}; INSERT INTO original VALUES {values}"))
        .await
        .unwrap();
    let original = rows(session, "SELECT * FROM original ORDER BY id").await.unwrap();
    for format in ["csv", "parquet"] {
        let path = folder.path().join(format!("out [1]#%20.{format}")).display().to_string();
        let script = format!(
            "COPY original TO '{path}'; CREATE TABLE `{format}` {columns}; INSERT INTO `{format}` SELECT * FROM '{path}'"
        );
        session.query(&script).await.unwrap();
        assert_eq!(
            rows(session, &format!("SELECT * FROM `{format}` ORDER BY id")).await.unwrap(),
            original,
            "{format}"
        );
        let (headings, found) =
            rows(session, &format!("SELECT * FROM '{path}' WHERE ID > 2 ORDER BY d"))
                .await
                .unwrap();
        assert_eq!((headings, found.len()), (original.0.clone(), 2));
    }
    fixture.close().await;
}

#[tokio::test]
async fn a_copy_that_fails_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.json");
    let mut session = Fixture::memory(1).session;
    let copy = |query: &str| format!("COPY ({query}) TO '{}'", path.display());
    session
        .query("CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (9223372036854775807)")
        .await
        .unwrap();
    session.query(&copy("SELECT n, 0.10 AS d, NULL AS z FROM t")).await.unwrap();
    session.query(&copy("SELECT n + 1 FROM t")).await.unwrap_err();
    assert_eq!(
        std::fs::read_to_string(&path).unwrap(),
        "{\"n\":9223372036854775807,\"d\":\"0.10\",\"z\":null}\n"
    );
    assert_eq!(Path::read_dir(folder.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_columns_type_loses_none_of_its_values() {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    let path = file.path().display();
    let mut session = Fixture::memory(1).session;
    std::fs::write(&file, "big,code,x\n9007199254740993,0045E2,1.5\n1e3,1e3,1e3\n").unwrap();
    let read = rows(&mut session, &format!("SELECT * FROM '{path}'")).await.unwrap().1;
    assert_eq!(read, cells(&[["9007199254740993", "0045E2", "1.5"], ["1e3", "1e3", "1000"]]));

    let permissions = file.path().metadata().unwrap().permissions();
    session.query(&format!("COPY (SELECT ' ' AS s) TO '{path}'")).await.unwrap();
    assert_eq!(file.path().metadata().unwrap().permissions(), permissions);
    assert_eq!(
        rows(&mut session, &format!("SELECT COUNT(*) FROM '{path}'")).await.unwrap().1,
        cells(&[["1"]])
    );
}

#[tokio::test]
async fn a_file_may_name_only_some_columns_and_be_merged() {
    let (mut fixture, folder) = (Fixture::tikv().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("prices.csv");
    std::fs::write(&path, "n,code\n,1.5\n007,1.25\n").unwrap();
    let script = format!(
        "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, code VARCHAR(9), n INT);
         INSERT INTO t SELECT * FROM '{0}';
         MERGE INTO t USING '{0}' s ON FALSE WHEN NOT MATCHED THEN INSERT *",
        path.display()
    );
    fixture.session.query(&script).await.unwrap();
    let stored =
        crate::support::text(&mut fixture.session, "SELECT code, n FROM t ORDER BY code").await;
    assert_eq!(stored, "1.25 7\n1.25 7\n1.5 NULL\n1.5 NULL");
    fixture.close().await;
}
