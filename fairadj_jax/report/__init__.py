"""Every table, sentence, figure and page for people."""
