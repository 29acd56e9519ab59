from worldroom.cli.main import main

main()
