"""BGV parameters, schedules, cost and noise models, back ends and timing."""
