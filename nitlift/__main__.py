import sys

from nitlift.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
