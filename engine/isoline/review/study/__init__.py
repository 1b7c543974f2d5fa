"""Core-laboratory studies: adjudication, progress, agreement tables and the aids for placing onsets."""
