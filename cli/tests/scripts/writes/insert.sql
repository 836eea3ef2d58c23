CREATE TABLE t (id INT PRIMARY KEY, u INT, s VARCHAR(8), n INT, UNIQUE KEY by_u (u));
INSERT INTO t VALUES (1, 10, 'a', 1), (2, 20, 'b', 2);
> 2 rows
INSERT INTO t SET id = 3, s = 'c';
> 1 rows

-- The rows of a VALUES list take effect in order.
INSERT IGNORE INTO t VALUES (1, 11, 'x', 0), (4, 40, 'first', 0), (5, 40, 'second', 0);
> 3 rows: 1 inserted, 2 skipped
REPLACE INTO t VALUES (6, 60, 'first', 0), (6, 10, 'second', 0);
> 2 rows: 2 inserted, 2 deleted
INSERT INTO t VALUES (2, 0, 'y', 5), (2, 0, 'z', 6), (7, 70, 'new', 7)
  ON DUPLICATE KEY UPDATE n = n + VALUES(n), s = CONCAT(VALUES(s), n);
> 3 rows: 1 inserted, 2 updated
SELECT * FROM t ORDER BY id;
> id | u | s | n
> 2 | 20 | z13 | 13
> 3 | NULL | c | NULL
> 4 | 40 | first | 0
> 6 | 10 | second | 0
> 7 | 70 | new | 7

INSERT INTO t (id, n) VALUES (2, 100) AS new ON DUPLICATE KEY UPDATE n = IF(new.n > t.n, new.n / 3, 0), s = DEFAULT;
> 1 rows: 1 updated
INSERT INTO t (id, n) VALUES (7, 1) AS new (i, more) ON DUPLICATE KEY UPDATE n = n + more;
> 1 rows: 1 updated
INSERT INTO t (id) VALUES (7) ON DUPLICATE KEY UPDATE n = n;
> 1 rows: 1 unchanged
INSERT INTO t (id, n) SELECT id + 1, id FROM t WHERE id > 5 ON DUPLICATE KEY UPDATE s = CASE WHEN n IS NULL THEN 'none' ELSE UPPER(s) END;
> 2 rows: 1 inserted, 1 updated
SELECT * FROM t ORDER BY id;
> id | u | s | n
> 2 | 20 | NULL | 33
> 3 | NULL | c | NULL
> 4 | 40 | first | 0
> 6 | 10 | second | 0
> 7 | 70 | NEW | 8
> 8 | NULL | NULL | 7
INSERT INTO t (id) VALUES (7) ON DUPLICATE KEY UPDATE n = (SELECT 1);
> Unsupported: ON DUPLICATE KEY UPDATE: a subquery is not supported here; MERGE takes one
INSERT INTO t (id) SELECT x.id FROM t x ON DUPLICATE KEY UPDATE n = x.n;
> Unsupported: ON DUPLICATE KEY UPDATE: x.n is not a column of the table; VALUES(column) is the value that was to be inserted

-- A query's rows have no order, so a column must settle which one wins.
CREATE TABLE events (id INT, version INT, s VARCHAR(8));
INSERT INTO events VALUES (20, 1, 'old'), (20, 3, 'newest'), (20, 2, 'newer'), (2, NULL, 'null'), (2, 0, 'zero');
> 5 rows
REPLACE INTO t (id, n, s) KEEP GREATEST n SELECT * FROM events;
> 5 rows: 2 inserted, 1 deleted, 3 skipped
SELECT * FROM t WHERE id IN (2, 20) ORDER BY id;
> id | u | s | n
> 2 | NULL | zero | 0
> 20 | NULL | newest | 3

-- A row for which the filter is NULL stays.
INSERT OVERWRITE t (id, s) WHERE u >= 40 AND s <> 'x' VALUES (4, 'again');
> 1 rows: 1 inserted, 2 deleted
SELECT * FROM t ORDER BY id;
> id | u | s | n
> 2 | NULL | zero | 0
> 3 | NULL | c | NULL
> 4 | NULL | again | NULL
> 6 | 10 | second | 0
> 8 | NULL | NULL | 7
> 20 | NULL | newest | 3
INSERT OVERWRITE t WHERE FALSE VALUES (30, 30, 'added', 30);
> 1 rows
INSERT OVERWRITE TABLE t SELECT id + 1, u, s, n FROM t WHERE id >= 20;
> 2 rows: 2 inserted, 7 deleted
SELECT * FROM t ORDER BY id;
> id | u | s | n
> 21 | NULL | newest | 3
> 31 | 30 | added | 30
TRUNCATE TABLE events;
> 5 rows: 5 deleted
SELECT COUNT(*) FROM events;
> COUNT(*)
> 0
