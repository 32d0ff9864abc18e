"""The public SQL surface: tables, views and macros."""
