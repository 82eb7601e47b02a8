"""What our agents work out from an observation before they decide."""
