"""Reading and writing tables, in the forms that people save them."""
