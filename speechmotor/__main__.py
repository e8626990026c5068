"""`python -m speechmotor`."""

from speechmotor.cli import main

if __name__ == "__main__":
    main()
