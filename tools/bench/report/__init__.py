"""Tables, the plot and the Markdown report, from results alone."""
