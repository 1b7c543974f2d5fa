"""Add a directory to the user's PATH, or remove it. NSIS would truncate PATH at 1,024 characters."""

import sys
import winreg


def main(action: str, directory: str) -> None:
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, "Environment") as environment:
        try:
            path, value_type = winreg.QueryValueEx(environment, "Path")
        except FileNotFoundError:
            path, value_type = "", winreg.REG_EXPAND_SZ
        entries = [entry for entry in path.split(";") if entry and entry.lower() != directory.lower()]
        if action == "add":
            entries.append(directory)
        winreg.SetValueEx(environment, "Path", 0, value_type, ";".join(entries))


if __name__ == "__main__":
    main(*sys.argv[1:])
