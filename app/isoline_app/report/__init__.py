"""Renders the clinical report as a PDF, and explanations as images."""
