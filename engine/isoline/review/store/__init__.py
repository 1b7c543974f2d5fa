"""The database of reviews: its schema, migrations, backups and one repository per table."""
