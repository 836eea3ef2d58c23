CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(8) COLLATE utf8mb4_general_ci NOT NULL, d DECIMAL(5, 2));
INSERT INTO t VALUES (1, 'a', 1.5), (2, 'B', NULL);
> 2 rows
ALTER TABLE t ADD COLUMN n INT;
CREATE UNIQUE INDEX by_s ON t (s);
INSERT IGNORE INTO t VALUES (3, 'b', 0, 0);
> 1 rows: 1 skipped
DROP INDEX by_s ON t;
INSERT INTO t VALUES (3, 'b', 0, 0);
> 1 rows
ALTER TABLE t DROP COLUMN d;
RENAME TABLE t TO u;
ALTER TABLE u RENAME TO t;
SELECT * FROM t ORDER BY id;
> id | s | n
> 1 | a | NULL
> 2 | B | NULL
> 3 | b | 0
RENAME TABLE t TO u, v TO t;
> Invalid: syntax error: RENAME TABLE takes one table, as several would not be renamed at once

-- A copied column keeps its type and collation.
CREATE TABLE copy (PRIMARY KEY (id)) AS SELECT id, s, id * 1.5 AS more FROM t;
> 3 rows
SELECT * FROM copy WHERE s = 'B' ORDER BY id;
> id | s | more
> 2 | B | 3.0
> 3 | b | 4.5
CREATE TABLE IF NOT EXISTS copy SELECT 1 AS other;
CREATE TABLE copy AS (SELECT 1 AS other);
> AlreadyExists: table test.copy already exists
CREATE TABLE failed (n INT NOT NULL) AS SELECT n FROM t;
> Invalid: column n of test.failed: cannot be NULL
SHOW TABLES;
> Tables_in_test
> copy
> t
