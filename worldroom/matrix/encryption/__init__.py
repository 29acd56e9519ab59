"""Olm and Megolm for one device, on vodozemac. Only the holder of the device's lock runs it."""
