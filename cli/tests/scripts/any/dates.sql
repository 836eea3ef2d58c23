CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME);
INSERT INTO t VALUES (1, '1000-01-01', '1000-01-01 00:00:00'), (2, '2021-03-15', '2021-03-15 08:30:00'), (3, 99991231, NULL);
> 3 rows
SELECT * FROM t ORDER BY id;
> id | day | at
> 1 | 1000-01-01 | 1000-01-01 00:00:00
> 2 | 2021-03-15 | 2021-03-15 08:30:00
> 3 | 9999-12-31 | NULL

-- A date beside a time is its midnight.
SELECT id FROM t WHERE day < '2021-03-15 00:00:01' ORDER BY id;
> id
> 1
> 2
SELECT id FROM t WHERE day = '2021-03-15 00:00:01';
> id
SELECT id FROM t WHERE day = at;
> id
> 1
SELECT id FROM t WHERE day >= DATE '2021-04-15' - INTERVAL 1 MONTH ORDER BY id;
> id
> 2
> 3
SELECT YEAR(day), MONTH(at), day + INTERVAL 1 DAY, day + INTERVAL 1 HOUR FROM t WHERE id = 2;
> YEAR(day) | MONTH(at) | day + INTERVAL 1 DAY | day + INTERVAL 1 HOUR
> 2021 | 3 | 2021-03-16 | 2021-03-15 01:00:00
SELECT INTERVAL 1 HOUR + day, day + INTERVAL 1 DAY, day - INTERVAL -1 MONTH FROM t WHERE id > 1 ORDER BY id;
> INTERVAL 1 HOUR + day | day + INTERVAL 1 DAY | day - INTERVAL -1 MONTH
> 2021-03-15 01:00:00 | 2021-03-16 | 2021-04-15
> 9999-12-31 01:00:00 | NULL | NULL
SELECT day + INTERVAL -1.5 MONTH FROM t;
> Unsupported: an INTERVAL that is not a whole constant is not supported
SELECT id FROM t WHERE day = '2021-02-30';
> Invalid: value '2021-02-30' does not fit a time (year-month-day hour:minute:second)
