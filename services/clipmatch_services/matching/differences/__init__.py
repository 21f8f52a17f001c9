"""How verified footage differs between the two sides. Nothing here decides whether they match."""
