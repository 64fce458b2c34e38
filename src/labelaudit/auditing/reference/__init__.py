"""Judge a table by a fit to another one."""
