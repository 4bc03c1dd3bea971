"""The method, worked step by step."""
