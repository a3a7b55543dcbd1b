"""Contacts: proposals become sightings, sightings in a row a visit, and visits to one object a contact."""
