"""What a user's job needs beyond learning, the same through the library and the command.

It prepares a table, warns of its traps, fits, evaluates and predicts. A door only gathers options and shows results.
"""
