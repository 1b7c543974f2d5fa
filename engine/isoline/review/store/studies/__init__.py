"""Studies, and what each reviewer has been shown."""
