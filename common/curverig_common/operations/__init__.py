"""The operations that firmware may offer. A module here that defines `OPERATION` is one."""
