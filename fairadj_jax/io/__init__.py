"""The one reader of tables, the roles of their columns, and safe writing."""
