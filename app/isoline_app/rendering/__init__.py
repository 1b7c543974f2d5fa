"""Drawing code that the window and the report share."""
