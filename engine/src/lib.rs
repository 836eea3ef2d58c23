//! Hosts any connector in DataFusion, with MySQL's meanings.
