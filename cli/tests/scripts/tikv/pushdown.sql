CREATE TABLE t (a BIGINT, b INT, s VARCHAR(9), d DECIMAL(15,2), x DOUBLE, day DATE, PRIMARY KEY (a, b));

-- All five.
EXPLAIN SELECT s FROM t WHERE a IN (1, 5) AND b > 2 AND s LIKE 'x%';
> ScanExec: test.t, coprocessor, key ranges: 2
> pushed filter (exact): (a = 1) OR (a = 5)
> pushed filter (exact): b > 2
> pushed filter (exact): s LIKE 'x%'
> pushed columns (complete): s
EXPLAIN SELECT s, COUNT(*), AVG(d), SUM(d * (1 - d)), MAX(s), MIN(day) FROM t WHERE day < '2024-01-01' GROUP BY s;
> ScanExec: test.t, coprocessor, key ranges: all
> pushed filter (exact): day < '2024-01-01'
> pushed aggregate (partial): count(1), sum(d), count(d), sum(d * (1 - d)), min(day) by s
EXPLAIN SELECT a FROM t ORDER BY s DESC, d LIMIT 3 OFFSET 2;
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
> declined filter: quotient(d, Decimal128(2,1,0)) > 1.000000000 (the SDK has no function quotient)
> declined aggregate: count(1) (a filter remains)
> pushed columns (complete): d
EXPLAIN SELECT a FROM t WHERE UPPER(s) = 'X' LIMIT 1;
> ScanExec: test.t, coprocessor, key ranges: all
> declined filter: upper(s) = 'X' (the SDK has no function upper)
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
> ScanExec: test.t, coprocessor, key ranges: all
> declined top-n: 1 by abs(b) (the SDK has no function abs)
> pushed columns (complete): a, b

-- latin1 may hold bytes that TiKV's LIKE would misread.
CREATE TABLE old (s VARCHAR(9) CHARSET latin1);
EXPLAIN SELECT s FROM old WHERE s LIKE '%a' AND s > 'a';
> ScanExec: test.old, coprocessor, key ranges: all
> declined filter: s LIKE '%a' (TiKV cannot match text in latin1 safely)
> pushed filter (exact): s > 'a'
> pushed columns (complete): s

SET pushdown = off;
EXPLAIN SELECT s FROM t WHERE a = 1;
> ScanExec: test.t, raw rows, key ranges: all
> declined filter: a = 1 (pushdown is off)
> declined columns: a, s (pushdown is off)
SET pushdown = maybe;
> Invalid: pushdown is on or off, not maybe
