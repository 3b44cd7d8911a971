from pgweigh.cli import main

main()
