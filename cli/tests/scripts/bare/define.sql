CREATE DATABASE /*!32312 IF NOT EXISTS*/ folded /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */;
CREATE TABLE folded.t (id INT PRIMARY KEY, s VARCHAR(8), n INT CHECK (n < 100));
INSERT INTO folded.t VALUES (1, 'a', 1), (2, 'A', 2);
> 2 rows
UPDATE folded.t SET n = n * 50;
> Invalid: CHECK constraint t_chk_1 of folded.t, `n` < 100, is violated by a row with n = 100
RENAME TABLE folded.t TO t;
DROP DATABASE folded;

-- An index that cannot be built leaves the table as it was.
CREATE UNIQUE INDEX by_s ON t (s);
> Duplicate: Duplicate entry 'A' for key 't.by_s'
ALTER TABLE t ADD later INT NOT NULL DEFAULT 7 AFTER id, ADD twice INT AS (n * 2), ADD INDEX by_n (n);
CREATE INDEX IF NOT EXISTS by_n ON t (n);
CREATE INDEX by_twice ON t (twice);
ALTER TABLE t RENAME COLUMN n TO old, RENAME COLUMN later TO n;
> Invalid: column `twice`: column `n` of `n` * 2 does not exist
ALTER TABLE t ADD never INT AS (NULLIF(n, n)) NOT NULL;
> Unsupported: adding a virtual column that is NOT NULL is not supported
ALTER TABLE t MODIFY n BIGINT;
> Unsupported: MODIFY COLUMN is not supported
SELECT * FROM t ORDER BY id;
> id | later | s | n | twice
> 1 | 7 | a | 1 | 2
> 2 | 7 | A | 2 | 4
CHECK TABLE t;
> Table | Part | Entries | Status
> test.t | rows | 2 | OK
> test.t | index by_n | 2 | OK
> test.t | index by_twice | 2 | OK
SHOW CREATE TABLE t;
> Table | Create Table
> t | CREATE TABLE `t` (
>   `id` int NOT NULL,
>   `later` int NOT NULL DEFAULT '7',
>   `s` varchar(8) COLLATE utf8mb4_general_ci DEFAULT NULL,
>   `n` int DEFAULT NULL,
>   `twice` int GENERATED ALWAYS AS (`n` * 2) VIRTUAL,
>   PRIMARY KEY (`id`) /*T![clustered_index] CLUSTERED */,
>   KEY `by_n` (`n`),
>   KEY `by_twice` (`twice`),
>   CONSTRAINT `t_chk_1` CHECK ((`n` < 100))
> ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci

CREATE TABLE copy AS SELECT t.*, n > 1 AS flag, CONCAT(s, '!') AS loud, n / 3 AS third FROM t;
> 2 rows
SHOW CREATE TABLE copy;
> Table | Create Table
> copy | CREATE TABLE `copy` (
>   `id` int NOT NULL,
>   `later` int NOT NULL,
>   `s` varchar(8) COLLATE utf8mb4_general_ci DEFAULT NULL,
>   `n` int DEFAULT NULL,
>   `twice` int DEFAULT NULL,
>   `flag` tinyint(1) DEFAULT NULL,
>   `loud` longtext COLLATE utf8mb4_general_ci DEFAULT NULL,
>   `third` decimal(14,4) DEFAULT NULL
> ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin
CREATE TABLE twin LIKE t;
> Unsupported: CREATE TABLE … LIKE is not supported
CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id));
> Unsupported: a foreign key is not supported
SHOW TABLES;
> Tables_in_test
> copy
> t
