from remapcli.cli import main

main()
