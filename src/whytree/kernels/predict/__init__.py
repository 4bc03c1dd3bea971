"""Take rows down trees to their leaves."""
