"""Methods made for rows that may not be real. With no probability, every row is certain."""
