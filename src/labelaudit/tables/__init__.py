"""From a raw table or file to a corrected one."""
