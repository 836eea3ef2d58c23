CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9) COLLATE memory_no_case UNIQUE, n INT NOT NULL);
INSERT INTO t VALUES (1, 'Ann', 10), (2, 'bob', 20), (3, 'Cy', 30), (4, NULL, 40);
> 4 rows

-- The connector's own collation.
INSERT INTO t VALUES (5, 'ANN', 0);
> Duplicate: duplicate entry 'ANN' for key (name)
SELECT id FROM t WHERE name = 'BOB' OR name LIKE 'a_N' ORDER BY id;
> id
> 1
> 2
SELECT name FROM t ORDER BY name DESC LIMIT 2;
> name
> Cy
> bob
SELECT MIN(name), MAX(name), GREATEST(MIN(name), 'b') FROM t;
> MIN(name) | MAX(name) | GREATEST(MIN(name), 'b')
> Ann | Cy | b

-- Subqueries, LIMIT and a false condition all reach the rows that change.
UPDATE t SET n = n + 1, id = id + 10 WHERE id IN (SELECT id + 1 FROM t WHERE n = 10);
> 1 rows: 1 updated
DELETE FROM t WHERE FALSE;
> 0 rows
DELETE FROM t WHERE n > 10 ORDER BY n DESC LIMIT 1;
> 1 rows: 1 deleted
UPDATE t SET n = NULL;
> Invalid: Invalid argument error: Column 'n' is declared as non-nullable but contains null values
REPLACE INTO t (id, n) VALUES (1, 11), (7, 70);
> 2 rows: 2 inserted, 1 deleted
SELECT * FROM t ORDER BY id;
> id | name | n
> 1 | NULL | 11
> 3 | Cy | 30
> 7 | NULL | 70
> 12 | bob | 21
INSERT OVERWRITE t SELECT id, name, 0 FROM t WHERE id > 5;
> 2 rows: 2 inserted, 4 deleted
SELECT * FROM t ORDER BY id;
> id | name | n
> 7 | NULL | 0
> 12 | bob | 0

CREATE TABLE keyless (n INT);
DELETE FROM keyless;
> Unsupported: test.keyless does not offer changes to single rows
REPLACE INTO keyless VALUES (1);
> Unsupported: test.keyless does not offer replace
