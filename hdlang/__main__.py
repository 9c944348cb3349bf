from hdlang.cli import main

main()
