"""The search over designs."""
