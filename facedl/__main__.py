"""``python -m facedl``."""

from facedl.cli import main

if __name__ == "__main__":
    main()
