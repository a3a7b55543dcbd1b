"""ZeroMQ: the messages, the sockets, and the loop that runs between them."""
