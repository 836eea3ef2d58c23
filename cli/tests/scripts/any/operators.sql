CREATE TABLE t (id INT PRIMARY KEY, a INT, b BIGINT UNSIGNED, d DECIMAL(10,2), f DOUBLE, s VARCHAR(20) COLLATE utf8mb4_bin, at DATETIME);
INSERT INTO t VALUES
  (1, 1, 1, 1.50, 1.5, 'a', '2024-01-31 10:20:30'), (2, 2, 7, -2.55, 2.5, 'a ', '2024-02-29 00:00:00'), (3, NULL, NULL, NULL, NULL, NULL, NULL),
  (4, -7, 0, 9.5, -0.5, 'B', '2023-12-31 23:59:59'), (5, 2, 5, 0.05, 1e20, 'héllo', '2024-03-11 12:00:00'), (6, 0, 10, 0, 0, '10', '2000-01-01 00:00:01');
> 6 rows

-- Precedence, and numbers as conditions.
SELECT id FROM t WHERE id = 1 XOR a = 2 ORDER BY id;
> id
> 1
> 2
> 5
SELECT id FROM t WHERE a = 2 && id > 2 OR NOT a ORDER BY id;
> id
> 5
> 6
SELECT id FROM t WHERE a & 1 AND b IS TRUE ORDER BY id;
> id
> 1
SELECT 2 * 3 ^ 1, 1 << 2 + 1, 6 & 3 << 1, 1 << 63, 1 << 64, ~0, NULL ^ NULL, 7 MOD 4 + 1, 'a' = 'a ', 'a\f\'' FROM DUAL;
> 2 * 3 ^ 1 | 1 << 2 + 1 | 6 & 3 << 1 | 1 << 63 | 1 << 64 | ~0 | NULL ^ NULL | 7 % 4 + 1 | 'a' = 'a ' | 'af'''
> 4 | 8 | 6 | 9223372036854775808 | 0 | 18446744073709551615 | NULL | 4 | 1 | af'
SELECT id, id LIKE '1' = 0, 0 = id IN (1, 2), (a > 1) = 0, (a > 1) < 0.5 FROM t WHERE id < 4 ORDER BY id;
> id | id LIKE '1' = 0 | 0 = id IN (1, 2) | (a > 1) = 0 | (a > 1) < 0.5
> 1 | 0 | 0 | 1 | 1
> 2 | 1 | 0 | 0 | 0
> 3 | 1 | 1 | NULL | NULL
SELECT -2 ^ 1;
> Unsupported: a sign before ^ needs parentheses
SELECT -b, -(-d) FROM t WHERE id = 2;
> -b | -(-d)
> -7 | -2.55

-- Rows of values.
SELECT id FROM t WHERE (a, id) < (1, 1) ORDER BY id;
> id
> 4
> 6
SELECT id FROM t WHERE (a, id) >= (2, 5) OR (id, s) = (2, 'a') ORDER BY id;
> id
> 2
> 5
SELECT id FROM t WHERE (id, a) NOT IN ((1, 1), (3, 5), (2, 0)) ORDER BY id;
> id
> 2
> 4
> 5
> 6

-- A quotient is rounded only at the end of its expression.
SELECT 2 / 3 * 100, 2 / 3 * 1000000, 1 / 3 * 3, 1 / 3 / 3, 1.00 / 3.0 + 1, FLOOR(199999 / 200000), CAST(1 / 3 AS DECIMAL(9,8));
> 2 / 3 * 100 | 2 / 3 * 1000000 | 1 / 3 * 3 | 1 / 3 / 3 | 1.00 / 3.0 + 1 | FLOOR(199999 / 200000) | CAST(1 / 3 AS DECIMAL(9,8))
> 66.6667 | 666666.6660 | 1.0000 | 0.11111111 | 1.333333 | 0 | 0.33333333
SELECT ROUND(SUM(a > 1) / COUNT(*) * 100, 3), SUM(id / 7), COUNT(*) / 7 > 0.85714 FROM t;
> ROUND(SUM(a > 1) / COUNT(*) * 100, 3) | SUM(id / 7) | COUNT(*) / 7 > 0.85714
> 33.333 | 3.0000 | 1
CREATE TABLE precise (d DECIMAL(20,8));
INSERT INTO precise VALUES (1 / 3);
> 1 rows
INSERT INTO precise SELECT id / 3 FROM t WHERE id = 2;
> 1 rows
SELECT * FROM precise ORDER BY d;
> d
> 0.33333333
> 0.66666667

-- An alias hides a column only as a bare name in ORDER BY, and in HAVING.
SELECT id, -a AS a FROM t WHERE id < 3 ORDER BY a + 0;
> id | a
> 1 | -1
> 2 | -2
SELECT id, -a AS a FROM t WHERE id < 3 ORDER BY a;
> id | a
> 2 | -2
> 1 | -1
SELECT a, SUM(d) AS d FROM t GROUP BY a HAVING d > 0 AND MAX(d) > 1 ORDER BY SUM(d), MIN(d);
> a | d
> 1 | 1.50
> -7 | 9.50
SELECT DISTINCT YEAR(at) FROM t ORDER BY YEAR(at);
> YEAR(at)
> NULL
> 2000
> 2023
> 2024
SELECT s, s, COUNT(*) FROM t WHERE id < 3 GROUP BY 1, 2;
> s | s | COUNT(*)
> a | a | 2
SELECT id, t.* FROM t WHERE id = 6;
> id | id | a | b | d | f | s | at
> 6 | 6 | 0 | 10 | 0.00 | 0 | 10 | 2000-01-01 00:00:01

-- Windows over text, and signed ranks.
SELECT id, RANK() OVER (ORDER BY s) AS place, id - ROW_NUMBER() OVER (ORDER BY a, id) AS island, LAG(id, 1, 0.5) OVER (ORDER BY id) AS earlier FROM t ORDER BY id;
> id | place | island | earlier
> 1 | 4 | -3 | 0.5
> 2 | 4 | -3 | 1.0
> 3 | 1 | 2 | 2.0
> 4 | 3 | 2 | 3.0
> 5 | 6 | -1 | 4.0
> 6 | 2 | 3 | 5.0
SELECT SUM(f) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t;
> Unsupported: not supported: a moving SUM or AVG of floats; CAST them AS DECIMAL
