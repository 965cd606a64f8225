from jfakit.cli import main

main()
