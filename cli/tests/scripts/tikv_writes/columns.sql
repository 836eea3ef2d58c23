CREATE TABLE t (
  id INT AUTO_INCREMENT PRIMARY KEY, flag TINYINT, must INT NOT NULL, d INT DEFAULT 4,
  twice INT AS (d * 2) VIRTUAL, label VARCHAR(9) AS (CONCAT('#', d)) STORED,
  changed DATETIME DEFAULT '2000-01-01' ON UPDATE CURRENT_TIMESTAMP, KEY (twice), UNIQUE KEY (label));
INSERT INTO t (flag, must) VALUES (TRUE, 1);
> 1 rows
INSERT INTO t VALUES (NULL, FALSE, 1, 5, DEFAULT, DEFAULT, DEFAULT), (10, 0, 1, 6, DEFAULT, DEFAULT, DEFAULT), (0, 0, 1, NULL, DEFAULT, DEFAULT, DEFAULT);
> 3 rows
INSERT INTO t (must) VALUES (1);
> Duplicate: Duplicate entry '#4' for key 't.label'
INSERT INTO t (flag) VALUES (1);
> Invalid: column must of test.t has no default, and was not given
INSERT INTO t (must, twice) VALUES (1, 2);
> Invalid: column twice of test.t: it is generated, and cannot be given a value
INSERT INTO t (must, d, flag) VALUES (1, 7, 128);
> Invalid: column flag of test.t: value '128' does not fit Int8
UPDATE t SET must = NULL;
> Invalid: column must of test.t: cannot be NULL
UPDATE t SET label = 'x';
> Invalid: column label of test.t: it is generated, and cannot be given a value

-- ON UPDATE stamps only a row that changes.
UPDATE t SET d = IF(id = 2, 50, d);
> 4 rows: 1 updated, 3 unchanged
SELECT id, flag, d, twice, label, changed > '2020-01-01' AS stamped FROM t ORDER BY id;
> id | flag | d | twice | label | stamped
> 1 | 1 | 4 | 8 | #4 | 0
> 2 | 0 | 50 | 100 | #50 | 1
> 10 | 0 | 6 | 12 | #6 | 0
> 11 | 0 | NULL | NULL | NULL | 0

CREATE TABLE kinds (
  e ENUM('2', 'b'), s SET('x', 'y'), b BIT(4), y YEAR, at TIMESTAMP(1) NULL, span TIME, j JSON,
  KEY (e, s), UNIQUE KEY (b, y), KEY (at), KEY (span));
SET time_zone = '+02:00';
INSERT INTO kinds VALUES (2, 3, 5, 0, '2024-01-01 02:00:00.26', '-1 02:03:04', '{"b": 1.0, "a": [1]}'), ('2', 'y,x', b'11', '0', NULL, 10203, 'null');
> 2 rows
SET time_zone = 'UTC';
SELECT * FROM kinds ORDER BY b;
> e | s | b | y | at | span | j
> 2 | x,y | 3 | 2000 | NULL | 01:02:03 | null
> b | x,y | 5 | 0000 | 2024-01-01 00:00:00.3 | -26:03:04 | {"a": [1], "b": 1}
UPDATE kinds SET e = 'b', s = '' WHERE y = 2000;
> 1 rows: 1 updated
UPDATE kinds SET e = 'c';
> Invalid: column e of test.kinds: value 'c' does not fit enum('2','b')
INSERT INTO kinds (j) VALUES ('{');
> Invalid: column j of test.kinds: '{' is not JSON: EOF while parsing an object at line 1 column 1
INSERT INTO kinds (b, y) VALUES (5, 0) ON DUPLICATE KEY UPDATE at = '2025-05-05 05:05:05', e = 1, j = VALUES(j);
> 1 rows: 1 updated
SELECT * FROM kinds ORDER BY b;
> e | s | b | y | at | span | j
> b | '' | 3 | 2000 | NULL | 01:02:03 | null
> 2 | x,y | 5 | 0000 | 2025-05-05 05:05:05.0 | -26:03:04 | NULL

CREATE TABLE random (id BIGINT AUTO_RANDOM(3) PRIMARY KEY, n INT);
INSERT INTO random (n) VALUES (1), (2);
> 2 rows
INSERT INTO random VALUES (77, 3);
> Invalid: column id of test.random: new AUTO_RANDOM ids cannot be given, unless allow_auto_random_explicit_insert is on
UPDATE random SET n = n + 1;
> 2 rows: 2 updated
SELECT id & 255, n FROM random ORDER BY n;
> id & 255 | n
> 1 | 2
> 2 | 3

-- Each DEFAULT is computed by itself.
CREATE TABLE named (k VARCHAR(36) DEFAULT (UUID()) PRIMARY KEY, n INT);
REPLACE INTO named VALUES (DEFAULT, 1), (DEFAULT, 2), ('x', 3);
> 3 rows

CREATE TABLE ranked (id INT PRIMARY KEY, d DECIMAL(40, 1), span TIME, f DOUBLE, j JSON);
INSERT INTO ranked KEEP GREATEST d VALUES (1, -300, 0, 0, '1'), (1, 256, 0, 0, '2'), (1, 3, 0, 0, '3');
> 3 rows: 1 inserted, 2 skipped
INSERT INTO ranked KEEP GREATEST span VALUES (2, 0, '-9:00', 0, '1'), (2, 0, '1:00', 0, '2');
> 2 rows: 1 inserted, 1 skipped
INSERT INTO ranked KEEP GREATEST f VALUES (3, 0, 0, -2, '1'), (3, 0, 0, -1, '2'), (3, 0, 0, -1, '2');
> 3 rows: 1 inserted, 2 skipped
INSERT INTO ranked KEEP GREATEST f VALUES (4, 0, 0, 1, '1'), (4, 0, 0, 1, '2');
> Duplicate: two rows tie in f: Duplicate entry '4' for key 'ranked.PRIMARY'
INSERT INTO ranked KEEP GREATEST j VALUES (5, 0, 0, 0, '3'), (5, 0, 0, 0, '256');
> Unsupported: column j is json, which has no greatest value
SELECT id, j FROM ranked ORDER BY id;
> id | j
> 1 | 2
> 2 | 2
> 3 | 2
