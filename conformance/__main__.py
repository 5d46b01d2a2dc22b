import signal
import sys

from conformance.cli import main

signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that a control plane is stopped too
sys.exit(main(sys.argv[1:]))
