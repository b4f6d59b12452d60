"""Spark Connect: the same plain tree, from the text of the server's analyzed plan."""
