CREATE TABLE t (id INT PRIMARY KEY, a INT);
INSERT INTO t VALUES (1, 1), (2, 2), (3, NULL), (4, -7), (5, 2), (6, 0);
> 6 rows
CREATE TABLE u (id INT PRIMARY KEY, tid INT);
INSERT INTO u VALUES (1, 1), (2, 1), (3, 2), (4, NULL), (5, 9);
> 5 rows

-- IN is NULL, not false, when a NULL might have matched.
SELECT id FROM t WHERE id NOT IN (SELECT tid FROM u) ORDER BY id;
> id
SELECT id FROM t WHERE id NOT IN (SELECT tid FROM u) OR id = 4 ORDER BY id;
> id
> 4
SELECT id FROM t WHERE NOT (a IN (SELECT tid FROM u WHERE tid > 0)) OR id = 1 ORDER BY id;
> id
> 1
> 4
> 6
SELECT id FROM t WHERE (a IN (SELECT tid FROM u)) IS NULL ORDER BY id;
> id
> 3
> 4
> 6
SELECT id FROM t WHERE a NOT IN (SELECT tid FROM u WHERE id > 9) OR id = 9 ORDER BY id;
> id
> 1
> 2
> 3
> 4
> 5
> 6
SELECT id FROM t WHERE id NOT IN (SELECT tid FROM u WHERE u.id <> t.id) ORDER BY id;
> id
> 4
SELECT id FROM t WHERE a NOT IN (SELECT tid FROM u WHERE u.id = t.id) ORDER BY id;
> id
> 2
> 5
> 6
SELECT id FROM t WHERE a IN (1, 2) AND a NOT IN (2, NULL);
> id
SELECT id FROM t WHERE NOT (a IN (1, 2) AND a IN (3, 4)) ORDER BY id;
> id
> 1
> 2
> 4
> 5
> 6
SELECT id FROM t WHERE a NOT IN (1, 2, 5, 6) OR a NOT IN (3, 4, 7, 8) ORDER BY id;
> id
> 1
> 2
> 4
> 5
> 6

SELECT (SELECT id FROM u WHERE id > 9) AS nothing;
> nothing
> NULL
SELECT id, (SELECT COUNT(*) FROM u WHERE tid = t.id) AS n FROM t WHERE id < 4 ORDER BY id;
> id | n
> 1 | 2
> 2 | 1
> 3 | 0
SELECT * FROM t JOIN u USING (id) WHERE t.id = 2;
> id | a | tid
> 2 | 2 | 1

SELECT id FROM t WHERE id >= ALL (SELECT id FROM t);
> id
> 6
SELECT id FROM t WHERE a > ANY (SELECT a FROM t) ORDER BY id;
> id
> 1
> 2
> 5
> 6
SELECT id FROM t WHERE id IN (SELECT a FROM t) ORDER BY id;
> id
> 1
> 2

-- What a join would get wrong is refused.
SELECT a FROM t EXCEPT ALL SELECT 2;
> Unsupported: EXCEPT ALL or INTERSECT ALL is not supported
SELECT id FROM t WHERE 1 IN (SELECT COUNT(*) OVER () FROM u WHERE u.id = t.id);
> Unsupported: not supported: a correlated EXISTS or IN over an OFFSET, a window function, or an aggregate with no GROUP BY
SELECT id FROM t WHERE EXISTS (SELECT COUNT(*) FROM u WHERE tid = t.id);
> Unsupported: not supported: a correlated EXISTS or IN over an OFFSET, a window function, or an aggregate with no GROUP BY
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM u WHERE tid = t.id LIMIT 1, 1);
> Unsupported: not supported: a correlated EXISTS or IN over an OFFSET, a window function, or an aggregate with no GROUP BY
SELECT id, a IN (SELECT tid FROM u) FROM t;
> Unsupported: not supported: this subquery, which cannot be turned into a join where it stands
SELECT id FROM u RIGHT JOIN t USING (id);
> Unsupported: RIGHT JOIN with USING or NATURAL (use ON) is not supported
SELECT * FROM u JOIN (SELECT id AS tid FROM t) x USING (tid);
> Unsupported: SELECT * over USING, unless the shared columns come first in the left table, is not supported
SELECT id FROM t PARTITION (p0);
> Unsupported: PARTITION (…) is not supported
