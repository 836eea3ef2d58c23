CREATE TABLE stock (id INT PRIMARY KEY, name VARCHAR(8), n INT UNSIGNED, share DECIMAL(9, 8));
CREATE TABLE moves (id INT, name VARCHAR(8), n INT);
INSERT INTO stock VALUES (1, 'kept', 5, 0), (2, 'sold', 1, 0), (3, 'idle', 0, 0), (4, 'stale', 9, 0);
> 4 rows
INSERT INTO moves VALUES (1, NULL, 2), (2, NULL, 7), (5, 'new', 3), (6, 'ignored', 0), (NULL, NULL, NULL);
> 5 rows

-- The first clause that fits applies. 1 - 7 is never computed, and a quotient keeps its digits.
MERGE INTO stock t USING moves m ON t.id = m.id
  WHEN MATCHED AND m.n >= t.n THEN DELETE
  WHEN MATCHED THEN UPDATE SET t.n = t.n - m.n, share = m.n / 3
  WHEN NOT MATCHED AND m.n > 0 THEN INSERT (id, name, n) VALUES (m.id, m.name, m.n)
  WHEN NOT MATCHED BY SOURCE AND t.n = 0 THEN DELETE
  WHEN NOT MATCHED BY SOURCE THEN UPDATE SET name = CONCAT(t.name, '?'), share = DEFAULT;
> 5 rows: 1 inserted, 2 updated, 2 deleted
SELECT * FROM stock ORDER BY id;
> id | name | n | share
> 1 | kept | 3 | 0.66666667
> 4 | stale? | 9 | NULL
> 5 | new | 3 | NULL

MERGE INTO stock USING (SELECT id + 1 AS id, n, name, share FROM stock) s ON stock.id = s.id
  WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED BY TARGET THEN INSERT *;
> 3 rows: 2 inserted, 1 updated
MERGE INTO stock USING moves ON FALSE
  WHEN NOT MATCHED AND moves.id = (SELECT MAX(id) FROM stock) THEN INSERT VALUES (60, moves.name, DEFAULT, 1);
> 1 rows
SELECT * FROM stock ORDER BY id;
> id | name | n | share
> 1 | kept | 3 | 0.66666667
> 2 | kept | 3 | 0.66666667
> 4 | stale? | 9 | NULL
> 5 | stale? | 9 | NULL
> 6 | new | 3 | NULL
> 60 | ignored | NULL | 1.00000000

MERGE INTO stock USING moves ON stock.id = moves.id WHEN MATCHED THEN UPDATE SET *;
> NotFound: the source of * in MERGE: no column is named share; there are: id, name, n
MERGE INTO stock USING moves ON stock.id = moves.id WHEN MATCHED THEN DELETE WHEN MATCHED AND TRUE THEN DELETE;
> Invalid: a WHEN with no condition must be the last of its kind
MERGE INTO stock USING moves ON stock.id = moves.id WHEN NOT MATCHED THEN DELETE;
> Invalid: syntax error: Expected: one of INSERT, found: delete at Line: 1, Column: 75
MERGE INTO stock USING moves ON stock.id = moves.id WHEN MATCHED THEN UPDATE SET moves.n = 0;
> Invalid: syntax error: moves.n is not a column of stock
