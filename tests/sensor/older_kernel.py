"""Runs Interlock with a loader that asks for a tracepoint which this kernel lacks too."""

import runpy
import sys

if sys.argv[1].endswith("__main__.py"):
    runpy.run_path(sys.argv[1])["_import_own_package"]()
    from interlock.sensor.loader import main, programs

    programs.TCP_SENDING = "no_such_tracepoint"
    sys.exit(main.main(*sys.argv[2:]))
else:
    from interlock.cli import entry
    from interlock.sensor import link

    usual = link.loader_command
    link.loader_command = lambda *arguments: [*usual()[:2], __file__, *usual(*arguments)[2:]]
    entry.main()
