"""Make the leaves of grown trees obey monotonic constraints."""
