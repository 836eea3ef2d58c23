-- What a value keeps of the column that it was computed from.
CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9) COLLATE utf8mb4_general_ci, plain VARCHAR(9), y YEAR, b BIT(8),
  at TIME, ts TIMESTAMP, j JSON, whole INT AS (j->'$.n'), part INT AS (EXTRACT(SECOND FROM at)), KEY (whole));
INSERT INTO t (id, name, plain, y, b, at, ts, j) VALUES
  (1, 'Bob', 'BOB', 1999, 65, '-00:00:01', '2021-06-01 12:00:00', '{"n": 2.5}'),
  (2, 'al', 'al', 0, 0, '00:00:02', NULL, '{"n": "2.5"}');

-- A computed column of the outer query has its collation in a subquery.
SELECT id FROM (SELECT id, TRIM(name) x FROM t) q WHERE EXISTS (SELECT 1 FROM t i WHERE i.id = q.id AND q.x = 'BOB');
> id
> 1
SELECT id FROM (SELECT id, LOWER(plain) x FROM t) q WHERE EXISTS (SELECT 1 FROM t i WHERE i.name = q.x);
> id
> 2

-- CAST gives the collation of constants, and REPLACE that of its first argument.
SELECT id, CAST(name AS CHAR) = 'BOB' a, CAST(name AS CHAR(3)) = 'BOB' b, REPLACE('q', 'z', name) = 'Q' c,
  CASE name WHEN 'BOB' THEN 'q' END = 'Q' d FROM t ORDER BY CAST(name AS CHAR);
> id | a | b | c | d
> 1 | 0 | 0 | 0 | 0
> 2 | 0 | 0 | 0 | NULL
SELECT COUNT(*) FROM t WHERE CAST(name AS CHAR) = 'BOB' OR REPLACE('q', 'z', name) = 'Q';
> COUNT(*)
> 0

SELECT LENGTH(y) a, NULLIF(y, 1) b, LAG(y) OVER (ORDER BY id DESC) c, COALESCE(y, y) = 99 d FROM t ORDER BY id;
> a | b | c | d
> 4 | 1999 | 0000 | 1
> 4 | 0000 | NULL | 0
SELECT CONCAT(b) FROM t;
> Unsupported: not supported: a BIT as text, which in TiDB is its bytes; add 0 for its number
SELECT CONCAT(b + 0) digits FROM t WHERE id = 1;
> digits
> 65
SELECT SECOND(at) a, EXTRACT(SECOND FROM at) b, part FROM t ORDER BY id;
> a | b | part
> 1 | -1 | -1
> 2 | 2 | 2

-- A float in JSON is rounded half to even, and text half away from zero.
SELECT whole, CAST(j->'$.n' AS SIGNED) a FROM t ORDER BY id;
> whole | a
> 2 | 2
> 3 | 3

-- Beside a DATETIME an instant is what the clocks show.
SET @@session.time_zone = 'America/New_York';
SELECT ts FROM t WHERE id = 1 UNION ALL SELECT CAST('2021-11-07 01:30:00' AS DATETIME) ORDER BY 1;
> ts
> 2021-06-01 08:00:00
> 2021-11-07 01:30:00
