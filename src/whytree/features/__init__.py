"""What a split may ask of a table: a column, a part of a date, or a word of a text. And their codes for the grower."""
