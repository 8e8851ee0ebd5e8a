from interlock.cli.entry import main

main()
