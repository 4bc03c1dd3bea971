"""Write the made-up tables that the manual uses. No row describes a real person or business.

Run `python examples/make_tables.py`. The seeds are fixed, so it writes the same files each time.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

FOLDER = Path(__file__).parent


def happens(log_odds: NDArray[np.float64], random: np.random.Generator) -> NDArray[np.bool_]:
    """Draw, for each row, whether an event with these log odds takes place."""
    chances = 1 / (1 + np.exp(-log_odds))
    return np.less(random.random(len(chances)), chances)


def customers(n_rows: int, random: np.random.Generator) -> pl.DataFrame:
    """A phone company's customers. Those on a monthly contract leave most, above all if they are new or unhappy."""
    contract = random.choice(["monthly", "one year", "two years"], n_rows, p=[0.5, 0.3, 0.2])
    months = np.ceil(random.gamma(1.6, 16, n_rows)).astype(int)
    bill = (20 + random.gamma(4, 11, n_rows)).round(2)
    complaints = random.poisson(0.9, n_rows)
    payment = random.choice(["card", "direct debit", "invoice"], n_rows)
    rating = np.clip(random.normal(4.2 - 0.4 * complaints, 0.9).round(), 1, 5)
    gave_no_rating = random.random(n_rows) < 0.25

    log_odds = -4.6 + 1.7 * (complaints >= 2) + 0.3 * (payment == "invoice") + 0.25 * (4 - rating)
    log_odds += (contract == "monthly") * (1.5 + 2.1 * (months <= 12) + 1.1 * (bill > 80))
    return pl.DataFrame(
        {
            "customer_id": [f"C{number}" for number in 10_000 + random.permutation(n_rows)],
            "contract": contract,
            "months": months,
            "bill": bill,
            "complaints": complaints,
            "payment": payment,
            "rating": pl.Series(np.where(gave_no_rating, np.nan, rating), nan_to_null=True).cast(int),
            "left": np.where(happens(log_odds, random), "yes", "no"),
        }
    )


def rentals(first_day: date, last_day: date, random: np.random.Generator) -> pl.DataFrame:
    """The bicycles that a shop rents out each day. Weekends and warmth bring riders, and rain keeps them away."""
    days = pl.date_range(first_day, last_day, eager=True)
    season = -np.cos(2 * np.pi * (days.dt.ordinal_day().to_numpy() - 20) / 365)  # -1 in January and 1 in July
    temperature = random.normal(13 + 9 * season, 3).round().astype(int)
    is_wet = random.random(len(days)) < 0.25
    is_weekend = days.dt.weekday().to_numpy() >= 6

    expected = (70 + 5 * np.clip(temperature, 0, 24)) * np.where(is_weekend, 1.7, 1) * np.where(is_wet, 0.55, 1)
    return pl.DataFrame(
        {
            "date": days,
            "temperature": temperature,
            "weather": np.where(is_wet, "rain", "dry"),
            "rentals": random.poisson(expected * random.lognormal(0, 0.08, len(days))),
        }
    )


def loans(n_rows: int, random: np.random.Generator) -> pl.DataFrame:
    """Loans, which go bad with heavy debt, late payments and a new job. Age and sex have no effect of their own."""
    age = random.integers(21, 70, n_rows)
    years_in_job = np.minimum(random.geometric(0.16, n_rows) - 1, age - 18)
    income = random.lognormal(10.6, 0.35, n_rows).round(-2).astype(int)
    debt_percent = (100 * random.beta(2.5, 6, n_rows)).round().astype(int)
    late_payments = random.poisson(0.5, n_rows)
    home = random.choice(["mortgage", "owned", "rented"], n_rows, p=[0.4, 0.2, 0.4])

    log_odds = -4.3 + 0.11 * np.maximum(debt_percent - 28, 0) + 1.1 * late_payments + 1.1 * (years_in_job < 2)
    log_odds += 0.3 * (home == "rented") - 0.8 * np.log(income / 40_000)
    return pl.DataFrame(
        {
            "age": age,
            "sex": random.choice(["female", "male"], n_rows),
            "income": income,
            "debt_percent": debt_percent,
            "late_payments": late_payments,
            "years_in_job": years_in_job,
            "home": home,
            "outcome": np.where(happens(log_odds, random), "bad", "good"),
        }
    )


def write(table: pl.DataFrame, n_new: int, past_name: str, new_name: str) -> None:
    """Write the last `n_new` rows without their answers, which are the last column, and the other rows with them."""
    table.head(-n_new).write_csv(FOLDER / past_name)
    table.tail(n_new).drop(table.columns[-1]).write_csv(FOLDER / new_name)


def main() -> None:
    write(customers(3500, np.random.default_rng(1)), 500, "customers.csv", "current_customers.csv")
    write(rentals(date(2022, 6, 6), date(2025, 6, 8), np.random.default_rng(2)), 7, "rentals.csv", "next_week.csv")
    write(loans(3800, np.random.default_rng(3)), 300, "loans.csv", "applicants.csv")


if __name__ == "__main__":
    main()
