"""The database and the stored files, with their retention and backups."""
