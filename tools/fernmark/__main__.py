from fernmark.cli import main

main()
