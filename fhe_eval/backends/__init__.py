"""The libraries that run a schedule, each behind `interface.Backend`."""
