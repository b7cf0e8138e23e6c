"""Reading and writing: tables, results and model files."""
