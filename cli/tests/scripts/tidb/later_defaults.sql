-- A default is kept as it was typed, and rows older than its column read it as TiDB does.
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
ALTER TABLE t ADD a YEAR DEFAULT 99, ADD b YEAR DEFAULT '05', ADD c YEAR DEFAULT 0, ADD d YEAR NOT NULL,
  ADD e YEAR DEFAULT 1999.4, ADD f DECIMAL(9,1) DEFAULT '1e2', ADD g TIME DEFAULT 100, ADD h SET('a', 'b') DEFAULT 3;
SELECT * FROM t WHERE a = 1999;
> id | a | b | c | d | e | f | g | h
> 1 | 1999 | 2005 | 2000 | 0000 | 1999 | 100.0 | 00:01:00 | a,b
