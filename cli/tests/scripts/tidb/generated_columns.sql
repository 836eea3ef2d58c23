-- Each virtual column has a stored twin, which TiDB computed.
CREATE TABLE t (id INT PRIMARY KEY, a INT, d DECIMAL(6,2), s VARCHAR(20), at DATETIME, j JSON,
  v1 DECIMAL(12,4) AS (a / 3 * 100), s1 DECIMAL(12,4) AS (a / 3 * 100) STORED,
  v2 INT AS (IF(a > 1 AND NOT d IS NULL, -a, a DIV 2 % 3)), s2 INT AS (IF(a > 1 AND NOT d IS NULL, -a, a DIV 2 % 3)) STORED,
  v3 TEXT AS (CASE WHEN s LIKE 'a%' THEN TRIM(s) WHEN a BETWEEN 1 AND 2 OR a NOT IN (5, 6) THEN CONCAT(d, '\\''') END),
  s3 TEXT AS (CASE WHEN s LIKE 'a%' THEN TRIM(s) WHEN a BETWEEN 1 AND 2 OR a NOT IN (5, 6) THEN CONCAT(d, '\\''') END) STORED,
  v4 DATE AS (at + INTERVAL a MONTH), s4 DATE AS (at + INTERVAL a MONTH) STORED,
  v5 VARCHAR(20) AS (j->>'$.name'), s5 VARCHAR(20) AS (j->>'$.name') STORED,
  v6 INT AS (j->'$.n[last]'), s6 INT AS (j->'$.n[last]') STORED,
  v7 CHAR(9) AS (SUBSTRING_INDEX(s, '@', -1)), s7 CHAR(9) AS (SUBSTRING_INDEX(s, '@', -1)) STORED,
  v8 TINYINT AS (v2 * d > 1e0 XOR EXTRACT(YEAR FROM at) & 1), s8 TINYINT AS (v2 * d > 1e0 XOR EXTRACT(YEAR FROM at) & 1) STORED,
  KEY (v5), KEY lowered ((LOWER(s))));
INSERT INTO t (id, a, d, s, at, j) VALUES
  (1, 2, 1.5, 'ab@c.d ', '2023-12-31 10:00:00', '{"name": "Zoë \\"Z\\"", "n": [1, 2]}'),
  (2, -7, -0.25, 'B', '2024-09-30', '{"name": 5, "n": 7}'),
  (3, NULL, NULL, NULL, NULL, NULL), (4, 5, NULL, '', '2000-01-31', '[]');
SELECT id, v1, v2, v3, v4, v5, v6, v7, v8 FROM t ORDER BY id;
> id | v1 | v2 | v3 | v4 | v5 | v6 | v7 | v8
> 1 | 66.6667 | -2 | ab@c.d | 2024-02-29 | Zoë "Z" | 2 | c.d | 1
> 2 | -233.3333 | 0 | -0.25\' | 2024-02-29 | 5 | NULL | B | 0
> 3 | NULL | NULL | NULL | NULL | NULL | NULL | NULL | NULL
> 4 | 166.6667 | 2 | NULL | 2000-06-30 | NULL | NULL | '' | NULL
SELECT COUNT(*) FROM t WHERE (v1, v2, v3, v4, v5, v6, v7, v8) <=> (s1, s2, s3, s4, s5, s6, s7, s8);
> COUNT(*)
> 4

-- An index on a virtual column, or on an expression, narrows the scan.
SET access_path = 'index';
SELECT id FROM t WHERE v5 = '5';
> id
> 2
EXPLAIN SELECT id FROM t WHERE v5 = '5';
> ScanExec: test.t, index v5, then rows by key, key ranges: 1
> pushed filter (inexact): v5 = '5'
> pushed columns (complete): id, v5

-- One that cannot be computed says so, and the others still read.
CREATE TABLE hashed (s TEXT, h CHAR(32) AS (MD5(s)));
INSERT INTO hashed (s) VALUES ('a');
SELECT * FROM hashed;
> Unsupported: table test.hashed: virtual column h cannot be computed as md5(`s`): function md5 is not supported

-- A write that needs it is refused.
CREATE TABLE signed (s TEXT, h CHAR(32) AS (MD5(s)) STORED);
REPLACE INTO signed (s) VALUES ('a');
> Unsupported: table test.signed: generated column h cannot be computed as md5(`s`): function md5 is not supported
SELECT COUNT(*) FROM signed;
> COUNT(*)
> 0
