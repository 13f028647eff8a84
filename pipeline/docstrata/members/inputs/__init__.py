"""Documents in the forms that members read."""
