-- Reads that other TiKV connectors have got wrong, of tables that TiDB wrote.
CREATE TABLE prefixed (k VARCHAR(20), f BIT(1), u INT UNIQUE, PRIMARY KEY (k(3)) CLUSTERED);
INSERT INTO prefixed VALUES ('abcdef', 0, 1), ('Zyxwvu', 1, 2);
SET access_path = 'index';
SELECT * FROM prefixed WHERE u > 0 ORDER BY u;
> k | f | u
> abcdef | 0 | 1
> Zyxwvu | 1 | 2

CREATE TABLE members (id INT, e ENUM('p', 'q'));
INSERT IGNORE INTO members VALUES (1, 'zzz'), (2, 'q'), (3, NULL);
SELECT e FROM members ORDER BY id;
> e
> ''
> q
> NULL

CREATE TABLE documents (j JSON);
INSERT INTO documents VALUES ('9223372036854775808');
SELECT j FROM documents;
> j
> 9223372036854775808

CREATE TABLE zeros (d DATETIME);
INSERT IGNORE INTO zeros VALUES ('0000-00-00 00:00:00');
SELECT d FROM zeros;
> Invalid: reading test.zeros: column `d`: a zero or invalid date has no Arrow value; the setting zero_dates = 'null' reads it as NULL
SET zero_dates = 'null';
SELECT d FROM zeros;
> d
> NULL
