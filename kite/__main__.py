from kite.cli import main

main()
