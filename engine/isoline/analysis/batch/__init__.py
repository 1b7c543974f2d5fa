"""Analysis of a cohort into an output directory."""
