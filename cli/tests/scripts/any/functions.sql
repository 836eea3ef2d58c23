CREATE TABLE t (id INT PRIMARY KEY, a INT, b BIGINT UNSIGNED, d DECIMAL(10,2), f DOUBLE, s VARCHAR(20) COLLATE utf8mb4_bin, at DATETIME);
INSERT INTO t VALUES
  (1, 1, 1, 1.50, 1.5, 'a', '2024-01-31 10:20:30'), (2, 2, 7, -2.55, 2.5, 'a ', '2024-02-29 00:00:00'), (3, NULL, NULL, NULL, NULL, NULL, NULL),
  (4, -7, 0, 9.5, -0.5, 'B', '2023-12-31 23:59:59'), (5, 2, 5, 0.05, 1e20, 'héllo', '2024-03-11 12:00:00'), (6, 0, 10, 0, 0, '10', '2000-01-01 00:00:01');
> 6 rows

SELECT CONCAT(at, '|', a > 1, '|', f, '|', d), CONCAT_WS('-', a, NULL, s), LEFT(at, 13), LENGTH(d) FROM t WHERE id = 6;
> CONCAT(at, '|', a > 1, '|', f, '|', d) | CONCAT_WS('-', a, NULL, s) | LEFT(at, 13) | LENGTH(d)
> 2000-01-01 00:00:01|0|0|0.00 | 0-10 | 2000-01-01 00 | 4
SELECT UPPER('ßé'), ASCII('é'), LEFT('hello', -1), RIGHT('héllo', 4), LPAD('a', 4, 'xy'), RPAD('abc', 2, ''), REPEAT('ab', 2), REVERSE('aé');
> UPPER('ßé') | ASCII('é') | LEFT('hello', -1) | RIGHT('héllo', 4) | LPAD('a', 4, 'xy') | RPAD('abc', 2, '') | REPEAT('ab', 2) | REVERSE('aé')
> ßÉ | 195 | '' | éllo | xyxa | ab | abab | éa
SELECT TRIM(TRAILING '.0' FROM '100.0'), TRIM('  a '), LTRIM(' a'), REPLACE('aaa', 'a', 'b'), REPLACE('a', '', 'b'), LOCATE('l', 'héllo'), INSTR('a', 'b');
> TRIM(TRAILING '.0' FROM '100.0') | TRIM('  a ') | LTRIM(' a') | REPLACE('aaa', 'a', 'b') | REPLACE('a', '', 'b') | LOCATE('l', 'héllo') | INSTR('a', 'b')
> 100 | a | a | bbb | a | 3 | 0
SELECT SUBSTRING('hello', -3, 2), SUBSTRING('hello' FROM 2), SUBSTRING('hello', -9), SUBSTRING('hello', 2, -1), MID('hello', 2, 2);
> SUBSTRING('hello', -3, 2) | SUBSTRING('hello' FROM 2) | SUBSTRING('hello', -9) | SUBSTRING('hello', 2, -1) | MID('hello', 2, 2)
> ll | ello | '' | '' | el
SELECT id FROM t WHERE at LIKE '2024-0_-_1%' ORDER BY id;
> id
> 1
> 5

SELECT ROUND(d), ROUND(d, 1), ROUND(d, -1), TRUNCATE(d, 1), CEIL(d), FLOOR(d), ABS(d), SIGN(d), ROUND(f), ROUND(a, -1) FROM t WHERE id IN (2, 4) ORDER BY id;
> ROUND(d) | ROUND(d, 1) | ROUND(d, -1) | TRUNCATE(d, 1) | CEIL(d) | FLOOR(d) | ABS(d) | SIGN(d) | ROUND(f) | ROUND(a, -1)
> -3 | -2.6 | 0 | -2.5 | -2 | -3 | 2.55 | -1 | 2 | 0
> 10 | 9.5 | 10 | 9.5 | 10 | 9 | 9.50 | 1 | -0 | -10
SELECT CEIL(0.5), FLOOR(9007199254740993), ROUND(1.5, 3), LN(0), SQRT(-1), LOG(2, 8), POW(2, 10), MOD(7, -4);
> CEIL(0.5) | FLOOR(9007199254740993) | ROUND(1.5, 3) | LN(0) | SQRT(-1) | LOG(2, 8) | POW(2, 10) | MOD(7, -4)
> 1 | 9007199254740993 | 1.500 | NULL | NULL | 3 | 1024 | 3
SELECT ROUND(AVG(d), 2), ROUND(STDDEV(a), 6), ROUND(VARIANCE(a), 6), ROUND(STDDEV_SAMP(a), 6) FROM t;
> ROUND(AVG(d), 2) | ROUND(STDDEV(a), 6) | ROUND(VARIANCE(a), 6) | ROUND(STDDEV_SAMP(a), 6)
> 1.70 | 3.382307 | 11.44 | 3.781534
SELECT EXP(1000);
> Invalid: exp: the result is out of range

