"""Large analytic queries over a star schema: CTEs, joins, unions, rollups, windows and subqueries."""

import random

CHANNELS = ("shop", "web", "mail")
MEASURES = ("quantity", "price", "cost", "tax", "discount", "shipping", "paid", "profit")
DIMENSIONS = {
    "day": ("year", "quarter", "month", "weekday", "holiday"),
    "item": ("brand", "category", "colour", "size", "maker"),
    "buyer": ("segment", "country", "region", "city", "rating"),
    "offer": ("medium", "purpose", "agency", "season", "budget"),
}
SCHEMA = {
    **{
        f"{channel}_{facts}": {f"{key}_id": "bigint" for key in ("order", *DIMENSIONS)}
        | dict.fromkeys(MEASURES, "double")
        for channel in CHANNELS
        for facts in ("sales", "returns")
    },
    **{
        f"{name}s": {"id": "bigint"} | {f"{name}_{trait}": "string" for trait in traits}
        for name, traits in DIMENSIONS.items()
    },
}


def _channel(draw, channel, keys, totals):
    def trait(dimension):
        return f"{dimension}_{draw.choice(DIMENSIONS[dimension])}"

    def total(name):
        a, b, c = draw.sample(MEASURES, 3)
        formulas = [
            f"sum(s.{a} * s.{b} - coalesce(r.{c}, 0))",
            f"sum(CASE WHEN {trait('day')} = 'x' THEN s.{a} ELSE s.{b} END)",
            f"avg(s.{a}) / nullif(max(r.{b}), 0)",
            f"sum(s.{a})",
        ]
        return f"{draw.choice(formulas)} AS {name}"

    joins = " ".join(f"JOIN {name}s ON {name}s.id = s.{name}_id" for name in DIMENSIONS)
    return f"""{channel} AS (
        SELECT {", ".join([*keys, *map(total, totals)])}
        FROM {channel}_sales s {joins}
        LEFT JOIN {channel}_returns r ON r.order_id = s.order_id AND r.item_id = s.item_id
        WHERE {trait("item")} IN ('a', 'b') AND s.{draw.choice(MEASURES)} BETWEEN 1 AND 100
          AND s.buyer_id IN (SELECT buyer_id FROM {draw.choice(CHANNELS)}_returns WHERE paid > 10)
        GROUP BY {", ".join(keys)})"""


def query(seed):
    draw = random.Random(seed)
    keys = [f"{name}_{draw.choice(DIMENSIONS[name])}" for name in draw.sample(list(DIMENSIONS), 3)]
    totals = [f"total{number}" for number in range(draw.randint(3, 8))]
    channels = draw.sample(CHANNELS, draw.randint(2, 3))
    listed = ", ".join(keys)
    shares = (f"{t} / sum({t}) OVER (PARTITION BY {draw.choice(keys)}) AS {t}_share" for t in totals)
    return f"""WITH {", ".join(_channel(draw, channel, keys, totals) for channel in channels)},
    every AS ({" UNION ALL ".join(f"SELECT * FROM {channel}" for channel in channels)}),
    rolled AS (
        SELECT {listed}, {", ".join(f"sum({t}) AS {t}" for t in totals)} FROM every
        GROUP BY ROLLUP({listed}))
    SELECT {", ".join([listed, *totals, *shares])}, rank() OVER (ORDER BY total0 DESC) AS place
    FROM rolled WHERE total1 > (SELECT avg(total1) FROM every) ORDER BY {listed} LIMIT 100"""
