"""Charts, the static report and the dashboard, all drawn from one summary."""
