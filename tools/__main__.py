"""What ./ladder runs."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python runs isolated, so that nothing in the user's folder or environment shadows a module.
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from tools.cli import main

    sys.exit(main(sys.argv[1:]))
