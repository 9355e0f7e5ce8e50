"""Find the aspects that sentences mention, with their opinions and topics."""
