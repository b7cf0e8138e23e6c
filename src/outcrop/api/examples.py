"""A table to try Outcrop on."""

from datetime import date, timedelta

import numpy as np
import polars as pl

_PRICES = {
    "pen": 1.49,
    "notebook": 4.5,
    "stapler": 12.0,
    "lamp": 39.0,
    "chair": 85.0,
    "desk": 320.0,
    "laptop": 1200.0,
}
_COUNTRIES = {
    "Berlin": "Germany",
    "Hamburg": "Germany",
    "Paris": "France",
    "Lyon": "France",
    "Madrid": "Spain",
    "Rome": "Italy",
    "Warsaw": "Poland",
}


def example() -> pl.DataFrame:
    """3,000 made-up orders. Five of them hold a mistake, each of another kind."""
    rng, count = np.random.default_rng(1), 3_000
    products, cities = rng.choice(list(_PRICES), count).tolist(), rng.choice(list(_COUNTRIES), count).tolist()
    dates = [date(2025, 1, 1) + timedelta(days) for days in np.sort(rng.integers(365, size=count)).tolist()]
    countries = [_COUNTRIES[city] for city in cities]
    quantities = rng.poisson(2.5, count) + 1
    prices = np.round([_PRICES[product] for product in products] * rng.uniform(0.86, 1.14, count), 2)

    prices[products.index("pen", 400)] = 149.0
    totals = np.round(quantities * prices, 2)
    totals[products.index("chair", 1_900)] *= 10
    countries[countries.index("Germany", 30)] = "Germny"
    countries[cities.index("Lyon", 1_200)] = "Spain"
    dates[2_500] = dates[2_500].replace(year=1925)
    return pl.DataFrame(
        {
            "order_id": [f"A-{20_001 + i}" for i in range(count)],
            "date": dates,
            "city": cities,
            "country": countries,
            "product": products,
            "quantity": quantities,
            "unit_price": prices,
            "total": totals.round(2),
        }
    )
