"""What a run is given: its people, contacts, look-up tables and options."""
