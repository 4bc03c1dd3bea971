"""The search for a split among sparse features, such as the words of a text."""
