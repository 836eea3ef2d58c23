use connector_sdk::Zone;
use connector_tikv_format::schema::{DbInfo, TableInfo};
use connector_tikv_format::{ErrorKind, Result, TableEncoder};
use serde_json::Value;

use super::{quote_name, quote_text};

fn parse_table(name: &str, body: &str, database: &DbInfo) -> Result<TableInfo> {
    crate::catalog::collations::register();
    super::parse_table(name, body, database, &Zone::named(Zone::UTC).unwrap())
}

fn show_create(table: &TableInfo) -> Result<String> {
    super::show_create(table, "test", &Zone::named(Zone::UTC).unwrap())
}

fn parse(body: &str) -> Result<TableInfo> {
    parse_table("t", body, &DbInfo::new(1, "test"))
}

fn parse_statement(name: &str, sql: &str) -> Result<TableInfo> {
    parse_table(name, &sql[sql.find('(').unwrap()..], &DbInfo::new(1, "test"))
}

fn recorded(name: &str) -> Vec<Value> {
    let path = format!("{}/recorded/{name}", env!("CARGO_MANIFEST_DIR"));
    let lines = std::fs::read_to_string(path).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What SHOW CREATE TABLE gives after the name, on one line. That text must mean the same table.
fn shown(body: &str) -> String {
    let table = parse(body).unwrap();
    let text = show_create(&table).unwrap();
    assert_eq!(show_create(&parse_statement("t", &text).unwrap()).unwrap(), text);
    text["CREATE TABLE `t` ".len()..]
        .replace(" ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin", "")
        .replace("(\n  ", "(")
        .replace("\n ", "")
        .replace('\n', "")
}

fn assert_refused(kind: ErrorKind, cases: &[(&str, &str)]) {
    for (body, says) in cases {
        let error = parse(body).expect_err(body);
        assert_eq!(error.kind(), kind, "{body}: {error}");
        assert!(error.to_string().contains(says), "{body}: {error}");
    }
}

#[test]
fn a_statement_gives_the_definition_that_tidb_stored() {
    let cases = recorded("definitions.jsonl");
    assert!(cases.len() >= 20);
    for case in cases {
        let stored = TableInfo::from_json(case["definition"].to_string().as_bytes()).unwrap();
        let parsed = parse_statement(stored.name.as_str(), case["sql"].as_str().unwrap()).unwrap();
        assert_eq!(parsed, TableInfo { id: 0, update_timestamp: 0, ..stored });
    }
}

#[test]
fn tidbs_own_text_is_shown_again() {
    let (mut refused, mut wrong) = (Vec::new(), Vec::new());
    for table in recorded("tables.jsonl").iter().filter(|table| table["kind"] == "BASE TABLE") {
        let (name, text) = (table["table"].as_str().unwrap(), table["create"].as_str().unwrap());
        match parse_statement(name, text) {
            Ok(parsed) => {
                TableEncoder::new(&parsed, true).unwrap();
                // To TiDB too, the mark of a cached table is only a comment.
                let (ours, tidbs) =
                    (show_create(&parsed).unwrap(), text.replace(" /* CACHED ON */", ""));
                wrong.extend((ours != tidbs).then(|| format!("{ours}\n{tidbs}")));
            }
            Err(error) => refused.push((name.to_string(), error.kind())),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    assert_eq!(
        refused,
        ["child", "scratch", "sequenced"].map(|it| (it.into(), ErrorKind::Unsupported))
    );
}

#[test]
fn columns_are_normalized() {
    for (written, expected) in [
        ("BOOL DEFAULT TRUE", "tinyint(1) DEFAULT '1'"),
        ("INTEGER(5) UNSIGNED NOT NULL", "int unsigned NOT NULL"),
        ("INT ZEROFILL DEFAULT 0x10", "int(10) unsigned zerofill DEFAULT '16'"),
        ("INT8 DEFAULT -1.5", "bigint DEFAULT '-2'"),
        ("NUMERIC DEFAULT (+.50)", "decimal(10,0) DEFAULT '0.50'"),
        ("FLOAT(25) DEFAULT 1e3", "double DEFAULT '1000'"),
        ("FLOAT DEFAULT '0.1'", "float DEFAULT '0.1'"),
        ("DOUBLE PRECISION(5,2) DEFAULT 1.234", "double(5,2) DEFAULT '1.23'"),
        ("DATE DEFAULT '2020-2-29'", "date DEFAULT '2020-02-29'"),
        ("DATETIME DEFAULT '2020-12-31 23:59:59.5'", "datetime DEFAULT '2021-01-01 00:00:00'"),
        (
            "DATETIME(3) DEFAULT NOW(3) ON UPDATE LOCALTIME(3)",
            "datetime(3) DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3)",
        ),
        ("CHAR COMMENT 'it''s\\n'", "char(1) DEFAULT NULL COMMENT 'it''s\\n'"),
        ("CHARACTER VARYING(3) DEFAULT \"数据😀\"", "varchar(3) DEFAULT '数据😀'"),
        ("BINARY(3) DEFAULT x'61'", "binary(3) DEFAULT 'a\\0\\0'"),
        ("VARCHAR(2) CHARSET binary", "varbinary(2) DEFAULT NULL"),
        ("TEXT(64)", "text DEFAULT NULL"),
        ("BLOB(64)", "tinyblob DEFAULT NULL"),
        ("LONG VARBINARY", "mediumblob DEFAULT NULL"),
        ("TEXT COLLATE utf8mb3_bin", "text CHARACTER SET utf8 COLLATE utf8_bin DEFAULT NULL"),
        ("TEXT COLLATE 'utf8mb4_0900_bin'", "text COLLATE utf8mb4_0900_bin DEFAULT NULL"),
    ] {
        assert_eq!(shown(&format!("(a {written})")), format!("(`a` {expected})"));
    }
}

#[test]
fn keys_are_named_and_ordered_as_tidb_does() {
    assert_eq!(
        shown("(a SERIAL, b CHAR(2), KEY (A), PRIMARY KEY (b(2) DESC), INDEX USING HASH (b(1)))"),
        "(`a` bigint unsigned NOT NULL AUTO_INCREMENT, `b` char(2) NOT NULL, KEY `A` (`a`), \
         PRIMARY KEY (`b`) /*T![clustered_index] CLUSTERED */, KEY `b_2` (`b`(1)), \
         UNIQUE KEY `a_2` (`a`))"
    );
    assert_eq!(
        shown("(1st INT, CONSTRAINT u UNIQUE (1st) COMMENT 'c' INVISIBLE)"),
        "(`1st` int DEFAULT NULL, UNIQUE KEY `u` (`1st`) /*!80000 INVISIBLE */ COMMENT 'c')"
    );
}

#[test]
fn comments_are_skipped_unless_they_hold_sql() {
    let body = "( -- one\n a INT /* KEY */ # two\n /*!50100 NOT NULL */ ) engine InnoDB, \
                ROW_FORMAT=DYNAMIC /*T! SHARD_ROW_ID_BITS=2 PRE_SPLIT_REGIONS=9 */ COMMENT '/*';";
    assert_eq!(
        shown(body),
        "(`a` int NOT NULL) /*T! SHARD_ROW_ID_BITS=2 PRE_SPLIT_REGIONS=2 */ COMMENT='/*'"
    );
}

#[test]
fn a_collation_is_inherited_from_the_table_and_then_the_database() {
    let collate = |body, database: &DbInfo| {
        parse_table("t", body, database).map(|table| table.columns[0].field_type.collate.clone())
    };
    let mut database = DbInfo::new(1, "test");
    database.collate = "utf8mb4_0900_bin".into();
    assert_eq!(collate("(a TEXT)", &database).unwrap(), "utf8mb4_0900_bin");
    assert_eq!(collate("(a TEXT BINARY)", &database).unwrap(), "utf8mb4_bin");
    assert_eq!(collate("(a TEXT) CHARSET latin1", &database).unwrap(), "latin1_bin");
}

#[test]
fn what_tidb_refuses_is_invalid() {
    let long_name = format!("({} INT)", "a".repeat(65));
    assert_refused(
        ErrorKind::Invalid,
        &[
            ("", "expected '(' at the end"),
            ("(a INT", "expected ',' or ')'"),
            ("(a INT,)", "expected a name"),
            ("(a STRING)", "expected a type near \"STRING)\""),
            ("(a VARCHAR)", "expected a length"),
            ("(a INT) NONSENSE=1", "NONSENSE"),
            ("(a INT); DROP TABLE t", "the end of the statement"),
            ("(a INT COMMENT 'x)", "never closed"),
            ("(a INT) /*T! ", "never closed"),
            ("(KEY (a))", "1 to 1017 columns"),
            (&long_name, "longer than 64"),
            ("(`a ` INT)", "incorrect column name"),
            ("(_tidb_rowid INT)", "reserved"),
            ("(a INT, A INT)", "duplicate column name `A`"),
            ("(a INT, KEY k (a), KEY K (a))", "duplicate key name `K`"),
            ("(a INT, KEY `primary` (a))", "duplicate key name"),
            ("(a INT, KEY (a, a))", "duplicate column name"),
            ("(a INT, KEY (b))", "column `b` does not exist"),
            ("(a INT PRIMARY KEY, b INT, PRIMARY KEY (b))", "multiple primary keys"),
            ("(a INT NULL PRIMARY KEY)", "must be NOT NULL"),
            ("(a INT, PRIMARY KEY (a) INVISIBLE)", "cannot be invisible"),
            ("(a INT NOT NULL, UNIQUE (a) INVISIBLE)", "cannot be invisible"),
            ("(a INT, KEY (a) CLUSTERED)", "only a primary key"),
            ("(a INT KEY) SHARD_ROW_ID_BITS 2", "clustered"),
            ("(a DECIMAL(66))", "column `a`: precision 66"),
            ("(a DECIMAL(40,31))", "scale 31"),
            ("(a DECIMAL(2,3))", "scale 3"),
            ("(a DATETIME(7))", "precision 7"),
            ("(a FLOAT(54))", "precision 54"),
            ("(a CHAR(256))", "length 256"),
            ("(a VARCHAR(16384))", "the most is 16383"),
            ("(a TEXT, KEY (a))", "needs a prefix"),
            ("(a INT, KEY (a(2)))", "only a string"),
            ("(a CHAR(2), KEY (a(3)))", "longer than the column"),
            ("(a VARCHAR(768), b TINYINT, KEY (a, b))", "3073 bytes"),
            ("(a TEXT CHARSET ascii COLLATE utf8_bin)", "not valid for character set"),
            ("(a SERIAL, b SERIAL)", "only one AUTO_INCREMENT"),
            ("(a DATE AUTO_INCREMENT)", "only an integer"),
            ("(a DATE ON UPDATE NOW())", "ON UPDATE"),
            ("(a TEXT DEFAULT '')", "cannot have a default"),
        ],
    );
}

#[test]
fn a_default_must_fit_its_column() {
    for column in [
        "TINYINT DEFAULT 128",
        "INT UNSIGNED DEFAULT -1",
        "INT DEFAULT 'x'",
        "INT NOT NULL DEFAULT NULL",
        "INT AUTO_INCREMENT DEFAULT 1",
        "INT DEFAULT CURRENT_TIMESTAMP",
        "DECIMAL(3,1) DEFAULT 99.95",
        "DECIMAL UNSIGNED DEFAULT -1",
        "FLOAT DEFAULT 1e39",
        "DOUBLE DEFAULT 'nan'",
        "FLOAT(3,1) DEFAULT 100",
        "DATE DEFAULT '2021-02-29'",
        "DATETIME DEFAULT '0000-00-00'",
        "DATETIME(3) DEFAULT CURRENT_TIMESTAMP",
        "VARCHAR(2) DEFAULT 'abc'",
        "VARBINARY(2) DEFAULT '数'",
        "CHAR(2) CHARSET ascii DEFAULT 'é'",
    ] {
        assert_refused(ErrorKind::Invalid, &[(&format!("(a {column})"), "`a`: invalid default")]);
    }
}

#[test]
fn what_is_out_of_scope_is_refused_by_name() {
    assert_refused(
        ErrorKind::Unsupported,
        &[
            ("(a INT, CONSTRAINT f FOREIGN KEY (a) REFERENCES u (a))", "foreign key"),
            ("(a INT REFERENCES u (a))", "foreign key"),
            ("(a TEXT, FULLTEXT (a))", "FULLTEXT"),
        ],
    );
}

#[test]
fn any_text_survives_quoting() {
    let text = "a`'\"\\ \\% \0\n\r*/名";
    let body = format!("({} INT) COMMENT {}", quote_name(text), quote_text(text));
    let table = parse(&body).unwrap();
    assert_eq!((table.columns[0].name.as_str(), table.comment.as_str()), (text, text));
}

#[test]
fn a_statement_cut_short_is_an_error() {
    let body =
        "(`名` DECIMAL(5,2) DEFAULT -1.5e0 /*T![x] KEY */, b CHAR(2) DEFAULT x'61', KEY (b(1)))";
    assert!(parse(body).is_ok());
    assert!(body.char_indices().all(|(end, _)| parse(&body[..end]).is_err()));
}
