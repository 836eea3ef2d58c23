-- With one partition every pushdown is complete, so a top-N can follow an aggregate.
CREATE TABLE t (g INT, n INT);
EXPLAIN SELECT g, SUM(n) AS total FROM t WHERE n > 0 GROUP BY g ORDER BY total DESC LIMIT 2;
> SortExec
> ScanExec: test.t
> pushed filter (exact): n > 0
> pushed aggregate (complete): sum(n) by g
> pushed top-n (complete): 2 by sum(n) DESC
EXPLAIN SELECT g, AVG(n) AS mean FROM t GROUP BY g ORDER BY mean LIMIT 2;
> SortExec
> ScanExec: test.t
> pushed aggregate (complete): sum(n), count(n) by g
> declined top-n: 2 by mean (the SDK has no function average)
EXPLAIN SELECT COUNT(DISTINCT n), COUNT(DISTINCT g) FROM t;
> ScanExec: test.t
> pushed aggregate (complete): count(DISTINCT n), count(DISTINCT g)
