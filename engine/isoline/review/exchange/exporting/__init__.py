"""The research export: tables, clips and their de-identification."""
