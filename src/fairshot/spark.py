"""`from fairshot import spark`: fit, recommend and audit on a cluster."""

from fairshot.integrations.spark import SparkPolicy, audit, distribute, fit

__all__ = ["SparkPolicy", "audit", "distribute", "fit"]
