"""What the text of a header says about a channel: its label, unit and recorder filter."""
