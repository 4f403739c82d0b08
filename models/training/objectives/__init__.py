"""What the loop minimises. A network whose own `loss` on patches is not enough has a file or folder here."""
