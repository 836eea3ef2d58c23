CREATE TABLE a (id INT PRIMARY KEY);
CREATE TABLE b (id INT PRIMARY KEY);

-- Writes to several tables commit together, or not at all.
BEGIN;
INSERT INTO a VALUES (1), (2);
> 2 rows
INSERT INTO b VALUES (1);
> 1 rows
ROLLBACK;
SELECT (SELECT COUNT(*) FROM a) AS in_a, (SELECT COUNT(*) FROM b) AS in_b;
> in_a | in_b
> 0 | 0

BEGIN;
INSERT INTO a VALUES (1), (2);
> 2 rows
INSERT INTO b VALUES (1);
> 1 rows
SELECT * FROM a;
> Unsupported: table test.a was written in this transaction, and cannot be used again before COMMIT
DROP TABLE a;
> Unsupported: CREATE, ALTER, RENAME, TRUNCATE or DROP is not possible between BEGIN and COMMIT
COMMIT;
SELECT (SELECT COUNT(*) FROM a) AS in_a, (SELECT COUNT(*) FROM b) AS in_b;
> in_a | in_b
> 2 | 1

-- A write that fails takes the others with it, and later ones do not commit by themselves.
BEGIN;
INSERT INTO a VALUES (3);
> 1 rows
INSERT INTO b SELECT NULL;
> Invalid: column id of test.b: cannot be NULL
INSERT INTO b VALUES (4);
> Invalid: a write failed and the transaction was rolled back; end it with ROLLBACK
COMMIT;
> Invalid: nothing was committed, because a write in the transaction failed
SELECT (SELECT COUNT(*) FROM a) AS in_a, (SELECT COUNT(*) FROM b) AS in_b;
> in_a | in_b
> 2 | 1

-- A statement does not see its own rows.
INSERT INTO a SELECT id + 10 FROM a;
> 2 rows
INSERT INTO a SELECT id FROM b WHERE id > 100;
> 0 rows
SELECT * FROM a ORDER BY id;
> id
> 1
> 2
> 11
> 12
