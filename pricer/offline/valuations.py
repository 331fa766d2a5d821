"""Files with one valuation for each buyer."""

from pathlib import Path

import polars as pl

from pricer.errors import InputError
from pricer.offline.markets import Panel


def read_valuations(path: Path) -> dict[str, Panel]:
    """By product. A file with no product column gives one panel, named ""."""
    try:
        frame = pl.read_csv(path, infer_schema=False).rename(lambda name: name.strip().lower())
        product = pl.col("product") if "product" in frame.columns else pl.lit("")
        frame = frame.select(pl.col("valuation").cast(pl.Float64), product=product)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    groups = frame.group_by("product", maintain_order=True)
    return {name: Panel(rows["valuation"].to_numpy()) for (name,), rows in groups}
