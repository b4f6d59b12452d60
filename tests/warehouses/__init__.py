"""Seeded warehouses of real job files, and the proof that no answer about them is a false all-clear.

    warehouse = generator.generate(seed)          # its files, jobs and datasets; no Spark is needed
    with runner.spark_in(folder) as spark:
        run = runner.Runner(spark, folder, warehouse)
        run.all_days()                            # tracked, into `run.store`
        mutation = mutations.mutate(warehouse, random.Random(seed))
        run.edited(mutation)                      # which jobs really fail, and which outputs change

The generator knows the columns of each frame, so that its code runs. It knows no lineage.
"""
