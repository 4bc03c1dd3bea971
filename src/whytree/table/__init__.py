"""Files and frames, as typed columns and as codes."""
