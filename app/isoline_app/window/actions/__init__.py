"""What the user can do: the table of menus and keys, and their handlers."""
