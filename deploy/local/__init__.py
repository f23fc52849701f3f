"""The stack as local processes, its secrets, and a check of a running one."""
