"""The version of the package, which every program reports."""

RELEASE = "0.2.0"
