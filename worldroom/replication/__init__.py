"""Wire format, views, grabs and election. Part of the core: no I/O and no clock."""
