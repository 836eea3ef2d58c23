CREATE TABLE t (a INT, b INT);

-- With no rows there is still one answer.
SELECT COUNT(*), COUNT(1), SUM(a), MIN(a), AVG(a) FROM t;
> COUNT(*) | COUNT(1) | SUM(a) | MIN(a) | AVG(a)
> 0 | 0 | NULL | NULL | NULL
SELECT a, COUNT(*) FROM t GROUP BY a;
> a | COUNT(*)

INSERT INTO t VALUES (1, 1), (NULL, 2), (NULL, NULL), (2, 1);
> 4 rows
SELECT COUNT(*), COUNT(a), COUNT(DISTINCT b), SUM(DISTINCT b) FROM t;
> COUNT(*) | COUNT(a) | COUNT(DISTINCT b) | SUM(DISTINCT b)
> 4 | 2 | 2 | 3
SELECT a, COUNT(*) AS n FROM t GROUP BY a HAVING n + 0 > 0 ORDER BY a;
> a | n
> NULL | 2
> 1 | 1
> 2 | 1

-- NULL is the least value, unless the query says otherwise.
SELECT a FROM t ORDER BY a LIMIT 3;
> a
> NULL
> NULL
> 1
SELECT a FROM t ORDER BY a NULLS LAST LIMIT 2;
> a
> 1
> 2
SELECT a FROM t ORDER BY a DESC LIMIT 1, 2;
> a
> 1
> NULL

SELECT b FROM t WHERE a <=> NULL ORDER BY b;
> b
> NULL
> 2
SELECT COUNT(*) FROM t WHERE a NOT IN (1, NULL);
> COUNT(*)
> 0
SELECT COUNT(*) FROM t WHERE NOT (a = 1) || b = 2;
> COUNT(*)
> 2
SELECT CONCAT(a, '-', b), GREATEST(a, b), IFNULL(a, 0.5), NULLIF(a, b), IF(a > 1, 'big', 'small') FROM t ORDER BY a, b;
> CONCAT(a, '-', b) | GREATEST(a, b) | IFNULL(a, 0.5) | NULLIF(a, b) | IF(a > 1, 'big', 'small')
> NULL | NULL | 0.5 | NULL | small
> NULL | NULL | 0.5 | NULL | small
> 1-1 | 1 | 1.0 | NULL | small
> 2-1 | 2 | 2.0 | 2 | big
