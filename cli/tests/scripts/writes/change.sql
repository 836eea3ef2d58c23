CREATE TABLE t (id INT PRIMARY KEY, u INT, n INT, UNIQUE KEY (u), KEY (n));
CREATE TABLE chosen (id INT);
INSERT INTO t VALUES (1, 1, 5), (2, 2, 5), (3, 3, 7), (4, NULL, 7), (5, NULL, 9), (6, 6, 9);
> 6 rows
INSERT INTO chosen VALUES (2), (2), (NULL), (99);
> 4 rows

DELETE FROM t WHERE FALSE;
> 0 rows
DELETE FROM t WHERE id NOT IN (SELECT id FROM chosen);
> 0 rows
DELETE FROM t WHERE id IN (SELECT id FROM chosen);
> 1 rows: 1 deleted
DELETE FROM t WHERE n = 7 ORDER BY id DESC LIMIT 1;
> 1 rows: 1 deleted
SELECT * FROM t ORDER BY id;
> id | u | n
> 1 | 1 | 5
> 3 | 3 | 7
> 5 | NULL | 9
> 6 | 6 | 9

-- Keys are checked once all rows have changed, and each value sees the row as it was.
UPDATE t SET id = 7 - id, u = id, n = u;
> 4 rows: 4 updated
UPDATE t SET n = (SELECT COUNT(*) FROM chosen WHERE chosen.id = t.id) WHERE id < 3;
> 2 rows: 2 updated
UPDATE t SET u = DEFAULT, n = n ORDER BY n DESC, id LIMIT 2;
> 2 rows: 2 updated
UPDATE t SET n = n;
> 4 rows: 4 unchanged
SELECT * FROM t ORDER BY id;
> id | u | n
> 1 | 6 | 0
> 2 | NULL | 2
> 4 | NULL | 3
> 6 | 1 | 1
UPDATE t SET n = 0 ORDER BY 1 LIMIT 1;
> Unsupported: ORDER BY a position is not supported
UPDATE t SET chosen.n = 0;
> NotFound: chosen.n is not a column of t
DELETE FROM t LIMIT NULL;
> Unsupported: a LIMIT that is not a number is not supported
DELETE FROM t AS x (n, u, id) WHERE n = 1;
> Unsupported: UPDATE and DELETE take one table; put others in a subquery, or use MERGE

BEGIN;
INSERT OVERWRITE chosen SELECT id FROM t WHERE id < 3;
> 2 rows: 2 inserted, 4 deleted
UPDATE t SET n = 100;
> 4 rows: 4 updated
SELECT * FROM t;
> Unsupported: table test.t was written in this transaction, and cannot be used again before COMMIT
COMMIT;
SELECT (SELECT COUNT(*) FROM chosen) AS chosen, SUM(n) FROM t;
> chosen | SUM(n)
> 2 | 400
