from ketformer.cli import main

main()
