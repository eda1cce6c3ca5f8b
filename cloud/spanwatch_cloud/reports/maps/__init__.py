"""A surface's map, as a picture, a sheet, a drawing or a GIS file."""
