-- NULLs are not equal.
CREATE TABLE nulls (name VARCHAR(8), u INT, UNIQUE KEY (u));
INSERT INTO nulls VALUES ('a', NULL), ('b', NULL);
> 2 rows
CHECK TABLE nulls;
> Table | Part | Entries | Status
> test.nulls | rows | 2 | OK
> test.nulls | index u | 2 | OK

CREATE TABLE t (
  k VARCHAR(9) COLLATE utf8mb4_general_ci, s VARCHAR(20), j JSON, PRIMARY KEY (k(3)) CLUSTERED,
  UNIQUE KEY start (s(2)), KEY unseen (s) INVISIBLE, UNIQUE KEY lowered ((LOWER(s))),
  KEY members ((CAST(j->'$.tags' AS SIGNED ARRAY))));
INSERT INTO t VALUES ('Straße', '数据库', '{"tags": [1, 2, 2]}'), ('b', 'Ab ', '{"tags": []}'), ('c', NULL, NULL);
> 3 rows
INSERT INTO t (k) VALUES ('STRong');
> Duplicate: Duplicate entry 'STR' for key 't.PRIMARY'
INSERT INTO t (k, s) VALUES ('d', '数据');
> Duplicate: Duplicate entry '数据' for key 't.start'
INSERT INTO t (k, s) VALUES ('d', 'aB ');
> Duplicate: Duplicate entry 'ab ' for key 't.lowered'
INSERT INTO t (k, j) VALUES ('d', '{"tags": ["x"]}');
> Invalid: index members of test.t: value '"x"' does not fit bigint
UPDATE t SET k = UPPER(k), j = '{"tags": [2, 3]}' WHERE s IS NOT NULL;
> 2 rows: 2 updated
CHECK TABLE t;
> Table | Part | Entries | Status
> test.t | rows | 3 | OK
> test.t | index start | 3 | OK
> test.t | index unseen | 3 | OK
> test.t | index lowered | 3 | OK
> test.t | index members | 5 | OK

-- One row of a MERGE's target can change only once.
MERGE INTO t USING nulls ON t.k = 'c' WHEN MATCHED THEN UPDATE SET s = name;
> Duplicate: the row with entry 'c' for key 't.PRIMARY' is changed twice
REPLACE INTO t (k) SELECT 'e' FROM nulls;
> Duplicate: Duplicate entry 'e' for key 't.PRIMARY'

-- Of rows that are alike, LIMIT takes just one.
INSERT INTO nulls VALUES ('a', NULL);
> 1 rows
DELETE FROM nulls WHERE name = 'a' LIMIT 1;
> 1 rows: 1 deleted
UPDATE nulls SET u = 1 WHERE name = 'a';
> 1 rows: 1 updated
SELECT * FROM nulls ORDER BY name;
> name | u
> a | 1
> b | NULL

CREATE TABLE computed (
  s VARCHAR(9), x INT, at DATETIME(1), f FLOAT, big DOUBLE, y YEAR, j JSON,
  low VARCHAR(9) AS (LOWER(s)), up VARCHAR(9) AS (UPPER(s)), third DOUBLE AS (x / 3), half DOUBLE AS (x / 3 * 5e-1),
  day DATE AS (at), exact DECIMAL(12, 10) AS (f), digits VARCHAR(30) AS (big), year VARCHAR(9) AS (CONCAT(y)),
  KEY (low), KEY (up), KEY (third), KEY (half), KEY (day), KEY (exact), KEY (digits), KEY (year), KEY ((CAST(j AS CHAR(3) ARRAY))));
INSERT INTO computed (s, x, at, f, big, y, j) VALUES ('İßᾀῳ', 1, '2020-02-29 23:59:59.6', 1.1, 1e15, 0, '["中文字"]');
> 1 rows
SELECT low, up, third, half, day, exact, digits, year FROM computed;
> low | up | third | half | day | exact | digits | year
> ißᾀῳ | İßᾈῼ | 0.3333 | 0.1666666665 | 2020-02-29 | 1.1000000238 | 1000000000000000 | 0000
