from wq_lab.cli import main

main()
