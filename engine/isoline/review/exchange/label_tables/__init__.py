"""Labels in a spreadsheet or a DataFrame: its columns, its times, and the recordings that it names."""
