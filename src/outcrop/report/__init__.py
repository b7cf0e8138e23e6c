"""Results as pages. Each job is summed up as plain data, which the report and the app both render."""
