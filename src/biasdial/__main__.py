import sys

from biasdial.cli.main import main

sys.exit(main())
