"""Made-up input files: each day's orders as nested JSON, customers and products as CSV."""

import json
import random
from pathlib import Path


def write(folder: Path, day: str) -> None:
    pick = random.Random(day)
    orders = [
        {
            "order_id": number,
            "customer_id": pick.randint(1, 20),
            "placed_at": f"{day}T{pick.randint(0, 23):02}:00:00",
            "status": pick.choice(["paid", "paid", "paid", "cancelled"]),
            "shipping": {
                "country": pick.choice(["DE", "FR", "US"]),
                "zip": f"{pick.randint(1, 99999):05}",
            },
            "items": [
                {
                    "sku": f"p{pick.randint(1, 8)}",
                    "quantity": pick.randint(1, 4),
                    "price": pick.randint(20, 90),
                    "gift": False,
                }
                for _ in range(pick.randint(1, 3))
            ],
            "coupon": pick.choice([None, "SPRING"]),
        }
        for number in range(200)
    ]
    customers = [
        f"{n},customer{n}@example.com,{pick.choice(['retail', 'business'])},555-01{n:02}"
        for n in range(1, 21)
    ]
    products = [
        f"p{n},{pick.choice(['garden', 'kitchen', 'toys'])},{pick.randint(5, 19)}" for n in range(1, 9)
    ]
    (folder / day).mkdir(parents=True, exist_ok=True)
    (folder / day / "orders.json").write_text("\n".join(map(json.dumps, orders)))
    (folder / "customers.csv").write_text("\n".join(["customer_id,email,segment,phone", *customers]))
    (folder / "products.csv").write_text("\n".join(["sku,category,unit_cost", *products]))
