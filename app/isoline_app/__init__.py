"""The command line, the window and the PDF report: presentation only. The engine computes."""
