CREATE TABLE `Orders` (
  `id` bigint NOT NULL,
  `note` varchar(20) DEFAULT 'it''s; fine',
  `total` decimal(15,2) NOT NULL DEFAULT '1.50',
  PRIMARY KEY (`id`) /*T![clustered_index] CLUSTERED */,
  UNIQUE KEY `by_note` (`note`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;
CREATE TABLE IF NOT EXISTS orders (other INT);
SHOW TABLES;
> Tables_in_test
> Orders
SHOW CREATE TABLE orders;
> Table | Create Table
> orders | CREATE TABLE `Orders` (
>   `id` bigint NOT NULL,
>   `note` varchar(20) DEFAULT 'it''s; fine',
>   `total` decimal(15,2) NOT NULL DEFAULT '1.50',
>   PRIMARY KEY (`id`) /*T![clustered_index] CLUSTERED */,
>   UNIQUE KEY `by_note` (`note`)
> ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin
DESCRIBE orders;
> Field | Type | Null | Key | Default | Extra
> id | bigint | NO | PRI | NULL | ''
> note | varchar(20) | YES | '' | it's; fine | ''
> total | decimal(15,2) | NO | '' | 1.50 | ''

-- One unknown name keeps every table.
INSERT INTO orders (id) VALUES (1);
> 1 rows
DROP TABLE orders, nothing;
> NotFound: table test.nothing does not exist
SELECT * FROM orders;
> id | note | total
> 1 | it's; fine | 1.50

-- A new table of the same name starts empty.
DROP TABLE IF EXISTS orders, nothing;
CREATE TABLE orders (id BIGINT PRIMARY KEY);
SELECT * FROM orders;
> id
SHOW CATALOGS;
> Catalog
> tikv
