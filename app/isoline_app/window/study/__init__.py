"""The dialogs and views of a study: its management, agreement, adjudication and the aids for onsets."""
