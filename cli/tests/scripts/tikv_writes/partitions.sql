CREATE TABLE ranged (day DATE, n INT, KEY (n)) PARTITION BY RANGE (YEAR(day))
  (PARTITION old VALUES LESS THAN (2020), PARTITION new VALUES LESS THAN (2030));
INSERT INTO ranged VALUES ('2019-12-31', 1), ('2020-01-01', 2), (NULL, 3);
> 3 rows
INSERT INTO ranged VALUES ('2030-01-01', 4);
> Invalid: test.ranged has no partition for day = 2030-01-01
UPDATE ranged SET day = day + INTERVAL 1 DAY;
> 3 rows: 2 updated, 1 unchanged
SELECT * FROM ranged WHERE day >= '2020-01-01' ORDER BY n;
> day | n
> 2020-01-01 | 1
> 2020-01-02 | 2

CREATE TABLE listed (city VARCHAR(9) COLLATE utf8mb4_general_ci, n INT, PRIMARY KEY (city, n)) PARTITION BY LIST COLUMNS (city)
  (PARTITION north VALUES IN ('Oslo'), PARTITION south VALUES IN ('Lima', 'Quito'));
INSERT INTO listed VALUES ('OSLO', 1), ('lima', 2);
> 2 rows
INSERT INTO listed VALUES ('oslo', 1) ON DUPLICATE KEY UPDATE city = 'Quito';
> 1 rows: 1 updated
INSERT OVERWRITE listed WHERE city = 'LIMA' VALUES ('Lima', 3);
> 1 rows: 1 inserted, 1 deleted
SELECT * FROM listed ORDER BY n;
> city | n
> Quito | 1
> Lima | 3

CREATE TABLE keyed (s VARCHAR(9) COLLATE utf8mb4_general_ci, d DECIMAL(5, 2), at DATETIME(1), n INT, UNIQUE KEY (s, d, at, n))
  PARTITION BY KEY (s, d, at, n) PARTITIONS 7;
INSERT INTO keyed VALUES ('a', 1.5, '2020-01-01 00:00:00.5', -1), ('B ', 0, '1999-09-09', 2), (NULL, NULL, NULL, NULL);
> 3 rows
INSERT INTO keyed VALUES ('b', 0.00, '1999-09-09', 2);
> Duplicate: Duplicate entry 'b-0.00-1999-09-09 00:00:00.0-2' for key 'keyed.s'
DELETE FROM keyed WHERE n IS NULL;
> 1 rows: 1 deleted
CHECK TABLE keyed;
> Table | Part | Entries | Status
> test.keyed | rows | 2 | OK
> test.keyed | index s | 2 | OK

CREATE TABLE timed (at TIMESTAMP(3) NOT NULL PRIMARY KEY) PARTITION BY RANGE (FLOOR(UNIX_TIMESTAMP(at)))
  (PARTITION early VALUES LESS THAN (1000000000), PARTITION late VALUES LESS THAN (1000000001));
INSERT INTO timed VALUES ('2001-09-09 01:46:39.999'), ('2001-09-09 01:46:40.999');
> 2 rows
SELECT * FROM timed WHERE at > '2001-09-09 01:46:39.5' ORDER BY at;
> at
> 2001-09-09 01:46:39.999
> 2001-09-09 01:46:40.999
