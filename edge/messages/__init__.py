"""What goes over the wire: the messages, their topics, the controls, and a subscriber's copy of the map."""
