"""The parts of measure_page.py."""
