-- Names ignore case. Headings are as typed, or under a star as the table has them.
CREATE TABLE `Mixed` (`Id` INT PRIMARY KEY, `Full Name` VARCHAR(9));
INSERT INTO MIXED (`full name`, ID) VALUES ('x', 1);
> 1 rows
SELECT * FROM mixed;
> Id | Full Name
> 1 | x
SELECT ID, id, m.`FULL NAME`, Id + 1 AS Next, 1, 1 FROM `MIXED` M ORDER BY NEXT;
> ID | id | FULL NAME | Next | 1 | 1
> 1 | 1 | x | 2 | 1 | 1
SELECT id, * FROM mixed;
> id | Id | Full Name
> 1 | 1 | x
WITH Doubled (N) AS (SELECT id * 2 FROM mixed) SELECT n FROM doubled;
> n
> 2
SELECT nothing FROM mixed;
> NotFound: No field named nothing.
> Valid fields are mixed.id, mixed."full name".
SELECT * FROM nothing;
> NotFound: table test.nothing does not exist
SELECT * FROM nowhere.test.mixed;
> NotFound: catalog nowhere does not exist
USE nowhere;
> NotFound: database nowhere does not exist
SET nothing = 1;
> NotFound: no setting is named nothing
SELEC 1;
> Invalid: syntax error: Expected: an SQL statement, found: selec at Line: 1, Column: 1
