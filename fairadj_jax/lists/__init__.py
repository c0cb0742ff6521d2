"""Top-k lists with floors and limits, for our models and for anyone's scores."""
