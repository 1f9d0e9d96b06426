"""Terminal text, HTML and plots of an evaluation."""
