"""Speaker recognition systems, one per file. A file NAME.py here or in $JFAKIT_SYSTEMS is the kind NAME."""

import os

__path__.extend(filter(None, os.environ.get("JFAKIT_SYSTEMS", "").split(os.pathsep)))
