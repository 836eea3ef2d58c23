-- An ENUM or a SET is its text, but ORDER BY and numbers take its number.
SELECT e, COUNT(*) FROM types.choices GROUP BY e ORDER BY e DESC;
> e | COUNT(*)
> 10 | 1
> '' | 1
> large | 1
> medium | 1
> small | 1
> NULL | 1
SELECT e FROM types.choices WHERE id < 4 ORDER BY CAST(e AS CHAR);
> e
> large
> medium
> small
SELECT id, e + 0, CAST(s AS UNSIGNED) FROM types.choices WHERE e = 5 OR s = 5 ORDER BY id;
> id | e + 0 | CAST(s AS UNSIGNED)
> 3 | 3 | 5
> 5 | 5 | 2
SELECT SUM(e), MIN(ci) FROM types.choices;
> SUM(e) | MIN(ci)
> 15 | No
EXPLAIN SELECT id FROM types.choices WHERE e LIKE '%e%' AND s <> 'x' ORDER BY ci LIMIT 1;
> SortExec
> ScanExec: types.choices, coprocessor, key ranges: all
> pushed filter (exact): e LIKE '%e%'
> pushed filter (exact): s <> 'x'
> pushed top-n (partial): 1 by number of ci
> pushed columns (complete): id, ci

-- Two digits beside a YEAR are a year.
SELECT id, y, CONCAT(y) FROM types.integers WHERE y < 70 ORDER BY y;
> id | y | CONCAT(y)
> 3 | 0000 | 0000
> 1 | 1901 | 1901
SELECT MIN(y) FROM types.integers;
> MIN(y)
> 0000
SELECT id FROM types.bits WHERE b9 = b'100000000';
> id
> 3

SELECT t, t6, HOUR(t), MICROSECOND(t6), CONCAT(t6) FROM types.times WHERE t BETWEEN '-900:00:00' AND '1 00:00' ORDER BY t;
> t | t6 | HOUR(t) | MICROSECOND(t6) | CONCAT(t6)
> -838:59:59 | -00:00:00.000001 | 838 | 1 | -00:00:00.000001
> 00:00:00 | 12:34:56.789012 | 0 | 789012 | 12:34:56.789012
SELECT t + 1 FROM types.times;
> Invalid: expected a number, but got Duration(µs)

-- JSON is taken apart, but not compared.
SELECT j->'$.bb[4]', j->>'$.bb[last].k', JSON_EXTRACT(j, '$."a"'), j->'$.none' FROM types.documents WHERE id = 10;
> j -> '$.bb[4]' | j ->> '$.bb[last].k' | JSON_EXTRACT(j, '$."a"') | j -> '$.none'
> {"k": "v"} | v | "x" | NULL
SELECT id FROM types.documents WHERE j->>'$.a' = 'x' AND j->'$.bb[1]' > 2;
> id
> 10
SELECT id FROM types.documents WHERE j LIKE '%2024%' ORDER BY id;
> id
> 12
> 13
SELECT id FROM types.documents WHERE j->'$.a' = 'x';
> Unsupported: comparing, grouping or sorting JSON is not supported; take its text with ->> or JSON_UNQUOTE
SELECT DISTINCT j FROM types.documents;
> Unsupported: comparing, grouping or sorting JSON is not supported; take its text with ->> or JSON_UNQUOTE
SELECT j->'$.bb[*]' FROM types.documents;
> Invalid: json_extract: JSON path '$.bb[*]' is not $ followed by .key, ."key", [n] and [last - n]

-- A VECTOR is read raw, so the connector runs the filter itself.
SELECT v3 FROM types.vectors WHERE id % 2 = 1 ORDER BY id;
> v3
> [1,2.5,-3]
> NULL
EXPLAIN SELECT v3 FROM types.vectors WHERE id % 2 = 1;
> ScanExec: types.vectors, raw rows, key ranges: all
> pushed filter (exact): (id % 2) = 1
> pushed columns (complete): v3

-- The wider character set wins, and within one `_bin` does.
SELECT COUNT(*) FROM collations.charsets c JOIN collations.words w ON c.plain = w.general;
> COUNT(*)
> 6
SELECT COUNT(*) FROM collations.charsets c JOIN collations.words w ON c.plain = w.bin;
> COUNT(*)
> 4
SELECT COUNT(*) FROM collations.words WHERE bin0900 = general;
> Invalid: cannot mix collations utf8mb4_0900_bin and utf8mb4_general_ci
SELECT gbk_b, LENGTH(gbk_b), CHAR_LENGTH(gbk_b) FROM collations.charsets WHERE id = 1;
> gbk_b | LENGTH(gbk_b) | CHAR_LENGTH(gbk_b)
> 啊 | 2 | 1
SELECT COUNT(*) FROM collations.charsets WHERE gbk_ci = '😀';
> COUNT(*)
> 0

-- The row id is there for a statement that names it, and never under a star.
SELECT *, _tidb_rowid FROM basic.no_key WHERE _tidb_rowid > 2 ORDER BY _tidb_rowid DESC;
> n | s | _tidb_rowid
> 2 | b | 4
> NULL | NULL | 3
SELECT * FROM basic.no_key a JOIN basic.no_key b ON a._tidb_rowid = b._tidb_rowid + 3;
> n | s | n | s
> 2 | b | 1 | a
SELECT a.* FROM basic.no_key a WHERE a._tidb_rowid = 4;
> n | s
> 2 | b
EXPLAIN SELECT n FROM basic.no_key WHERE _tidb_rowid IN (1, 3);
> ScanExec: basic.no_key, rows by key, key ranges: 2
> pushed filter (exact): (_tidb_rowid = 1) OR (_tidb_rowid = 3)
> pushed columns (complete): n
SELECT _tidb_rowid FROM basic.no_rows;
> NotFound: No field named _tidb_rowid.
> Valid fields are basic.no_rows.id, basic.no_rows.n.

-- What has no rows in TiKV lists, and says why it cannot be read.
SHOW TABLES FROM special;
> Tables_in_special
> adding_column
> adding_index
> analyzed
> cached
> checked
> child
> counter
> defaults
> expiring
> parent
> positive
> scratch
> sequenced
SELECT * FROM special.positive;
> Unsupported: special.positive is a view, which has no rows in TiKV
SELECT * FROM special.counter;
> Unsupported: special.counter is a sequence, which has no rows in TiKV
SELECT COUNT(*) FROM special.scratch;
> COUNT(*)
> 0
