"""Reading lists of bridges. Nothing here touches the database."""
