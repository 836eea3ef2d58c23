-- What a column's value becomes in another column.
CREATE TABLE given (at DATETIME(3), span TIME(1), e ENUM('b', 'a'), j JSON, g VARCHAR(3) CHARSET gbk, f FLOAT, n INT, b BIT(8));
INSERT INTO given VALUES ('2020-02-29 23:59:59.5', '01:02:03.4', 'a', '2', '中', 1.1, 1, 65);
> 1 rows
CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(30), bytes VARBINARY(9), day DATE, b BIT(8), n INT, f DOUBLE, d DECIMAL(9, 8), j JSON);
INSERT INTO t SELECT 1, at, g, at, e, e, n / 3, n / 3, f FROM given;
> 1 rows
INSERT INTO t SELECT 2, span, NULL, NULL, j, j, n / 3, n / 3, TRUE FROM given ORDER BY at LIMIT 1;
> 1 rows
INSERT INTO t (id, s, bytes, n) VALUES (3, 1e15, b'11', 0xff);
> 1 rows
INSERT INTO t (id) SELECT 3 ON DUPLICATE KEY UPDATE f = n / 7, d = n / 70;
> 1 rows: 1 updated
SELECT * FROM t ORDER BY id;
> id | s | bytes | day | b | n | f | d | j
> 1 | 2020-02-29 23:59:59.500 | 0xD6D0 | 2020-02-29 | 2 | 2 | 0.3333 | 0.33333333 | 1.100000023841858
> 2 | 01:02:03.4 | NULL | NULL | 2 | 2 | 0.3333 | 0.33333333 | 1
> 3 | 1000000000000000 | 0x03 | NULL | NULL | 255 | 36.4286 | 3.64285714 | NULL
UPDATE t SET d = id / 7, s = id / 7, bytes = b'1000001' ORDER BY n DESC LIMIT 1;
> 1 rows: 1 updated
SELECT d, s, bytes FROM t WHERE id = 3;
> d | s | bytes
> 0.42857143 | 0.4286 | 0x41
UPDATE given SET span = '2020-1-2';
> Invalid: column span of test.given: value '2020-1-2' does not fit a duration (hours:minutes:seconds)
UPDATE t SET s = b;
> Unsupported: not supported: a BIT as text, which in TiDB is its bytes; add 0 for its number
UPDATE IGNORE t SET n = 0;
> Unsupported: this statement is not supported: UPDATE IGNORE …
