-- BULK LOAD makes the table that CREATE TABLE … AS would.
CREATE TABLE given (n INT, city VARCHAR(300), total DECIMAL(9, 2));
INSERT INTO given VALUES (1, 'Oslo', 12.5), (2, 'lima', NULL), (3, REPEAT('x', 300), 0), (40, NULL, -1);
> 4 rows
BULK LOAD TABLE plain AS SELECT n, total FROM given;
> 4 rows
SELECT _tidb_rowid > 0, n, total FROM plain ORDER BY n;
> _tidb_rowid > 0 | n | total
> 1 | 1 | 12.50
> 1 | 2 | NULL
> 1 | 3 | 0.00
> 1 | 40 | -1.00
-- Ids, defaults and generated columns are filled in, and later ids do not collide.
BULK LOAD TABLE t (
  id BIGINT AUTO_INCREMENT PRIMARY KEY, city VARCHAR(300) COLLATE utf8mb4_general_ci, state ENUM('new', 'old') DEFAULT 'new',
  n INT, twice INT AS (n * 2), KEY (city), KEY (twice)
) PARTITION BY HASH (id) PARTITIONS 3 AS SELECT n, city FROM given;
> 4 rows
INSERT INTO t (n) VALUES (5);
> 1 rows
SELECT COUNT(DISTINCT id), MIN(state), SUM(twice), MAX(LENGTH(city)) FROM t;
> COUNT(DISTINCT id) | MIN(state) | SUM(twice) | MAX(LENGTH(city))
> 5 | new | 102 | 300
SELECT n FROM t WHERE city = 'LIMA';
> n
> 2
BULK LOAD TABLE given_ids (n INT AUTO_INCREMENT PRIMARY KEY) AS SELECT n FROM given;
> 4 rows
INSERT INTO given_ids VALUES (NULL);
> 1 rows
SELECT MAX(n) > 40, COUNT(*) FROM given_ids;
> MAX(n) > 40 | COUNT(*)
> 1 | 5
BULK LOAD TABLE no_rows (PRIMARY KEY (n)) AS SELECT n FROM given WHERE n < 0;
> 0 rows
-- It only creates tables, and one that fails leaves none.
BULK LOAD TABLE t AS SELECT 1 AS n;
> AlreadyExists: table test.t already exists
BULK LOAD TABLE IF NOT EXISTS t AS SELECT 1 AS n;
BULK LOAD TABLE bad (UNIQUE KEY once (n)) AS SELECT n % 2 AS n FROM given WHERE n < 4;
> Duplicate: Duplicate entry '1' for key 'bad.once'
BULK LOAD TABLE bad (n TINYINT) AS SELECT n * 100 AS n FROM given WHERE n = 2;
> Invalid: column n of test.bad: value '200' does not fit Int8
BULK LOAD TABLE bad (total INT NOT NULL) AS SELECT total FROM given;
> Invalid: column total of test.bad: cannot be NULL
BULK LOAD TABLE bad (n INT);
> Invalid: syntax error: Expected: AS and a query, found: EOF
BULK LOAD TABLE missing.bad AS SELECT 1 AS n;
> NotFound: database missing does not exist
BEGIN;
BULK LOAD TABLE bad AS SELECT 1 AS n;
> Unsupported: CREATE, ALTER, RENAME, TRUNCATE or DROP is not possible between BEGIN and COMMIT
ROLLBACK;
SHOW TABLES;
> Tables_in_test
> given
> given_ids
> no_rows
> plain
> t
