CREATE TABLE t (a BIGINT, b INT, s VARCHAR(9), d DECIMAL(15,2), x DOUBLE, day DATE, PRIMARY KEY (a, b));

-- All five.
EXPLAIN SELECT s FROM t WHERE a IN (1, 5) AND b > 2 AND s LIKE 'x%';
> ScanExec: test.t, coprocessor, key ranges: 2
> pushed filter (exact): (a = 1) OR (a = 5)
> pushed filter (exact): b > 2
> pushed filter (exact): s LIKE 'x%'
> pushed columns (complete): s
EXPLAIN SELECT s, COUNT(*), AVG(d), SUM(d * b), MAX(s), MIN(day) FROM t WHERE day < '2024-01-01' GROUP BY s;
> ScanExec: test.t, coprocessor, key ranges: all
> pushed filter (exact): day < '2024-01-01'
> pushed aggregate (partial): count(1), sum(d), count(d), sum(d * b), min(day) by s
EXPLAIN SELECT a FROM t ORDER BY s DESC, d LIMIT 3 OFFSET 2;
> SortExec
> ScanExec: test.t, coprocessor, key ranges: all
> pushed top-n (partial): 5 by s DESC, d
> pushed columns (complete): a, s, d
EXPLAIN SELECT a FROM t WHERE d > 1 LIMIT 3;
> ScanExec: test.t, coprocessor, key ranges: all
> pushed filter (exact): d > 1.00
> pushed limit (partial): 3
> pushed columns (complete): a
EXPLAIN SELECT * FROM t;
> ScanExec: test.t, raw rows, key ranges: all
> pushed columns (complete): a, b, s, d, x, day

-- What is declined says why, and holds back what would then be wrong.
EXPLAIN SELECT COUNT(*) FROM t WHERE a > 1 AND d / 2 > 1;
> ScanExec: test.t, coprocessor, key ranges: 1
> pushed filter (exact): a > 1
> declined filter: quotient of(d, 2) > 1.000000000 (TiKV divides decimals to other digits)
> declined aggregate: count(1) (a filter remains)
> pushed columns (complete): d
EXPLAIN SELECT a FROM t WHERE UPPER(s) = 'X' LIMIT 1;
> ScanExec: test.t, coprocessor, key ranges: all
> declined filter: upper(s) = 'X' (function upper is not pushed)
> declined limit: 1 (a filter remains)
> pushed columns (complete): a, s
EXPLAIN SELECT SUM(x) FROM t;
> ScanExec: test.t, coprocessor, key ranges: all
> declined aggregate: sum(x) (a sum of floats depends on the order of its terms)
> pushed columns (complete): x
EXPLAIN SELECT COUNT(DISTINCT b), COUNT(DISTINCT s) FROM t;
> ScanExec: test.t, coprocessor, key ranges: all
> declined aggregate: count(DISTINCT b), count(DISTINCT s) (TiKV ignores DISTINCT)
> pushed columns (complete): b, s
EXPLAIN SELECT a FROM t ORDER BY ABS(b) LIMIT 1;
> SortExec
> ScanExec: test.t, coprocessor, key ranges: all
> declined top-n: 1 by abs(b) (function abs is not pushed)
> pushed columns (complete): a, b

-- latin1 may hold bytes that TiKV's LIKE would misread.
CREATE TABLE old (s VARCHAR(9) CHARSET latin1);
EXPLAIN SELECT s FROM old WHERE s LIKE '%a' AND s > 'a';
> ScanExec: test.old, coprocessor, key ranges: all
> declined filter: s LIKE '%a' (TiKV is not asked to take apart text in latin1)
> pushed filter (exact): s > 'a'
> pushed columns (complete): s

SET pushdown = off;
EXPLAIN SELECT s FROM t WHERE a = 1;
> ScanExec: test.t, raw rows, key ranges: all
> declined filter: a = 1 (pushdown is off)
> declined columns: a, s (pushdown is off)
SET pushdown = maybe;
> Invalid: pushdown is on or off, not maybe

-- Functions, CASE and casts go to TiKV where they mean the same there.
SET pushdown = on;
EXPLAIN SELECT a FROM t WHERE YEAR(day) = 2024 AND LEFT(s, 2) = 'ab' AND b % 7 = 1 AND x / 2 > b AND COALESCE(d, 0) > 1;
> ScanExec: test.t, coprocessor, key ranges: all
> pushed filter (exact): year(day) = 2024
> pushed filter (exact): left(s, 2) = 'ab'
> pushed filter (exact): (b % 7) = 1
> pushed filter (exact): (x / 2) > CAST(b AS Float64)
> pushed filter (exact): coalesce(CAST(d AS Decimal128(21, 2)), 0.00) > 1.00
> pushed columns (complete): a
EXPLAIN SELECT SUM(CASE WHEN s = 'x' THEN d * 2 ELSE 0 END) FROM t GROUP BY MONTH(day);
> ScanExec: test.t, coprocessor, key ranges: all
> pushed aggregate (partial): sum(CASE WHEN s = 'x' THEN CAST(d * 2 AS Decimal128(21, 2)) ELSE 0.00 END) by month(day)
EXPLAIN SELECT a FROM t WHERE UPPER(s) = 'A' AND CASE WHEN a < 5 THEN a + 1 END > 0;
> ScanExec: test.t, coprocessor, key ranges: all
> declined filter: upper(s) = 'A' (function upper is not pushed)
> declined filter: CASE WHEN a < 5 THEN a + 1 ELSE NULL END > 0 (TiKV computes the branches that are not taken, and one may overflow)
> pushed columns (complete): a, s

-- These would crash a store.
CREATE TABLE fatal (a BIGINT, b BIGINT, s VARCHAR(9) COLLATE utf8mb4_0900_ai_ci);
INSERT INTO fatal VALUES (-9223372036854775808, -1, '𬺡'), (1, 1, '𬺠z'), (2, 1, '𬺢');
> 3 rows
SELECT a FROM fatal WHERE a % b = 0 AND b < 0;
> a
> -9223372036854775808
SELECT a FROM fatal WHERE s = '𬺡';
> a
> -9223372036854775808
SELECT a FROM fatal WHERE s > '𬺠z' ORDER BY s LIMIT 1;
> a
> -9223372036854775808
SELECT COUNT(*), MAX(s) FROM fatal GROUP BY s ORDER BY s;
> COUNT(*) | MAX(s)
> 1 | 𬺠z
> 1 | 𬺡
> 1 | 𬺢
