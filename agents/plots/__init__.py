"""Figures of what runs logged, and of their strength."""
