-- Reads that other TiKV connectors have got wrong. Those that need types which only TiDB can write
-- are in `recorded/field_cases.sql` and `tidb/field_cases.sql`.

-- A sum does not wrap.
CREATE TABLE big (v BIGINT);
INSERT INTO big VALUES (9223372036854775807), (9223372036854775807);
> 2 rows
SELECT SUM(v) FROM big;
> SUM(v)
> 18446744073709551614

-- Unsigned keys from 2^63 up are stored before the others.
CREATE TABLE unsigned_key (id BIGINT UNSIGNED PRIMARY KEY);
INSERT INTO unsigned_key VALUES (1), (9223372036854775808), (18446744073709551615);
> 3 rows
SELECT id FROM unsigned_key WHERE id >= 0 ORDER BY id;
> id
> 1
> 9223372036854775808
> 18446744073709551615
SELECT MIN(id) FROM unsigned_key;
> MIN(id)
> 1
SELECT MAX(id) FROM unsigned_key;
> MAX(id)
> 18446744073709551615

-- Decimals keep all their digits.
CREATE TABLE decimals (d DECIMAL(16,2), wide DECIMAL(50,0));
INSERT INTO decimals VALUES (24375218000.00, 100000000000000000000000000000000000000000000000);
> 1 rows
SELECT d, wide FROM decimals;
> d | wide
> 24375218000.00 | 100000000000000000000000000000000000000000000000

-- Rows count whatever they hold, and no rows count as zero.
CREATE TABLE pairs (a INT, b INT, KEY (a));
SELECT COUNT(1) FROM pairs;
> COUNT(1)
> 0
INSERT INTO pairs VALUES (1, 1), (NULL, 2), (NULL, NULL);
> 3 rows
SELECT COUNT(*) FROM pairs;
> COUNT(*)
> 3
SELECT COUNT(a, b) FROM pairs;
> Unsupported: COUNT of several values is not supported

-- An index has NULL first, so it does not give this order.
SET access_path = 'index';
INSERT INTO pairs VALUES (2, 0);
> 1 rows
SELECT a FROM pairs ORDER BY a NULLS LAST LIMIT 2;
> a
> 1
> 2

-- A part of a unique key is a range, and not one key.
CREATE TABLE part (a INT NOT NULL, b VARCHAR(5) NOT NULL, UNIQUE (a, b));
INSERT INTO part VALUES (1, 'x');
> 1 rows
SELECT * FROM part WHERE a = 1;
> a | b
> 1 | x
EXPLAIN SELECT * FROM part WHERE a = 1;
> ScanExec: test.part, covering index a, key ranges: 1
> pushed filter (exact): a = 1
> pushed columns (complete): a, b

-- An index leads to rows whose clustered key is a prefix, under any collation.
CREATE TABLE prefixed (k VARCHAR(20), ci VARCHAR(20) COLLATE utf8mb4_general_ci, n INT, u INT UNIQUE, PRIMARY KEY (k(3), ci(2)) CLUSTERED);
INSERT INTO prefixed VALUES ('abcdef', 'Émile', 0, 1), ('Zyxwvu', 'zoë', 1, 2);
> 2 rows
SELECT * FROM prefixed WHERE u > 0 ORDER BY u;
> k | ci | n | u
> abcdef | Émile | 0 | 1
> Zyxwvu | zoë | 1 | 2
EXPLAIN SELECT * FROM prefixed WHERE u > 0 ORDER BY u;
> ScanExec: test.prefixed, index u, then rows by key, in order, key ranges: 1
> pushed filter (exact): u > 0
> pushed columns (complete): k, ci, n, u

-- A covering index may repeat columns of the clustered key.
CREATE TABLE covered (a VARCHAR(9), b BIGINT, c BIGINT, PRIMARY KEY (a, b, c) CLUSTERED, KEY i (a, b));
INSERT INTO covered VALUES ('x', 1, 2);
> 1 rows
SELECT a, b FROM covered;
> a | b
> x | 1
EXPLAIN SELECT a, b FROM covered;
> ScanExec: test.covered, covering index i, key ranges: all
> pushed columns (complete): a, b
SET access_path = 'cheapest';

-- Dates have no zone, and one calendar.
CREATE TABLE dates (d DATE, at DATETIME);
INSERT INTO dates VALUES ('2021-03-15', '1000-01-01 00:00:00');
> 1 rows
SET time_zone = '+08:00';
SELECT * FROM dates WHERE d = '2021-03-15';
> d | at
> 2021-03-15 | 1000-01-01 00:00:00
SET time_zone = '-07:00';
SELECT * FROM dates WHERE d = '2021-03-15';
> d | at
> 2021-03-15 | 1000-01-01 00:00:00

-- LIKE has an escape.
CREATE TABLE texts (s VARCHAR(9), KEY (s));
INSERT INTO texts VALUES ('5%x'), ('5yx');
> 2 rows
SELECT s FROM texts WHERE s LIKE '%\%x%';
> s
> 5%x
SELECT s FROM texts WHERE s LIKE '5\%%';
> s
> 5%x
