"""`python -m socialjgcf`, which is also how `torchrun` starts it."""

from socialjgcf.main import main

if __name__ == "__main__":
    main()
