"""What is derived from the events to answer quickly. All of it can be made again from them."""
