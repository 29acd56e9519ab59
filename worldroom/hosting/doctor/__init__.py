"""`worldroom doctor`: tries what a host on this machine will need. See docs/doctor.md."""
