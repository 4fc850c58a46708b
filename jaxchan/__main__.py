"""`python -m jaxchan` is the command line."""

from jaxchan.cli.main import main

if __name__ == "__main__":
    main()
