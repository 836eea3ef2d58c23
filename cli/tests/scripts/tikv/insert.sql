CREATE TABLE t (id INT PRIMARY KEY, u VARCHAR(3), n MEDIUMINT NOT NULL DEFAULT 7, at DATETIME(2), UNIQUE KEY by_u (u), KEY (n));
INSERT INTO t (id, u) VALUES (1, 'a'), (2, NULL), (3, NULL);
> 3 rows
INSERT INTO t VALUES (4, 'b', DEFAULT, '2024-12-31 23:59:59.996'), (2 + 3, CONCAT('c', 'd'), TRUE, NULL);
> 2 rows

-- Each of these names what is wrong, and writes nothing.
INSERT INTO t (id) VALUES (6), (1);
> Duplicate: Duplicate entry '1' for key 't.PRIMARY'
INSERT INTO t (id) VALUES (6), (6);
> Duplicate: Duplicate entry '6' for key 't.PRIMARY'
INSERT INTO t (id, u) VALUES (6, 'a');
> Duplicate: Duplicate entry 'a' for key 't.by_u'
INSERT INTO t (id, u) VALUES (6, 'z'), (7, 'z ');
> Duplicate: Duplicate entry 'z ' for key 't.by_u'
INSERT INTO t (id, u) VALUES (6, 'long');
> Invalid: column u of test.t: value 'long' does not fit varchar(3)
INSERT INTO t (id, n) VALUES (6, 8388608);
> Invalid: column n of test.t: value '8388608' does not fit mediumint
INSERT INTO t (id, n) VALUES (6, NULL);
> Invalid: column n of test.t: cannot be NULL
INSERT INTO t (id) VALUES (2147483648);
> Invalid: column id of test.t: value '2147483648' does not fit Int32
INSERT INTO t (id) VALUES ('6x');
> Invalid: column id of test.t: value '6x' does not fit Int32
INSERT INTO t (id, at) VALUES (6, '2023-02-29');
> Invalid: column at of test.t: value '2023-02-29' does not fit a time (year-month-day hour:minute:second)
INSERT INTO t (u) VALUES ('q');
> Invalid: column id of test.t has no default, and was not given
INSERT INTO t (id, nothing) VALUES (6, 1);
> NotFound: test.t: no column is named nothing; there are: id, u, n, at
INSERT INTO t (id, ID) VALUES (6, 7);
> Invalid: column id is given twice
INSERT INTO t VALUES (6);
> Invalid: row 1 has 1 values for 4 columns of test.t
INSERT INTO t SELECT 6;
> Invalid: the query has 1 values for 4 columns of test.t
SELECT * FROM t ORDER BY id;
> id | u | n | at
> 1 | a | 7 | NULL
> 2 | NULL | 7 | NULL
> 3 | NULL | 7 | NULL
> 4 | b | 7 | 2025-01-01 00:00:00.00
> 5 | cd | 1 | NULL
SELECT MAX(at) FROM t;
> MAX(at)
> 2025-01-01 00:00:00.00

CREATE TABLE pair (a INT NOT NULL, b VARCHAR(5) NOT NULL, c CHAR(3), PRIMARY KEY (a, b));
INSERT INTO pair VALUES (1, 'x', 'c  '), (1, 'y', NULL);
> 2 rows
INSERT INTO pair VALUES (1, 'x', NULL);
> Duplicate: Duplicate entry '1-x' for key 'pair.PRIMARY'
SELECT * FROM pair WHERE a = 1 ORDER BY b;
> a | b | c
> 1 | x | c
> 1 | y | NULL

-- With no key, equal rows are all kept.
CREATE TABLE keyless (n INT, KEY (n));
INSERT INTO keyless VALUES (1), (1);
> 2 rows
INSERT INTO keyless SELECT * FROM keyless;
> 2 rows
INSERT INTO keyless VALUES ();
> 1 rows
SELECT n, COUNT(*) FROM keyless GROUP BY n ORDER BY n;
> n | COUNT(*)
> NULL | 1
> 1 | 4

CREATE TABLE counted (id INT AUTO_INCREMENT PRIMARY KEY, made DATETIME DEFAULT CURRENT_TIMESTAMP);
INSERT INTO counted VALUES (NULL, DEFAULT), (0, DEFAULT);
> 2 rows
INSERT INTO counted () VALUES ();
> 1 rows
SELECT id, made > '2025-01-01' AS is_recent FROM counted ORDER BY id;
> id | is_recent
> 1 | 1
> 2 | 1
> 3 | 1