SELECT DATE_FORMAT(at, '%Y-%m-%d %H:%i:%s %W %M %D %b %j %r %% %q'), DATE(at), QUARTER(at), DAYOFWEEK(at), EXTRACT(MICROSECOND FROM at) FROM t WHERE id IN (1, 5) ORDER BY id;
> DATE_FORMAT(at, '%Y-%m-%d %H:%i:%s %W %M %D %b %j %r %% %q') | DATE(at) | QUARTER(at) | DAYOFWEEK(at) | EXTRACT(MICROSECOND FROM at)
> 2024-01-31 10:20:30 Wednesday January 31st Jan 031 10:20:30 AM % q | 2024-01-31 | 1 | 4 | 0
> 2024-03-11 12:00:00 Monday March 11th Mar 071 12:00:00 PM % q | 2024-03-11 | 1 | 2 | 0
SELECT DATEDIFF('2024-03-01', at), DATE_ADD(at, INTERVAL 1 MONTH), '2024-01-31' + INTERVAL 1 DAY FROM t WHERE id = 1;
> DATEDIFF('2024-03-01', at) | DATE_ADD(at, INTERVAL 1 MONTH) | '2024-01-31' + INTERVAL 1 DAY
> 30 | 2024-02-29 10:20:30 | 2024-02-01
SELECT COUNT(*) FROM t WHERE at < NOW() AND DATE(at) < CURDATE();
> COUNT(*)
> 5

-- A result that may be any of several values has a type that holds them all.
SELECT COALESCE(f * 1e-18, 0.0), COALESCE(NULL, a, 'none'), IFNULL(at, 'n/a'), LEAST(f, 2.5), GREATEST(a, d, b) FROM t WHERE id IN (1, 3) ORDER BY id;
> COALESCE(f * 1e-18, 0.0) | COALESCE(NULL, a, 'none') | IFNULL(at, 'n/a') | LEAST(f, 2.5) | GREATEST(a, d, b)
> 1.5000000000000001e-18 | 1 | 2024-01-31 10:20:30 | 1.5 | 1.50
> 0 | none | n/a | NULL | NULL
SELECT 1e-20 AS x UNION ALL SELECT 0.5 ORDER BY x;
> x
> 1e-20
> 0.5
SELECT CAST('abcdef' AS CHAR(3)), CAST('1.9' AS SIGNED), CAST('2024-01-01 10:00:00.6' AS DATETIME), CONCAT(CAST('2024-01-01 10:00:00.6' AS DATETIME(3))), CAST('2024-01-01 23:59:59.6' AS DATE);
> CAST('abcdef' AS CHAR(3)) | CAST('1.9' AS SIGNED) | CAST('2024-01-01 10:00:00.6' AS DATETIME) | CONCAT(CAST('2024-01-01 10:00:00.6' AS DATETIME(3))) | CAST('2024-01-01 23:59:59.6' AS DATE)
> abc | 1 | 2024-01-01 10:00:01 | 2024-01-01 10:00:00.600 | 2024-01-02

-- Any other function is refused, though DataFusion may have one of its name.
SELECT REGEXP_REPLACE(s, 'a', 'b') FROM t;
> Unsupported: function regexp_replace is not supported
SELECT EXTRACT(WEEK FROM at) FROM t;
> Unsupported: function week is not supported
SELECT DATE_FORMAT(at, '%u') FROM t;
> Unsupported: DATE_FORMAT with weeks, or with a format that is not a constant, is not supported
SELECT BIT_OR(a) FROM t;
> Unsupported: function bit_or is not supported
SELECT at + INTERVAL 1.5 DAY FROM t;
> Unsupported: an INTERVAL that is not a whole constant is not supported
