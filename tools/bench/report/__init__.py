"""Tables, plots and the Markdown report, from saved results alone."""
