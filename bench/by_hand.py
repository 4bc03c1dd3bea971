"""The columns that a person would make from dates and texts, for whytree's own to be compared with."""

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer

HAND_WORDS = 1000


def with_date_parts(X: pl.DataFrame) -> pl.DataFrame:
    """The table with each date as a number, and its weekday, time, month, day and day of the year as more numbers."""
    columns = []
    for column in X:
        if not column.dtype.is_temporal():
            columns.append(column)
            continue
        times = column.cast(pl.Datetime).dt
        parts = {
            "epoch": times.epoch("s"),
            "weekday": times.weekday(),
            "time": times.hour().cast(int) * 60 + times.minute(),
            "month": times.month(),
            "day": times.day(),
            "day of year": times.ordinal_day(),
        }
        columns += [values.alias(f"{name} of {column.name}") for name, values in parts.items() if values.n_unique() > 1]
    return pl.DataFrame(columns)


def prose_column(X: pl.DataFrame) -> str:
    """The name of the column of text that has the most different values."""
    return max(X.select(pl.col(pl.String)), key=pl.Series.n_unique).name


def with_word_columns(X: pl.DataFrame, learned: np.ndarray) -> pl.DataFrame:
    """The table with its prose replaced by a column for each of the commonest words in the `learned` rows."""
    name = prose_column(X)
    texts = X[name].fill_null("")
    counter = CountVectorizer(binary=True, max_features=HAND_WORDS, dtype=np.int8).fit(texts.filter(learned))
    words = pl.DataFrame(counter.transform(texts).toarray())
    return words.with_columns(column for column in X if column.name != name)
