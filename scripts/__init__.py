"""Development tools. They need only the standard library."""
