-- Under TiDB's default collation, trailing spaces do not count, but for LIKE.
CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9) COLLATE utf8mb4_bin);
INSERT INTO t VALUES (1, 'a'), (2, 'a  '), (3, 'A'), (4, 'a\t'), (5, '5%x'), (6, '5yx'), (7, '数据'), (8, NULL);
> 8 rows
SELECT id FROM t WHERE s = 'a ' ORDER BY id;
> id
> 1
> 2
SELECT id FROM t WHERE s = 'a' AND s = 'a ' AND s IN ('a   ', 'b') ORDER BY id;
> id
> 1
> 2
SELECT id FROM t WHERE s > 'a' ORDER BY s;
> id
> 4
> 7
SELECT id FROM t WHERE s LIKE 'a' OR s LIKE '%\%x%' OR s LIKE '数_' ORDER BY id;
> id
> 1
> 5
> 7
SELECT id FROM t WHERE UPPER(s) = 'A' ORDER BY id;
> id
> 1
> 2
> 3
SELECT id, CASE s WHEN 'a' THEN 'yes' ELSE 'no' END AS is_a FROM t WHERE id < 4 ORDER BY id;
> id | is_a
> 1 | yes
> 2 | yes
> 3 | no
SELECT COUNT(DISTINCT s), MIN(s), MAX(s) FROM t;
> COUNT(DISTINCT s) | MIN(s) | MAX(s)
> 6 | 5%x | 数据
SELECT MIN(id), COUNT(*) FROM t GROUP BY s ORDER BY s DESC;
> MIN(id) | COUNT(*)
> 7 | 1
> 4 | 1
> 1 | 2
> 3 | 1
> 6 | 1
> 5 | 1
> 8 | 1
SELECT id, COUNT(*) OVER (PARTITION BY s) AS equals FROM t WHERE id < 4 ORDER BY id;
> id | equals
> 1 | 2
> 2 | 2
> 3 | 1

-- The same in joins, subqueries and set operations.
SELECT a.id, b.id FROM t a JOIN t b ON a.s = b.s AND a.id < b.id;
> id | id
> 1 | 2
SELECT COUNT(*) FROM t a JOIN t b USING (s);
> COUNT(*)
> 9
SELECT id FROM t WHERE s IN (SELECT s FROM t WHERE id = 2) ORDER BY id;
> id
> 1
> 2
SELECT id FROM t a WHERE id < (SELECT MAX(id) FROM t b WHERE b.s = a.s);
> id
> 1
SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.s = a.s AND b.id <> a.id) ORDER BY id;
> id
> 1
> 2
SELECT COUNT(*) FROM (SELECT s FROM t WHERE id = 1 UNION SELECT s FROM t WHERE id = 2) u;
> COUNT(*)
> 1
SELECT COUNT(*) FROM (SELECT s FROM t WHERE id = 1 INTERSECT SELECT s FROM t WHERE id = 2) u;
> COUNT(*)
> 1

SELECT LENGTH(s), CHAR_LENGTH(s), SUBSTRING(s, -1), SUBSTRING(s, 0), SUBSTRING(s, 1, 1) FROM t WHERE id = 7;
> LENGTH(s) | CHAR_LENGTH(s) | SUBSTRING(s, -1) | SUBSTRING(s, 0) | SUBSTRING(s, 1, 1)
> 6 | 2 | 据 | '' | 数
