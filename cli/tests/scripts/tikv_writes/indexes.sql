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
