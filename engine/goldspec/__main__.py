from goldspec.cli import main

main()
