"""The local app. Its server needs the `app` extra, so nothing is imported here."""
