"""Training: the settings, the one loop, and the tasks that it runs."""
