"""Fit, recommend and audit on a Spark cluster. The driver only ever holds the item side and a sample of users."""

from fairshot.errors import require

for _module in "pyspark", "pandas":
    require(_module, "spark")

from fairshot.integrations.spark.auditing import audit  # noqa: E402
from fairshot.integrations.spark.fitting import fit  # noqa: E402
from fairshot.integrations.spark.policy import SparkPolicy, distribute  # noqa: E402

__all__ = ["SparkPolicy", "audit", "distribute", "fit"]
